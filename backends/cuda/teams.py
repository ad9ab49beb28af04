"""The threads that share a row, and how they combine their values: by shuffles, then in shared memory.

A team's size is a parameter of the launch, so one kernel gives a row to a thread, a warp or a whole block.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lazyt.backends.cuda import intrinsics, packs
from lazyt.backends.cuda.frame import Frame
from lazyt.backends.cuda.intrinsics import WARP
from lazyt.backends.emit import U8, Value, Variable
from lazyt.backends.folds import TOTAL_BYTES, Fold

MAX_SIZE = 512
DISTANCES = (1, 2, 4, 8, 16)


class Team:
    """`size` threads of a block, `spacing` apart. Both are powers of two.

    Every thread of the block must call these methods, even if its team has no row.
    """

    def __init__(self, frame: Frame, block: Value, size: Value, spacing: Value) -> None:
        self._frame, self.size, self._spacing, self._span = frame, size, spacing, size * spacing
        size_bits, spacing_bits = (intrinsics.count_bits(each - 1) for each in (size, spacing))
        self.member = frame.thread >> spacing_bits & size - 1
        within = frame.thread & spacing - 1 | (frame.thread & -self._span) >> size_bits
        self.number = block * (frame.threads >> size_bits) + within

    def reduce(self, fold: Fold, value: Value) -> Value:
        """All the members' values folded, in an order that depends on the team's shape alone."""
        emit = value.emit
        for distance in DISTANCES:
            is_member = (self._spacing <= distance) & (self._span > distance)
            value = emit.select(
                is_member, fold.combine(value, intrinsics.shuffle("bfly", value, distance)), value
            )
        total = Variable(value)
        with self._other_warps(fold, value, total) as (_, theirs):
            total.set(fold.combine(total.get(), theirs))
        return total.get()

    def scan(self, fold: Fold, value: Value) -> tuple[Value, Value]:
        """Among the members in this warp: the fold of the values up to this thread's, and that of all."""
        emit, last = value.emit, value.emit.min(self.size, WARP) - 1
        for distance in DISTANCES:
            before = intrinsics.shuffle("up", value, distance)
            value = emit.select((self.member & last) >= distance, fold.combine(before, value), value)
        return value, intrinsics.shuffle("idx", value, (self._frame.thread | last) & WARP - 1)

    def scan_warps(self, fold: Fold, value: Value) -> tuple[Value, Value]:
        """For a value that is the same throughout a warp: the fold of earlier warps', and that of all."""
        emit = value.emit
        earlier, total = Variable(fold.identity(emit, fold.dtype)), Variable(value)
        with self._other_warps(fold, value, total) as (thread, theirs):
            total.set(fold.combine(total.get(), theirs))
            earlier.set(emit.select(thread < self._frame.thread, total.get(), earlier.get()))
        return earlier.get(), total.get()

    @contextmanager
    def _other_warps(self, fold: Fold, value: Value, total: Variable) -> Iterator[tuple[Value, Value]]:
        """If the team spans warps: reset `total`, and loop over one thread of each warp, with its value."""
        emit, me = value.emit, self._frame.thread
        step = emit.max(self._spacing, WARP)
        with emit.when(self._span > step):
            board = emit.shared_memory("board", MAX_SIZE * TOTAL_BYTES)
            intrinsics.barrier(emit)  # the last values have been read
            packs.store(board.at(U8, me * fold.dtype.itemsize), fold.dtype, [value])
            intrinsics.barrier(emit)
            total.set(fold.identity(emit, fold.dtype))
            first = me & (-self._span | step - 1)
            with emit.loop(first, first + self._span, step) as thread:
                yield thread, packs.load(board.at(U8, thread * fold.dtype.itemsize), fold.dtype)[0]
