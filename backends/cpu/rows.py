"""Row programs whose rows run along memory: a task takes whole rows, and vectors run along each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

from lazyt.backends import scalar
from lazyt.backends.body import Point
from lazyt.backends.cpu import stages
from lazyt.backends.cpu.frame import MAX_TASKS, TASK_COST, Frame, Tiling, cost
from lazyt.backends.cpu.spans import Span
from lazyt.backends.cpu.stages import Stage
from lazyt.backends.cpu.streams import outgrows_cache, prefetch_streams, write_run
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import U8, Value, Variable
from lazyt.backends.folds import TOTAL_BYTES, Fold, folds
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

BLOCK = 2048  # elements folded in their own precision, spread over the lanes
MIN_CHUNK = 1 << 15
INTERLEAVED_BYTES = 128  # in independent accumulators, which hide an addition's latency


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    return tile_rows(schema, sizes, len(folds(schema)), max(schema.stages()) * schema.is_cut)


def tile_rows(schema: Schema, sizes: Shape, totals: int, passes: int) -> Tiling:
    """A chunk saves `totals` values, in `passes` phases before the last. With no passes, rows stay whole."""
    rows, length = prod(sizes[: schema.outer_rank]), prod(sizes[schema.outer_rank :])
    wanted = greatest(1, least(length // MIN_CHUNK, MAX_TASKS // rows)) if passes else 1
    chunk = round_up(ceil_div(length, wanted), 64)
    chunks = ceil_div(length, chunk)
    is_cut = 1 if schema.is_cut else least(chunks - 1, 1)
    # A row costs a few vectors more than its elements.
    height = greatest(greatest(1, rows // MAX_TASKS), TASK_COST // (cost(schema) * (length + 64)))
    height = greatest(1, height * (1 - is_cut))
    workspace = is_cut * rows * chunks * totals * TOTAL_BYTES
    return Tiling(
        (height, chunk, chunks, outgrows_cache(schema, sizes)),
        ceil_div(rows, height) * chunks,
        1 + passes * is_cut,
        workspace,
    )


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    height, length, chunks, *_ = frame.parameters
    outer = schema.outer
    block, chunk, start, stop = stages.take_chunk(frame, length, chunks)

    with emit.loop(*frame.span(block, height, frame.volume(outer))) as row, emit.block() as leave:
        point = frame.origin.at(frame.unravel(row, outer))

        def saved_total(fold: Fold, chunk: Value) -> Value:
            number = (row * len(folds(schema)) + fold.number) * chunks + chunk
            return frame.workspace.at(U8, number * TOTAL_BYTES)

        *folding, last = stages.stages(frame)
        for number, stage in enumerate(folding):
            totals = {fold: Variable(fold.identity(emit, fold.wide)) for fold in stage.folds}
            with stages.phase(frame, number, leave):
                run_pass(frame, point.supplying(stage.supplied()), stage, start, stop, totals)
                for fold, total in totals.items() if schema.is_cut else ():
                    saved_total(fold, chunk).store(scalar.to_memory(total.get(), fold.wide))
            if schema.is_cut:
                with emit.loop(0, chunks) as other:
                    for fold, total in totals.items():
                        saved = saved_total(fold, other).load(scalar.memory_type(fold.wide))
                        total.set(fold.combine(total.get(), scalar.from_memory(saved, fold.wide)))
            point.known.update({fold.instruction: fold.narrow(total.get()) for fold, total in totals.items()})
        if last.stores:
            run_pass(frame, point.supplying(last.supplied()), last, start, stop, {})
        if schema.is_cut:
            leave.unless(chunk.eq(0))
        point.store(schema.row_stores())


@contextmanager
def blocks(
    frame: Frame, row: Point, targets: list[int], start: Value, stop: Value
) -> Iterator[tuple[Point, Value, Value]]:
    """Walk in order from `start` to `stop` through the folded loops, a stretch of the last at a time."""
    emit = frame.emit
    *lines, axis = frame.schema.folded
    row = row.at({}).hoist(targets)
    position = Variable(start)
    with emit.forever() as leave:
        first = here = position.get()
        count, point = emit.min(stop - here, BLOCK), row
        if lines:
            line, first = frame.divide(here, frame.sizes[axis])
            count = emit.min(count, frame.sizes[axis] - first)
            point = row.at(frame.unravel(line, lines)).hoist(targets)
        yield point, first, first + count
        position.set(here + count)
        leave.unless(here + count < stop)


def run_pass(
    frame: Frame, row: Point, stage: Stage, start: Value, stop: Value, totals: dict[Fold, Variable]
) -> None:
    row, folded = row.at({}).hoist(stage.values).locate(stage.stash_stores), frame.schema.folded
    if not totals:
        _block(frame, row, stage, Span(frame, folded, start, stop))
        return
    with frame.emit.loop(start, stop, BLOCK) as first:
        span = Span(frame, folded, first, frame.emit.min(first + BLOCK, stop))
        for fold, partial in _block(frame, row, stage, span).items():
            totals[fold].set(fold.combine(totals[fold].get(), fold.widen(partial)))


def _block(frame: Frame, row: Point, stage: Stage, span: Span) -> dict[Fold, Value]:
    emit, axis = frame.emit, span.inner
    sweep = frame.sweep(row, axis, stage.values, stage.stash_stores)
    interleave = (
        min(4, INTERLEAVED_BYTES // frame.target.vector_bytes)
        if stage.is_cheap(row) and not sweep.is_scattered
        else 1
    )
    identities = {fold: fold.identity(emit, fold.dtype) for fold in stage.folds}
    vectors = {
        fold: [Variable(identities[fold].splat(sweep.lanes)) for _ in range(interleave)]
        for fold in stage.folds
    }
    tails = {} if sweep.can_mask else {fold: Variable(identities[fold]) for fold in stage.folds}

    def visit(point: Point, slot: int) -> None:
        if stage.prefetches:
            prefetch_streams(frame, point)
        for fold in stage.folds:
            partial = tails[fold] if point.lanes == 1 else vectors[fold][slot]
            before = partial.get()
            after = fold.accumulate(before, point)
            partial.set(after if point.mask is None else emit.select(point.mask, after, before))
        stage.write(point)

    with span.runs() as run:
        line = row.at(run.outer).hoist(stage.values).locate(stage.stash_stores)
        if stage.folds or stage.restores:
            sweep.run(line, run.first, run.last, visit, interleave)
        else:
            _, _, _, is_large, _ = frame.parameters
            write_run(frame, sweep, line, (run.first, run.last), is_large, visit)
    results = {fold: _fold_lanes(fold, [each.get() for each in vectors[fold]]) for fold in stage.folds}
    return results | {fold: fold.combine(results[fold], tail.get()) for fold, tail in tails.items()}


def _fold_lanes(fold: Fold, vectors: list[Value]) -> Value:
    """Pairwise."""
    while len(vectors) > 1:
        vectors = [fold.combine(a, b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0].fold(fold.combine)
