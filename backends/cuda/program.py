"""The GPU back end. A plan becomes kernel launches on one stream, or a CUDA graph if it is replayed."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple, TypeVar

from lazyt.backends.counters import counters
from lazyt.backends.cuda import driver, kernels
from lazyt.backends.cuda.commands import DONE
from lazyt.backends.cuda.frame import ARGUMENT, Signature, fixed_parameters
from lazyt.backends.cuda.target import for_capability
from lazyt.backends.cuda.tiling import Tiling, Work
from lazyt.backends.emit import U64
from lazyt.backends.interface import Backend, Plan, Table
from lazyt.backends.memory import Block, Memory, Pool
from lazyt.ir import dtypes, ops
from lazyt.ir.errors import OutOfMemoryError, ShapeError
from lazyt.ir.lower import Kernel
from lazyt.ir.memory import Schedule
from lazyt.ir.symbolic import Tape

MAX_PARAMETER_BYTES = 32764
_CODES = {dtypes.float32: "f4x", dtypes.float64: "d"}  # every parameter takes one word, low bytes first
_address = attrgetter("address")
Made = TypeVar("Made")


class _Loaded(NamedTuple):
    function: driver.Function
    parameters: tuple[str, ...]
    layout: struct.Struct


class Gpu(Backend):
    is_asynchronous = True

    def __init__(self, index: int) -> None:
        self.context = driver.context(index)
        self.target = for_capability(self.context.capability[0])
        # A step should find its buffers where they were, or its graph needs updates.
        self.pool = Pool(self._allocate, self.context.total_bytes // 2)
        self.loaded = lru_cache(maxsize=4096)(self._load)

    def _allocate(self, nbytes: int) -> Block:
        allocation = self.context.allocate(nbytes)
        return allocation.address, allocation

    def with_room(self, make: Callable[[], Made]) -> Made:
        """Kernels and graphs take the GPU's memory too, which idle buffers may have to give up."""
        try:
            return make()
        except OutOfMemoryError:
            self.pool.clear()
            self.context.trim()
        return make()

    def _load(self, signature: Signature, shared_bytes: int) -> _Loaded:
        types = signature.parameters()
        if len(types) * driver.WORD_BYTES > MAX_PARAMETER_BYTES:
            raise ShapeError(
                f"a kernel over {signature.schema.rank} dimensions needs {len(types)} parameters, which is "
                "more than a GPU takes. Realize some of its operands first."
            )
        function = self.with_room(partial(kernels.load, signature, self.target, self.context, shared_bytes))
        layout = struct.Struct("".join("Q" if type == U64 else "q" for type in types.values()))
        return _Loaded(function, tuple(types), layout)

    def upload(self, address: int, host_address: int, nbytes: int) -> None:
        self.context.upload(address, host_address, nbytes)

    def download(self, host_address: int, address: int, nbytes: int) -> None:
        self.context.download(host_address, address, nbytes)

    def plan(self, schedule: Schedule, tape: Tape) -> Plan:
        return _Plan(self, Table(schedule), tape)

    def synchronize(self) -> None:
        self.context.synchronize()


class _Plan(Plan):
    """Designs depend on alignment and on exact sizes, so they are chosen and compiled at `bind`."""

    def __init__(self, gpu: Gpu, table: Table, tape: Tape) -> None:
        super().__init__(table)
        schedule, self.gpu = table.schedule, gpu
        self.kernels = [(kernel.schema, _slots(kernel, table)) for kernel in schedule.kernels]
        self._scalars = struct.Struct("".join(_CODES.get(value.dtype, "q") for value in table.scalars))
        self._singles = [n for n, value in enumerate(table.scalars) if value.dtype is dtypes.float32]
        numbers = [number for kernel in schedule.kernels for number in kernels.numbers_of(kernel, schedule)]
        self._binder = tape.binder([*numbers, schedule.arena_bytes, *[block.nbytes for block in table.made]])

    def words(self, scalars: Sequence[float]) -> Sequence[int]:
        """The scalars' bits."""
        rounded = list(scalars)
        for number in self._singles:
            rounded[number] = ctypes.c_float(rounded[number]).value  # `struct` refuses what overflows
        return memoryview(self._scalars.pack(*rounded)).cast("q") if rounded else ()

    def bind(self, numbers: tuple[int, ...]) -> _Bound | None:
        results = self._binder(numbers)
        if results is None:
            return None
        rest = iter(results)
        works = [kernels.work_from(schema, rest) for schema, _ in self.kernels]
        return _Bound(self, works, next(rest), tuple(rest))


def _slots(kernel: Kernel, table: Table) -> dict[str, int]:
    """For each parameter that changes from run to run, its place in the table."""
    body, slots = kernel.schema.body, {"workspace": 0}
    numbers = [number for number, instruction in enumerate(body) if instruction.has_argument]
    for number, (value, *_) in zip(numbers, kernel.arguments, strict=True):
        if body[number].op is not ops.IOTA:
            entry = value if body[number].op is ops.SCALAR else table.schedule.blocks[value]
            slots[f"{ARGUMENT}{number}"] = table.slots.get(entry, 0)
    return slots


class _Step:
    """One launch of a kernel, with its parameters."""

    def __init__(self, kernel: _Loaded, tiling: Tiling, fixed: dict[str, int], slots: dict[str, int]) -> None:
        function, names, self._layout = kernel
        blocks = tiling.phases[fixed["phase"]]
        self.call = driver.Call(function, blocks, tiling.threads, tiling.shared_bytes, len(names))
        self._values = [fixed[name] for name in names]
        self._moving = [(n, slots[name], fixed[name]) for n, name in enumerate(names) if name in slots]
        self.slots = frozenset(slots.values())

    def fill(self, table: Sequence[int]) -> None:
        values = self._values
        for position, slot, offset in self._moving:
            values[position] = table[slot] + offset
        self._layout.pack_into(self.call.words, 0, *values)


class _Bound:
    """The workspace follows the arena, in one buffer."""

    def __init__(self, plan: _Plan, works: list[Work], arena_bytes: int, made_bytes: Sequence[int]) -> None:
        self.plan, self.made_bytes, self.arena_bytes = plan, made_bytes, arena_bytes
        self._steps: list[_Step] = []
        self._phases: list[int] = []  # how many steps each kernel has
        for work, (_, slots) in zip(works, plan.kernels, strict=True):
            signature, tiling = kernels.choose(work, plan.gpu.target)
            kernel, fixed = plan.gpu.loaded(signature, tiling.shared_bytes), fixed_parameters(work, tiling)
            self._phases.append(len(tiling.phases))
            for phase in range(len(tiling.phases)):
                self._steps.append(
                    _Step(kernel, tiling, fixed | {"workspace": arena_bytes, "phase": phase}, slots)
                )
            self.arena_bytes = max(self.arena_bytes, arena_bytes + tiling.workspace_bytes)
        self._calls = [step.call for step in self._steps]
        self._graph: driver.Graph | None = None
        self._graph_table: Sequence[int | None] = ()  # what the graph's nodes were last filled from

    def launch(self, buffers: list[Memory], scalars: Sequence[float], is_replay: bool = False) -> _Launch:
        arena = self.plan.gpu.allocate(self.arena_bytes) if self.arena_bytes else None
        table = [arena.address if arena else 0, *map(_address, buffers), *self.plan.words(scalars)]
        return _Launch(self, table, (arena, buffers), is_replay and len(self._steps) > 1)

    def issue(self, table: Sequence[int], receipt: list[int]) -> None:
        for step in self._steps:
            step.fill(table)
        self.plan.gpu.context.launch(self._calls, receipt)

    def issue_timed(self, table: Sequence[int], receipt: list[int]) -> list[float]:
        for step in self._steps:
            step.fill(table)
        calls = iter(self._calls)
        return self.plan.gpu.context.time([list(islice(calls, count)) for count in self._phases], receipt)

    def issue_graph(self, table: Sequence[int], receipt: list[int]) -> None:
        """Buffers tend to come back from the pool at the same addresses, so few nodes need an update."""
        stale = []
        if self._graph is None:
            for step in self._steps:
                step.fill(table)
            self._graph = self.plan.gpu.with_room(partial(driver.Graph, self.plan.gpu.context, self._calls))
        elif table != self._graph_table:
            moved = {
                slot
                for slot, (new, old) in enumerate(zip(table, self._graph_table, strict=True))
                if new != old
            }
            stale = [number for number, step in enumerate(self._steps) if not moved.isdisjoint(step.slots)]
            for number in stale:
                self._steps[number].fill(table)
        self._graph_table = [None] * len(table)  # in case the updates are interrupted
        self._graph.launch(stale, receipt)
        self._graph_table = table


class _Launch:
    __slots__ = ("_bound", "_is_graph", "_kept", "_receipt", "_table")

    def __init__(self, bound: _Bound, table: list[int], kept: object, is_graph: bool) -> None:
        self._bound, self._table, self._kept, self._is_graph = bound, table, kept, is_graph
        self._receipt: list[int] = []

    @property
    def has_finished(self) -> bool:
        return self._receipt == DONE

    def run(self) -> None:
        counters.kernels_launched += len(self._bound.plan.kernels)
        (self._bound.issue_graph if self._is_graph else self._bound.issue)(self._table, self._receipt)

    def run_timed(self) -> list[float]:
        counters.kernels_launched += len(self._bound.plan.kernels)
        return self._bound.issue_timed(self._table, self._receipt)
