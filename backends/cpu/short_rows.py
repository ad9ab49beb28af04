"""Row programs with many short rows, such as the windows of a depthwise convolution or points in space.

A row would not fill a vector. So each lane takes a row of its own, and the totals stay in registers.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import prod

from lazyt.backends.body import Point
from lazyt.backends.cpu.frame import Frame, Tiling, tile_strips
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import Variable
from lazyt.backends.folds import passes
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema

MAX_WIDTH = 1 << 14


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    lines, columns = prod(sizes[: schema.outer_rank - 1]), sizes[schema.outer_rank - 1]
    return tile_strips(schema, lines, columns, prod(sizes[schema.outer_rank :]), MAX_WIDTH, threads)


@contextmanager
def _elements(frame: Frame, rows: Point, targets: list[int]) -> Iterator[Point]:
    with ExitStack() as loops:
        for loop in frame.schema.folded:
            rows = rows.at({}).hoist(targets)
            rows = rows.at({loop: loops.enter_context(frame.emit.loop(0, frame.sizes[loop]))})
        yield rows


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    height, width, *_ = frame.parameters
    *line_loops, axis = schema.outer
    block, left, right = frame.tile(frame.task, width, frame.sizes[axis])

    def visit(rows: Point, _: int) -> None:
        for each in passes(schema):
            totals = {
                fold: Variable(fold.identity(emit, fold.dtype).splat(rows.lanes)) for fold in each.folds
            }
            if each.values:
                with _elements(frame, rows, each.values) as point:
                    for fold, total in totals.items():
                        total.set(fold.accumulate(total.get(), point))
                    point.store(each.stores)
            rows.known.update({fold.instruction: total.get() for fold, total in totals.items()})
        rows.store(schema.row_stores())

    stores = schema.find(ops.STORE)
    with emit.loop(*frame.span(block, height, frame.volume(line_loops))) as number:
        line = frame.origin.at(frame.unravel(number, line_loops)).hoist(stores)
        sweep = frame.sweep(line, axis, stores)
        if not sweep.is_scattered and sum(each.op.cost for each in schema.body) < 2 * ops.EXPENSIVE:
            sweep = sweep._replace(lanes=2 * sweep.lanes)  # two chains of additions hide their latency
        sweep.run(line, left, right, visit)
