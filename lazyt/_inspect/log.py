"""`LAZYT_DEBUG`: at 1 a line on stderr for each kernel that compiles or runs, and at 2 each pass's IR too."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Sequence

from lazyt._core import switches, watching
from lazyt._core.sites import brief
from lazyt._core.watching import Snapshot, Watcher
from lazyt._inspect.analysis import analyse, lines_of, program_of, source_lines
from lazyt._inspect.units import duration, short_key
from lazyt.backends.counters import Load
from lazyt.ir import nests, pipeline, printer
from lazyt.ir.device import CPU


def _say(text: str) -> None:
    print(f"lazyt: {text}", file=sys.stderr, flush=True)


def _show(title: str, text: str) -> None:
    _say(f"{title}\n{textwrap.indent(text, '    ')}")


def _event(action: str, key: str, seconds: float) -> str:
    return f"{action:8} {short_key(key)} {duration(seconds):>8}"


class _Log(Watcher):
    def planning(self, snapshot: Snapshot) -> None:
        if switches.debug_level < 2:
            return
        values = program_of(snapshot)
        _, groups, schedule = pipeline.stages(values, snapshot.device is CPU)
        _show(f"a new graph on {snapshot.device}", printer.program_text(values, snapshot.numbers))
        for rewrite in pipeline.REWRITES:
            values = rewrite(values)
            _show(f"after {rewrite.__name__}", printer.program_text(values, snapshot.numbers))
        _show("after fusion", printer.groups_text(groups))
        _show("after memory", printer.blocks_text(schedule))
        _show("after lower", nests.schedule_text(schedule, snapshot.numbers))

    def loaded(self, load: Load) -> None:
        if not load.is_kernel:
            return
        _say(_event("loaded" if load.was_cached else "compiled", load.key, load.stop - load.start))

    def ran(self, snapshot: Snapshot, start: float, durations: Sequence[float]) -> None:
        analysis = analyse(snapshot)
        lines = source_lines(snapshot, analysis.program)
        for facts, seconds in zip(analysis.kernels, durations, strict=True):
            where = brief(lines_of(facts.kernel, lines))
            _say(f"{_event('ran', facts.key, seconds)}  {snapshot.device} {facts.title}  {where}")


def start() -> None:
    if switches.debug_level:
        watching.attach(_Log())
