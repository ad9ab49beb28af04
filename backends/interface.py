"""What a back end does for the rest of lazyt: allocate, copy, compile, launch and synchronise.

A schedule is compiled once into a `Plan`, `Bound` to sizes once, and launched for each set of buffers.
"""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from lazyt.backends.memory import Buffer, Memory, Pool
from lazyt.ir import ops
from lazyt.ir.memory import Schedule
from lazyt.ir.symbolic import Tape


class Backend(ABC):
    """One device. Its work runs in the order in which it was asked for."""

    pool: Pool
    is_asynchronous: bool  # a launch returns before its kernels have run

    @property
    def setting(self) -> int:
        """Whatever a plan depends on that the user can change."""
        return 0

    def allocate(self, nbytes: int) -> Buffer:
        return Buffer(self.pool, nbytes)

    @abstractmethod
    def upload(self, address: int, host_address: int, nbytes: int) -> None:
        """Copy to the device. The host's memory may be reused on return."""

    @abstractmethod
    def download(self, host_address: int, address: int, nbytes: int) -> None:
        """Copy to the host, once all earlier work is done."""

    def read(self, memory: Memory, nbytes: int) -> bytes:
        arrived = ctypes.create_string_buffer(nbytes)
        self.download(ctypes.addressof(arrived), memory.address, nbytes)
        return arrived.raw

    @abstractmethod
    def plan(self, schedule: Schedule, tape: Tape) -> Plan: ...

    @abstractmethod
    def synchronize(self) -> None: ...


class Plan(ABC):
    """Serves every graph of one structure whose sizes pass the tape's guards."""

    def __init__(self, table: Table) -> None:
        self.sources = [block.source for block in table.given if block.source is not None]
        self.scalars = [value.position for value in table.scalars]
        # Each result's node, and its place among the buffers read and made.
        blocks = enumerate(table.given + table.made)
        self.results = [(block.result, place) for place, block in blocks if block.result is not None]
        self.left_pending = table.schedule.left_pending

    @abstractmethod
    def bind(self, numbers: tuple[int, ...]) -> Bound | None:
        """This plan for a graph's sizes, strides and offsets, if it suits them."""


class Table:
    """The order of a run's inputs: the arena, the buffers that it reads, those that it makes, its scalars."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        blocks = list(dict.fromkeys(schedule.blocks.values()))
        self.given = [block for block in blocks if block.source is not None]
        self.made = [block for block in blocks if block.source is None and block.result is not None]
        values = [argument.value for kernel in schedule.kernels for argument in kernel.arguments]
        self.scalars = [value for value in dict.fromkeys(values) if value.op is ops.SCALAR]
        entries = [*self.given, *self.made, *self.scalars]
        self.slots: dict[object, int] = {entry: slot for slot, entry in enumerate(entries, 1)}


class Bound(Protocol):
    @property
    def plan(self) -> Plan: ...

    @property
    def made_bytes(self) -> Sequence[int]: ...

    def launch(self, buffers: list[Memory], scalars: Sequence[float], is_replay: bool = False) -> Launch:
        """`buffers` are those that the plan reads, and then those that it makes."""


class Launch(Protocol):
    """One run, with all that it needs allocated, so that running out of memory changes nothing."""

    @property
    def has_finished(self) -> bool:
        """Whether `run` has done its work, or handed it to the device. Ctrl-C cannot split that."""

    def run(self) -> None: ...

    def run_timed(self) -> list[float]:
        """As `run`, but it waits for the device, and gives each kernel's seconds."""
