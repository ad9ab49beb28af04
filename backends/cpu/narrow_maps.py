"""Maps whose last loop is too short for a vector, such as one over the colours of pixels.

A stretch of rows is walked as one flat run. An operand that does not lie so in memory is staged first.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from math import prod

from lazyt.backends.body import Point
from lazyt.backends.cpu import staging
from lazyt.backends.cpu.frame import Frame, Tiling, tile_strips
from lazyt.backends.cpu.streams import outgrows_cache, write_run
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import BOOL, I64, U8, Value
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import NARROW_LOOP, Schema, Stride

STRETCH = 128  # rows
STAGE_BYTES = (STRETCH + 1) * NARROW_LOOP * 16
MAX_HEIGHT = 1 << 15


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    *lines, rows, columns = sizes
    tiling = tile_strips(schema, prod(lines), rows, columns, MAX_HEIGHT, threads)
    return tiling._replace(parameters=(*tiling.parameters, outgrows_cache(schema, (prod(sizes),))))


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    count, height, is_large, *_ = frame.parameters
    *line_loops, row_loop, axis = range(schema.rank)
    stores, columns, zero = schema.find(ops.STORE), frame.sizes[axis], emit.constant(I64, 0)
    sources = [
        index
        for index, each in enumerate(schema.body)
        if each.op is not ops.STORE and set((each.strides or ())[-2:]) - {Stride.ZERO}
    ]
    stages = {index: frame.scratch.at(U8, n * STAGE_BYTES) for n, index in enumerate(sources)}
    block, top, bottom = frame.tile(frame.task, height, frame.sizes[row_loop])

    def supply(index: int, start: Value, point: Point) -> Value:
        return staging.fetch(point, index, start.at(staging.staged_type(point, index), point.counters[axis]))

    with emit.loop(*frame.span(block, count, frame.volume(line_loops))) as number:
        line = frame.origin.at(frame.unravel(number, line_loops)).hoist(stores)
        with emit.loop(top, bottom, STRETCH) as first:
            rows, suppliers = (first, emit.min(first + STRETCH, bottom)), {}
            corner = line.at({row_loop: first})
            for index, start in stages.items():
                op, _, _, strides, _, _ = schema.body[index]
                assert strides
                if strides[-2:] == (Stride.OTHER, Stride.ONE) and op is ops.LOAD:
                    is_due = columns.ne(line.step(index, row_loop))
                    start = emit.select(is_due, start, corner.place(index))
                else:  # what all rows share is staged once
                    is_due = first.eq(top) if strides[-2] is Stride.ZERO else emit.constant(BOOL, True)
                with emit.when(is_due):
                    if op is ops.LOAD and strides[-1] is Stride.ZERO:
                        staging.copy_repeated(line, index, rows, stages[index], columns, NARROW_LOOP)
                    else:
                        staging.copy_elements(line, index, rows, (zero, columns), stages[index], columns)
                suppliers[index] = partial(supply, index, start)
            # A value that only the rows change now changes along the run too.
            loops = [each | {axis} if row_loop in each else each for each in corner.loops]
            flat = replace(corner.supplying(suppliers), loops=loops).locate(stores)
            sweep = frame.sweep(flat, axis, stores)
            run = zero, (rows[1] - first) * columns
            write_run(frame, sweep, flat, run, is_large, lambda each, _: each.store(stores))
