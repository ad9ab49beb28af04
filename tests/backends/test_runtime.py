import threading
import time

import numpy as np
import pytest

import lazyt
from engine import normal, run_python
from lazyt.backends import memory
from lazyt.backends.cpu.memory import allocate, pool
from lazyt.backends.cpu.runtime import Runtime


def test_buffers_are_aligned_and_come_back_from_the_pool():
    for nbytes in (0, 1, 100, 5_000_000):
        address = memory.Buffer(pool, nbytes).address
        assert address % 64 == 0
        assert memory.Buffer(pool, nbytes).address == address


def test_the_pool_keeps_a_bounded_amount(monkeypatch):
    monkeypatch.setattr(memory, "usage", memory.Usage())
    pool = memory.Pool(allocate, 1000)
    for capacity, block in [(capacity, pool.take(capacity)) for capacity in (640, 640, 2048)]:
        pool.give(capacity, block)
    assert (memory.usage.live, memory.usage.peak, pool._idle_bytes) == (0, 3328, 640)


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


def test_python_threads_share_pending_tensors():
    a = np.round(normal(300, 300))
    shared, results = lazyt.tensor(a) @ lazyt.tensor(a), {}

    def work(number):
        mine = shared.clone()
        for _ in range(20):
            mine[number] += 1
            mine.realize()
        results[number] = (mine - shared).sum(1).tolist()

    workers = [threading.Thread(target=work, args=(number,)) for number in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert results == {n: [6000 * (row == n) for row in range(300)] for n in range(8)}


def test_threads_lose_no_in_place_update():
    x = lazyt.zeros(4, 100)

    def work():
        for step in range(300):
            x.add_(1)
            if step % 7 == 0:
                x.realize()

    workers = [threading.Thread(target=work) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert x.mean().item() == 1200


def test_a_forked_child_gets_its_own_workers():
    script = """
        import os, warnings, lazyt
        warnings.simplefilter("ignore", DeprecationWarning)
        lazyt.set_num_threads(3)
        total = lambda: int(lazyt.arange(3_000_000).sum())
        expected = total()
        if os.fork() == 0:
            os._exit(total() != expected)
        print(os.wait()[1], total())
    """
    assert run_python(script) == f"0 {3_000_000 * 2_999_999 // 2}"


@pytest.mark.parametrize(("setting", "expected"), [("3", "3"), ("5,2", "5"), ("99999", "256")])
def test_omp_num_threads_sets_the_default(setting, expected):
    assert run_python("import lazyt; print(lazyt.get_num_threads())", OMP_NUM_THREADS=setting) == expected


def test_a_thread_count_must_be_positive():
    with pytest.raises(ValueError, match="expected 1 to 256 threads, but got 0"):
        lazyt.set_num_threads(0)
