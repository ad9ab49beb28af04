"""Map kernels. The last loop gives the columns and all others the rows; a task is a rectangle of them."""

from __future__ import annotations

from math import prod

from lazyt.backends.body import Point
from lazyt.backends.cpu.frame import MAX_TASKS, TASK_COST, Frame, Tiling, cost
from lazyt.backends.cpu.streams import prefetch_streams
from lazyt.backends.cpu.target import CpuTarget
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema, Stride
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

# A transposed operand needs a cache line for each column, and uses it again in the rows that follow.
TRANSPOSED_WIDTH = 64


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    rows, columns = prod(sizes[:-1]), sizes[-1]
    elements = greatest(TASK_COST // cost(schema), rows * columns // MAX_TASKS)
    is_transposed = any(
        each.strides and each.strides[-2:] == (Stride.ONE, Stride.OTHER) for each in schema.body
    )
    width = least(columns, TRANSPOSED_WIDTH if is_transposed else round_up(elements, 64))
    height = greatest(16 if is_transposed else 1, elements // width)
    return Tiling((height, width, 0, 0), ceil_div(rows, height) * ceil_div(columns, width))


def generate(frame: Frame) -> None:
    height, width, *_ = frame.parameters
    *row_loops, column_loop = range(frame.schema.rank)
    stores = frame.schema.find(ops.STORE)
    block, left, right = frame.tile(frame.task, width, frame.sizes[column_loop])
    top, bottom = frame.span(block, height, frame.volume(row_loops))

    def visit(point: Point, _: int) -> None:
        prefetch_streams(point, frame.sizes[column_loop])
        point.store(stores)

    origin = frame.origin.hoist(stores)
    with frame.emit.loop(top, bottom) as row:
        point = origin.at(frame.unravel(row, row_loops)).hoist(stores)
        frame.sweep(point, column_loop, stores).run(point, left, right, visit)
