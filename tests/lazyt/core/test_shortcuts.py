"""The quick paths for plain calls do what the general ones do, and step aside for all other calls."""

import operator

import numpy as np
import pytest

import lazyt
from engine import normal, same
from lazyt._core import primitives, replay
from lazyt._core.tensor_base import Storage
from lazyt.ir import ops
from lazyt.ir.graph import Node


@pytest.mark.parametrize("other", [2, 0.5, "tensor"])
@pytest.mark.parametrize(("function", "op"), [(operator.sub, ops.SUB), (lazyt.div, ops.DIV)])
def test_a_plain_map_builds_what_the_general_path_does(function, op, other):
    x = lazyt.tensor(normal(3, 4)).t()
    other = lazyt.tensor(normal(3)) if other == "tensor" else other
    quick, general = function(x, other), primitives.map_over("", op, (x, other))
    assert quick._access == general._access
    for name in {*Storage.__slots__} - {"__weakref__", "node"}:
        assert getattr(quick._storage, name) == getattr(general._storage, name)
    for name in {*Node.__slots__} - {"__weakref__", "inputs", "serial", "due", "site"}:
        ours, theirs = ([each._storage.node, *each._storage.node.inputs] for each in (quick, general))
        assert [getattr(node, name) for node in ours] == [getattr(node, name) for node in theirs]
    assert quick._storage.node.site[0] is test_a_plain_map_builds_what_the_general_path_does.__code__
    same(quick, general.numpy())


def warmed(function, *tensors):
    jitted = lazyt.jit(function)
    for _ in range(2):
        jitted(*[lazyt.tensor(each.tolist()) for each in tensors])
    return jitted


def test_a_repeated_call_skips_the_general_replay(monkeypatch):
    x, y = lazyt.ones(5).realize(), lazyt.arange(5.0).realize()
    step = warmed(lambda a, b: (a.add_(b), a * b), x, y)
    monkeypatch.delattr(replay.Replay, "run")
    results = [step(x, y) for _ in range(2)]
    assert results[0][0] is x
    assert [each[1].tolist() for each in results] == [[0, 2, 6, 12, 20], [0, 3, 10, 21, 36]]


def test_a_shortcut_gives_views_of_its_arguments(monkeypatch):
    step = warmed(lambda a: a.t().add_(1), lazyt.zeros(2, 3).realize())
    monkeypatch.delattr(replay.Replay, "run")
    x = lazyt.zeros(2, 3).realize()
    view = step(x)
    view[2, 0] = 5
    assert view._base is x and x.tolist() == [[1, 1, 5], [1, 1, 1]]


def test_a_shortcut_spares_whatever_still_needs_the_old_values():
    x = lazyt.ones(4).realize()
    bump = warmed(lambda a: a.add_(1), x)
    pending, twin = x * 10, x.clone()
    bump(x)
    bump(x)
    assert (pending.tolist(), twin.tolist(), x.tolist()) == ([10] * 4, [1] * 4, [3] * 4)
    array = x.numpy()
    bump(x)
    assert array.tolist() == [4] * 4


def test_a_shortcut_notices_aliases_pending_work_and_gradients():
    x = lazyt.ones(4).realize()
    step = warmed(lambda a, b: a.add_(1) + b, x, x)
    assert step(x, x).tolist() == [4] * 4
    assert step(x, x * 5).tolist() == [13] * 4
    assert step(x, lazyt.ones(4).realize().requires_grad_()).requires_grad


def test_a_mask_that_a_shortcut_rewrites_selects_another_count():
    mask, x = lazyt.tensor([True, False, False]), lazyt.arange(3.0)
    invert = warmed(lambda a: a.logical_not_(), mask)
    before = x[mask].realize()
    invert(mask)
    assert (before + x[mask]).tolist() == [1, 2]


def test_a_shortcut_raises_data_errors_and_undoes_the_write():
    x, good = lazyt.zeros(3).realize(), lazyt.tensor([1])
    put = warmed(lambda a, index: a.index_fill_(0, index, 7), x, good)
    with pytest.raises(IndexError):
        put(x, lazyt.tensor([3]))
    np.testing.assert_array_equal(put(x, good).tolist(), [0, 7, 0])
