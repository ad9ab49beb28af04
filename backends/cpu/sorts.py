"""Stable sorts. A task takes whole rows, and has room for one in the workspace.

In a short row each key counts the keys that come before it, in vectors and without a branch. A long row
takes a radix sort, byte by byte from the least significant, which skips the bytes in which no keys differ.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod

from lazyt.backends import scalar
from lazyt.backends.body import CACHE_LINE, Point
from lazyt.backends.cpu.frame import TASK_COST, Frame, Tiling, cost
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import I64, U8, Type, Value, Variable
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

SHORT_VECTORS = 24  # up to so many vectors of keys, counting beats the radix sort
BUCKETS = 256
TASKS_PER_THREAD = 2  # few, since each has its own room


def _key_type(schema: Schema) -> Type:
    return scalar.memory_type(schema.body[schema.body[-1].operands[0]].dtype)


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    count, length = prod(sizes[: schema.outer_rank]), prod(sizes[schema.outer_rank :])
    height = greatest(ceil_div(count, TASKS_PER_THREAD * threads), TASK_COST // (cost(schema) * length))
    height, tasks = least(height, count), ceil_div(count, height)
    buffer_bytes = round_up(length * 2 * _key_type(schema).size, CACHE_LINE)
    return Tiling((height, buffer_bytes, 0, 0), tasks, 1, tasks * 2 * buffer_bytes)


def generate(frame: Frame) -> None:
    emit, schema, key = frame.emit, frame.schema, _key_type(frame.schema)
    height, buffer_bytes, *_ = frame.parameters
    length, lanes = frame.volume(schema.folded), frame.target.vector_bytes // key.size
    keys, spare = (frame.workspace.at(U8, (frame.task * 2 + n) * buffer_bytes) for n in range(2))
    is_short = length <= SHORT_VECTORS * lanes

    with emit.loop(*frame.span(frame.task, height, frame.volume(schema.outer))) as number:
        row = frame.origin.at(frame.unravel(number, schema.outer))
        order = row.place(len(schema.body) - 1)
        _compute_keys(frame, row, keys)
        with emit.when(is_short):
            _sort_by_counting(keys, key.times(lanes), length, order)
        with emit.when(~is_short):
            _sort_by_radix(keys, key, length, order, spare, counts=frame.scratch)


def _compute_keys(frame: Frame, row: Point, keys: Value) -> None:
    """Also stores the values on the way to the keys that later kernels need."""
    schema, key, stores = frame.schema, _key_type(frame.schema), frame.schema.find(ops.STORE)
    (content,), (*lines, axis) = schema.body[-1].operands, schema.folded
    with frame.emit.loop(0, frame.volume(lines)) as number:
        line = row.at(frame.unravel(number, lines)).hoist([content, *stores])
        first = keys.at(key, number * frame.sizes[axis])

        def visit(point: Point, _: int) -> None:
            first.at(key, point.counters[axis]).store(point.value(content), point.mask)
            point.store(stores)

        frame.sweep(line, axis, [content, *stores]).run(
            line, frame.emit.constant(I64, 0), frame.sizes[axis], visit
        )


def _sort_by_counting(keys: Value, vector: Type, length: Value, order: Value) -> None:
    """The last vector reads on to the end of its cache line, and those lanes' ranks are dropped."""
    emit, key = keys.emit, vector.times(1)
    with emit.loop(0, length, vector.lanes) as first:
        own, last = keys.at(key, first).load(vector), emit.min(first + vector.lanes, length)
        positions = emit.vector(key, range(vector.lanes)) + first.to(key)
        ranks = Variable(emit.constant(vector, 0))

        def count(start: Value | int, stop: Value, precedes: Callable[[Value, Value], Value]) -> None:
            with emit.loop(start, stop) as other:
                ranks.set(ranks.get() + precedes(keys.at(key, other).load(key), other.to(key)).to(key))

        count(0, first, lambda theirs, _: theirs <= own)
        count(first, last, lambda theirs, place: (theirs < own) | (theirs.eq(own) & (place < positions)))
        count(last, length, lambda theirs, _: theirs < own)
        with emit.loop(first, last) as position:
            order.at(I64, ranks.get().lane(position - first).to(I64)).store(position)


def _sort_by_radix(keys: Value, key: Type, length: Value, order: Value, spare: Value, counts: Value) -> None:
    """Records of a position and a key go back and forth between `spare` and the memory of `keys`."""
    emit, half, record = keys.emit, Type("uint", key.bits), Type("uint", 2 * key.bits)
    _make_records(keys, key, length, spare, counts)
    source, target = Variable(spare), Variable(keys)
    with emit.loop(0, key.size) as byte:
        records, moved, cursors = source.get(), target.get(), counts.at(half, byte * BUCKETS)
        digits = records.at(U8, byte + key.size)

        def cursor(position: Value | int) -> Value:
            return cursors.at(half, digits.at(record, position).load(U8).to(I64))

        with emit.when(cursor(0).load(half).to(I64) < length):
            _counts_to_starts(cursors, half)
            with emit.loop(0, length) as position:
                bucket = cursor(position)
                place = bucket.load(half)
                bucket.store(place + 1)
                slot = moved.at(record, place.to(I64))
                slot.store(records.at(record, position).load(record))
                slot.at(U8, CACHE_LINE).prefetch()  # the hardware cannot follow so many streams
            source.set(moved)
            target.set(records)
    with emit.loop(0, length) as position:
        order.at(I64, position).store(source.get().at(record, position).load(half).to(I64))


def _make_records(keys: Value, key: Type, length: Value, records: Value, counts: Value) -> None:
    """Also counts each byte's values. Less their minimum, the keys are unsigned and often short."""
    emit, half = keys.emit, Type("uint", key.bits)
    minimum = Variable(keys.load(key))
    with emit.loop(0, length) as position:
        minimum.set(emit.min(minimum.get(), keys.at(key, position).load(key)))
    with emit.loop(0, key.size * BUCKETS, 8) as bucket:
        counts.at(half, bucket).store(emit.constant(half.times(8), 0))
    with emit.loop(0, length) as position:
        excess = (keys.at(key, position).load(key) - minimum.get()).to(half)
        records.at(half, position * 2).store(position.to(half))
        records.at(half, position * 2 + 1).store(excess)
        for byte in range(key.size):
            count = counts.at(half, (excess >> 8 * byte & BUCKETS - 1).to(I64) + byte * BUCKETS)
            count.store(count.load(half) + 1)


def _counts_to_starts(counts: Value, type: Type) -> None:
    total = Variable(counts.emit.constant(type, 0))
    with counts.emit.loop(0, BUCKETS) as bucket:
        count = counts.at(type, bucket).load(type)
        counts.at(type, bucket).store(total.get())
        total.set(total.get() + count)
