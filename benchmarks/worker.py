"""A process for each engine, so that thread pools and allocators cannot disturb one another."""

import faulthandler
import multiprocessing
import os
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from typing import Any, TypeVar

from benchmarks import engines
from benchmarks.suite import SUITES
from benchmarks.workload import Results, Timer

T = TypeVar("T")

IDLE_SECONDS = 0.02  # two ticks of the coarsest clock for CPU time
HUNG_SECONDS = 60  # on a GPU, where no request takes half as long, and only its process's end stops a kernel


class EngineError(Exception):
    """An engine could not run a workload."""


class Worker:
    """An engine's process, started on demand with an empty compile cache. It uses no CPU between requests."""

    def __init__(self, engine: str, device: str) -> None:
        self.engine, self.device = engine, device
        self.process: ProcessPoolExecutor | None = None

    def prepare(self, workload: str) -> Results:
        return self.request(prepare, self.engine, self.device, workload)

    def time_round(self) -> float:
        return self.request(time_round)

    def stop(self) -> None:
        if self.process:
            self.process.shutdown()
            self.cache.cleanup()
            self.process = None

    def request(self, function: Callable[..., T], *arguments: str) -> T:
        if not self.process:
            self.cache = tempfile.TemporaryDirectory(prefix="lazyt-bench-")
            self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.process.submit(serve, self.cache.name, self.device, function, *arguments).result()
        except BrokenExecutor:
            self.stop()
            raise EngineError("its process died or hung") from None
        except EngineError:
            self.stop()  # after a kernel's fault, a GPU fails every later call of the process
            raise


# The rest runs in the engine's process.

load_engine = cache(engines.load)
timers: list[Timer] = []  # at most one: that of the prepared workload


def serve(cache_folder: str, device: str, function: Callable[..., T], *arguments: Any) -> T:
    os.environ["LAZYT_CACHE_DIR"] = cache_folder
    if device == "cuda":
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
    try:
        result = function(*arguments)
        if device == "cpu":
            wait_until_idle()
    except Exception as error:
        # Text only: unpickling an engine's own exception would import the engine into the parent.
        raise EngineError(traceback.format_exception_only(error)[0].splitlines()[0]) from error
    finally:
        faulthandler.cancel_dump_traceback_later()
    return result


def prepare(engine: str, device: str, workload: str) -> Results:
    timers.clear()  # frees the previous workload's tensors
    results, timer = SUITES[device][workload].prepare(load_engine(engine, device))
    timers.append(timer)
    return results


def time_round() -> float:
    return timers[0]()


def wait_until_idle() -> None:
    """Thread pools spin after their last task, which would take cores from the next engine."""
    for _ in range(250):
        used = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - used < IDLE_SECONDS / 10:
            return
    raise SystemExit("an engine's threads never stop spinning, so no time can be trusted")
