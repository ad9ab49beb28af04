"""Forks, new interpreters, and the end of a process, while work is pending or running."""

import pytest

from engine import run_python

PRELUDE = """
        import atexit, multiprocessing, os, threading, time, warnings, lazyt
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, on forking with threads
        lazyt.set_num_threads(3)
        total = lambda: int(lazyt.arange(3_000_000).sum())
"""
TOTAL = 3_000_000 * 2_999_999 // 2


def test_a_child_of_a_busy_process_has_its_own_workers_and_its_own_values():
    script = """
        x, increase = lazyt.zeros(1 << 20).realize(), lazyt.jit(lambda x: x.add_(1))
        pending, is_done = lazyt.ones(3) + 1, False

        def keep_busy():
            while not is_done:
                increase(x)

        busy = threading.Thread(target=keep_busy)
        busy.start()
        for _ in range(8):
            expected = total()
            if os.fork() == 0:
                before = x[0].item()
                is_right = total() == expected and (increase(x) == before + 1).all()
                os._exit(0 if is_right and pending.add_(1).tolist() == [3, 3, 3] else 1)
            assert os.wait()[1] == 0
        is_done = True
        busy.join()
        print(total(), pending.tolist())
    """
    assert run_python(PRELUDE + script) == f"{TOTAL} [2.0, 2.0, 2.0]"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pending_tensors_travel_to_and_from_other_processes(method):
    script = f"""
        total()
        with multiprocessing.get_context("{method}").Pool(1) as pool:
            print(pool.apply(lazyt.sum, [lazyt.arange(3_000_000) * 2]).item())
    """
    assert run_python(PRELUDE + script) == str(2 * TOTAL)


def test_exit_with_work_pending_failed_and_still_to_be_asked_for():
    script = """
        total()
        x = lazyt.ones(500, 500, requires_grad=True)
        (x @ x).sum().backward()
        failed, array, cycle = x[lazyt.tensor([900])], lazyt.ones(3).numpy(), [x.grad + 1]
        cycle.append(cycle)
        atexit.register(lambda: print(x.grad.amax().item()))
    """
    assert run_python(PRELUDE + script) == "1000.0"


@pytest.mark.parametrize(
    "work",
    ["(x @ x).realize()", "(x @ x + 1).sin().softmax(0).realize(); forget()"],
    ids=["running", "compiling"],
)
def test_exit_while_a_daemon_thread_is_at_work(work):
    script = f"""
        from lazyt._core import plans
        from lazyt.backends.cpu import kernels
        forget = lambda: [each.cache_clear() for each in (plans._bound, plans._variants, kernels.loaded)]
        x, has_started = lazyt.ones(700, 700).realize(), threading.Event()

        def work():
            while True:
                {work}
                has_started.set()

        threading.Thread(target=work, daemon=True).start()
        print(has_started.wait())
        time.sleep(0.03)
    """
    assert run_python(PRELUDE + script, LAZYT_CACHE_LIMIT="1") == "True"
