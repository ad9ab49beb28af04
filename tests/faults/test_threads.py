"""Python threads build and realize at once, on pending tensors that they share."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lazyt
from engine import normal, same
from lazyt._core import primitives
from lazyt.backends.cpu.runtime import Runtime
from samples_gpu import TAKES_EVERY_SAMPLE

THREADS = 8
A = np.round(normal(64, 64) * 3)


@pytest.fixture
def all_threads():
    """Gives a function that runs `work(number)` in each thread, with a switch at nearly every chance."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(THREADS) as threads:
        yield lambda work: list(threads.map(work, range(THREADS)))
    sys.setswitchinterval(before)


def written(x):
    x = x.clone()
    x[3] += 1
    return x


def gradient(x):
    x = x.detach().requires_grad_()
    (x * x).sum().backward()
    return x.grad % 7


REVERSED = list(range(63, -1, -1))
# Each in lazyt and in NumPy. All values stay small and whole.
STEPS = [
    (lambda x, y: (x + y) % 7, None),
    (lambda x, y: x @ y % 7, None),
    (lambda x, y: x - x.sum(0) % 5, None),
    (lambda x, y: x[REVERSED], None),
    (lambda x, y: x + y[y > 0].sum() % 3, None),
    (lambda x, y: written(x), lambda x, y: x + np.float32(np.arange(64) == 3)[:, None]),
    (lambda x, y: gradient(x), lambda x, y: 2 * x % 7),
    (lazyt.jit(lambda x, y: (x * y).cumsum(1) % 7), lambda x, y: (x * y).cumsum(1) % 7),
]


def test_threads_build_on_pending_tensors_that_others_are_computing(all_threads):
    a, b = (A + 1) % 5, A @ A % 3
    expected = [(reference or step)(a, b) for step, reference in STEPS]
    for turn in range(400 if TAKES_EVERY_SAMPLE else 25):
        # Nothing else holds the inputs, so whoever computes x first overwrites its buffer.
        x, y = (lazyt.tensor(A) + 1) % 5, lazyt.tensor(A) @ lazyt.tensor(A) % 3
        start = threading.Barrier(THREADS)

        def work(number, x=x, y=y, start=start, turn=turn):
            choice = (number + turn) % len(STEPS)
            start.wait()
            if number % 3 == 0:
                lazyt.realize(x, y)
            same(STEPS[choice][0](x, y), expected[choice])

        all_threads(work)
        same(x, a)
        same(y, b)


def test_threads_share_a_selection_whose_count_one_of_them_reads(all_threads):
    x, expected = lazyt.tensor(A), A[A > 0]
    for _ in range(400 if TAKES_EVERY_SAMPLE else 25):
        chosen, start = x[x > 0], threading.Barrier(THREADS)

        def work(number, chosen=chosen, start=start):
            start.wait()
            for _ in range(20 * number):
                assert (chosen.dtype, chosen.ndim) == (lazyt.float32, 1)
            return (chosen * 2).sum().item() if number % 2 else len(chosen)

        assert all_threads(work) == [len(expected), 2 * expected.sum()] * (THREADS // 2)


def test_a_checked_copy_does_not_read_inputs_that_a_running_plan_overwrites(monkeypatch):
    x, failed, results, run = lazyt.tensor(A) + 1, lazyt.tensor(False), [], Runtime.run
    other = threading.Thread(target=lambda: results.append(primitives.checked(x, failed, ValueError)))

    def run_beside_the_other(*arguments):
        other.start()
        other.join(0.05)
        run(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Runtime, "run", run_beside_the_other)
        x.realize()
    other.join()
    same(results[0], A + 1)


@pytest.mark.parametrize("wrap", [lambda function: function, lazyt.jit], ids=["plain", "jit"])
def test_threads_lose_no_in_place_update_and_see_no_half_of_one(all_threads, wrap):
    x, increase = lazyt.zeros(4, 1000).realize(), wrap(lambda x: x.add_(1))

    def work(_):
        for _ in range(40):
            increase(x)
            seen = x.clone().numpy()
            assert seen.min() == seen.max()

    all_threads(work)
    assert x.mean().item() == 40 * THREADS


def test_python_threads_run_while_a_plan_does(monkeypatch):
    flags, run = [], Runtime.run
    monkeypatch.setattr(Runtime, "run", lambda self, *args: flags.append(args[2]) or run(self, *args))
    x = lazyt.tensor(normal(1500, 1500))
    worker = threading.Thread(target=(x @ x @ x).realize)
    worker.start()
    glimpses = 0
    while worker.is_alive():
        time.sleep(0.001)
        glimpses += bool(flags) and not flags[0][0]
    assert glimpses > 1
