"""A kernel's loop nest while it is being built, and the index arithmetic that lets values move into it."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from lazyt.ir.layout import Shape


@dataclass(eq=False, slots=True)
class Walk:
    """A position in flat memory for each iteration of a nest: `offset + sum(counters * strides)`."""

    strides: list[int]
    offset: int = 0

    def key(self) -> tuple[int, ...]:
        return (self.offset, *self.strides)


class Coordinates(NamedTuple):
    """An index into an array for each iteration of a nest: where it starts, and how each loop moves it."""

    start: list[int]
    steps: list[list[int]]


class Nest:
    """Loops, some of them folded. It owns its walks, and keeps them right as the loops change."""

    def __init__(self, sizes: Shape) -> None:
        self.sizes = list(sizes)
        self.is_folded = [False] * len(sizes)
        self.is_rigid = False  # no loop may be split any more
        self._walks: list[Walk] = []

    def walk(self, strides: list[int], offset: int = 0) -> Walk:
        self._walks.append(Walk(strides, offset))
        return self._walks[-1]

    def counting(self, loops: list[int]) -> Walk:
        """The walk that counts through these loops in order."""
        strides, stride = [0] * len(self.sizes), 1
        for loop in reversed(loops):
            strides[loop], stride = stride, stride * self.sizes[loop]
        return self.walk(strides)

    def folded(self) -> list[int]:
        return [loop for loop, is_folded in enumerate(self.is_folded) if is_folded]

    def fold(self, loops: list[int]) -> None:
        self.is_folded = [loop in loops for loop in range(len(self.sizes))]

    def repeating(self, walk: Walk) -> list[int]:
        """The loops along which `walk` stays in place."""
        return [loop for loop, stride in enumerate(walk.strides) if stride == 0]

    def volume(self, loops: list[int] | None = None) -> int:
        return prod(self.sizes if loops is None else [self.sizes[loop] for loop in loops])

    def covers(self, walk: Walk, size: int) -> bool:
        """Whether the loops that move `walk` take it to each of `size` positions once."""
        moving = [loop for loop, stride in enumerate(walk.strides) if stride != 0]
        if self.volume(moving) != size or walk.offset != 0:
            return False
        expected = 1
        for loop in sorted(moving, key=lambda loop: walk.strides[loop]):
            if walk.strides[loop] != expected:
                return False
            expected *= self.sizes[loop]
        return True

    def add_folded(self, sizes: Shape) -> list[int]:
        self.sizes += sizes
        self.is_folded += [True] * len(sizes)
        for walk in self._walks:
            walk.strides += [0] * len(sizes)
        return self.folded()

    def _split(self, loop: int, inner: int) -> None:
        self.sizes[loop : loop + 1] = self.sizes[loop] // inner, inner
        self.is_folded.insert(loop, self.is_folded[loop])
        for walk in self._walks:
            walk.strides.insert(loop, walk.strides[loop] * inner)

    def locate(self, walk: Walk, shape: Shape) -> Coordinates | None:
        """`walk` as an index into a contiguous array, or None if that would need a division per element.

        A loop that runs across several of the array's dimensions is split, if its size allows.
        """
        if len(shape) <= 1:
            rank = len(shape)
            return Coordinates([walk.offset] * rank, [[stride] * rank for stride in walk.strides])
        pitches = [prod(shape[d + 1 :]) for d in range(len(shape))]
        loop = 0
        while loop < len(self.sizes) and not self.is_rigid:
            stride, size = abs(walk.strides[loop]), self.sizes[loop]
            span = next((pitch for pitch in reversed(pitches) if pitch > stride), None) if stride else None
            if (
                span is not None
                and stride * size > span
                and span % stride == 0
                and size % (span // stride) == 0
            ):
                self._split(loop, span // stride)
            else:
                loop += 1
        start = _unravel(walk.offset, pitches)
        steps = [[_pin(step) for step in _unravel(abs(stride), pitches)] for stride in walk.strides]
        steps = [[-s for s in step] if walk.strides[loop] < 0 else step for loop, step in enumerate(steps)]
        # Coordinates add up like digits only as long as none carries into the next.
        for d in range(1, len(shape)):
            moves = [(step[d], size - 1) for step, size in zip(steps, self.sizes, strict=True)]
            low = start[d] + sum(step * count for step, count in moves if step < 0)
            high = start[d] + sum(step * count for step, count in moves if step > 0)
            if low < 0 or high >= shape[d]:
                return None
        return Coordinates(start, steps)

    def follow(self, coordinates: Coordinates, strides: Shape, offset: int) -> Walk:
        """The walk that reads a layout at these coordinates."""
        return self.walk(
            [_dot(step, strides) for step in coordinates.steps], offset + _dot(coordinates.start, strides)
        )


def _dot(index: list[int], strides: Shape) -> int:
    return sum(count * stride for count, stride in zip(index, strides, strict=True))


def _unravel(position: int, pitches: list[int]) -> list[int]:
    index = []
    for pitch in pitches:
        index.append(position // pitch)
        position %= pitch
    return index


def _pin(step: int) -> int:
    """Turns a symbol that is 0 or 1 into that number, which spares the plan arithmetic."""
    return 0 if step == 0 else 1 if step == 1 else step
