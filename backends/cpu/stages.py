"""What the two layouts of a row program share: its passes over the folded loops, and how values fold.

A few long rows are cut into chunks, so that threads can share them. Each pass is then a phase of its own,
which leaves a total for each chunk in the workspace. Chunks depend on sizes alone, and are combined in
order, so a result has the same bits for any number of threads.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lazyt.backends import scalar
from lazyt.backends.body import Point, Supplier
from lazyt.backends.cpu.frame import Frame
from lazyt.backends.emit import I64, Exit, Function, Value
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.ops import EXPENSIVE, Kind
from lazyt.ir.schema import Form, Schema

TOTAL_BYTES = 16  # room for any dtype


class Fold(NamedTuple):
    """One reduction. It folds blocks in its own dtype, and their results in a wider one if there is one."""

    instruction: int
    op: ops.Op
    dtype: DType
    operands: tuple[int, ...]
    number: int  # among the kernel's reductions

    @property
    def wide(self) -> DType:
        is_sum = self.op in (ops.SUM, ops.DOT) and self.dtype in (dtypes.float32, dtypes.complex64)
        return dtypes.promote(self.dtype, dtypes.float64) if is_sum else self.dtype

    def identity(self, emit: Function, dtype: DType) -> Value:
        return scalar.constant(emit, dtype, ops.identity(self.op, dtype))

    def combine(self, a: Value, b: Value) -> Value:
        return scalar.apply(self.op.combine or self.op, [a, b])

    def accumulate(self, partial: Value, point: Point) -> Value:
        values = [point.value(operand) for operand in self.operands]
        return (
            point.emit.fma(values[0], values[1], partial)
            if self.op is ops.DOT
            else self.combine(values[0], partial)
        )

    def widen(self, partial: Value) -> Value:
        return scalar.cast(partial, self.dtype, self.wide)

    def narrow(self, total: Value) -> Value:
        return scalar.cast(total, self.wide, self.dtype)


class Stash(NamedTuple):
    """An expensive value that waits in an output's memory for the passes that need it again."""

    value: int
    store: int


class Stage(NamedTuple):
    """One pass over the folded loops."""

    folds: list[Fold]
    stores: list[int]
    saves: Stash | None = None
    restores: Stash | None = None
    prefetches: bool = False

    @property
    def values(self) -> list[int]:
        return [operand for fold in self.folds for operand in fold.operands] + self.stores

    @property
    def stash_stores(self) -> list[int]:
        return [stash.store for stash in (self.saves, self.restores) if stash]

    def supplied(self) -> dict[int, Supplier]:
        stash = self.restores
        return {stash.value: lambda point: point.read(stash.store)} if stash else {}

    def write(self, point: Point) -> None:
        point.store(self.stores)
        if self.saves:
            point.write(self.saves.store, point.value(self.saves.value))

    def is_cheap(self, point: Point) -> bool:
        """Whether several copies of the body are worth their compile time."""
        return bool(self.folds) and sum(point.schema.body[i].op.cost for i in point.behind(self.values)) < 12


def folds(schema: Schema) -> list[Fold]:
    found = [(index, each) for index, each in enumerate(schema.body) if each.op.kind is Kind.REDUCE]
    return [
        Fold(index, each.op, each.dtype, each.operands, number) for number, (index, each) in enumerate(found)
    ]


def row_stores(schema: Schema) -> list[int]:
    """The stores of one value for each row."""
    loops = schema.loops()
    return [index for index in schema.find(ops.STORE) if max(loops[index], default=-1) < schema.outer_rank]


def stages(schema: Schema) -> list[Stage]:
    """The last stage folds nothing, and may store nothing."""
    depths = schema.stages()
    result = [
        Stage([fold for fold in folds(schema) if depths[fold.instruction] == d + 1], [])
        for d in range(max(depths) + 1)
    ]
    for index in sorted(set(schema.find(ops.STORE)) - set(row_stores(schema))):
        # What is written in place must wait until no pass reads the old values.
        result[depths[index] if schema.body[index].is_fresh else -1].stores.append(index)
    # The fold with the most arithmetic has the most time in which to wait for the next row's memory.
    busiest = max(range(len(result) - 1), key=lambda number: _cost(schema, result[number].values))
    result[busiest] = result[busiest]._replace(prefetches=True)
    if found := _choose_stash(schema, result):
        first, stash = found
        result[first] = result[first]._replace(saves=stash)
        result[first + 1 :] = [stage._replace(restores=stash) for stage in result[first + 1 :]]
    return result


def _per_element(schema: Schema, targets: list[int]) -> set[int]:
    """The instructions that a pass runs for each element to get `targets`."""
    found, loops = set(targets), schema.loops()
    for index in reversed(range(len(schema.body))):
        if index in found and schema.body[index].op.kind is not Kind.REDUCE:
            found.update(schema.body[index].operands)
    return {index for index in found if max(loops[index], default=-1) >= schema.outer_rank}


def _cost(schema: Schema, targets: list[int]) -> int:
    return sum(schema.body[index].op.cost for index in _per_element(schema, targets))


def _choose_stash(schema: Schema, passes: list[Stage]) -> tuple[int, Stash] | None:
    """The stash, and the pass that fills it."""
    loops = schema.loops()
    *earlier, last = [_per_element(schema, stage.values) for stage in passes]
    value = max(last & set().union(*earlier), default=None)
    if value is None or _cost(schema, [value]) < 2 * EXPENSIVE:
        return None
    for store in passes[-1].stores:
        place = schema.body[store]
        if place.is_fresh and place.dtype is schema.body[value].dtype and loops[value] == loops[store]:
            return next(number for number, found in enumerate(earlier) if value in found), Stash(value, store)
    return None


def take_chunk(frame: Frame, length: Value, chunks: Value) -> tuple[Value, Value, Value, Value]:
    """The rest of the task's number, its chunk, and where that starts and stops in the folded loops."""
    folded = frame.volume(range(frame.schema.outer_rank, frame.schema.rank))
    if frame.schema.is_cut or frame.schema.form is Form.ROW_SCAN:
        rest, chunk = frame.divide(frame.task, chunks)
        return rest, chunk, *frame.span(chunk, length, folded)
    zero = frame.emit.constant(I64, 0)
    return frame.task, zero, zero, folded


@contextmanager
def phase(frame: Frame, number: int, leave: Exit) -> Iterator[None]:
    """A pass. If rows are cut, it runs in its own phase only, and what follows it in later ones only."""
    if not frame.schema.is_cut:
        yield
        return
    with frame.emit.when(frame.phase.eq(number)):
        yield
    leave.unless(frame.phase > number)


def scan_of(schema: Schema) -> Fold:
    """A scan kernel's one scan or compaction."""
    index = next(index for index, each in enumerate(schema.body) if each.op.kind in (Kind.SCAN, Kind.COMPACT))
    return Fold(index, schema.body[index].op, schema.body[index].dtype, schema.body[index].operands, 0)
