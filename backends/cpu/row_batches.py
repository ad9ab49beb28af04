"""Row programs with many rows of a few vectors each, such as pooled maps or distances between points.

Folding one vector's lanes would cost more than reading its row. So a batch has a row for each lane, and its
vectors are folded together into one, on which the arithmetic for each row then runs.
"""

from __future__ import annotations

from math import prod

from lazyt.backends.body import Point
from lazyt.backends.cpu import stages
from lazyt.backends.cpu.frame import Frame, Tiling, tile_strips
from lazyt.backends.cpu.stages import Stage
from lazyt.backends.cpu.streams import prefetch_streams
from lazyt.backends.cpu.strips import Strip
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import I64, Value, Variable
from lazyt.backends.folds import Fold
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema

MAX_WIDTH = 2048


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    *lines, columns, length = sizes
    return tile_strips(schema, prod(lines), columns, length, MAX_WIDTH, threads)


def generate(frame: Frame) -> None:
    emit, schema, lanes = frame.emit, frame.schema, frame.target.vector_bytes // 4
    height, width, *_ = frame.parameters
    *line_loops, axis = schema.outer
    block, left, right = frame.tile(frame.task, width, frame.sizes[axis])
    with emit.loop(*frame.span(block, height, frame.volume(line_loops))) as line:
        origin = frame.origin.at(frame.unravel(line, line_loops))
        with emit.loop(left, right, lanes) as first:
            batch, point = Strip(frame, first, emit.min(first + lanes, right)), origin
            for stage in stages.stages(frame):
                if stage.values:
                    _pass(batch, point, stage, lanes)
                totals = {fold.instruction: batch.supplier(fold, fold.dtype) for fold in stage.folds}
                point = point.supplying(totals)
            if stores := schema.row_stores():
                batch.sweep(point, stores, lambda each: each.store(stores))


def _pass(batch: Strip, line: Point, stage: Stage, lanes: int) -> None:
    emit = batch.emit
    line = batch.set_aside_row_values(line.supplying(stage.supplied()), stage).hoist(stage.values)
    partials = {fold: batch.array(fold.instruction, fold.dtype) for fold in stage.folds}
    with emit.loop(batch.left, batch.right) as number:
        row = line.at({batch.axis: number}).hoist(stage.values).locate(stage.stash_stores)
        for fold, vector in _walk(batch.frame, row, stage, lanes).items():
            partials[fold].set((number - batch.left) * lanes, vector)
    for fold, array in partials.items():
        vectors = [array.get(emit.constant(I64, row * lanes), lanes) for row in range(lanes)]
        batch.array(fold, fold.dtype).set(emit.constant(I64, 0), _fold_together(fold, vectors))


def _walk(frame: Frame, row: Point, stage: Stage, lanes: int) -> dict[Fold, Value]:
    """One pass over a row, and each fold's vector."""
    emit, axis = frame.emit, frame.schema.rank - 1
    vectors = {fold: Variable(fold.identity(emit, fold.dtype).splat(lanes)) for fold in stage.folds}

    def visit(point: Point, _: int) -> None:
        if stage.prefetches:
            prefetch_streams(frame, point)
        for fold, vector in vectors.items():
            before = vector.get()
            if point.lanes == 1:
                vector.set(before.with_lane(0, fold.accumulate(before.lane(0), point)))
            else:
                after = fold.accumulate(before, point)
                vector.set(after if point.mask is None else emit.select(point.mask, after, before))
        stage.write(point)

    sweep = frame.sweep(row, axis, stage.values, stage.stash_stores)._replace(lanes=lanes, masks_all=False)
    sweep.run(row, emit.constant(I64, 0), frame.sizes[axis], visit)
    return {fold: vector.get() for fold, vector in vectors.items()}


def _fold_together(fold: Fold, vectors: list[Value]) -> Value:
    """A lane for each vector. Each round combines neighbouring lanes, and so halves the vectors."""
    lanes = len(vectors)
    evens, odds = range(0, 2 * lanes, 2), range(1, 2 * lanes, 2)
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [fold.combine(a.shuffle(evens, b), a.shuffle(odds, b)) for a, b in pairs]
    return vectors[0]
