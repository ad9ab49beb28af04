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
from lazyt.backends.emit import Value
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema, Stride
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

MAX_DEPTH = 384  # of a slab. Slabs are summed apart, which also bounds the rounding error.
MAX_WIDTH = 1024
BAND = 8 * ROWS  # three cache lines of float32
ROW_PITCH = MAX_DEPTH + 16  # off a power of two, so that the rows use different cache sets


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    batch, rows, columns, depth = (prod(sizes[loop] for loop in loops) for loops in schema.product_loops())
    dtype = schema.body[schema.find(ops.DOT)[0]].dtype
    tile_columns = panel_width(dtype, target)
    slab = round_up(ceil_div(depth, ceil_div(depth, MAX_DEPTH)), 16)

    wanted = greatest(1, least(threads, prod(sizes) // MIN_TASK_PRODUCTS))
    each = ceil_div(wanted, batch)  # tasks for each matrix
    panels = ceil_div(columns, tile_columns)
    widest = greatest(1, least(panels_bytes(target) // (slab * dtype.itemsize), MAX_WIDTH) // tile_columns)
    across = least(panels, round_up(ceil_div(panels, widest), each))
    width = ceil_div(panels, across) * tile_columns
    across = ceil_div(columns, width)
    tallest = SUMS_BYTES // (width * dtype.itemsize) - 2 * ROWS
    down = greatest(ceil_div(rows, tallest), ceil_div(each, across))
    height = round_up(ceil_div(rows, down), ROWS)
    matrices = greatest(1, MIN_TASK_PRODUCTS // (rows * columns * depth + (1 << 14)))
    return Tiling(
        (height, width, slab, matrices), ceil_div(batch, matrices) * ceil_div(rows, height) * across
    )


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    batch, row_loops, column_loops, depth_loops = schema.product_loops()
    (product,) = schema.find(ops.DOT)
    first, second = schema.body[product].operands
    unit = Multiplier(frame, schema.body[product].dtype)
    element, are_beside = unit.element, unit.are_beside(first, row_loops[-1], depth_loops[-1])

    def packed(row: Value) -> Matrix:
        """The tile that starts at this row of a band."""
        return (
            Matrix(unit.rows.at(element, row * ROW_PITCH), 1, ROWS)
            if are_beside
            else Matrix(unit.rows, ROW_PITCH)
        )

    height, width, slab, matrices = frame.parameters
    rest, left, right = frame.tile(frame.task, width, frame.volume(column_loops))
    block, top, bottom = frame.tile(rest, height, frame.volume(row_loops))
    columns, levels = Span(frame, column_loops, left, right), frame.volume(depth_loops)

    with (
        emit.loop(*frame.span(block, matrices, frame.volume(batch))) as number,
        emit.loop(0, levels, slab) as near,
    ):
        matrix = frame.origin.at(frame.unravel(number, batch))
        depth = Span(frame, depth_loops, near, emit.min(near + slab, levels))
        is_last = depth.stop.eq(levels)
        unit.pack_panels(matrix, second, columns, depth, unit.panels)
        skipped, first_depth = depth.flattened() if schema.tiles.is_first_flat else ({}, depth)
        with emit.loop(top, bottom, ROWS) as row:
            rows = Span(frame, row_loops, row, emit.min(row + ROWS, bottom))
            within_band = (row - top) % BAND
            if are_beside:
                with emit.when(within_band.eq(0)):
                    band = Span(frame, row_loops, row, emit.min(row + BAND, bottom))
                    unit.pack_band(matrix.at(skipped), first, band, first_depth, packed)
            else:
                unit.pack_rows(matrix.at(skipped), first, rows, first_depth, packed(within_band))
            # With one slab no sum waits, so all rows can use the same warm memory.
            sums = Matrix(unit.sums.at(element, emit.select(slab < levels, (row - top) * width, 0)), width)
            with emit.loop(0, columns.length, unit.width) as column:
                tile = Matrix(sums.start.at(element, column), width)
                _look_ahead(unit, matrix, rows, columns, column, tile, is_last)
                panel = unit.panels.at(element, column * depth.length)
                unit.multiply(
                    packed(within_band), panel, depth.length, columns.length - column, tile, near > 0
                )
            with emit.when(is_last), emit.loop(0, rows.length) as within:
                line = unit.row(sums, within)  # still in the L1 cache
                unit.finish(
                    matrix.at(rows.counters(within)),
                    columns,
                    product,
                    lambda column, lanes: line.at(element, column).load(element.times(lanes)),
                )


def _look_ahead(
    unit: Multiplier, matrix: Point, rows: Span, columns: Span, column: Value, sums: Matrix, is_last: Value
) -> None:
    """Fetch a tile's sums while it is multiplied, and at last the memory of the maps that follow."""
    emit, schema = unit.emit, matrix.schema
    streams = [
        index
        for index in schema.behind(schema.find(ops.STORE), schema.find(ops.DOT))
        if schema.body[index].op in (ops.LOAD, ops.STORE) and (strides := schema.body[index].strides)
        if strides[columns.inner] is Stride.ONE and strides[rows.inner] is Stride.OTHER
    ]
    with emit.loop(0, ROWS) as row:
        for lane in range(0, unit.width, CACHE_LINE // unit.element.size):
            unit.row(sums, row).at(unit.element, lane).prefetch()
    with emit.when(is_last):
        corner = rows.first | columns.counters(column)
        point = matrix.at(corner).along(columns.inner, corner[columns.inner], unit.width).locate(streams)
        with emit.loop(0, ROWS) as row:
            point.prefetch(streams, rows.inner, row)
