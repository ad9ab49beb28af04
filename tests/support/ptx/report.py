"""What a launch did, for judging a kernel's tuning without hardware."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ptx.faults import WARP_SHIFT
from ptx.program import Block
from ptx.races import Access, Mode

SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4


def _distinct_pairs(owners: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    span = int(items.max()) + 1
    return np.divmod(np.unique((owners - owners[0]) * span + items), span)


@dataclass
class GlobalTraffic:
    bytes: int = 0  # that threads asked for
    sectors: int = 0  # that their warps touched, counted afresh for each instruction

    @property
    def efficiency(self) -> float:
        """1 when coalesced, less when strided, and more when threads of a warp share an address."""
        return self.bytes / (SECTOR_BYTES * self.sectors) if self.sectors else 1.0

    def add(self, access: Access) -> None:
        self.bytes += access.width * len(access.offsets)
        self.sectors += len(_distinct_pairs(access.threads >> WARP_SHIFT, access.offsets // SECTOR_BYTES)[0])


@dataclass
class SharedTraffic:
    wavefronts: int = 0  # passes through the banks
    ideal: int = 0  # the same without conflicts
    conflicts_by_line: Counter[int] = field(default_factory=Counter)

    @property
    def conflicts(self) -> int:
        return self.wavefronts - self.ideal

    def add(self, access: Access) -> None:
        # The banks serve 128 bytes at once: a warp, or half or a quarter of one if its accesses are wide.
        unit = max(access.width, BANK_BYTES)
        lanes = BANKS * BANK_BYTES // unit
        phases, units = _distinct_pairs(access.threads // lanes, access.offsets // unit)
        demands = np.bincount(phases * lanes + units % lanes, minlength=(phases[-1] + 1) * lanes)
        passes = demands.reshape(-1, lanes).max(axis=1)
        wavefronts, ideal = int(passes.sum()), int(np.count_nonzero(passes))
        self.wavefronts += wavefronts
        self.ideal += ideal
        if wavefronts > ideal:
            self.conflicts_by_line[access.line] += wavefronts - ideal


class Report:
    """Instruction counts, and memory traffic if the launch was profiled. Otherwise the traffic is None."""

    def __init__(self, profile: bool):
        self.is_profiled = profile
        self.warps_by_block: Counter[Block] = Counter()
        self.global_loads, self.global_stores = (GlobalTraffic() if profile else None for _ in range(2))
        self.shared_loads, self.shared_stores = (SharedTraffic() if profile else None for _ in range(2))

    @cached_property
    def instructions(self) -> Counter[str]:
        """How often a warp executed each opcode, spelt as in the text."""
        counts = Counter()
        for block, warps in self.warps_by_block.items():
            for instruction in block.instructions:
                counts[instruction.opcode] += warps
            if block.jump:
                counts[block.jump] += warps
        return counts

    def count(self, prefix: str = "") -> int:
        """The warp-instructions whose opcode starts with `prefix`."""
        return sum(count for opcode, count in self.instructions.items() if opcode.startswith(prefix))

    def add_traffic(self, space: str, access: Access) -> None:
        is_store = access.mode >= Mode.WRITE
        if space == "global":
            (self.global_stores if is_store else self.global_loads).add(access)
        elif space == "shared":
            (self.shared_stores if is_store else self.shared_loads).add(access)
