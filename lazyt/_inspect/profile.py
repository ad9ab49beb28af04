"""`lazyt.profile`: where the time and the memory went."""

from __future__ import annotations

import json
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple, Self

from lazyt._core import evaluation, watching
from lazyt._core.sites import SourceLine, brief
from lazyt._core.watching import Snapshot, Watcher
from lazyt._inspect.analysis import analyse, lines_of, source_lines
from lazyt._inspect.units import counted, duration, scaled, short_key
from lazyt.backends.counters import Load
from lazyt.backends.memory import HighWater, usage
from lazyt.ir.errors import LazytError

MAX_EVENTS = 1 << 20  # in a trace. The table goes on counting past that.
_REMEMBERED_PLANS = 64


@dataclass(frozen=True)
class ProfiledKernel:
    """All the runs of one kernel for the same source lines. Times and amounts are totals."""

    form: str
    operations: tuple[str, ...]
    device: str
    key: str
    lines: tuple[SourceLine, ...]
    calls: int
    seconds: float
    bytes: int
    flops: int


class _Label(NamedTuple):
    form: str
    operations: tuple[str, ...]
    device: str
    key: str
    lines: tuple[SourceLine, ...]


class _Run(NamedTuple):
    label: _Label
    sizes: tuple[int, ...]
    bytes: int
    flops: int


class _Event(NamedTuple):
    subject: _Run | Load | None  # None is planning
    start: float
    seconds: float
    thread: int
    live_bytes: int


class _Recorder(Watcher):
    def __init__(self) -> None:
        self.events: list[_Event] = []
        self.totals: defaultdict[_Label, list[Any]] = defaultdict(lambda: [0, 0.0, 0, 0])
        self.preparing = self.compiling = self.overhead = 0.0
        self.loads: list[bool] = []  # whether each came from the disk
        self._runs: dict[int, tuple[Snapshot, list[_Run]]] = {}  # by id, since a replay's snapshot stays

    def _note(self, subject: _Run | Load | None, start: float, seconds: float) -> None:
        if len(self.events) < MAX_EVENTS:
            self.events.append(_Event(subject, start, seconds, threading.get_native_id(), usage.live))

    def prepared(self, start: float, stop: float) -> None:
        self.preparing += stop - start
        self._note(None, start, stop - start)

    def loaded(self, load: Load) -> None:
        self.compiling += load.stop - load.start
        self.loads += [load.was_cached] * load.is_kernel
        self._note(load, load.start, load.stop - load.start)

    def ran(self, snapshot: Snapshot, start: float, durations: Sequence[float]) -> None:
        began = perf_counter()
        for run, seconds in zip(self._runs_of(snapshot), durations, strict=True):
            totals = self.totals[run.label]
            totals[:] = totals[0] + 1, totals[1] + seconds, totals[2] + run.bytes, totals[3] + run.flops
            self._note(run, start, seconds)
            start += seconds
        self.overhead += perf_counter() - began

    def _runs_of(self, snapshot: Snapshot) -> list[_Run]:
        if id(snapshot) not in self._runs:
            if len(self._runs) == _REMEMBERED_PLANS:
                self._runs.clear()
            analysis, runs = analyse(snapshot), []
            lines, device = source_lines(snapshot, analysis.program), str(snapshot.device)
            for each in analysis.kernels:
                label = _Label(
                    each.form, tuple(each.operations), device, each.key, lines_of(each.kernel, lines)
                )
                runs.append(_Run(label, each.kernel.sizes, each.bytes, each.flops))
            self._runs[id(snapshot)] = snapshot, runs
        return self._runs[id(snapshot)][1]


class Profile:
    """What `profile` measures in its `with` block, in all threads. Print it afterwards."""

    def __init__(self) -> None:
        self._recorder = _Recorder()
        self._start: float | None = None
        self._stop: float | None = None
        self._high = HighWater()

    def __enter__(self) -> Self:
        if self._start is not None:
            raise LazytError("profile: this one has been used. Call lazyt.profile() again.")
        with evaluation.lock:
            usage.watch(self._high)
            watching.attach(self._recorder)
            self._start = perf_counter()
        return self

    def __exit__(self, *exception: object) -> None:
        with evaluation.lock:
            self._stop = perf_counter()
            watching.detach(self._recorder)
            usage.stop_watching(self._high)

    def _span(self) -> tuple[float, float]:
        if self._start is None:
            raise LazytError("profile: nothing was measured. Use it as: with lazyt.profile() as profile: ...")
        return self._start, self._stop or perf_counter()

    @property
    def kernels(self) -> list[ProfiledKernel]:
        """The costliest first."""
        rows = [ProfiledKernel(*label, *totals) for label, totals in list(self._recorder.totals.items())]
        return sorted(rows, key=lambda row: -row.seconds)

    @property
    def seconds(self) -> dict[str, float]:
        """The time spent "building" (all Python code, yours too), "planning", "compiling" and "running"."""
        (start, stop), recorder = self._span(), self._recorder
        running = sum(row.seconds for row in self.kernels)
        return {
            "building": max(0.0, stop - start - recorder.overhead - recorder.preparing - running),
            "planning": recorder.preparing - recorder.compiling,
            "compiling": recorder.compiling,
            "running": running,
        }

    @property
    def peak_bytes(self) -> int:
        """The most memory that lazyt's buffers took at once, with those from before the block."""
        self._span()
        return usage.peak_of(self._high)

    def table(self, rows: int | None = 20) -> str:
        """The split of the time, and the costliest kernels. `rows=None` shows them all."""
        from tabulate import tabulate

        seconds, kernels, loads = self.seconds, self.kernels, self._recorder.loads
        split = ", ".join(f"{name} {duration(each)}" for name, each in seconds.items())
        overhead = duration(self._recorder.overhead)
        summary = [
            f"{duration(sum(seconds.values()))}: {split} (and {overhead} to profile)",
            f"{counted(sum(row.calls for row in kernels), 'kernel')} ran, {loads.count(False)} compiled, "
            f"{loads.count(True)} read from the cache; peak memory {scaled(self.peak_bytes, 'B')}",
        ]
        if not kernels:
            return "\n".join(
                [*summary, "Work that is still pending is not measured: realize it inside the block."]
            )
        cells = [_cells(row, seconds["running"]) for row in kernels[:rows]]
        if rest := kernels[len(cells) :]:
            spent = sum(row.seconds for row in rest)
            cells.append(
                [f"{len(rest)} more", "", *_times(sum(row.calls for row in rest), spent, seconds["running"])]
            )
        headers = ["kernel", "key", "calls", "time", "share", "GB/s", "GFLOP/s", "source"]
        alignment = ["left", "left", *["right"] * 5, "left"]
        return "\n".join([*summary, "", tabulate(cells, headers, colalign=alignment, disable_numparse=True)])

    def __repr__(self) -> str:
        return "<an unused lazyt.profile()>" if self._start is None else self.table()

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline in the JSON format that ui.perfetto.dev opens."""
        origin, process = self._span()[0], os.getpid()
        entries: list[dict[str, Any]] = [
            {"ph": "M", "pid": process, "name": "process_name", "args": {"name": "lazyt"}}
        ]
        live_bytes = None
        for event in sorted(self._recorder.events, key=lambda event: event.start):
            # Whole nanoseconds, or rounding would make neighbours overlap, which Perfetto refuses.
            start, stop = (round((event.start - origin + each) * 1e9) for each in (0, event.seconds))
            place = {"pid": process, "tid": event.thread, "ts": start / 1000}
            entries.append(
                {"ph": "X", **place, "dur": max(0, stop - start - 2) / 1000, **_details(event.subject)}
            )
            if event.live_bytes != live_bytes:
                live_bytes = event.live_bytes
                entries.append({"ph": "C", **place, "name": "memory", "args": {"bytes": live_bytes}})
        Path(path).write_text(json.dumps({"traceEvents": entries, "displayTimeUnit": "ns"}))


def profile() -> Profile:
    """A context manager that times each plan, compile and kernel. Within it, each plan waits for its GPU."""
    return Profile()


def _name(form: str, operations: Sequence[str]) -> str:
    return f"{form}: {', '.join(operations[:4])}{', ...' * (len(operations) > 4)}"


def _times(calls: int, seconds: float, total: float) -> list[str]:
    return [str(calls), duration(seconds), f"{seconds / (total or 1):.0%}"]


def _cells(row: ProfiledKernel, total: float) -> list[str]:
    rates = [
        f"{amount / row.seconds / 1e9:.1f}" if amount and row.seconds else ""
        for amount in (row.bytes, row.flops)
    ]
    return [
        _name(row.form, row.operations),
        short_key(row.key),
        *_times(row.calls, row.seconds, total),
        *rates,
        brief(row.lines),
    ]


def _details(subject: _Run | Load | None) -> dict[str, Any]:
    if subject is None:
        return {"cat": "planning", "name": "plan"}
    if isinstance(subject, Load):
        name = "read from the cache" if subject.was_cached else "compile"
        return {"cat": "compiling", "name": name, "args": {"key": subject.key, "schema": subject.description}}
    label, sizes, nbytes, flops = subject
    # Stray bytes in a path would be lone surrogates, which are not valid in JSON.
    source = [f"{line.path}:{line.number}".encode(errors="backslashreplace").decode() for line in label.lines]
    facts = {
        "key": label.key,
        "device": label.device,
        "sizes": sizes,
        "bytes": nbytes,
        "flops": flops,
        "source": source,
    }
    return {"cat": "running", "name": _name(label.form, label.operations), "args": facts}
