"""What all CPU kernels share: the calling convention, and the vector loop with its tail.

A kernel is `void kernel(words, table, phase, task, scratch)`. `table` holds a run's buffer addresses and
scalars. `words` holds what is fixed once sizes are known: the form's tiling, the loops' sizes, and for each
argument its place in the table, its offset and its strides. Tasks of one phase may run at the same time.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import NamedTuple

from lazyt.backends import scalar
from lazyt.backends.body import Arguments, Point
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import BOOL, F64, I32, I64, POINTER, U8, Module, Type, Value
from lazyt.ir import ops
from lazyt.ir.schema import Form, Schema, Stride
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

SCRATCH_BYTES = 4 << 20  # for each thread; pages that no kernel touches cost nothing
TASK_COST = 1 << 17  # rough instructions, in lanes: some tens of microseconds, well above a claim's cost
MAX_TASKS = 64
PARAMETERS = 5  # the most that a form has
_OFFSETS = {ops.GATHER: 0} | dict.fromkeys(ops.PUTS, 1)  # which operand moves the address


class Tiling(NamedTuple):
    """How a kernel's work is cut into tasks. `parameters` are for the kernel itself."""

    parameters: tuple[int, ...]
    tasks: int
    phases: int = 1
    workspace_bytes: int = 0  # shared by the tasks, and kept from phase to phase


def cost(schema: Schema) -> int:
    """Of one innermost iteration."""
    loops = schema.loops()
    inner = frozenset(schema.folded) or {schema.rank - 1}
    return max(
        2, sum(each.op.cost for each, moving in zip(schema.body, loops, strict=True) if moving & inner)
    )


def tile_strips(
    schema: Schema, lines: int, columns: int, length: int, max_width: int, threads: int
) -> Tiling:
    """For kernels that take a strip of columns through all `length` folded iterations, line after line."""
    shares = least(ceil_div(threads, lines), 1 + columns * length * cost(schema) // TASK_COST)
    width = least(columns, least(max_width, round_up(ceil_div(columns, shares), 64)))
    height = greatest(1, greatest(lines // MAX_TASKS, TASK_COST // (cost(schema) * length * width)))
    return Tiling((height, width), ceil_div(lines, height) * ceil_div(columns, width))


class Frame:
    """A kernel being emitted, with its inputs unpacked."""

    def __init__(self, module: Module, schema: Schema, target: CpuTarget) -> None:
        self.schema, self.target = schema, target
        self.emit = module.function(
            "kernel", words=POINTER, table=POINTER, phase=I64, task=I64, scratch=POINTER
        )
        words, table, self.phase, self.task, self.scratch = self.emit.parameters
        positions = itertools.count()

        def word() -> Value:
            return words.at(I64, next(positions)).load(I64)

        self.parameters = [word() for _ in range(PARAMETERS)]
        self.workspace = table.load(POINTER).at(U8, word())
        self.sizes = [word() for _ in range(schema.rank)]
        arguments = Arguments()
        for index, (op, dtype, _, strides, _, _) in enumerate(schema.body):
            if op is ops.SCALAR:
                number = table.at(I64, word()).load(F64 if dtype.is_floating_point else I64)
                arguments.origins[index] = number.to(scalar.register_type(dtype))
            elif strides is not None:
                buffer = None if op is ops.IOTA else table.at(I64, word()).load(POINTER)
                arguments.origins[index] = word() if buffer is None else buffer.at(U8, word())
                arguments.strides[index] = {d: word() for d, s in enumerate(strides) if s is Stride.OTHER}
        self.origin = Point(self.emit, schema, arguments, schema.loops())
        # An optimiser's bias correction, for one, costs as much as a row of its update.
        fixed = zip(schema.body, self.origin.loops, schema.stages(), strict=True)
        self.origin.hoist(
            [
                n
                for n, (each, loops, stage) in enumerate(fixed)
                if each.op.kind is ops.Kind.MAP and not (loops or stage)
            ]
        )

    def volume(self, loops: Iterable[int]) -> Value:
        return self.emit.coerce(prod(self.sizes[loop] for loop in loops), I64)

    def unravel(self, position: Value, loops: Sequence[int]) -> dict[int, Value]:
        """The counters of `loops` in their iteration number `position`."""
        counters = {}
        for loop in reversed(loops[1:]):
            position, counters[loop] = self.divide(position, self.sizes[loop])
        return dict(sorted({**counters, **dict.fromkeys(loops[:1], position)}.items()))

    def divide(self, count: Value, by: Value) -> tuple[Value, Value]:
        quotient = count // by
        return quotient, count - quotient * by

    def span(self, block: Value, length: Value, total: Value) -> tuple[Value, Value]:
        """Where the given block of `length` iterations starts and stops."""
        start = block * length
        return start, self.emit.min(start + length, total)

    def tile(self, task: Value, length: Value, total: Value) -> tuple[Value, Value, Value]:
        """Take one dimension's block out of a task's number: the rest of the number, a start and a stop."""
        rest, block = self.divide(task, (total + length - 1) // length)
        return rest, *self.span(block, length, total)

    def sweep(self, point: Point, axis: int, targets: Sequence[int], touched: Sequence[int] = ()) -> Sweep:
        """Plan a vector loop along `axis` that computes `targets`, and uses the memory of `touched` too."""
        moving = [index for index in (*point.behind(targets), *touched) if axis in point.loops[index]]
        body = [self.schema.body[index] for index in moving if index not in point.supplied]
        staged = [self.schema.body[index] for index in moving if index in point.supplied]
        accesses = [
            each
            for each in body
            if each.strides and each.op not in (ops.IOTA, ops.EXPAND, ops.COMPACT, ops.SORT)
        ]
        is_scattered = any(
            (each.strides and each.strides[axis] is not Stride.ONE)
            or (each.op in _OFFSETS and axis in point.loops[each.operands[_OFFSETS[each.op]]])
            for each in accesses
        )
        # Eight-byte types take two registers, which keeps a float32 loop with int64 indices at full width.
        widest = max([self.schema.body[index].dtype.itemsize for index in (*moving, *targets)])
        lanes = self.target.vector_bytes // (16 if widest == 16 else 4 if is_scattered else min(widest, 4))
        itemsizes = [each.dtype.itemsize for each in accesses + staged if each.strides]
        can_mask = not is_scattered and all(map(self.target.can_mask, [8, *itemsizes]))
        # AVX-512's masks cost next to nothing, and a row program has too many loops to compile each twice.
        masks_all = can_mask and self.target.has("avx512bw") and self.schema.form in (Form.ROWS, Form.COLUMNS)
        may_repeat = self.schema.form is Form.SHORT_ROWS or (is_scattered and self.schema.form is Form.MAP)
        may_repeat = may_repeat and all(each.is_fresh for each in self.schema.body if each.op is ops.STORE)
        return Sweep(axis, max(2, lanes), can_mask, is_scattered, masks_all, may_repeat)


class Sweep(NamedTuple):
    """A vector loop. Its tail is one masked vector where the target allows, and else scalar."""

    axis: int
    lanes: int
    can_mask: bool
    is_scattered: bool  # some access takes its lanes one by one
    masks_all: bool = False  # one loop, whose every vector is masked
    may_repeat: bool = False  # a second visit does no harm, so the last vector can overlap the one before

    def run(
        self,
        point: Point,
        start: Value,
        stop: Value,
        visit: Callable[[Point, int], None],
        interleave: int = 1,
    ) -> None:
        """Call `visit` for each body to emit, with its point and its number among the interleaved."""
        emit = point.emit
        if self.may_repeat:
            rest = emit.select(stop - start < self.lanes, start, stop)
            with emit.loop(start, rest, self.lanes) as counter:
                visit(point.along(self.axis, emit.min(counter, stop - self.lanes), self.lanes), 0)
            start = rest
        counts = [interleave] if self.can_mask else list(dict.fromkeys([interleave, 1]))
        for count in [] if self.may_repeat or (self.masks_all and interleave == 1) else counts:
            step = self.lanes * count
            whole = start + ((stop - start) & -step)
            with emit.loop(start, whole, step) as counter:
                for slot in range(count):
                    visit(
                        point.along(self.axis, counter + slot * self.lanes if slot else counter, self.lanes),
                        slot,
                    )
            start = whole
        if not self.can_mask:
            with emit.loop(start, stop) as counter:
                visit(point.along(self.axis, counter, 1), 0)
            return
        remainder = (stop - start) & self.lanes - 1
        last, tail = stop - remainder, (emit.constant(I64, 1) << remainder) - 1
        with emit.loop(start, stop, self.lanes) as counter:
            if self.masks_all:
                mask = emit.select(counter < last, -1, tail).to(Type("uint", self.lanes)).bitcast(BOOL)
            else:
                mask = emit.vector(I32, range(self.lanes)) < (stop - counter).to(I32)
            visit(point.along(self.axis, counter, self.lanes, mask), 0)
