"""What a picture shows: each kernel's operations and the data between them, in the shapes that the user made.

Kernels hold values whose dimensions `simplify` has merged, so they give the wiring, and the original program
gives the shapes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lazyt._core.sites import SourceLine
from lazyt._core.watching import Snapshot
from lazyt._inspect.analysis import Facts, analyse, constant_of, lines_of, reason_for, source_lines
from lazyt.ir import layout, ops, printer
from lazyt.ir.device import Device
from lazyt.ir.layout import Layout
from lazyt.ir.lower import Kernel
from lazyt.ir.ops import Kind
from lazyt.ir.program import Role, Value


class Step(NamedTuple):
    """An input, or a value as one kernel computes it. A cheap value may be a step of several kernels."""

    name: str  # no other step has it
    kernel: int | None
    text: str
    position: int
    type: str
    line: SourceLine | None


class Arrow(NamedTuple):
    source: Step
    reader: Step
    view: str  # in words, and empty if the reader takes the source as it is
    details: str


class Cluster(NamedTuple):
    number: int
    device: Device
    facts: Facts
    lines: tuple[SourceLine, ...]
    reason: str
    steps: list[Step]


class Flow(NamedTuple):
    inputs: list[Step]
    clusters: list[Cluster]
    arrows: list[Arrow]
    results: list[Step]
    checks: list[Step]  # results that only lazyt reads, to report errors in the data


def flow_of(snapshots: Sequence[Snapshot]) -> Flow:
    flow = Flow([], [], [], [], [])
    for snapshot in snapshots:
        _Follower(snapshot, flow).run()
    return flow


class _Follower:
    """Adds one device's kernels to a flow, in the order in which they run."""

    def __init__(self, snapshot: Snapshot, flow: Flow) -> None:
        self.snapshot, self.flow = snapshot, flow
        self.program, _, _, self.kernels = analyse(snapshot)
        self.lines, self.shapes = source_lines(snapshot, self.program), printer.shapes_of(self.program)
        self.stored: dict[Value, Step] = {}
        self.copies: dict[Value, Step] = {}  # of the values that these writes change

    def run(self) -> None:
        for facts in self.kernels:
            kernel, number = facts.kernel, len(self.flow.clusters)
            steps = (
                [self._copy(kernel.copied_for, number)]
                if kernel.copied_for
                else self._compute(kernel, number)
            )
            lines, reason = lines_of(kernel, self.lines), reason_for(facts, self.snapshot)
            self.flow.clusters.append(Cluster(number, self.snapshot.device, facts, lines, reason, steps))
        for value, step in self.stored.items():
            if value.role is Role.WANTED:
                (self.flow.checks if value.position in self.snapshot.facts else self.flow.results).append(
                    step
                )

    def _copy(self, write: Value, number: int) -> Step:
        base = write.operands[0].source
        step = self.copies[write] = self._step(base, number, "copy")._replace(line=self.lines[write.position])
        self.flow.arrows.append(Arrow(self._load(base), step, "", "operand 0"))
        return step

    def _compute(self, kernel: Kernel, number: int) -> list[Step]:
        steps: dict[Value, Step] = {}
        for value in sorted(kernel.values, key=lambda value: value.position):
            if constant_of(self.snapshot, value) and value is not kernel.anchor:
                continue  # its readers spell it out
            step = steps[value] = self._step(value, number, self._text(value))
            self.stored.setdefault(value, step)
            for operand, (source, _, _) in enumerate(value.operands):
                if operand == 0 and value in self.copies:
                    self._connect(self.copies[value], step, value, operand)
                elif source in steps or source not in kernel.values:
                    origin = steps.get(source) or self._load(source)
                    if value.op is ops.WRITE and value is not kernel.anchor:  # a join stands for two writes
                        self.flow.arrows.append(Arrow(origin, step, "", f"half {operand}"))
                    else:
                        self._connect(origin, step, value, operand)
        return list(steps.values())

    def _load(self, value: Value) -> Step:
        if value not in self.stored:
            text = f"{'input' if value.op is ops.BUFFER else value.op} {value}"
            self.stored[value] = self._step(value, None, text)
            self.flow.inputs.append(self.stored[value])
        return self.stored[value]

    def _step(self, value: Value, number: int | None, text: str) -> Step:
        position = value.position
        name = f"in{len(self.flow.inputs)}" if number is None else f"k{number}_{position}"
        sizes = ", ".join(self.shapes[self.program[position]])
        return Step(name, number, text, position, f"{value.dtype.name}[{sizes}]", self.lines[position])

    def _text(self, value: Value) -> str:
        """As in `exp`, `mul(_, 0.5)` or `sum over 8`."""
        constants = [constant_of(self.snapshot, edge.source) for edge in value.operands]
        text = constant_of(self.snapshot, value) or value.op.name
        if any(constants):
            text += f"({', '.join(constant or '_' for constant in constants)})"
        if value.op.kind in (Kind.REDUCE, Kind.SCAN):
            text += f" over {' x '.join(map(str, self.program[value.position].folded)) or 1}"
        return text

    def _connect(self, source: Step, reader: Step, value: Value, operand: int) -> None:
        original, edge = self.program[value.position], value.operands[operand]
        shape, strides, offset = original.operands[operand].layout
        if edge.dtype is edge.source.dtype:
            view = _view(original, operand, self.program[source.position].shape)
        else:
            view = f"viewed as {edge.dtype.name}{list(shape)}"
        details = f"operand {operand}: shape={shape}, strides={strides}, offset={offset}"
        self.flow.arrows.append(Arrow(source, reader, view, details))


def _view(reader: Value, operand: int, stored: layout.Shape) -> str:
    """How an operand's layout differs from that of the stored array, in the user's terms."""
    if operand == 0 and reader.op in (*ops.READS_MEMORY, *ops.PUTS):
        return "indexed"
    view = reader.operands[operand].layout
    if reader.op is ops.DOT and operand == 1 and len(view.shape) > 1:
        *batch, columns, depth = range(len(view.shape))
        view = view.permute([*batch, depth, columns])  # as the right factor of `@` has them
    moving = view.permute([d for d, size in enumerate(view.shape) if size != 1 and view.strides[d] != 0])
    words = _rearrangement(moving, stored)
    if reader.op is ops.DOT:  # every product broadcasts its factors
        view = moving
    elif moving.size != view.size:
        words.append("broadcast")
    return f"{', '.join(words)} to {list(view.shape)}" if words else ""


def _rearrangement(view: Layout, stored: layout.Shape) -> list[str]:
    order = view.memory_order()
    words = ["permuted"] * (order != sorted(order))
    if view.size != layout.contiguous(stored).size or not view.is_dense():
        return ["flipped" if min(view.strides, default=0) < 0 else "sliced", *words]
    return words or ["reshaped"] * (view.shape != tuple([size for size in stored if size != 1]))
