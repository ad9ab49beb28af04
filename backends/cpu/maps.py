"""Map kernels. The last loop gives the columns and all others the rows; a task is a rectangle of them."""

from __future__ import annotations

from math import prod

from lazyt.backends.body import Point
from lazyt.backends.cpu.frame import MAX_TASKS, TASK_COST, Frame, Tiling, cost
from lazyt.backends.cpu.spans import Span
from lazyt.backends.cpu.streams import outgrows_cache, prefetch_streams, write_run
from lazyt.backends.cpu.target import CpuTarget
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    rows, columns = prod(sizes[:-1]), sizes[-1]
    elements = greatest(TASK_COST // cost(schema), rows * columns // MAX_TASKS)
    width = least(columns, round_up(elements, 64))
    height = greatest(1, elements // width)
    tasks = ceil_div(rows, height) * ceil_div(columns, width)
    return Tiling((height, width, outgrows_cache(schema, sizes)), tasks)


def generate(frame: Frame) -> None:
    height, width, is_large, *_ = frame.parameters
    *row_loops, column_loop = range(frame.schema.rank)
    stores = frame.schema.find(ops.STORE)
    block, left, right = frame.tile(frame.task, width, frame.sizes[column_loop])
    top, bottom = frame.span(block, height, frame.volume(row_loops))

    def visit(point: Point, _: int) -> None:
        if not frame.target.is_zen:
            prefetch_streams(frame, point)
        point.store(stores)

    def write_row(row: Point) -> None:
        sweep = frame.sweep(row.hoist(stores), column_loop, stores)
        write_run(frame, sweep, row, (left, right), is_large, visit)

    origin = frame.origin.hoist(stores)
    if not row_loops:
        write_row(origin)
        return
    with Span(frame, row_loops, top, bottom).runs() as run:  # a short row costs less than a division
        line = origin.at(run.outer).hoist(stores)
        with frame.emit.loop(run.first, run.last) as row:
            write_row(line.at({row_loops[-1]: row}))
