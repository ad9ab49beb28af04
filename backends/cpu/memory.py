"""Aligned buffers from a pool: touching fresh pages costs more than most kernels do."""

from __future__ import annotations

import ctypes
from collections import defaultdict
from typing import Any

import numpy as np

from lazyt.ir.layout import Layout
from lazyt.ir.memory import ALIGNMENT

HUGE_PAGE = 2 << 20
POOL_LIMIT = 512 << 20

Block = tuple[int, object]  # an aligned address, and the object that owns the memory


def allocate(nbytes: int) -> Block:
    # NumPy asks for huge pages from 4 MB up, but only those that lie wholly inside the array can be huge.
    alignment = HUGE_PAGE if nbytes >= HUGE_PAGE else ALIGNMENT
    memory = np.empty(nbytes + alignment, np.uint8)
    return -(-memory.ctypes.data // alignment) * alignment, memory


class Pool:
    """Idle blocks by capacity, and a count of the bytes in use."""

    def __init__(self) -> None:
        self._idle: defaultdict[int, list[Block]] = defaultdict(list)
        self._idle_bytes = 0
        self.live_bytes = 0
        self.peak_bytes = 0
        self.total_bytes = 0  # ever taken

    def take(self, capacity: int) -> Block:
        try:
            block = self._idle[capacity].pop()
            self._idle_bytes -= capacity
        except IndexError:
            block = allocate(capacity)
        self.total_bytes += capacity
        self.live_bytes += capacity
        if self.live_bytes > self.peak_bytes:
            self.peak_bytes = self.live_bytes
        return block

    def give(self, capacity: int, block: Block) -> None:
        self.live_bytes -= capacity
        if capacity > POOL_LIMIT:
            return
        if self._idle_bytes + capacity > POOL_LIMIT:
            self._idle.clear()  # the sizes in use now will soon refill it
            self._idle_bytes = 0
        self._idle[capacity].append(block)
        self._idle_bytes += capacity


pool = Pool()


class Memory:
    """Bytes at a fixed address, which stay valid as long as `owner` lives."""

    __slots__ = ("address", "is_writable", "owner")

    def __init__(self, address: int, owner: object, is_writable: bool = True) -> None:
        self.address, self.owner, self.is_writable = address, owner, is_writable

    def first_byte(self) -> int:
        return ctypes.c_uint8.from_address(self.address).value

    def copy_from(self, source: Memory, nbytes: int) -> None:
        ctypes.memmove(self.address, source.address, nbytes)

    def array(self, layout: Layout, dtype: np.dtype[Any], token: object = None) -> np.ndarray[Any, Any]:
        """A NumPy view, which keeps this memory and `token` alive."""
        return np.asarray(_Exporter(self, layout, dtype, token))


class Buffer(Memory):
    """Uninitialised memory that returns to the pool with its last reference."""

    __slots__ = ("_capacity", "_pool")

    def __init__(self, nbytes: int) -> None:
        self._capacity = 0
        # Sixteen capacities per doubling let nearby sizes share blocks, and waste at most 6%.
        grain = max(ALIGNMENT, 1 << nbytes.bit_length() >> 5)
        capacity = -(-nbytes // grain) * grain or ALIGNMENT
        self.address, self.owner = pool.take(capacity)
        self.is_writable, self._capacity, self._pool = True, capacity, pool  # globals may be gone at exit

    def __del__(self) -> None:
        if self._capacity:
            self._pool.give(self._capacity, (self.address, self.owner))


class _Exporter:
    def __init__(self, memory: Memory, layout: Layout, dtype: np.dtype[Any], token: object) -> None:
        self._kept = memory, token
        self.__array_interface__ = {
            "version": 3,
            "typestr": dtype.str,
            "shape": layout.shape,
            "strides": tuple([stride * dtype.itemsize for stride in layout.strides]),
            "data": (memory.address + layout.offset * dtype.itemsize, not memory.is_writable),
        }
