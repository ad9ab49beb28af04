"""Software prefetching for memory that a kernel runs through once.

Hardware prefetchers stop at the end of each page, so one core that reads in order gets well under the
bandwidth that it could.
"""

from __future__ import annotations

from lazyt.backends.body import CACHE_LINE, Point
from lazyt.backends.emit import I64, POINTER, U8, Value
from lazyt.ir import ops
from lazyt.ir.schema import Schema, Stride

PAGE = 4096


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


def prefetch_streams(point: Point, length: Value) -> None:
    """Ask for what lies ahead of a vector in the last loop, which has `length` iterations."""
    emit, axis = point.emit, point.schema.rank - 1
    found = streams(point.schema, axis) if point.lanes > 1 else []
    for index in found:
        here, itemsize = point.place(index), point.schema.body[index].dtype.itemsize
        distance = emit.constant(I64, PAGE)
        if (pitch := point.arguments.strides[index].get(axis - 1)) is not None:
            # Past the end of a short row may lie a gap that nothing reads: then the next row is what comes.
            has_gaps = (pitch > 2 * length) & (length * itemsize < 8 * PAGE)
            distance = emit.select(has_gaps, pitch * itemsize, distance)
        for line in range(0, point.lanes * itemsize, CACHE_LINE):
            ahead = here.at(U8, line).at(U8, distance)
            if len(found) == 1:
                ahead = emit.select(distance.eq(PAGE), _in_four_pages(here.at(U8, line + 4 * PAGE)), ahead)
            ahead.prefetch()


def _in_four_pages(address: Value) -> Value:
    """Visits the lines of four pages in turn, so that a lone stream keeps four hardware prefetchers busy."""
    bits, lines = address.to(I64), PAGE // CACHE_LINE
    line = bits >> CACHE_LINE.bit_length() - 1
    return ((bits & -4 * PAGE) + (line & 3) * PAGE + (line >> 2 & lines - 1) * CACHE_LINE).to(POINTER)
