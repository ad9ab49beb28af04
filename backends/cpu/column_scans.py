"""Scans across memory, as a running sum down columns. Vectors run across a strip of carries."""

from __future__ import annotations

from math import prod

from lazyt.backends.body import Point
from lazyt.backends.cpu.frame import Frame, Tiling, tile_strips
from lazyt.backends.cpu.strips import Strip, max_width
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.folds import scan_of
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    *lines, columns = sizes[: schema.outer_rank]
    return tile_strips(
        schema, prod(lines), columns, prod(sizes[schema.outer_rank :]), max_width(schema), threads
    )


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    height, width, *_ = frame.parameters
    (*line_loops, axis), folded = schema.outer, schema.folded
    block, left, right = frame.tile(frame.task, width, frame.sizes[axis])
    strip, scan, stores = Strip(frame, left, right), scan_of(schema), schema.find(ops.STORE)
    carries = strip.array(scan, scan.dtype)

    def visit(point: Point) -> None:
        column = strip.column(point)
        point.known[scan.instruction] = scan.combine(
            carries.get(column, point.lanes), point.value(scan.operands[0])
        )
        carries.set(column, point.known[scan.instruction])
        point.store(stores)

    with emit.loop(*frame.span(block, height, frame.volume(line_loops))) as line:
        point = frame.origin.at(frame.unravel(line, line_loops)).hoist(stores)
        with strip.columns() as column:
            carries.set(column, scan.identity(emit, scan.dtype).splat(strip.lanes))
        with emit.loop(0, frame.volume(folded)) as position:
            strip.sweep(point.at(frame.unravel(position, folded)), stores, visit)
