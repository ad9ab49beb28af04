"""Software prefetching for memory that a kernel runs through once.

Hardware prefetchers stop at the end of each page, so one core that reads in order gets well under the
bandwidth that it could.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import prod

from lazyt.backends.body import CACHE_LINE, Point
from lazyt.backends.cpu.frame import Frame, Sweep
from lazyt.backends.emit import I64, POINTER, U8, Value, Variable
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema, Stride
from lazyt.ir.symbolic import least

Visit = Callable[[Point, int], None]

PAGE = 4096
LONG_RUN = 128  # elements
CACHE_BYTES = 24 << 20  # most of the L3 cache that a Zen core can use


def streams(schema: Schema, axis: int) -> list[int]:
    """The loads and stores that run along `axis` and never come back to a place, so they miss the cache."""
    return [
        index
        for index, (op, _, _, strides, _, _) in enumerate(schema.body)
        if op in (ops.LOAD, ops.STORE)
        and strides
        and strides[axis] is Stride.ONE
        and Stride.ZERO not in strides
    ]


def prefetch_streams(frame: Frame, point: Point) -> None:
    """Ask for what lies ahead of a vector in the last loop."""
    emit, axis, length = point.emit, point.schema.rank - 1, frame.sizes[-1]
    found = streams(point.schema, axis) if point.lanes > 1 else []
    for index in found:
        if frame.target.is_zen and point.schema.body[index].op is ops.STORE:
            continue
        here, itemsize = point.place(index), point.schema.body[index].dtype.itemsize
        distance = emit.constant(I64, PAGE)
        if (pitch := point.arguments.strides[index].get(axis - 1)) is not None:
            # Past the end of a short row may lie a gap that nothing reads: then the next row is what comes.
            has_gaps = (pitch > 2 * length) & (length * itemsize < 8 * PAGE)
            distance = emit.select(has_gaps, pitch * itemsize, distance)
        for line in range(0, point.lanes * itemsize, CACHE_LINE):
            ahead = here.at(U8, line).at(U8, distance)
            if len(found) == 1 and not frame.target.is_zen:
                ahead = emit.select(distance.eq(PAGE), _in_four_pages(here.at(U8, line + 4 * PAGE)), ahead)
            ahead.prefetch()


def outgrows_cache(schema: Schema, sizes: Shape) -> int:
    """1 if no reader would find a kernel's results in the cache, and its runs are long enough to skip it."""
    accesses = [each for each in schema.body if each.op in (ops.LOAD, ops.STORE)]
    moved = sum(each.dtype.itemsize for each in accesses if Stride.ZERO not in (each.strides or ()))
    return least(1, least(moved * prod(sizes) // CACHE_BYTES, sizes[-1] // LONG_RUN))


def write_run(
    frame: Frame, sweep: Sweep, point: Point, run: tuple[Value, Value], is_large: Value, visit: Visit
) -> None:
    """Sweep a run that folds nothing. A large kernel's stores then need not fetch the lines that they fill.

    Such stores reach other threads by the next locked instruction, of which each hand-over has one.
    """
    emit, schema, (start, stop) = frame.emit, frame.schema, run
    fresh = [index for index in streams(schema, sweep.axis) if schema.body[index].is_fresh]
    if not frame.target.is_zen or not fresh or sweep.is_scattered:
        sweep.run(point, start, stop, visit)
        return
    # They must be aligned, so the run is cut where the narrowest result first reaches a whole vector.
    index = min(fresh, key=lambda index: schema.body[index].dtype.itemsize)
    itemsize, skips_cache = schema.body[index].dtype.itemsize, is_large.ne(0)
    first, last = Variable(start), Variable(stop)
    with emit.when(skips_cache):
        address = point.at({sweep.axis: start}).place(index).to(I64)
        ahead = (-address & max(CACHE_LINE, itemsize * sweep.lanes) - 1) >> itemsize.bit_length() - 1
        last.set(emit.min(start + ahead, stop))
    with emit.forever() as leave:
        cut = last.get()
        sweep._replace(masks_all=False).run(replace(point, skips_cache=skips_cache), first.get(), cut, visit)
        leave.unless(cut < stop)
        first.set(cut)
        last.set(stop)


def _in_four_pages(address: Value) -> Value:
    """Visits the lines of four pages in turn, so that a lone stream keeps four hardware prefetchers busy."""
    bits, lines = address.to(I64), PAGE // CACHE_LINE
    line = bits >> CACHE_LINE.bit_length() - 1
    return ((bits & -4 * PAGE) + (line & 3) * PAGE + (line >> 2 & lines - 1) * CACHE_LINE).to(POINTER)
