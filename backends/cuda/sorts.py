"""Stable sorts, of records that hold a key and its position and so are all distinct.

The first launch sorts runs of up to a tile in shared memory, by a bitonic network; short rows share a tile.
Each further launch merges pairs of runs in the workspace: a thread takes one record, and a binary search of
the other run tells how far it moves.
"""

from __future__ import annotations

from dataclasses import dataclass

from lazyt.backends import scalar
from lazyt.backends.cuda import intrinsics
from lazyt.backends.cuda.frame import Frame
from lazyt.backends.cuda.packs import Element, Pack
from lazyt.backends.cuda.target import GpuTarget
from lazyt.backends.cuda.tiling import Design, Tiling, Work, power_above
from lazyt.backends.emit import I64, Type, Value, Variable
from lazyt.ir import ops
from lazyt.ir.schema import Schema
from lazyt.ir.symbolic import ceil_div

TILE = 1024
THREADS = TILE // 2  # one for each comparison in a step of the network


def _record_type(schema: Schema, is_wide: bool) -> Type:
    key = scalar.memory_type(schema.body[schema.body[-1].operands[0]].dtype)
    return (I64 if is_wide else key).times(2)


def tile(work: Work, target: GpuTarget) -> Tiling:
    rows, length = work.volume(work.schema.outer), work.volume(work.schema.folded)
    width = min(TILE, power_above(length))
    runs, blocks = ceil_div(length, width), ceil_div(length, THREADS)
    merges = (runs - 1).bit_length()
    phases = (ceil_div(rows * runs * width, TILE), *[rows * blocks] * merges)
    workspace = min(merges, 2) * rows * length * 2 * _record_type(work.schema, work.is_wide).size
    return Tiling(Sort(merges > 0), phases, (width, runs, blocks), THREADS, workspace_bytes=workspace)


@dataclass(frozen=True)
class Sort(Design):
    merges: bool

    parameters = ("width", "runs", "blocks")  # a run's padded length; a row's runs; its blocks in a merge
    max_threads = THREADS

    def generate(self, frame: Frame) -> None:
        with frame.in_phase(0, self.merges):
            _sort_tile(frame, self.merges)
        if self.merges:
            with frame.emit.when(frame.phase > 0):
                _merge(frame)


@dataclass(frozen=True)
class _Records:
    """An array of (key, position)."""

    start: Value
    type: Type

    def _address(self, index: Value) -> Value:
        return self.start.at(self.type, index.to(I64) * 2)

    def __getitem__(self, index: Value) -> Value:
        return self._address(index).load_whole(self.type)

    def __setitem__(self, index: Value, record: Value) -> None:
        self._address(index).store_whole(record)


def _precedes(a: Value, b: Value) -> Value:
    return (a.lane(0) < b.lane(0)) | (a.lane(0).eq(b.lane(0)) & (a.lane(1) < b.lane(1)))


def _saved(frame: Frame, row: Value, phase: Value) -> _Records:
    """What a phase leaves of a row. Phases take turns with the halves of the workspace."""
    type = _record_type(frame.schema, frame.index == I64)
    rows, length = (frame.volume(loops).to(I64) for loops in (frame.schema.outer, frame.schema.folded))
    return _Records(frame.workspace.at(type, ((phase & 1).to(I64) * rows + row.to(I64)) * length * 2), type)


def _row(frame: Frame, row: Value) -> Element:
    return frame.origin.at(frame.unravel(row, frame.schema.outer))


def _deliver(frame: Frame, row: Value, rank: Value, record: Value) -> None:
    _row(frame, row).write(len(frame.schema.body) - 1, record.lane(1).to(I64), rank)


def _sort_tile(frame: Frame, merges: bool) -> None:
    emit, schema, (width, runs, _) = frame.emit, frame.schema, frame.parameters
    type, levels = _record_type(schema, frame.index == I64), intrinsics.count_bits(width - 1)
    records = _Records(emit.shared_memory("records", TILE * 2 * type.size), type)
    word = type.times(1)

    def locate(slot: Value) -> tuple[Value, Value, Value]:
        """A slot's row, its position there, and whether it is no padding."""
        row, run = frame.divide(frame.block * (frame.constant(TILE) >> levels) + (slot >> levels), runs)
        position = run * width + (slot & width - 1)
        return row, position, (row < frame.volume(schema.outer)) & (position < frame.volume(schema.folded))

    with emit.loop(frame.thread, TILE, THREADS) as slot:
        row, position, is_inside = locate(slot)
        element = _row(frame, row).at(frame.unravel(position, schema.folded)).only_if(is_inside)
        greatest = emit.constant(word, (1 << word.bits - 1) - 1)
        key = element.inside(greatest, element.value(schema.body[-1].operands[0]).to(word))
        records[slot] = key.splat(2).with_lane(1, position.to(word))
        Pack([element], None).store(schema.find(ops.STORE))
    _run_network(frame, records, levels)
    with emit.loop(frame.thread, TILE, THREADS) as slot:
        row, rank, is_inside = locate(slot)
        with emit.when(is_inside):
            if merges:
                _saved(frame, row, frame.phase)[rank] = records[slot]
            else:
                _deliver(frame, row, rank, records[slot])


def _run_network(frame: Frame, records: _Records, levels: Value) -> None:
    """Sort each run of `2**levels` records. A level's first step mirrors, so that every run ascends."""
    emit, thread = frame.emit, frame.thread
    intrinsics.barrier(emit)
    with emit.loop(0, levels) as level, emit.loop(0, level + 1) as step:
        distance = frame.constant(1) << level - step
        low = thread + (thread & -distance)
        high = low ^ emit.select(step.eq(0), distance * 2 - 1, distance)
        first, second = records[low], records[high]
        with emit.when(_precedes(second, first)):
            records[low], records[high] = second, first
        intrinsics.barrier(emit)


def _merge(frame: Frame) -> None:
    emit, (width, _, blocks), length = frame.emit, frame.parameters, frame.volume(frame.schema.folded)
    row, block = frame.divide(frame.block, blocks)
    position, run = block * THREADS + frame.thread, width << (frame.phase - 1).to(frame.index)
    with emit.when(position < length):
        records = _saved(frame, row, frame.phase - 1)
        record, other = records[position], (position & -run) ^ run
        low, high = Variable(other), Variable(emit.min(other + run, length))
        with emit.forever() as leave:
            leave.unless(low.get() < high.get())
            middle = low.get() + (high.get() - low.get() >> 1)
            is_before = _precedes(records[middle], record)
            low.set(emit.select(is_before, middle + 1, low.get()))
            high.set(emit.select(is_before, high.get(), middle))
        rank, is_last = (position & ~run) + (low.get() - other), run >= length - run
        with emit.when(is_last):
            _deliver(frame, row, rank, record)
        with emit.when(~is_last):
            _saved(frame, row, frame.phase)[rank] = record
