"""Walks a stretch of several loops as if they were one, a run of the innermost at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lazyt.backends.cpu.frame import Frame
from lazyt.backends.emit import Value, Variable


class Run(NamedTuple):
    """Iterations of the innermost of some loops. Its counter plus `shift` counts from the span's start."""

    outer: dict[int, Value]
    first: Value
    last: Value
    shift: Value


class Span:
    """Some consecutive iterations of loops that count as one."""

    def __init__(self, frame: Frame, loops: Sequence[int], start: Value, stop: Value) -> None:
        self.frame, self.loops, self.start, self.stop = frame, loops, start, stop
        self.inner, self.length = loops[-1], stop - start
        self.first = frame.unravel(start, loops)

    def counters(self, position: Value | int) -> dict[int, Value]:
        """Positions past the end repeat the last one."""
        return self.frame.unravel(self.frame.emit.min(self.start + position, self.stop - 1), self.loops)

    def flattened(self) -> tuple[dict[int, Value], Span]:
        """For memory that runs on from each loop into the next, the innermost counter can do all the work."""
        zero = self.frame.emit.constant(self.start.type, 0)
        return dict.fromkeys(self.loops[:-1], zero), Span(self.frame, [self.inner], self.start, self.stop)

    @contextmanager
    def runs(self) -> Iterator[Run]:
        if len(self.loops) == 1:
            yield Run({}, self.start, self.stop, -self.start)
            return
        emit, sizes = self.frame.emit, self.frame.sizes
        counters = {loop: Variable(counter) for loop, counter in self.first.items()}
        done = Variable(emit.constant(self.start.type, 0))
        with emit.forever() as leave:
            outer = {loop: counter.get() for loop, counter in counters.items()}
            first = outer.pop(self.inner)
            shift = done.get() - first
            last = emit.min(sizes[self.inner], self.length - shift)
            yield Run(outer, first, last, shift)
            done.set(last + shift)
            leave.unless(last + shift < self.length)
            counters[self.inner].set(0)
            carry: Value | int = 1
            for loop in reversed(outer):  # as an odometer does, since dividing is slow
                wraps = (outer[loop] + carry).eq(sizes[loop])
                counters[loop].set(emit.select(wraps, 0, outer[loop] + carry))
                carry = wraps.to(first.type)
