"""Row programs whose rows lie side by side in memory, as in a sum down columns or a vector times a matrix.

Vectors run across a wide strip of rows, so memory is read in order. Each row's state waits in scratch arrays.
"""

from __future__ import annotations

from math import prod

from lazyt.backends.body import Point
from lazyt.backends.cpu import stages
from lazyt.backends.cpu.frame import MAX_TASKS, Frame, Tiling, tile_strips
from lazyt.backends.cpu.stages import Stage
from lazyt.backends.cpu.streams import streams
from lazyt.backends.cpu.strips import PADDING, Array, Strip, max_width
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import U8, Value
from lazyt.backends.folds import TOTAL_BYTES, Fold, folds
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

BLOCK = 128  # elements folded one after another in their own precision
CHUNK_ELEMENTS = 1 << 20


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


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    height, width, length, chunks, _ = frame.parameters
    *line_loops, axis = schema.outer
    rest, chunk, start, stop = stages.take_chunk(frame, length, chunks)
    block, left, right = frame.tile(rest, width, frame.sizes[axis])
    strip = Strip(frame, left, right)

    def saved_totals(fold: Fold, chunk: Value) -> Array:
        number = (rest * len(folds(schema)) + fold.number) * chunks + chunk
        return Array(frame.workspace.at(U8, number * width * TOTAL_BYTES), fold.wide)

    with emit.loop(*frame.span(block, height, frame.volume(line_loops))) as line, emit.block() as leave:
        point = frame.origin.at(frame.unravel(line, line_loops))
        *folding, last = stages.stages(frame)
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


def _pass(
    strip: Strip, line: Point, stage: Stage, start: Value, stop: Value, totals: dict[Fold, Array]
) -> None:
    frame, emit = strip.frame, strip.emit
    folded = frame.schema.folded
    line = strip.set_aside_row_values(line.supplying(stage.supplied()), stage).hoist(stage.values)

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
