"""How many threads a process should start with."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

MAX_THREADS = 256
ROOT = Path("/")


def default_thread_count() -> int:
    """`OMP_NUM_THREADS`, or else the cores that this process may use and its container may keep busy."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return min(MAX_THREADS, int(asked))
    if asked:
        warnings.warn(f"OMP_NUM_THREADS={asked!r} is ignored: expected a positive number", stacklevel=2)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(MAX_THREADS, cores, *_quotas())


def _quotas() -> Iterator[int]:
    """In whole cores, from the process's control groups and those above them. Workers spin, so round down."""
    with contextlib.suppress(OSError):
        for line in os.fsdecode((ROOT / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            # Version 1 has a tree for each controller. A container may see its own group as the top.
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                folder = ROOT / "sys/fs/cgroup" / controllers / level
                with contextlib.suppress(OSError):
                    quota, period = " ".join((folder / each).read_text() for each in files).split()
                    if quota.isdecimal():  # "max" and "-1" mean none
                        yield max(1, int(quota) // int(period))
