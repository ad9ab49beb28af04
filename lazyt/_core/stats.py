"""The engine's counters, as users see them."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields

from lazyt.backends.counters import counters
from lazyt.backends.memory import HighWater, usage

_high = HighWater()
usage.watch(_high)


@dataclass(frozen=True)
class Stats:
    """What has happened since the process began, or since `reset_stats`."""

    kernels_compiled: int
    disk_hits: int  # kernels loaded from the cache's folder
    plans_built: int
    kernels_launched: int
    host_syncs: int  # times that Python read a tensor's values, or waited for a GPU
    peak_bytes: int  # the most memory that lazyt's buffers took at once, on all devices together


def stats() -> Stats:
    """A snapshot of the counters."""
    return Stats(**asdict(counters), peak_bytes=usage.peak_of(_high))


def reset_stats() -> None:
    """Set the counters to zero, and the peak to the memory now in use."""
    for field in fields(counters):
        setattr(counters, field.name, 0)
    usage.watch(_high)
