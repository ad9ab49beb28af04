"""Scans along memory: running totals and extremes, and the compaction and expansion of masks.

A carry runs through each row: the total so far, or the count of selected elements. A long row is cut into
chunks, and a first phase finds each one's share of the carry. Floats stay whole and go element by element,
since any other order could make a running sum of positive numbers fall.
"""

from __future__ import annotations

from lazyt.backends.body import Point
from lazyt.backends.cpu import masks, rows
from lazyt.backends.cpu.frame import Frame, Tiling
from lazyt.backends.cpu.stages import Stage, take_chunk
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import U8, Value, Variable
from lazyt.backends.folds import TOTAL_BYTES, Fold, scan_of
from lazyt.ir import dtypes, ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema


def _carry(schema: Schema) -> Fold:
    scan = scan_of(schema)
    return scan if scan.op.combine else Fold(scan.instruction, ops.SUM, dtypes.int64, scan.operands[-1:], 0)


def _is_exact(carry: Fold) -> bool:
    return carry.dtype.category is dtypes.Category.INTEGER


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    return rows.tile_rows(schema, sizes, totals=1, passes=int(_is_exact(_carry(schema)) and threads > 1))


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    height, length, chunks, *_ = frame.parameters
    outer, fold = schema.outer, _carry(schema)
    block, chunk, start, stop = take_chunk(frame, length, chunks)

    with emit.loop(*frame.span(block, height, frame.volume(outer))) as row, emit.block() as leave:
        point = frame.origin.at(frame.unravel(row, outer))
        carry = Variable(fold.identity(emit, fold.dtype))
        end = Variable(frame.volume(schema.folded))
        if _is_exact(fold):
            with emit.when(chunks > 1):
                shares = frame.workspace.at(U8, row * chunks * TOTAL_BYTES)
                with emit.when(frame.phase.eq(0)):
                    _find_share(frame, point, fold, start, stop, carry)
                    shares.at(U8, chunk * TOTAL_BYTES).store(carry.get())
                leave.unless(frame.phase > 0)
                with emit.loop(0, chunk) as other:
                    carry.set(fold.combine(carry.get(), shares.at(U8, other * TOTAL_BYTES).load(carry.type)))
                if schema.find(ops.COMPACT):
                    end.set(carry.get() + shares.at(U8, chunk * TOTAL_BYTES).load(carry.type))
        _scan(frame, point, start, stop, carry, end.get())


def _find_share(frame: Frame, row: Point, fold: Fold, start: Value, stop: Value, share: Variable) -> None:
    if fold.op is not ops.SUM:
        rows.run_pass(frame, row, Stage([fold], []), start, stop, {fold: share})
        return
    (mask,) = fold.operands
    with rows.blocks(frame, row, [mask], start, stop) as (line, first, last):
        sweep = frame.sweep(line, frame.schema.rank - 1, [mask])
        sweep.run(
            line,
            first,
            last,
            lambda point, _: share.set(share.get() + masks.count(masks.selected(point, mask))),
        )


def _scan(frame: Frame, row: Point, start: Value, stop: Value, carry: Variable, end: Value) -> None:
    scan, stores = scan_of(frame.schema), frame.schema.find(ops.STORE)

    def visit(point: Point, _: int) -> None:
        if scan.op.combine:
            point.known[scan.instruction] = _running(scan, point.value(scan.operands[0]), point.mask, carry)
        else:
            masks.advance(frame.target, point, scan, carry, end)
        point.store(stores)

    targets = [scan.instruction, *stores]
    with rows.blocks(frame, row, targets, start, stop) as (line, first, last):
        sweep = frame.sweep(line, frame.schema.rank - 1, targets)
        most = 2 if scan.op is ops.LOGCUMSUMEXP else masks.MAX_LANES
        sweep._replace(lanes=min(sweep.lanes, most)).run(line, first, last, visit)


def _running(scan: Fold, values: Value, mask: Value | None, carry: Variable) -> Value:
    """Each lane combined with all before it and with the carry, which moves on."""
    emit, lanes = values.emit, values.type.lanes
    identity = scan.identity(emit, scan.dtype).splat(lanes)
    values = values if mask is None else emit.select(mask, values, identity)
    if not _is_exact(scan):
        for lane in range(lanes):
            carry.set(scan.combine(carry.get(), values.lane(lane)))
            values = values.with_lane(lane, carry.get())
        return values
    for distance in (1 << power for power in range(lanes.bit_length() - 1)):
        values = scan.combine(values, identity.shuffle(range(lanes - distance, 2 * lanes - distance), values))
    before = carry.get()
    carry.set(scan.combine(before, values.lane(lanes - 1)))
    return scan.combine(before.splat(lanes), values)
