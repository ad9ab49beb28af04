"""Finds the values that two writes put together from equal halves, as `cat` and `stack` of a pair do.

Such a value need not be stored. Its reader can take an element of each half in every iteration.
"""

from __future__ import annotations

from typing import NamedTuple

from lazyt.ir import layout, ops
from lazyt.ir.layout import Shape
from lazyt.ir.loops import Nest, Walk
from lazyt.ir.program import Edge, Value

MIN_RUN = 8  # elements; shorter runs fill too little of a vector, unless they are single elements


class Join(NamedTuple):
    """A value of the shape (rows, 2, run), with one of `halves` at each index of the middle dimension."""

    rows: int
    run: int
    halves: tuple[Edge, Edge]

    def follow(self, nest: Nest, walk: Walk) -> list[Walk] | None:
        """Where `walk` leads: to which half, and to which element of each one's source."""
        coordinates = nest.locate(walk, (self.rows, 2, self.run))
        if coordinates is None:
            return None
        walks = [nest.follow(coordinates, (0, 1, 0), 0)]
        within = nest.follow(coordinates, (self.run, 0, 1), 0)
        for _, view, _ in self.halves:
            if (coordinates := nest.locate(within, view.shape)) is None:
                return None
            walks.append(nest.follow(coordinates, view.strides, view.offset))
        return walks


def as_join(second: Value) -> Join | None:
    first = second.operands[0].source
    if second.op is not ops.WRITE or first.op is not ops.WRITE:
        return None
    (blank, front, _), (_, back, _) = first.operands[0], second.operands[0]
    halves = first.operands[1], second.operands[1]
    if blank.op is not ops.EMPTY or any(half.dtype is not second.dtype for half in halves):
        return None
    run = back.offset
    if front.offset != 0 or run == 0 or 2 * front.size != second.size or front.size % run != 0:
        return None
    rows = front.size // run
    expected = _merged((rows, run), (2 * run, 1))
    is_paired = all(_merged(region.shape, region.strides) == expected for region in (front, back))
    return Join(rows, run, halves) if is_paired and (run == 1 or run >= MIN_RUN) else None


def _merged(shape: Shape, strides: Shape) -> tuple[Shape, list[Shape]]:
    return layout.coalesce(shape, [strides])
