"""Bytes with a state for each, and a device's global memory as the host sees it."""

import mmap
import sys

import numpy as np

from ptx.faults import Fault, Kind
from ptx.values import POISON, U8

# The states of a byte. Fresh pages are zero, so untouched memory needs no shadow.
UNWRITTEN, WRITTEN, IN_FLIGHT, UNMAPPED = range(4)

WIDEST_ACCESS = 16

# Each allocation has a slot of addresses to itself for ever, so no stray or stale pointer finds another.
SLOT_SHIFT = 40
SHARED_SLOT, LOCAL_SLOT, _FIRST_GLOBAL_SLOT = 1, 2, 3
# It starts at no more than the promised alignment, and just before a carry out of the low 32 bits.
_START_IN_SLOT = (1 << (SLOT_SHIFT - 1)) - 256

_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0  # allows more than the machine has


def _untouched_zeros(size: int) -> np.ndarray:
    if size < 1 << 20:
        return np.zeros(size, U8)
    # NumPy would ask for huge pages, and pay 2 MB for each byte touched.
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE), U8)


class Region:
    """A run of bytes: an allocation, or the shared or local memory of all running threads."""

    def __init__(self, space: str, size: int, start: int = 0):
        self.space, self.size, self.start = space, size, start
        padded = size + -size % WIDEST_ACCESS
        self.data, self.states = _untouched_zeros(padded), _untouched_zeros(padded)
        self.is_all_written = False  # a shortcut: False says nothing

    def __str__(self) -> str:
        return f"the allocation of {self.size} bytes at {self.start:#x}"


class Memory:
    """One device's global memory. With `profile` set, every launch measures its memory traffic."""

    def __init__(self, profile: bool = False):
        self.profile = profile
        self._allocations: dict[int, Region] = {}
        self._next_slot = _FIRST_GLOBAL_SLOT

    def allocate(self, nbytes: int) -> int:
        start = (self._next_slot << SLOT_SHIFT) + _START_IN_SLOT
        self._allocations[self._next_slot] = Region("global", nbytes, start)
        self._next_slot += 1
        return start

    def free(self, address: int) -> None:
        region = self.region_at(address, "frees")
        if address != region.start:
            raise Fault(Kind.OUT_OF_BOUNDS, f"frees {address:#x}, which is not the start of {region}")
        del self._allocations[address >> SLOT_SHIFT]

    def write(self, address: int, data) -> None:
        data = np.frombuffer(memoryview(data).tobytes(), U8)
        if len(data):
            region, part = self._find(address, len(data), "writes")
            region.data[part], region.states[part] = data, WRITTEN
            region.is_all_written |= len(data) == region.size

    def read(self, address: int, nbytes: int) -> bytes:
        if not nbytes:
            return b""
        region, part = self._find(address, nbytes, "reads")
        if np.count_nonzero(region.states[part]) == nbytes:
            return region.data[part].tobytes()
        poison = np.frombuffer(POISON * (nbytes // 2 + 1), U8, nbytes, offset=address % 2)
        return np.where(region.states[part], region.data[part], poison).tobytes()

    def copy(self, target: int, source: int, nbytes: int) -> None:
        if nbytes:
            origin, read = self._find(source, nbytes, "reads")
            region, written = self._find(target, nbytes, "writes")
            region.data[written], region.states[written] = origin.data[read], origin.states[read]
            region.is_all_written = origin.is_all_written and (region.is_all_written or nbytes == region.size)

    def region_at(self, address: int, verb: str, thread: int | None = None) -> Region:
        """The allocation that `address` is in or near."""
        slot = address >> SLOT_SHIFT
        if slot in self._allocations:
            return self._allocations[slot]
        if _FIRST_GLOBAL_SLOT <= slot < self._next_slot:
            raise Fault(Kind.FREED, f"{verb} {address:#x}, which has been freed", thread)
        raise Fault(Kind.OUT_OF_BOUNDS, f"{verb} {address:#x}, which is near no allocation", thread)

    def _find(self, address: int, nbytes: int, verb: str) -> tuple[Region, slice]:
        region = self.region_at(address, f"the host {verb}")
        offset = address - region.start
        if not 0 <= offset <= offset + nbytes <= region.size:
            raise Fault(Kind.OUT_OF_BOUNDS, f"the host {verb} {nbytes} bytes at offset {offset} of {region}")
        return region, slice(offset, offset + nbytes)
