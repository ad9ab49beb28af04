"""Takes a snapshot through the passes again, with its actual sizes, and relates the kernels to the source."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from lazyt._core.sites import SourceLine, line_of
from lazyt._core.watching import Snapshot
from lazyt.backends import cache, listings
from lazyt.ir import costs, ops, pipeline, program
from lazyt.ir.device import CPU, Device
from lazyt.ir.graph import Spec
from lazyt.ir.lower import Kernel
from lazyt.ir.memory import Block, Schedule
from lazyt.ir.ops import Kind
from lazyt.ir.program import Program, Value


def title(form: str, sizes: Sequence[int], operations: Sequence[str]) -> str:
    return f"{form} over {' x '.join(map(str, sizes)) or 1} ({', '.join(operations)})"


class Facts(NamedTuple):
    """Of one kernel."""

    kernel: Kernel
    description: str  # as the compile cache has it
    key: str
    bytes: int
    flops: int
    readers: dict[int, Value]  # the later kernels that depend on it, and on which of its values

    @property
    def form(self) -> str:
        return self.kernel.schema.form.name.lower().replace("_", " ")

    @property
    def title(self) -> str:
        return title(self.form, self.kernel.sizes, self.operations)

    @property
    def operations(self) -> list[str]:
        """The distinct primitives that do its work."""
        body = self.kernel.schema.body
        names = [each.op.name for each in body if each.op.kind not in (Kind.SOURCE, Kind.ACCESS)]
        return list(dict.fromkeys(names)) or ["copy"]


class Analysis(NamedTuple):
    program: Program
    schedule: Schedule
    target: listings.Target
    kernels: list[Facts]


def program_of(snapshot: Snapshot) -> Program:
    return program.from_graph(snapshot.specs, snapshot.wiring, snapshot.roles)


def analyse(snapshot: Snapshot) -> Analysis:
    return _analyse(snapshot.device, snapshot.specs, snapshot.wiring, snapshot.roles)


@lru_cache(maxsize=64)  # a profile meets the same few again and again
def _analyse(device: Device, specs: tuple[Spec, ...], wiring: tuple[int, ...], roles: bytes) -> Analysis:
    values = program.from_graph(specs, wiring, roles)
    schedule, target = pipeline.schedule(values, device is CPU), listings.own_target(device)
    texts = listings.descriptions(schedule, target)
    kernels = [
        Facts(kernel, text, cache.key(text, target), costs.bytes_moved(kernel), costs.flops(kernel), readers)
        for kernel, text, readers in zip(schedule.kernels, texts, _dependents(schedule), strict=True)
    ]
    return Analysis(values, schedule, target, kernels)


def source_lines(snapshot: Snapshot, values: Program) -> list[SourceLine | None]:
    """By position. A cast that an operation put in has that operation's line."""
    sites = list(snapshot.sites)
    for value in reversed(values):
        for edge in value.operands:
            if edge.source.op.kind is not Kind.BUFFER:
                sites[edge.source.position] = sites[edge.source.position] or sites[value.position]
    return [site and line_of(site) for site in sites]


def _dependents(schedule: Schedule) -> list[dict[int, Value]]:
    """For each kernel: those that read a value that it stored, or go on to write into it, with that value."""
    found: list[dict[int, Value]] = [{} for _ in schedule.kernels]
    latest: dict[Block, tuple[int, Value]] = {}
    for number, kernel in enumerate(schedule.kernels):
        needed = [value for value, *_ in kernel.arguments if value not in kernel.refusals]
        for value in needed + [kernel.anchor] * (kernel.anchor.op.kind is Kind.WRITE):
            if (block := schedule.blocks.get(value)) in latest:
                writer, stored = latest[block]
                found[writer].setdefault(number, stored)
        latest |= {schedule.blocks[value]: (number, value) for value in kernel.refusals}
    return found


def reason_for(facts: Facts, snapshot: Snapshot) -> str:
    """Why a kernel is not part of its readers."""
    kernel = facts.kernel
    reasons = [
        "it decides a data check"
        if value.position in snapshot.facts and not kernel.copied_for
        else kernel.refusals[value]
        for value in facts.readers.values() or [kernel.anchor]
    ]
    return "; ".join(dict.fromkeys(reasons))


def computed_by(kernel: Kernel) -> tuple[Value, ...]:
    """A copy of what a write changes is no value of the graph, and counts as a part of that write."""
    return (kernel.copied_for,) if kernel.copied_for else kernel.values


def constant_of(snapshot: Snapshot, value: Value) -> str | None:
    """The text of a scalar or a literal."""
    if value.op is ops.SCALAR:
        return repr(snapshot.numbers[value.position])
    return value.literal.text if value.op is ops.LITERAL and value.literal else None


def lines_of(kernel: Kernel, lines: list[SourceLine | None]) -> tuple[SourceLine, ...]:
    """Those of the values that a kernel computes, in program order."""
    positions = sorted(value.position for value in computed_by(kernel) if value.operands)
    return tuple(
        dict.fromkeys(filter(None, [lines[position] for position in positions or [kernel.anchor.position]]))
    )
