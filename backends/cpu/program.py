"""The CPU back end. A plan becomes a script for the thread pool, which runs it in one native call."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from lazyt.backends.counters import counters
from lazyt.backends.cpu import kernels
from lazyt.backends.cpu.frame import PARAMETERS
from lazyt.backends.cpu.memory import pool
from lazyt.backends.cpu.pool import Step
from lazyt.backends.cpu.runtime import runtime, threads
from lazyt.backends.cpu.target import host
from lazyt.backends.interface import Backend, Bound, Plan, Table
from lazyt.backends.memory import Buffer, Memory
from lazyt.ir import ops
from lazyt.ir.lower import Kernel
from lazyt.ir.memory import Schedule
from lazyt.ir.schema import Stride
from lazyt.ir.symbolic import Tape, greatest

_Flag = ctypes.c_int64 * 1
_address = attrgetter("address")


class Cpu(Backend):
    pool = pool
    is_asynchronous = False

    @property
    def setting(self) -> int:
        return threads.count

    def upload(self, address: int, host_address: int, nbytes: int) -> None:
        ctypes.memmove(address, host_address, nbytes)

    def download(self, host_address: int, address: int, nbytes: int) -> None:
        ctypes.memmove(host_address, address, nbytes)

    def read(self, memory: Memory, nbytes: int) -> bytes:
        return ctypes.string_at(memory.address, nbytes)

    def plan(self, schedule: Schedule, tape: Tape) -> Plan:
        return _Plan(Table(schedule), tape)

    def synchronize(self) -> None:
        """A launch has run by the time that it returns."""


class _Plan(Plan):
    def __init__(self, table: Table, tape: Tape) -> None:
        super().__init__(table)
        runtime()  # the first plan loads the thread pool, which a profile counts as compiling
        schedule = table.schedule
        codes = ["d" if value.dtype.is_floating_point else "q" for value in table.scalars]
        self.table = struct.Struct(f"{1 + len(table.given) + len(table.made)}q{''.join(codes)}")
        self.code = [kernels.loaded(kernel.schema) for kernel in schedule.kernels]

        script, workspace = [len(schedule.kernels)], 0
        for kernel, code in zip(schedule.kernels, self.code, strict=True):
            tiling = kernels.generator(kernel.schema).tile(kernel.schema, kernel.sizes, host(), threads.count)
            parameters = tiling.parameters + (0,) * (PARAMETERS - len(tiling.parameters))
            words = [*parameters, schedule.arena_bytes, *kernel.sizes, *_words(kernel, table)]
            script += [Step.WORDS + len(words), code.address, tiling.phases, tiling.tasks, *words]
            workspace = greatest(workspace, tiling.workspace_bytes)
        self._script = struct.Struct(f"{len(script)}q")
        self._binder = tape.binder(
            [*script, schedule.arena_bytes + workspace, *[block.nbytes for block in table.made]]
        )

    def bind(self, numbers: tuple[int, ...]) -> _Bound | None:
        words = self._binder(numbers)
        if words is None:
            return None
        end = self._script.size // 8
        return _Bound(self, self._script.pack(*words[:end]), words[end], words[end + 1 :])


def _words(kernel: Kernel, table: Table) -> list[int]:
    """The arguments in the order in which `Frame` reads them."""
    words = []
    instructions = [instruction for instruction in kernel.schema.body if instruction.has_argument]
    for instruction, (value, dtype, offset, strides) in zip(instructions, kernel.arguments, strict=True):
        if instruction.op is ops.SCALAR:
            words.append(table.slots[value])
        elif instruction.op is ops.IOTA:
            words.append(offset)
        else:
            block = table.schedule.blocks[value]
            words += [table.slots.get(block, 0), block.offset + offset * dtype.itemsize]
        classes = instruction.strides or ()
        words += [stride for stride, kind in zip(strides, classes, strict=True) if kind is Stride.OTHER]
    return words


class _Bound(NamedTuple):
    plan: _Plan
    script: bytes
    arena_bytes: int
    made_bytes: tuple[int, ...]

    def launch(self, buffers: list[Memory], scalars: Sequence[float], is_replay: bool = False) -> _Launch:
        return _Launch(self, buffers, scalars)


class Rerun:
    """A bound plan whose runs differ only in the addresses of some buffers."""

    def __init__(self, bound: Bound, buffers: Sequence[Memory | None], scalars: Sequence[float]) -> None:
        assert isinstance(bound, _Bound)
        self._bound, self._flag = bound, _Flag()
        self.entries = [*[each.address if each else 0 for each in buffers], *scalars]

    def run(self, entries: list[float]) -> None:
        """`entries` is a copy of the object's own, with the addresses filled in."""
        plan, script, arena_bytes, _ = self._bound
        arena = Buffer(pool, arena_bytes) if arena_bytes else None
        counters.kernels_launched += len(plan.code)
        runtime().run(script, plan.table.pack(arena.address if arena else 0, *entries), self._flag)


class _Launch:
    __slots__ = ("_arena", "_bound", "_buffers", "_flag", "_table")

    def __init__(self, bound: _Bound, buffers: list[Memory], scalars: Sequence[float]) -> None:
        self._bound, self._buffers, self._flag = bound, buffers, _Flag()
        self._arena = arena = Buffer(pool, bound.arena_bytes) if bound.arena_bytes else None
        self._table = bound.plan.table.pack(arena.address if arena else 0, *map(_address, buffers), *scalars)

    @property
    def has_finished(self) -> bool:
        return bool(self._flag[0])

    def run(self) -> None:
        counters.kernels_launched += len(self._bound.plan.code)
        runtime().run(self._bound.script, self._table, self._flag)

    def run_timed(self) -> list[float]:
        words, scripts = memoryview(self._bound.script).cast("q"), []
        position = 1
        while position < len(words):
            scripts.append(struct.pack("q", 1) + words[position : position + words[position]].tobytes())
            position += words[position]
        counters.kernels_launched += len(scripts)
        return runtime().time(scripts or [self._bound.script], self._table, self._flag)[: len(scripts)]
