"""Counts what the engine does."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(slots=True)
class Counters:
    kernels_compiled: int = 0
    disk_hits: int = 0
    plans_built: int = 0
    kernels_launched: int = 0
    host_syncs: int = 0

    def note_kernel(self, was_cached: bool) -> None:
        self.disk_hits += was_cached
        self.kernels_compiled += not was_cached


counters = Counters()
