"""A schedule as the CPU runs it: compiled once, bound to sizes once, and launched for each set of buffers."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from lazyt.backends.counters import counters
from lazyt.backends.cpu import kernels
from lazyt.backends.cpu.memory import Buffer, Memory
from lazyt.backends.cpu.pool import Step
from lazyt.backends.cpu.runtime import runtime
from lazyt.backends.cpu.target import host
from lazyt.ir import ops
from lazyt.ir.lower import Kernel
from lazyt.ir.memory import Schedule
from lazyt.ir.schema import Stride
from lazyt.ir.symbolic import Tape, greatest

_Flag = ctypes.c_int64 * 1
_address = attrgetter("address")


class Plan:
    """Serves every graph of one structure whose sizes pass the tape's guards.

    A run's table holds the arena, the buffers that it reads, those that it makes, and its scalars.
    """

    def __init__(self, schedule: Schedule, tape: Tape, threads: int) -> None:
        blocks = list(dict.fromkeys(schedule.blocks.values()))
        given = [block for block in blocks if block.source is not None]
        made = [block for block in blocks if block.source is None and block.result is not None]
        scalars = list(
            dict.fromkeys(a.value for k in schedule.kernels for a in k.arguments if a.value.op is ops.SCALAR)
        )
        self._slots: dict[object, int] = {each: 1 + n for n, each in enumerate([*given, *made, *scalars])}
        self.sources = [block.source for block in given if block.source is not None]
        self.scalars = [value.position for value in scalars]
        # Each result's node, and its place among the buffers read and made.
        self.results = [
            (block.result, self._slots[block] - 1) for block in blocks if block.result is not None
        ]
        self.left_pending = schedule.left_pending
        codes = ["d" if value.dtype.is_floating_point else "q" for value in scalars]
        self.table = struct.Struct(f"{1 + len(given) + len(made)}q{''.join(codes)}")
        self.code = [kernels.loaded(kernel.schema) for kernel in schedule.kernels]

        script, workspace = [len(schedule.kernels)], 0
        for kernel, code in zip(schedule.kernels, self.code, strict=True):
            tiling = kernels.GENERATORS[kernel.schema.form].tile(kernel.schema, kernel.sizes, host(), threads)
            words = [*tiling.parameters, schedule.arena_bytes, *kernel.sizes, *self._words(kernel, schedule)]
            script += [Step.WORDS + len(words), code.address, tiling.phases, tiling.tasks, *words]
            workspace = greatest(workspace, tiling.workspace_bytes)
        self._script = struct.Struct(f"{len(script)}q")
        self._binder = tape.binder(
            [*script, schedule.arena_bytes + workspace, *[block.nbytes for block in made]]
        )
        del self._slots

    def _words(self, kernel: Kernel, schedule: Schedule) -> list[int]:
        """The arguments in the order in which `Frame` reads them."""
        words = []
        instructions = [instruction for instruction in kernel.schema.body if instruction.has_argument]
        for instruction, (value, dtype, offset, strides) in zip(instructions, kernel.arguments, strict=True):
            if instruction.op is ops.SCALAR:
                words.append(self._slots[value])
            elif instruction.op is ops.IOTA:
                words.append(offset)
            else:
                block = schedule.blocks[value]
                words += [self._slots.get(block, 0), block.offset + offset * dtype.itemsize]
            classes = instruction.strides or ()
            words += [stride for stride, kind in zip(strides, classes, strict=True) if kind is Stride.OTHER]
        return words

    def bind(self, numbers: tuple[int, ...]) -> Bound | None:
        """This plan for a graph's sizes, strides and offsets, if it suits them."""
        words = self._binder(numbers)
        if words is None:
            return None
        end = self._script.size // 8
        return Bound(self, self._script.pack(*words[:end]), words[end], words[end + 1 :])


class Bound(NamedTuple):
    plan: Plan
    script: bytes
    arena_bytes: int
    made_bytes: tuple[int, ...]

    def allocate(self, data: Sequence[Any]) -> list[Memory]:
        """The buffers that a run reads, from `data` by position, and new ones for those that it makes."""
        return [*[data[position] for position in self.plan.sources], *map(Buffer, self.made_bytes)]


class Launch:
    """One run, with all that it needs allocated, so that running out of memory changes nothing."""

    __slots__ = ("_arena", "_bound", "_flag", "_table", "buffers")

    def __init__(self, bound: Bound, buffers: list[Memory], scalars: Sequence[float]) -> None:
        self._bound, self.buffers, self._flag = bound, buffers, _Flag()
        self._arena = arena = Buffer(bound.arena_bytes) if bound.arena_bytes else None
        self._table = bound.plan.table.pack(arena.address if arena else 0, *map(_address, buffers), *scalars)

    @property
    def has_finished(self) -> bool:
        return bool(self._flag[0])

    def run(self) -> None:
        counters.kernels_launched += len(self._bound.plan.code)
        runtime().run(self._bound.script, self._table, self._flag)
