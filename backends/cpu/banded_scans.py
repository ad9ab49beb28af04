"""The compaction and expansion of a mask over transposed memory, a band of whole rows at a time.

A band's transposed operands are staged, and the scan runs along its rows while they are in the cache. What an
expansion gives is staged too if the results are transposed, and turned back for the maps that follow.
"""

from __future__ import annotations

from functools import partial
from math import prod
from typing import NamedTuple

from lazyt.backends import scalar
from lazyt.backends.body import CACHE_LINE, Point
from lazyt.backends.cpu import masks, staging
from lazyt.backends.cpu.frame import MAX_TASKS, SCRATCH_BYTES, Frame, Tiling
from lazyt.backends.cpu.rows import MIN_CHUNK
from lazyt.backends.cpu.streams import streams
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import I64, Value, Variable
from lazyt.backends.folds import scan_of
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import MIN_BAND, Schema, Stride
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

TALLEST = 128  # rows; in a flatter band, transposed memory comes in too short runs
BAND_BYTES = SCRATCH_BYTES // 2


class Band(NamedTuple):
    line: Point  # the loops outside the rows
    top: Value
    bottom: Value


def _is_turned_back(schema: Schema) -> bool:
    stores = [schema.body[index].strides or () for index in schema.find(ops.STORE)]
    return scan_of(schema).op is ops.EXPAND and stores[-1][-1] is not Stride.ONE


def _staged_loads(schema: Schema) -> list[int]:
    needed = schema.behind(scan_of(schema).operands) if _is_turned_back(schema) else range(len(schema.body))
    return [index for index in schema.transposed_loads() if index in needed]


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    *lines, rows, columns = sizes
    staged = _staged_loads(schema) + [scan_of(schema).instruction] * _is_turned_back(schema)
    pitch = round_up(columns, 2 * CACHE_LINE) + CACHE_LINE  # so that a column uses different cache sets
    row_bytes = pitch * max(1, sum(schema.body[index].dtype.itemsize for index in staged))
    tallest = greatest(MIN_BAND, least(TALLEST, BAND_BYTES // row_bytes // MIN_BAND * MIN_BAND))
    height = round_up(ceil_div(rows, ceil_div(rows, tallest)), MIN_BAND)
    bands = prod(lines) * ceil_div(rows, height)
    wanted = greatest(1, least(prod(sizes) // MIN_CHUNK, MAX_TASKS)) if threads > 1 else 1
    each = ceil_div(bands, wanted)
    tasks = ceil_div(bands, each)
    return Tiling((height, pitch, each, bands), tasks, least(tasks, 2), tasks * I64.size)


def generate(frame: Frame) -> None:
    emit = frame.emit
    height, _, each, bands, *_ = frame.parameters
    *line_loops, row_loop, _ = range(frame.schema.rank)
    count, is_counting = Variable(emit.constant(I64, 0)), (each < bands) & frame.phase.eq(0)
    end = Variable(frame.volume(range(frame.schema.rank)))
    with emit.when(frame.phase > 0):
        with emit.loop(0, frame.task) as earlier:
            count.set(count.get() + frame.workspace.at(I64, earlier).load(I64))
        end.set(count.get() + frame.workspace.at(I64, frame.task).load(I64))
    with emit.loop(*frame.span(frame.task, each, bands)) as number:
        line, top, bottom = frame.tile(number, height, frame.sizes[row_loop])
        band = Band(frame.origin.at(frame.unravel(line, line_loops)), top, bottom)
        with emit.when(is_counting):
            _count(frame, band, count)
        with emit.when(~is_counting):
            _scan(frame, band, count, end.get())
    with emit.when(is_counting):
        frame.workspace.at(I64, frame.task).store(count.get())


def _count(frame: Frame, band: Band, count: Variable) -> None:
    """Any order will do, so this goes along the mask's memory."""
    schema, mask = frame.schema, scan_of(frame.schema).operands[-1]
    zero = frame.emit.constant(I64, 0)
    loops = [(schema.rank - 2, band.top, band.bottom), (schema.rank - 1, zero, frame.sizes[-1])]
    is_transposed = set(schema.transposed_loads()) & set(schema.behind([mask]))
    (outer, *lines), (axis, start, stop) = loops[::-1] if is_transposed else loops
    with frame.emit.loop(*lines) as number:
        line = band.line.at({outer: number}).hoist([mask])
        frame.sweep(line, axis, [mask]).run(
            line,
            start,
            stop,
            lambda point, _: count.set(count.get() + masks.count(masks.selected(point, mask))),
        )


def _scan(frame: Frame, band: Band, count: Variable, end: Value) -> None:
    emit, schema, scan = frame.emit, frame.schema, scan_of(frame.schema)
    height, pitch, *_ = frame.parameters
    *_, row_loop, column_loop = range(schema.rank)
    columns, is_turned_back = (emit.constant(I64, 0), frame.sizes[column_loop]), _is_turned_back(schema)
    stores = [] if is_turned_back else schema.find(ops.STORE)

    def place(index: int, corner: Value, point: Point) -> Value:
        offset = (point.counters[row_loop] - band.top) * pitch + point.counters[column_loop]
        return corner.at(staging.staged_type(point, index), offset)

    def supply(index: int, corner: Value, point: Point) -> Value:
        return staging.fetch(point, index, place(index, corner, point))

    suppliers, corner = {}, frame.scratch
    for index in _staged_loads(schema):
        rows = band.top, band.bottom
        staging.copy_transposed(band.line, index, rows, columns, corner, pitch, frame.target.vector_bytes)
        suppliers[index] = partial(supply, index, corner)
        corner = corner.at(staging.staged_type(band.line, index), height * pitch)

    def visit(point: Point, _: int) -> None:
        masks.advance(frame.target, point, scan, count, end)
        if is_turned_back:  # a row has room for a whole last vector
            place(scan.instruction, corner, point).store(
                scalar.to_memory(point.known[scan.instruction], scan.dtype)
            )
        point.store(stores)

    targets = [scan.instruction, *stores]
    with emit.loop(band.top, band.bottom) as row:
        line = band.line.at({row_loop: row}).supplying(suppliers).hoist(targets)
        sweep = frame.sweep(line, column_loop, targets)
        sweep._replace(lanes=min(sweep.lanes, masks.MAX_LANES)).run(line, *columns, visit)
    if is_turned_back:
        _turn_back(frame, band, corner)


def _turn_back(frame: Frame, band: Band, expanded: Value) -> None:
    """Runs the stores down each column. The stage has room for whole squares, so none is cut short."""
    emit, schema, scan = frame.emit, frame.schema, scan_of(frame.schema)
    height, pitch, *_ = frame.parameters
    *_, row_loop, column_loop = range(schema.rank)
    element, stores, columns = (
        scalar.memory_type(scan.dtype),
        schema.find(ops.STORE),
        frame.sizes[column_loop],
    )
    side, strip = (
        staging.square_side(element, frame.target.vector_bytes),
        expanded.at(element, height * pitch),
    )

    def supply(run: Value, point: Point) -> Value:
        return staging.fetch(point, scan.instruction, run.at(element, point.counters[row_loop] - band.top))

    def visit(point: Point, _: int) -> None:
        point.known[scan.instruction] = point.supplied[scan.instruction](point)
        point.prefetch([index for index in streams(schema, row_loop) if index not in stores], column_loop, 4)
        point.store(stores)

    with emit.loop(0, columns, side) as left:
        with emit.loop(0, band.bottom - band.top, side) as row:
            source = expanded.at(element, row * pitch + left)
            staging.turn_square(element, side, source, pitch, strip.at(element, row), TALLEST)
        with emit.loop(left, emit.min(left + side, columns)) as column:
            suppliers = {scan.instruction: partial(supply, strip.at(element, (column - left) * TALLEST))}
            line = band.line.at({column_loop: column}).supplying(suppliers).hoist(stores)
            frame.sweep(line, row_loop, stores).run(line, band.top, band.bottom, visit)
