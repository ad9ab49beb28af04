"""Work that differs in one detail must not find the other's kernel or plan."""

import itertools

import lazyt
from lazyt.ir.graph import literal
from lazyt.ir.printer import schema_text
from lazyt.ir.schema import Form, Schema, Tiles


def test_each_size_class_and_tiling_has_a_text_of_its_own():
    flags = (False, True)
    tilings = [Tiles(*fields) for fields in itertools.product((1, 2, 4), (1, 2, 4), flags, flags)]
    classes = {"is_cut": flags, "tiles": tilings, "is_banded": flags}
    assert classes.keys() == Schema._field_defaults.keys()
    schemas = [Schema(Form.CONTRACTION, 8, 1, (), *fields) for fields in itertools.product(*classes.values())]
    assert len(set(map(schema_text, schemas))) == len(schemas)


def test_a_plan_is_not_reused_for_another_literal():
    x = lazyt.tensor([1.0, 2.0])
    assert [(x * literal(factor)).tolist() for factor in (3, 5)] == [[3, 6], [5, 10]]


def test_a_plan_that_overwrites_a_dead_input_is_not_reused_for_a_live_one():
    dead = lazyt.tensor([1, 2, 3], dtype=lazyt.int16).bitwise_not()
    assert dead.tolist() == [-2, -3, -4]
    live = lazyt.tensor([1, 2, 3], dtype=lazyt.int16)
    assert (live.bitwise_not().tolist(), live.tolist()) == ([-2, -3, -4], [1, 2, 3])
