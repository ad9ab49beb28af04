"""Gives each stored value its memory: a dead input's buffer, a new buffer, or a slot in a shared arena."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from lazyt.ir import ops
from lazyt.ir.groups import Group, Store, Use, may_store_over
from lazyt.ir.loops import Nest
from lazyt.ir.lower import Kernel, lower
from lazyt.ir.ops import Kind
from lazyt.ir.program import Program, Role, Value
from lazyt.ir.symbolic import greatest, hint, round_up

ALIGNMENT = 64
MAX_GAPS = 128  # that a block looks at, which keeps packing linear


@dataclass(eq=False)
class Block:
    """Memory that values occupy one after another."""

    nbytes: int
    first_step: int
    last_step: int
    source: int | None = None  # the position of the buffer node that brings it
    result: int | None = None  # the position of the node that keeps it
    offset: int = 0  # in the arena, if neither

    @property
    def is_temporary(self) -> bool:
        return self.source is None and self.result is None


class Schedule(NamedTuple):
    kernels: list[Kernel]
    blocks: dict[Value, Block]  # for every value that a kernel loads or stores
    arena_bytes: int
    left_pending: list[int]  # the positions of fused values that will be needed again


def plan_memory(original: Program, groups: list[Group]) -> Schedule:
    """`original` is the program before any rewrite, since that is what pending nodes go on reading."""
    stored = {store.place.value.position for group in groups for store in group.stores}
    alive = {value.position for value in original if value.role is not Role.INNER}
    for value in reversed(original):
        if value.position in alive and value.position not in stored:
            alive.update(edge.source.position for edge in value.operands)
    planner = _Planner(groups, alive)
    for step, group in enumerate(groups):
        planner.schedule(step, group)
    unstored = alive - stored
    pending = [value.position for value in original if value.operands and value.position in unstored]
    temporary = [block for block in dict.fromkeys(planner.blocks.values()) if block.is_temporary]
    return Schedule(planner.kernels, planner.blocks, _pack_arena(temporary), pending)


def _loads(group: Group) -> list[Use]:
    return [use for use in group.uses if use.term is None]


def _first_source(use: Use) -> Value:
    """What an in-place operation would have updated. In its own buffer, a replay has nothing to commit."""
    while use.term and use.term.operands:
        use = use.term.operands[0]
    return use.value


class _Planner:
    def __init__(self, groups: list[Group], alive: set[int]) -> None:
        self.alive = alive
        self.kernels: list[Kernel] = []
        self.blocks: dict[Value, Block] = {}
        self.last_read: dict[Value, int] = {}
        for step, group in enumerate(groups):
            self.last_read.update({use.value: step for use in _loads(group)})
            if group.anchor.op.kind is Kind.WRITE:
                self.last_read[group.anchor.operands[0].source] = step

    def schedule(self, step: int, group: Group) -> None:
        for use in _loads(group):
            self._block(use.value, step)
        reused: list[Value] = []
        for store in reversed(group.stores):
            value = store.place.value
            donor = (
                self._base(step, group)
                if value.op.kind is Kind.WRITE
                else self._donor(step, group, store, reused)
            )
            if donor is not None:
                self.blocks[value] = self._block(donor, step)
                reused.append(value)
            block = self._block(value, step)
            if value.position in self.alive:
                block.result = value.position
        self.kernels.append(lower(group, reused))

    def _block(self, value: Value, step: int) -> Block:
        if value not in self.blocks:
            source = value.position if value.op is ops.BUFFER else None
            self.blocks[value] = Block(value.nbytes, step, step, source)
        self.blocks[value].last_step = step
        return self.blocks[value]

    def _dies_at(self, value: Value, step: int) -> bool:
        return self.last_read[value] == step and value.position not in self.alive

    def _base(self, step: int, group: Group) -> Value:
        """The value whose memory a write changes: its base, or a copy if the old values are still needed."""
        base, place = group.anchor.operands[0].source, group.stores[0].place
        reads = [use for use in _loads(group) if use.value is base]
        if self._dies_at(base, step) and all(
            not use.needs_memory and use.dtype is place.dtype and may_store_over(group, use.walk)
            for use in reads
        ):
            return base
        self._block(base, step)
        twin = replace(base, op=ops.COPY)
        self.kernels.append(lower(_copying(base, twin, group.anchor)))
        return twin

    def _donor(self, step: int, group: Group, store: Store, reused: list[Value]) -> Value | None:
        """An input of a map, scan or product's epilogue that the result can replace element by element."""
        if (group.reductions and group.driver is not ops.DOT) or store.op is not ops.STORE:
            return None
        value, key = store.place.value, store.place.walk.key()
        taken = [self.blocks[other] for other in reused]
        reads: defaultdict[Value, list[Use]] = defaultdict(list)
        for use in _loads(group):
            reads[use.value].append(use)
        # A result that took a temporary's place would leave both that memory and the old buffer in use.
        is_result, updated = value.position in self.alive, _first_source(store.content)
        for source in sorted(
            reads, key=lambda n: (self.blocks[n].is_temporary == is_result, n is not updated)
        ):
            uses = reads[source]
            if (
                self._dies_at(source, step)
                and self.blocks[source] not in taken
                and all(not use.needs_memory and use.walk.key() == key for use in uses)
                and source.dtype.itemsize == value.dtype.itemsize
                and source.size == value.size
            ):
                return source
        return None


def _copying(source: Value, twin: Value, write: Value) -> Group:
    refusal = "it copies what a write changes, since the old values are still needed"
    group = Group(twin, Nest((source.size,)), refusals={twin: refusal}, copied_for=write)
    walk = group.nest.counting([0])
    group.stores.append(Store(Use(group, twin, walk, twin.dtype), Use(group, source, walk, source.dtype)))
    return group


def _pack_arena(blocks: list[Block]) -> int:
    """Each block lies above its lower neighbours. That is right for any sizes, so these are only hints."""
    spans, beneath = _stack(blocks)
    ends: dict[Block, int] = {}
    for block in sorted(blocks, key=spans.__getitem__):
        block.offset = reduce(greatest, [ends[lower] for lower in beneath[block]] or [0])
        ends[block] = block.offset + round_up(block.nbytes, ALIGNMENT)
    covered = {lower for lowers in beneath.values() for lower in lowers}
    return reduce(greatest, [end for block, end in ends.items() if block not in covered] or [0])


def _stack(blocks: list[Block]) -> tuple[dict[Block, tuple[int, int]], dict[Block, list[Block]]]:
    """Give each block in turn the tightest gap. Returns their bytes, and each one's lower neighbours."""
    spans: dict[Block, tuple[int, int]] = {}
    beneath: dict[Block, list[Block]] = {}
    live: list[Block] = []  # from the lowest to the highest
    ending: defaultdict[int, list[Block]] = defaultdict(list)
    step = 0
    for block in sorted(blocks, key=lambda block: (block.first_step, -block.last_step)):
        while step < block.first_step:
            for ended in ending.pop(step, []):
                del live[bisect_left(live, spans[ended], key=spans.__getitem__)]
            step += 1
        needed, first = max(1, hint(block.nbytes)), max(0, len(live) - MAX_GAPS)
        floors = {n: spans[live[n - 1]][1] if n else 0 for n in range(first, len(live) + 1)}
        gaps = [(spans[live[n]][0] - floors[n], n) for n in range(first, len(live))]
        _, place = min([gap for gap in gaps if gap[0] >= needed], default=(0, len(live)))
        spans[block], beneath[block] = (
            (floors[place], floors[place] + needed),
            live[max(0, place - 1) : place],
        )
        if place < len(live):
            beneath[live[place]].append(block)
        live.insert(place, block)
        ending[block.last_step].append(block)
    return spans, beneath
