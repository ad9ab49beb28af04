"""Maps with transposed operands. Those are turned a tile at a time, and all else runs as in any map."""

from __future__ import annotations

from functools import partial
from math import prod

from lazyt.backends.body import CACHE_LINE, Point
from lazyt.backends.cpu import staging
from lazyt.backends.cpu.frame import MAX_TASKS, TASK_COST, Frame, Tiling, cost
from lazyt.backends.cpu.streams import outgrows_cache, streams, write_run
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import U8, Value
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up


def _tile_size(schema: Schema) -> tuple[int, int]:
    """Both sides are long runs of memory for some operand, and the tiles must stay in the L2 cache."""
    itemsize = sum(schema.body[index].dtype.itemsize for index in schema.transposed_loads())
    return (128, 256) if 1 < itemsize <= 16 else (32, 256 if itemsize == 1 else 64)


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    *lines, rows, columns = sizes
    tallest, widest = _tile_size(schema)
    height = least(rows, round_up(ceil_div(rows, ceil_div(rows, tallest)), 16))
    width = least(columns, round_up(ceil_div(columns, ceil_div(columns, widest)), 64))
    tiles = prod(lines) * ceil_div(rows, height) * ceil_div(columns, width)
    each = greatest(1, greatest(tiles // MAX_TASKS, TASK_COST // (cost(schema) * height * width)))
    return Tiling((height, width, each, tiles, outgrows_cache(schema, sizes)), ceil_div(tiles, each))


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    height, width, each, tiles, is_large = frame.parameters
    *line_loops, row_loop, column_loop = range(schema.rank)
    stores, loads = schema.find(ops.STORE), schema.transposed_loads()
    tallest, widest = _tile_size(schema)

    direct = [index for index in streams(schema, column_loop) if index not in stores]

    def visit(point: Point, _: int) -> None:
        point.prefetch(direct, row_loop, 2)
        point.store(stores)

    with emit.loop(*frame.span(frame.task, each, tiles)) as number:
        rest, left, right = frame.tile(number, width, frame.sizes[column_loop])
        line, top, bottom = frame.tile(rest, height, frame.sizes[row_loop])
        point, corner = frame.origin.at(frame.unravel(line, line_loops)).hoist(stores), frame.scratch

        def supply(index: int, corner: Value, pitch: int, point: Point) -> Value:
            offset = (point.counters[row_loop] - top) * pitch + (point.counters[column_loop] - left)
            return staging.fetch(point, index, corner.at(staging.staged_type(point, index), offset))

        suppliers = {}
        for index in loads:
            itemsize = schema.body[index].dtype.itemsize
            pitch = widest + CACHE_LINE // itemsize  # so that a column's elements use different cache sets
            sides = (top, bottom), (left, right)
            staging.copy_transposed(point, index, *sides, corner, pitch, frame.target.vector_bytes)
            suppliers[index] = partial(supply, index, corner, pitch)
            corner = corner.at(U8, tallest * pitch * itemsize)
        with emit.loop(top, bottom) as row:
            point = point.at({row_loop: row}).supplying(suppliers).hoist(stores)
            sweep = frame.sweep(point, column_loop, stores)
            write_run(frame, sweep, point, (left, right), is_large, visit)
