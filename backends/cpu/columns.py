"""Row programs whose rows lie side by side in memory, as in a sum down columns or a vector times a matrix.

Vectors run across a wide strip of rows, so memory is read in order. Each row's state waits in scratch arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod

from lazyt.backends import scalar
from lazyt.backends.body import Point, Supplier
from lazyt.backends.cpu import stages
from lazyt.backends.cpu.frame import MAX_TASKS, SCRATCH_BYTES, Frame, Tiling, tile_strips
from lazyt.backends.cpu.stages import Stage
from lazyt.backends.cpu.streams import streams
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import U8, Value
from lazyt.backends.folds import TOTAL_BYTES, Fold, folds
from lazyt.ir import ops
from lazyt.ir.dtypes import DType
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

BLOCK = 128  # elements folded one after another in their own precision
MAX_WIDTH = 4096  # a float32 accumulator for each row still fits in the L1 cache
CHUNK_ELEMENTS = 1 << 20
PADDING = 64  # lanes: loops over scratch arrays alone need no tail


def max_width(schema: Schema) -> int:
    arrays = len(schema.body) + len(folds(schema))
    return min(MAX_WIDTH, SCRATCH_BYTES // (TOTAL_BYTES * arrays) // PADDING * PADDING - PADDING)


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    lines, columns = prod(sizes[: schema.outer_rank - 1]), sizes[schema.outer_rank - 1]
    length = prod(sizes[schema.outer_rank :])
    if not schema.is_cut:
        return tile_strips(schema, lines, columns, length, max_width(schema), threads)
    # Combining chunks is serial, so there are few. More threads take narrower strips, which changes no bit.
    elements = length * round_up(columns, PADDING)
    wanted = least(least(elements // CHUNK_ELEMENTS, length // BLOCK), MAX_TASKS // 2 // lines)
    chunk = round_up(ceil_div(length, greatest(2, wanted // 2 * 2)), 8)  # an even count shares better
    chunks = ceil_div(length, chunk)
    across = greatest(ceil_div(columns, max_width(schema)), ceil_div(threads, lines * chunks))
    width = round_up(ceil_div(columns, across), PADDING)
    strips = lines * ceil_div(columns, width)
    workspace = strips * chunks * len(folds(schema)) * width * TOTAL_BYTES
    return Tiling((1, width, chunk, chunks), strips * chunks, 1 + max(schema.stages()), workspace)


@dataclass(frozen=True)
class _Array:
    """A value for each row of the strip."""

    address: Value
    dtype: DType

    def get(self, column: Value, lanes: int) -> Value:
        element = scalar.memory_type(self.dtype)
        return scalar.from_memory(self.address.at(element, column).load(element.times(lanes)), self.dtype)

    def fold_in(self, fold: Fold, column: Value, value: Value) -> None:
        self.set(column, fold.combine(self.get(column, value.type.lanes), value))

    def set(self, column: Value, value: Value) -> None:
        self.address.at(scalar.memory_type(self.dtype), column).store(scalar.to_memory(value, self.dtype))


class Strip:
    """One task's rows."""

    def __init__(self, frame: Frame, left: Value, right: Value) -> None:
        self.frame, self.emit, self.left, self.right = frame, frame.emit, left, right
        self.axis = frame.schema.outer_rank - 1
        self.lanes = frame.target.vector_bytes // 8
        self._arrays: dict[object, _Array] = {}

    def array(self, key: object, dtype: DType) -> _Array:
        pitch = (max_width(self.frame.schema) + PADDING) * TOTAL_BYTES
        number = list(self._arrays).index(key) if key in self._arrays else len(self._arrays)
        self._arrays[key] = _Array(self.frame.scratch.at(U8, number * pitch), dtype)
        return self._arrays[key]

    def column(self, point: Point) -> Value:
        return point.counters[self.axis] - self.left

    @contextmanager
    def columns(self) -> Iterator[Value]:
        with self.emit.loop(0, self.right - self.left, self.lanes) as column:
            yield column

    def supplier(
        self, key: object, dtype: DType, convert: Callable[[Value], Value] | None = None
    ) -> Supplier:
        def supply(point: Point) -> Value:
            value = self.array(key, dtype).get(self.column(point), point.lanes)
            return convert(value) if convert else value

        return supply

    def sweep(self, point: Point, targets: list[int], visit: Callable[[Point], None]) -> None:
        point = point.at({}).hoist(targets)
        self.frame.sweep(point, self.axis, targets).run(
            point, self.left, self.right, lambda each, _: visit(each)
        )

    def reset(self, totals: dict[Fold, _Array]) -> None:
        """Start the folds afresh: their totals, and their partial results."""
        with self.columns() as column:
            for fold, total in totals.items():
                for array in (total, self.array(fold.instruction, fold.dtype)):
                    array.set(column, fold.identity(self.emit, array.dtype).splat(self.lanes))


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    height, width, length, chunks = frame.parameters
    *line_loops, axis = range(schema.outer_rank)
    rest, chunk, start, stop = stages.take_chunk(frame, length, chunks)
    block, left, right = frame.tile(rest, width, frame.sizes[axis])
    strip = Strip(frame, left, right)

    def saved_totals(fold: Fold, chunk: Value) -> _Array:
        number = (rest * len(folds(schema)) + fold.number) * chunks + chunk
        return _Array(frame.workspace.at(U8, number * width * TOTAL_BYTES), fold.wide)

    with emit.loop(*frame.span(block, height, frame.volume(line_loops))) as line, emit.block() as leave:
        point = frame.origin.at(frame.unravel(line, line_loops))
        *folding, last = stages.stages(schema)
        if schema.is_cut and not last.stores:  # then one task combines the chunks
            leave.unless((frame.phase < len(folding)) | chunk.eq(0))
        for number, stage in enumerate(folding):
            with stages.phase(frame, number, leave):
                totals = {
                    f: saved_totals(f, chunk) if schema.is_cut else strip.array(f, f.wide)
                    for f in stage.folds
                }
                strip.reset(totals)
                _pass(strip, point, stage, start, stop, totals)
            if schema.is_cut:
                totals = {fold: strip.array(fold, fold.wide) for fold in stage.folds}
                strip.reset(totals)
                with emit.loop(0, chunks) as other, strip.columns() as column:
                    for fold in stage.folds:
                        totals[fold].fold_in(fold, column, saved_totals(fold, other).get(column, strip.lanes))
            point = point.supplying({f.instruction: strip.supplier(f, f.wide, f.narrow) for f in stage.folds})
        if last.stores:
            _pass(strip, point, last, start, stop, {})
        if stores := schema.row_stores():
            if schema.is_cut:
                leave.unless(chunk.eq(0))
            strip.sweep(point, stores, lambda each: each.store(stores))


def _set_aside_row_values(strip: Strip, line: Point, stage: Stage) -> Point:
    """Compute once what a pass needs for each row, and return a point that fetches it."""
    body, folded = line.schema.body, set(range(line.schema.outer_rank, line.schema.rank))
    readers = [index for index in line.behind(stage.values) if line.loops[index] & folded]
    read = {
        *stage.values,
        *[o for index in readers if index not in line.supplied for o in body[index].operands],
    }
    per_row = [i for i in sorted(read) if strip.axis in line.loops[i] and not line.loops[i] & folded]
    computed = [index for index in per_row if body[index].op is not ops.LOAD]

    def set_aside(point: Point) -> None:
        for index in computed:
            strip.array(index, body[index].dtype).set(strip.column(point), point.value(index))

    if computed:
        strip.sweep(line, computed, set_aside)
    return line.supplying({index: strip.supplier(index, body[index].dtype) for index in computed})


def _pass(
    strip: Strip, line: Point, stage: Stage, start: Value, stop: Value, totals: dict[Fold, _Array]
) -> None:
    frame, emit = strip.frame, strip.emit
    folded = range(frame.schema.outer_rank, frame.schema.rank)
    line = _set_aside_row_values(strip, line.supplying(stage.supplied()), stage).hoist(stage.values)

    # Elements for each load and store of an accumulator. Each is a stream too, and large inputs need many.
    unroll = 8 if frame.schema.is_cut else 4

    def fold_in(position: Value, count: int) -> None:
        elements = [line.at(frame.unravel(position + n, folded)) for n in range(count)]
        elements = [element.hoist(stage.values).locate(stage.stash_stores) for element in elements]

        def visit(first: Point, _: int) -> None:
            column = strip.column(first)
            arrays = {fold: strip.array(fold.instruction, fold.dtype) for fold in stage.folds}
            partials = {fold: array.get(column, first.lanes) for fold, array in arrays.items()}
            for element in elements:
                point = element.along(strip.axis, first.counters[strip.axis], first.lanes, first.mask)
                if stage.prefetches:
                    point.prefetch(streams(frame.schema, strip.axis), folded[-1], unroll)
                partials = {fold: fold.accumulate(partial, point) for fold, partial in partials.items()}
                stage.write(point)
            for fold, array in arrays.items():
                array.set(column, partials[fold])

        sweep = frame.sweep(elements[0], strip.axis, stage.values, stage.stash_stores)
        sweep.run(elements[0], strip.left, strip.right, visit)

    with emit.loop(start, stop, BLOCK) as first:
        last = emit.min(first + BLOCK, stop)
        if stage.is_cheap(line) and len(folded) == 1:
            whole = first + ((last - first) & -unroll)
            with emit.loop(first, whole, unroll) as position:
                fold_in(position, unroll)
            first = whole
        with emit.loop(first, last) as position:
            fold_in(position, 1)
        if stage.folds:
            with strip.columns() as column:
                for fold in stage.folds:
                    partial = strip.array(fold.instruction, fold.dtype)
                    totals[fold].fold_in(fold, column, fold.widen(partial.get(column, strip.lanes)))
                    partial.set(column, fold.identity(emit, fold.dtype).splat(strip.lanes))
