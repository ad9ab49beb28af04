"""Matrix products and convolutions, with the maps that follow them.

A task is a block of the result. For each slab of the depth it packs the second factor so that it fits the
L2 cache, and then streams it past a few packed rows of the first.
"""

from __future__ import annotations

from math import prod

from lazyt.backends.body import CACHE_LINE, Point
from lazyt.backends.cpu.frame import Frame, Tiling
from lazyt.backends.cpu.spans import Span
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.cpu.tiles import (
    MIN_TASK_PRODUCTS,
    ROWS,
    SUMS_BYTES,
    Matrix,
    Multiplier,
    panel_width,
    panels_bytes,
)
from lazyt.backends.emit import BOOL, I64, Value
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema, Stride
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

MAX_DEPTH = 384  # of a slab. Slabs are summed apart, which also bounds the rounding error.
MAX_WIDTH = 1024
MAX_CHUNKS = 16
BAND = 8 * ROWS  # three cache lines of float32
ROW_PITCH = MAX_DEPTH + 16  # off a power of two, so that the rows use different cache sets


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    batch, rows, columns, depth = (prod(sizes[loop] for loop in loops) for loops in schema.product_loops())
    dtype = schema.body[schema.find(ops.DOT)[0]].dtype
    tile_columns = panel_width(dtype, target)
    slab = round_up(ceil_div(depth, ceil_div(depth, MAX_DEPTH)), 16)
    slabs, panels = ceil_div(depth, slab), ceil_div(columns, tile_columns)
    # Chunks of the depth follow from sizes alone, so any number of threads gives the same bits.
    chunk = (
        ceil_div(slabs, least(ceil_div(MAX_CHUNKS, batch), round_up(ceil_div(slabs, 4), 2))) * slab
        if schema.is_cut
        else depth
    )
    chunks = ceil_div(depth, chunk)

    wanted = greatest(1, least(threads, prod(sizes) // MIN_TASK_PRODUCTS))
    each = ceil_div(wanted, batch * chunks)  # tasks for each matrix
    widest = greatest(1, least(panels_bytes(target) // (slab * dtype.itemsize), MAX_WIDTH) // tile_columns)
    if threads > 1 and _is_first_plain(schema):  # then more tasks pack no more, and even out unequal cores
        widest = least(widest, greatest(2, panels * batch // (4 * threads)))
    # Tasks that share rows or columns each pack them, so the threads split the longer side.
    by_rows = least(each, greatest(1, rows // (2 * columns) * each))
    across = least(panels, round_up(ceil_div(panels, widest), ceil_div(each, by_rows)))
    width = ceil_div(panels, across) * tile_columns
    tallest = SUMS_BYTES // (width * dtype.itemsize) - 2 * ROWS
    down = round_up(ceil_div(rows, tallest), greatest(by_rows, ceil_div(each, across)))
    height = round_up(ceil_div(rows, down), ROWS)
    matrices = 1 if schema.is_cut else greatest(1, MIN_TASK_PRODUCTS // (rows * columns * depth + (1 << 14)))
    tasks = ceil_div(batch, matrices) * ceil_div(rows, height) * across * chunks
    workspace = schema.is_cut * tasks * height * width * dtype.itemsize
    return Tiling((height, across, slab, matrices, chunk), tasks, 1 + schema.is_cut, workspace)


def _is_first_plain(schema: Schema) -> bool:
    """Whether the first factor's rows lie in memory as packing would leave them."""
    _, rows, _, depth = schema.product_loops()
    op, _, _, strides, _, _ = schema.body[schema.body[schema.find(ops.DOT)[0]].operands[0]]
    is_flat = len(rows) == 1 and (len(depth) == 1 or schema.tiles.is_first_flat)
    return op is ops.LOAD and is_flat and (strides or ())[-1] is Stride.ONE


def _plain_store(schema: Schema) -> int | None:
    """The store that takes the product as it is, into plain rows, if nothing else follows the product."""
    _, rows, columns, _ = schema.product_loops()
    (product,), (index, *others) = schema.find(ops.DOT), schema.find(ops.STORE)
    store, is_flat = schema.body[index], len(rows) == len(columns) == 1 and _is_first_plain(schema)
    is_plain = store.operands == (product,) and (store.strides or ())[columns[-1]] is Stride.ONE
    is_plain = is_plain and store.dtype is schema.body[product].dtype
    return index if is_flat and is_plain and not others and not schema.is_cut else None


def generate(frame: Frame) -> None:
    _Product(frame).generate()


class _Product:
    """One task. If the depth is cut, it leaves its sums in the workspace, and a second phase adds them up."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.emit, schema = frame, frame.emit, frame.schema
        self.batch, self.row_loops, column_loops, self.depth_loops = schema.product_loops()
        (self.index,) = schema.find(ops.DOT)
        self.first, self.second = schema.body[self.index].operands
        self.unit = unit = Multiplier(frame, schema.body[self.index].dtype)
        self.height, across, self.slab, self.matrices, self.chunk = frame.parameters
        self.levels, rest = frame.volume(self.depth_loops), frame.task
        self.near, self.far = self.emit.constant(I64, 0), self.levels
        if schema.is_cut:
            rest, self.near, self.far = frame.tile(rest, self.chunk, self.levels)

        # Whole panels are dealt out, so that no task has two more than another.
        count = frame.volume(column_loops)
        panels = (count + (unit.width - 1)) // unit.width
        rest, share = frame.divide(rest, across)
        left, right = (each * panels // across * unit.width for each in (share, share + 1))
        self.columns = Span(frame, column_loops, left, self.emit.min(right, count))
        self.width = (panels + across - 1) // across * unit.width
        self.block, self.top, self.bottom = frame.tile(rest, self.height, frame.volume(self.row_loops))

    def generate(self) -> None:
        frame, emit = self.frame, self.emit
        with emit.loop(*frame.span(self.block, self.matrices, frame.volume(self.batch))) as number:
            matrix = frame.origin.at(frame.unravel(number, self.batch))
            with emit.when(frame.phase.eq(0)), emit.loop(self.near, self.far, self.slab) as near:
                depth = Span(frame, self.depth_loops, near, emit.min(near + self.slab, self.far))
                self._multiply_slab(matrix, depth)
            if frame.schema.is_cut:
                with emit.when(frame.phase.ne(0) & self.near.eq(0)), emit.loop(self.top, self.bottom) as row:
                    self._add_chunks(self._sums(row).start)
                    self._finish(matrix.at(frame.unravel(row, self.row_loops)), self._sums(row).start)

    def _sums(self, row: Value) -> Matrix:
        offset, element = (row - self.top) * self.width, self.unit.element
        if self.frame.schema.is_cut:
            start = self.frame.workspace.at(element, self.frame.task * self.height * self.width + offset)
        else:  # with one slab no sum waits, so all rows can use the same warm memory
            start = self.unit.sums.at(element, self.emit.select(self.slab < self.levels, offset, 0))
        return Matrix(start, self.width)

    def _multiply_slab(self, matrix: Point, depth: Span) -> None:
        frame, emit, unit, columns = self.frame, self.emit, self.unit, self.columns
        is_last = emit.constant(BOOL, False) if frame.schema.is_cut else depth.stop.eq(self.levels)
        unit.pack_panels(matrix, self.second, columns, depth, unit.panels)
        skipped, first_depth = depth.flattened() if frame.schema.tiles.is_first_flat else ({}, depth)
        store, is_direct = _plain_store(frame.schema), emit.constant(BOOL, False)
        if store is not None:  # then whole vectors of one slab can go straight into the result
            is_whole = (columns.length & unit.lanes - 1).eq(0) & (self.bottom - self.top >= ROWS)
            is_direct = is_whole & (self.slab >= self.levels)
        with emit.loop(self.top, self.bottom, ROWS) as row:
            row = emit.select(is_direct, emit.min(row, self.bottom - ROWS), row)  # the last tile overlaps
            rows = Span(frame, self.row_loops, row, emit.min(row + ROWS, self.bottom))
            firsts, sums = self._pack_firsts(matrix.at(skipped), rows, first_depth), self._sums(row)
            if store is not None:
                place = matrix.at(rows.first | columns.first).place(store)
                pitch = emit.select(is_direct, matrix.step(store, rows.inner), self.width)
                sums = Matrix(emit.select(is_direct, place, sums.start), pitch)
            with emit.loop(0, columns.length, unit.width) as column:
                tile = sums._replace(start=sums.start.at(unit.element, column))
                with emit.when(self.slab < self.levels):
                    _fetch_sums(unit, tile)
                _look_ahead(unit, matrix, rows, columns, column, is_last)
                panel = unit.panels.at(unit.element, column * depth.length)
                unit.multiply(
                    firsts, panel, depth.length, columns.length - column, tile, depth.start > self.near
                )
            if not frame.schema.is_cut:
                with emit.when(is_last & ~is_direct), emit.loop(0, rows.length) as within:
                    self._finish(matrix.at(rows.counters(within)), unit.row(sums, within))  # still in the L1

    def _pack_firsts(self, matrix: Point, rows: Span, depth: Span) -> Matrix:
        emit, unit = self.emit, self.unit
        if not unit.are_beside(self.first, rows.inner, depth.inner):
            return self._plain_firsts(matrix, rows, depth)

        def packed(row: Value) -> Matrix:
            return Matrix(unit.rows.at(unit.element, row * ROW_PITCH), 1, ROWS)

        within_band = (rows.start - self.top) % BAND
        with emit.when(within_band.eq(0)):
            band = Span(self.frame, self.row_loops, rows.start, emit.min(rows.start + BAND, self.bottom))
            unit.pack_band(matrix, self.first, band, depth, packed)
        return packed(within_band)

    def _plain_firsts(self, matrix: Point, rows: Span, depth: Span) -> Matrix:
        """A whole tile of plain rows is read where it lies."""
        emit, unit, packed = self.emit, self.unit, Matrix(self.unit.rows, ROW_PITCH)
        if not _is_first_plain(self.frame.schema):
            unit.pack_rows(matrix, self.first, rows, depth, packed)
            return packed
        is_direct = rows.length.eq(ROWS)
        with emit.when(~is_direct):
            unit.pack_rows(matrix, self.first, rows, depth, packed)
        place = matrix.at(rows.first | depth.first).place(self.first)
        pitch = emit.coerce(matrix.step(self.first, rows.inner), I64)
        with (
            emit.when(self.columns.length <= unit.width),  # one tile is too little work to hide a miss
            emit.loop(ROWS, 2 * ROWS) as row,
            emit.loop(0, depth.length, CACHE_LINE // unit.element.size) as level,
        ):
            place.at(unit.element, row * pitch + level).prefetch()
        return Matrix(emit.select(is_direct, place, packed.start), emit.select(is_direct, pitch, ROW_PITCH))

    def _add_chunks(self, line: Value) -> None:
        emit, element = self.emit, self.unit.element
        vector, chunks = element.times(self.unit.lanes), (self.levels + self.chunk - 1) // self.chunk
        with emit.loop(1, chunks) as chunk, emit.loop(0, self.columns.length, vector.lanes) as column:
            place = line.at(element, column)
            place.store(place.load(vector) + place.at(element, chunk * self.height * self.width).load(vector))

    def _finish(self, row: Point, line: Value) -> None:
        element = self.unit.element
        self.unit.finish(
            row,
            self.columns,
            self.index,
            lambda column, lanes: line.at(element, column).load(element.times(lanes)),
        )


def _fetch_sums(unit: Multiplier, sums: Matrix) -> None:
    with unit.emit.loop(0, ROWS) as row:
        for lane in range(0, unit.width, CACHE_LINE // unit.element.size):
            unit.row(sums, row).at(unit.element, lane).prefetch()


def _look_ahead(
    unit: Multiplier, matrix: Point, rows: Span, columns: Span, column: Value, is_last: Value
) -> None:
    """While a tile is multiplied for the last time, fetch the memory of the maps that follow."""
    emit, schema = unit.emit, matrix.schema
    streams = [
        index
        for index in schema.behind(schema.find(ops.STORE), schema.find(ops.DOT))
        if schema.body[index].op in (ops.LOAD, ops.STORE) and (strides := schema.body[index].strides)
        if strides[columns.inner] is Stride.ONE and strides[rows.inner] is Stride.OTHER
    ]
    with emit.when(is_last):
        corner = rows.first | columns.counters(column)
        point = matrix.at(corner).along(columns.inner, corner[columns.inner], unit.width).locate(streams)
        with emit.loop(0, ROWS) as row:
            point.prefetch(streams, rows.inner, row)
