"""`standing` tells `explain` whether a kernel is cached, and if not how it differs from the nearest."""

import gc
import itertools
import time

import pytest

import lazyt
from caches import SCHEMA, identity, path_of, plant, plant_earliest_format, snapshot
from lazyt.backends import cache
from lazyt.backends.cpu.target import NAMED, host
from lazyt.backends.cuda.frame import Signature
from lazyt.backends.cuda.kernels import description
from lazyt.backends.cuda.maps import Map
from lazyt.backends.cuda.target import GpuTarget
from lazyt.ir import ops
from lazyt.ir.dtypes import float16, float32, float64
from lazyt.ir.graph import TF32, literal
from lazyt.ir.printer import schema_text
from lazyt.ir.schema import Form, Instruction, Schema, Stride

ONE, OTHER = Stride.ONE, Stride.OTHER


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache.nearest, "_alive", {})
    return tmp_path / "cache"


def schema(op=ops.TANH, dtype=float32, strides=(ONE,), number=2.0, order=(1, 2), is_fresh=True, **changes):
    """op(x) - number"""
    body = (
        Instruction(ops.LOAD, dtype, (), strides),
        Instruction(op, dtype, (0,)),
        Instruction(ops.LITERAL, dtype, literal=literal(number)),
        Instruction(ops.SUB, dtype, order),
        Instruction(ops.STORE, dtype, (3,), (*strides[:-1], ONE), is_fresh=is_fresh),
    )
    return Schema(Form.MAP, len(strides), 0, body)._replace(**changes)


def difference(here, there, **changes):
    """Among decoys, `there` must be found to be the nearest."""
    for op in ("sin", "cos"):
        plant(op)
    key = plant(description=there, **changes)
    standing = cache.standing(here, host())
    assert standing[:3] == (cache.key(here, host()), "missing", key)
    return standing.difference


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ({"dtype": float64}, "dtype: float64 here, float32 there"),
        ({"op": ops.EXP}, "operations: has exp, lacks tanh"),
        ({"op": ops.SUB}, "operations: has 1 more sub, lacks tanh"),
        ({"strides": (OTHER,)}, "strides of v0: [other] here, [one] there"),
        ({"strides": (OTHER, ONE)}, "rank: 2 here, 1 there"),
        ({"number": -0.0}, "literal: -0.0 here, 2.0 there"),
        ({"number": float("inf")}, "literal: inf here, 2.0 there"),
        ({"order": (2, 1)}, "operands of v3: v2, v1 here, v1, v2 there"),
        ({"is_fresh": False}, "written in place: yes here, no there"),
        ({"form": Form.ROWS, "is_cut": True}, "form: cut rows here, map there"),
    ],
)
def test_the_field_of_the_schema_that_differs(change, line):
    assert difference(schema_text(schema(**change)), schema_text(schema())) == line


def test_casts_are_put_down_to_the_dtype():
    load, work, store = (
        Instruction(ops.LOAD, float32, (), (ONE,)),
        Instruction(ops.EXP, float32, (0,)),
        Instruction(ops.STORE, float32, (1,), (ONE,)),
    )
    halves = load._replace(dtype=float16), Instruction(ops.CAST, float32, (0,)), work, store
    here, there = (schema_text(schema(body=body)) for body in (halves, (load, work, store)))
    assert difference(here, there) == "dtype: float16 here, float32 there"


def test_tf32_is_named():
    exact = schema(ops.DOT)
    rounded = exact._replace(
        body=tuple(i._replace(literal=TF32) if i.op is ops.DOT else i for i in exact.body)
    )
    assert difference(schema_text(rounded), schema_text(exact)) == "literal: tf32 here, none there"


@pytest.mark.parametrize(
    ("change", "start"),
    [
        (
            {"target": ("riscv64-linux", "u74", "")},
            f"target: {identity().target_name} here, riscv64/u74 there",
        ),
        ({"target": host()._replace(flags=f"{host().flags},+new")}, "target: lacks new"),
        ({"llvm_version": "9.0.0"}, f"LLVM version: {identity().llvm_version} here, 9.0.0 there"),
        ({"lazyt_version": "0.0.1+ab"}, f"lazyt version: {identity().lazyt_version} here, 0.0.1+ab there"),
    ],
    ids=["CPU", "features", "LLVM", "lazyt"],
)
def test_the_same_kernel_from_elsewhere_is_nearer_than_a_similar_one(change, start):
    plant(description=schema_text(schema(number=3.0)))
    assert difference(schema_text(schema()), schema_text(schema()), **change) == start


def test_an_entry_of_the_earliest_format_is_of_another_version():
    key = plant_earliest_format()
    _, _, nearest, line = cache.standing(SCHEMA.format("tanh"), host())
    assert (nearest, line) == (key, f"lazyt version: {identity().lazyt_version} here, unknown there")


@pytest.mark.parametrize(
    ("pack", "is_wide", "name", "line"),
    [
        (1, False, "sm_80", "design: pack=1 here, pack=4 there"),
        (4, True, "sm_80", "design: 64-bit counters here, 32-bit counters there"),
        (4, False, "sm_90", "target: sm_90 here, sm_80 there"),
    ],
)
def test_gpu_kernels(pack, is_wide, name, line):
    plant(description=schema_text(schema()), target=NAMED["avx2"])
    key = plant(description=description(Signature(schema(), Map(4, 2), False)), target=GpuTarget("sm_80"))
    here = description(Signature(schema(), Map(pack, 2), is_wide))
    assert cache.standing(here, GpuTarget(name))[2:] == (key, line)


def test_each_state_and_nothing_changes(folder):
    wanted = identity()
    assert cache.standing(*wanted[:2]) == (wanted.key, "missing", None, None)
    assert not folder.exists()
    plant(days=3)
    before = snapshot(folder)
    assert cache.standing(*wanted[:2]) == (wanted.key, "on disk", None, None)

    code = type("Code", (), {})()
    cache.note_alive(code, wanted)
    assert cache.standing(*wanted[:2]).state == "loaded"
    assert snapshot(folder) == before
    lazyt.cache.clear()
    assert cache.standing(*identity("exp")[:2])[2:] == (wanted.key, "operations: has exp, lacks tanh")
    del code
    gc.collect()
    assert cache.standing(*wanted[:2]) == (wanted.key, "missing", None, None)


def test_a_damaged_entry_says_so():
    key = plant()
    path_of(identity()).write_bytes(b"")
    assert cache.standing(*identity()[:2]) == (
        key,
        "missing",
        key,
        "entry: damaged, or others can write to it",
    )


def test_the_thread_pool_is_never_the_nearest():
    plant(description="thread pool")
    assert cache.standing(*identity()[:2]).nearest is None


def test_two_hundred_misses_among_thousands_of_entries_are_quick():
    def chain(names):
        lines = [f"v{n}: float32 = {name}(v{n - 1})" for n, name in enumerate(names, start=1)]
        return "\n  ".join(["map(i0)", "v0: float32 = load float32[one]", *lines])

    chains = [chain(names) for names in itertools.product(["sin", "cos", "exp", "log", "abs"], repeat=5)]
    for each in chains[200:]:
        plant(description=each)
    start = time.process_time()
    assert all(cache.standing(each, host()).difference for each in chains[:200])
    assert time.process_time() - start < 5  # ten times what it takes
