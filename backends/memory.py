"""Buffers on any device, from pools: fresh memory costs more than most kernels do."""

from __future__ import annotations

import contextlib
import gc
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from lazyt.ir.errors import OutOfMemoryError
from lazyt.ir.memory import ALIGNMENT

Block = tuple[int, object]  # an aligned address, and the object that owns the memory


@dataclass(eq=False)
class HighWater:
    """The most bytes in use while it was watched."""

    nbytes: int = 0


@dataclass(slots=True)
class Usage:
    """Bytes in buffers, on all devices together. An allocation updates one peak, however many are watched."""

    live: int = 0
    peak: int = 0  # since the last change to `_marks`
    total: int = 0  # ever taken
    _marks: set[HighWater] = field(default_factory=set)

    def peak_of(self, mark: HighWater) -> int:
        return max(mark.nbytes, self.peak if mark in self._marks else 0)

    def watch(self, mark: HighWater) -> None:
        """Start it afresh."""
        self.stop_watching(mark)
        mark.nbytes = self.live
        self._marks.add(mark)

    def stop_watching(self, mark: HighWater) -> None:
        for each in list(self._marks):
            each.nbytes = self.peak_of(each)
        self.peak = self.live
        self._marks.discard(mark)


usage = Usage()


class Pool:
    """One device's blocks, and the addresses of the idle ones by capacity."""

    def __init__(self, allocate: Callable[[int], Block], idle_limit: int) -> None:
        self._allocate, self._idle_limit = allocate, idle_limit
        # Not in the buffers: the collector would finalise the owner of one in a cycle before it came back.
        self._owners: dict[int, object] = {}
        self._idle: defaultdict[int, list[int]] = defaultdict(list)
        self._idle_bytes = 0
        self._usage = usage  # globals may be gone at exit

    def take(self, capacity: int) -> int:
        try:
            address = self._idle[capacity].pop()
            self._idle_bytes -= capacity
        except IndexError:
            address = 0
        address = address or self._fresh(capacity)
        usage.total += capacity
        usage.live += capacity
        if usage.live > usage.peak:
            usage.peak = usage.live
        return address

    def _fresh(self, capacity: int) -> int:
        block = None
        with contextlib.suppress(OutOfMemoryError):
            block = self._allocate(capacity)
        if block is None:
            gc.collect()
            self.clear()
        address, self._owners[address] = block or self._allocate(capacity)
        return address

    def give(self, capacity: int, address: int) -> None:
        self._usage.live -= capacity
        if capacity > self._idle_limit:
            del self._owners[address]
            return
        if self._idle_bytes + capacity > self._idle_limit:
            self.clear()  # the sizes in use now will soon refill it
        self._idle[capacity].append(address)
        self._idle_bytes += capacity

    def clear(self) -> None:
        """Release the idle blocks. Other threads and finalisers may take and give meanwhile."""
        self._idle_bytes = 0
        for addresses in list(self._idle.values()):
            with contextlib.suppress(IndexError):
                while True:
                    del self._owners[addresses.pop()]


class Memory:
    """Bytes at a fixed address on some device, which stay valid as long as `owner` lives."""

    __slots__ = ("address", "is_writable", "owner")

    def __init__(self, address: int, owner: object, is_writable: bool = True) -> None:
        self.address, self.owner, self.is_writable = address, owner, is_writable


class Buffer(Memory):
    """Uninitialised memory that returns to its pool with its last reference."""

    __slots__ = ("_capacity", "_pool")

    def __init__(self, pool: Pool, nbytes: int) -> None:
        # Sixteen capacities per doubling let nearby sizes share blocks, and waste at most 6%.
        grain = max(ALIGNMENT, 1 << nbytes.bit_length() >> 5)
        capacity = -(-nbytes // grain) * grain or ALIGNMENT
        self.address = pool.take(capacity)
        self.is_writable, self._capacity, self._pool = True, capacity, pool

    def __del__(self) -> None:
        try:
            pool = self._pool
        except AttributeError:
            return  # it never got its memory
        pool.give(self._capacity, self.address)
