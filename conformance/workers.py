"""Runs operators in other processes, so that a crash or a hang loses only one of them."""

import faulthandler
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait

from conformance.verdicts import Finding, Settings, Verdict, worst

Examine = Callable[[str, Settings], list[Finding]]
Task = tuple[str, Settings]  # an operator's name, and what to compare


def run_all(examine: Examine, tasks: list[Task], jobs: int) -> Iterator[tuple[Task, list[Finding]]]:
    """Each task with its findings, as they come."""
    waiting = tasks[::-1]
    # A pool of one for each job, because a death breaks a whole pool.
    idle = [_new_worker() for _ in range(jobs)]
    running: dict[Future[list[Finding]], tuple[Task, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                task, worker = waiting.pop(), idle.pop()
                running[worker.submit(_with_timeout, examine, *task)] = task, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (name, settings), worker = running.pop(future)
                findings = _findings(future, settings)
                if _is_spoiled(future, findings, settings):
                    worker.shutdown()
                    worker = _new_worker()
                idle.append(worker)
                yield (name, settings), findings
    finally:
        for worker in [*idle, *(worker for _, worker in running.values())]:
            worker.shutdown()


def _new_worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))  # CUDA does not survive a fork


def _with_timeout(examine: Examine, name: str, settings: Settings) -> list[Finding]:
    # Both print where the process was, and work inside native code.
    faulthandler.enable()
    faulthandler.dump_traceback_later(settings.timeout, exit=True)
    try:
        return examine(name, settings)
    finally:
        faulthandler.cancel_dump_traceback_later()


def _findings(future: Future[list[Finding]], settings: Settings) -> list[Finding]:
    try:
        return future.result()
    except BrokenExecutor:
        return [Finding(Verdict.RAISES, f"its process crashed, or ran for over {settings.timeout:g} s")]
    except Exception as error:
        return [Finding(Verdict.RAISES, f"its samples could not be run: {error!r}")]


def _is_spoiled(future: Future[list[Finding]], findings: list[Finding], settings: Settings) -> bool:
    """After a kernel's fault, a GPU fails every later call of the process."""
    may_have_faulted = settings.device == "cuda" and worst(findings).verdict.is_failure
    return may_have_faulted or future.exception() is not None
