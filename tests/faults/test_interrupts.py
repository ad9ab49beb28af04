"""Wherever Ctrl-C lands, each tensor keeps a right value and the engine goes on."""

import itertools
import signal
import threading

import numpy as np
import pytest

import lazyt
from engine import counting, normal, same
from interrupting import interrupted
from lazyt._core import plans
from lazyt.backends.cpu import kernels
from samples_gpu import TAKES_EVERY_SAMPLE

A = np.round(normal(40, 64) * 3)
THIRD_ROW = np.float32(np.arange(40) == 3)[:, None]


def pending_writes():
    """A plan that overwrites two buffers, and has a check and a reader of the old values."""
    x, y = lazyt.tensor(A), lazyt.tensor(A)
    old = x[3, :5] * 2
    x[3] += 1
    y.mul_(2).add_(x[lazyt.tensor([3])])

    def verify():
        expected = A + THIRD_ROW
        same(y, 2 * A + expected[3])
        same(x, expected)
        same(old, A[3, :5] * 2)

    return lambda: lazyt.realize(x, y), verify


def step(x, y, scale=1):
    x[3] += scale
    y.mul_(2).add_(x[3])
    return y.sum(1)


def jitted_writes(function, **options):
    """The call has either made both writes, or neither."""
    x, y = lazyt.tensor(A), lazyt.tensor(A)

    def verify():
        has_run = x[3, 0].item() != A[3, 0]
        same(y, 2 * A + A[3] + 1 if has_run else A)
        expected = 2 * (2 * A + A[3] + 1) + A[3] + 2 if has_run else 2 * A + A[3] + 1
        same(function(x, y, **options), expected.sum(1))

    return lambda: function(x, y, **options), verify


def interrupt_everywhere(scene, most=None):
    """`scene` gives an action and what to verify after it."""
    for _ in range(3):  # to reach the steady state
        action, verify = scene()
        chances = interrupted(0, action)
        verify()
    stride = chances // most + 1 if most else 1
    for moment in range(1, chances + 1, stride):
        action, verify = scene()
        interrupted(moment, action)
        verify()


def test_at_every_point_of_a_realize():
    interrupt_everywhere(pending_writes)


@pytest.mark.parametrize("options", [{}, {"scale": 1}], ids=["shortcut", "replay"])
def test_at_every_point_of_a_jitted_call(options):
    function = lazyt.jit(step)
    interrupt_everywhere(lambda: jitted_writes(function, **options))


def test_at_points_all_through_planning_and_compiling(monkeypatch, tmp_path):
    folders = itertools.count()

    def from_nothing():
        monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / str(next(folders))))
        for each in (plans._bound, plans._variants, kernels.loaded):
            each.cache_clear()
        x = lazyt.tensor(A)
        x[3] += 1
        return x.realize, lambda: same(x, A + THIRD_ROW)

    with counting() as grown:
        interrupt_everywhere(from_nothing, 3000 if TAKES_EVERY_SAMPLE else 30)
    assert grown.kernels_compiled > 30


def test_a_real_signal_during_a_long_plan_waits_for_its_end():
    ones = lazyt.ones(512, 512).realize()

    def long_plan():
        x = ones.clone()
        for _ in range(60):
            x[:] = x @ ones / 512
            x += 1
        return x

    long_plan().realize()
    x, main = long_plan(), threading.get_ident()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.01, signal.pthread_kill, (main, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        x.realize()
        timer.join()
    signal.signal(signal.SIGINT, before)
    same(x, np.full((512, 512), 61, np.float32))
