"""The state of a launch, and of a wave: as many of its blocks as run at once."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from math import prod

import numpy as np

from ptx import races
from ptx.faults import BLOCK_SHIFT, Kind
from ptx.memory import UNMAPPED, UNWRITTEN, WIDEST_ACCESS, WRITTEN, Memory, Region
from ptx.program import Kernel, Variable
from ptx.report import Report
from ptx.values import MOST_THREADS, S64, U8, U32

Dimensions = tuple[int, int, int]

_GAP = 1024  # between variables, so that running off one does not reach the next


class Layout:
    """Where the variables of shared, local or parameter space lie."""

    def __init__(self, variables: list[Variable], dynamic_size: int = 0):
        self.addresses: dict[str, int] = {}
        self.extents: list[slice] = []
        self.size = _GAP
        dynamic = [variable for variable in variables if variable.size is None]
        for variable in variables:
            if variable.size is not None:
                self.addresses[variable.name] = self._place(variable.size, variable.alignment)
        if dynamic:  # all names for dynamic shared memory mean the same bytes
            start = self._place(dynamic_size, max(variable.alignment for variable in dynamic))
            self.addresses |= {variable.name: start for variable in dynamic}

    def _place(self, size: int, alignment: int) -> int:
        # An odd multiple of the alignment, so that a kernel which relies on more is caught.
        start = self.size + (alignment - self.size) % (2 * alignment)
        self.extents.append(slice(start, start + size))
        self.size = start + size + _GAP
        self.size += -self.size % max(_GAP, WIDEST_ACCESS)
        return start

    def instantiate(self, space: str, copies: int) -> Region:
        region = Region(space, copies * self.size)
        states = region.states.reshape(copies, self.size)
        states[:] = UNMAPPED
        for extent in self.extents:
            states[:, extent] = UNWRITTEN
        return region


class Launch:
    def __init__(
        self,
        kernel: Kernel,
        memory: Memory,
        tables: dict[str, int],
        grid: Dimensions,
        block: Dimensions,
        shared_bytes: int,
        parameters: list[bytes],
        report: Report,
    ):
        self.kernel, self.memory, self.report = kernel, memory, report
        self.grid, self.block, self.shared_bytes = grid, block, shared_bytes
        self.block_size = prod(block)
        self.arguments = {each.name: data for each, data in zip(kernel.parameters, parameters, strict=True)}
        self.layouts = {
            space: Layout([each for each in kernel.variables if each.space == space], shared_bytes)
            for space in ("shared", "local")
        } | {"param": Layout(kernel.parameters)}
        self.addresses = dict(tables)
        for layout in self.layouts.values():
            self.addresses |= layout.addresses
        self.logs: dict[Region, list[races.Access]] = defaultdict(list)

    @cached_property
    def parameter_region(self) -> Region:
        """For the kernels that index a parameter at run time."""
        layout = self.layouts["param"]
        region = layout.instantiate("param", 1)
        for extent, data in zip(layout.extents, self.arguments.values(), strict=True):
            region.data[extent], region.states[extent] = np.frombuffer(data, U8), WRITTEN
        return region

    def waves(self) -> Iterator["Wave"]:
        blocks, step = range(prod(self.grid)), MOST_THREADS // self.block_size
        return (Wave(self, blocks[first : first + step]) for first in blocks[::step])

    def check_races(self) -> None:
        for region, log in self.logs.items():
            races.check(log, Kind.SHARED_RACE if region.space == "shared" else Kind.GLOBAL_RACE)


class Wave:
    """Its arrays have an element for each of its threads, in the order of their ids."""

    def __init__(self, launch: Launch, blocks: range):
        self.launch, self.blocks = launch, blocks
        block_ids = np.arange(blocks.start, blocks.stop) << BLOCK_SHIFT
        self.ids = (block_ids[:, None] + np.arange(launch.block_size)).ravel()
        self.count = len(self.ids)
        self.clocks = np.zeros(self.count, S64)
        self.committed_groups = np.zeros(self.count, S64)  # of cp.async
        self.copies_in_flight: list = []

    @cached_property
    def shared_region(self) -> Region:
        return self.launch.layouts["shared"].instantiate("shared", len(self.blocks))

    @cached_property
    def local_region(self) -> Region:
        return self.launch.layouts["local"].instantiate("local", self.count)

    def retire_shared_accesses(self) -> None:
        """Check and forget them, at a point where all are ordered before any that follow."""
        if self.launch.layouts["shared"].extents:
            races.check(self.launch.logs.pop(self.shared_region, []), Kind.SHARED_RACE)

    def special_register(self, name: str) -> np.ndarray:
        launch = self.launch
        stem, _, axis = name.partition(".")
        if axis:
            is_block = "ctaid" not in stem
            sizes, axis = launch.block if is_block else launch.grid, "xyz".index(axis)
            if stem.startswith("%n"):
                return np.full(self.count, sizes[axis], U32)
            linear = self.ids & ((1 << BLOCK_SHIFT) - 1) if is_block else self.ids >> BLOCK_SHIFT
            return (linear // prod(sizes[:axis]) % sizes[axis]).astype(U32)
        if name in ("WARP_SZ", "%dynamic_smem_size"):
            return np.full(self.count, 32 if name == "WARP_SZ" else launch.shared_bytes, U32)
        lanes = (self.ids & 31).astype(U32)
        if name == "%laneid":
            return lanes
        own = 1 << lanes
        below = own - 1
        return {"eq": own, "lt": below, "le": below | own, "gt": ~(below | own), "ge": ~below}[name[-2:]]
