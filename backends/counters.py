"""Counts what the engine does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple


@dataclass(slots=True)
class Counters:
    kernels_compiled: int = 0
    disk_hits: int = 0
    plans_built: int = 0
    kernels_launched: int = 0
    host_syncs: int = 0


counters = Counters()


class Load(NamedTuple):
    """Code that has just become ready to run. Times are `perf_counter`'s."""

    key: str
    description: str
    was_cached: bool
    start: float
    stop: float
    is_kernel: bool  # and not run-time support


load_listeners: list[Callable[[Load], None]] = []


def note_load(key: str, description: str, was_cached: bool, start: float, is_kernel: bool = True) -> None:
    counters.disk_hits += is_kernel and was_cached
    counters.kernels_compiled += is_kernel and not was_cached
    for listener in load_listeners:
        listener(Load(key, description, was_cached, start, perf_counter(), is_kernel))
