"""A set of threads at the same instruction, and their registers."""

from functools import cached_property

import numpy as np

from ptx.faults import BLOCK_SHIFT, WARP_SHIFT
from ptx.launch import Wave
from ptx.program import SPECIAL_REGISTERS, Address
from ptx.values import PRED, U32, U64, literal, poison, reinterpret, uniform, widen


class Threads:
    """All threads of a wave, or those at some `places` in it.

    A register is an array with an element for each thread, in whichever type last wrote it. Arrays are never
    changed, so they can be shared. A part of a wave fetches registers from the whole as it needs them, and
    hands back its changes when it splits or merges: in between, it pays only for its own threads.
    """

    def __init__(self, wave: Wave, whole: "Threads | None" = None, places: np.ndarray | None = None):
        self.wave, self.launch = wave, wave.launch
        self.is_whole = whole is None
        self._whole = whole
        self.places = np.arange(wave.count) if self.is_whole else places
        self.ids = wave.ids if self.is_whole else wave.ids[places]
        self.count = len(self.ids)
        self.registers: dict[str, np.ndarray] = {}
        self._fetched: dict[str, np.ndarray] = {}
        self._declared = wave.launch.kernel.registers

    def read(self, name: str, dtype: np.dtype) -> np.ndarray:
        """The value of any operand but a vector or an address."""
        values = self.registers.get(name)
        if values is None:
            if name[0] in "-0123456789":
                return literal(name, dtype)[: self.count]
            values = self._fetch(name)
        return values if values.dtype is dtype else reinterpret(values, dtype)

    def _fetch(self, name: str) -> np.ndarray:
        if name[0] == "!":
            return ~self.read(name[1:], PRED)
        if not self.is_whole and name in self._whole.registers:
            values = self._whole.registers[name][self.places]
        elif name in self._declared:
            values = poison(self._declared[name], self.count)
        elif name in SPECIAL_REGISTERS:
            values = self.wave.special_register(name)[self.places]
        else:
            values = uniform(self.launch.addresses[name].to_bytes(8, "little"), U64, self.count)
        self.registers[name] = self._fetched[name] = values
        return values

    def write_widened(self, name: str, values: np.ndarray) -> None:
        if name != "_":
            self.registers[name] = widen(values, self._declared[name].itemsize)

    def addresses(self, address: Address) -> np.ndarray:
        dtype = self._declared.get(address.base, U64)  # shared addresses can have 32 bits, and wrap there
        values = self.read(address.base, dtype)
        if address.offset:
            values = values + address.offset % (1 << 8 * dtype.itemsize)
        return values if dtype is U64 else values.astype(U64)

    def hand_back(self, carried: set[str]) -> None:
        """Store the changed registers that a later block may read."""
        if self.is_whole:
            return
        whole = self._whole
        for name in self.registers.keys() & carried:
            values = self.registers[name]
            if values is not self._fetched.get(name):
                merged = whole.read(name, values.dtype).copy()
                merged[self.places] = values
                whole.registers[name] = merged

    @property
    def clocks(self) -> np.ndarray:
        return self.wave.clocks if self.is_whole else self.wave.clocks[self.places]

    def tick(self, amount: int) -> None:
        """Pass a barrier."""
        self.wave.clocks = self.wave.clocks.copy()  # the log of accesses holds the old array
        self.wave.clocks[self.places] += amount

    @cached_property
    def blocks(self) -> np.ndarray:
        """Each thread's block, counted from the wave's first."""
        return (self.ids >> BLOCK_SHIFT) - self.wave.blocks.start

    @cached_property
    def lanes(self) -> np.ndarray:
        return self.ids & 31

    @cached_property
    def warps(self) -> np.ndarray:
        """Each thread's warp, counting only the warps that have a thread here."""
        ids = self.ids >> WARP_SHIFT
        warps = np.zeros(self.count, ids.dtype)
        np.cumsum(ids[1:] != ids[:-1], out=warps[1:])
        return warps

    @cached_property
    def warp_count(self) -> int:
        ids = self.ids >> WARP_SHIFT
        return 1 + int(np.count_nonzero(ids[1:] != ids[:-1]))

    @property
    def are_full_warps(self) -> bool:
        return self.count == 32 * self.warp_count

    def by_warp(self, values: np.ndarray, absent=0) -> np.ndarray:
        """A row of 32 for each warp, with `absent` in the lanes that are not here."""
        if self.are_full_warps:
            return values.reshape(-1, 32)
        rows = np.full((self.warp_count, 32), absent, values.dtype)
        rows[self.warps, self.lanes] = values
        return rows

    def ballot(self, predicate: np.ndarray) -> np.ndarray:
        """For each thread, the lanes of its warp that are here and satisfy `predicate`."""
        return lane_masks(self.by_warp(predicate))[self.warps]

    def lanes_matching(self, values: np.ndarray) -> np.ndarray:
        """For each thread, the lanes of its warp that are here and have its value."""
        equal = lane_masks(self.by_warp(values)[self.warps] == values[:, None])
        return equal if self.are_full_warps else equal & self.ballot(np.ones(self.count, bool))


def lane_masks(rows: np.ndarray) -> np.ndarray:
    return np.packbits(rows.ravel(), bitorder="little").view(U32)
