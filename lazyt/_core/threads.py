"""How many threads run kernels."""

from __future__ import annotations

from typing import SupportsIndex

from lazyt._core import evaluation, foreign
from lazyt.backends.cpu import runtime
from lazyt.backends.cpu.cores import MAX_THREADS


def get_num_threads() -> int:
    """The number of threads that a large kernel uses."""
    return runtime.threads.count


def set_num_threads(count: SupportsIndex, /) -> None:
    """Use `count` threads from now on. Results have the same bits for any number."""
    if not 1 <= (count := foreign.index("set_num_threads", "the count", count)) <= MAX_THREADS:
        raise ValueError(f"set_num_threads: expected 1 to {MAX_THREADS} threads, but got {count}")
    with evaluation.lock:
        runtime.threads.count = count
