"""What the two layouts of a row program share: how their passes are tuned, and cut into chunks.

A few long rows are cut into chunks, so that threads can share them. Each pass is then a phase of its own,
which leaves a total for each chunk in the workspace. Chunks depend on sizes alone, and are combined in
order, so a result has the same bits for any number of threads.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lazyt.backends.body import Point, Supplier
from lazyt.backends.cpu.frame import Frame
from lazyt.backends.emit import I64, Exit, Value
from lazyt.backends.folds import Fold, Pass, passes, per_element
from lazyt.ir.ops import EXPENSIVE
from lazyt.ir.schema import Form, Schema


class Stash(NamedTuple):
    """An expensive value that waits in an output's memory for the passes that need it again."""

    value: int
    store: int


class Stage(NamedTuple):
    """A `Pass`, with what the CPU adds to it."""

    folds: list[Fold]
    stores: list[int]
    saves: Stash | None = None
    restores: Stash | None = None
    prefetches: bool = False

    @property
    def values(self) -> list[int]:
        return Pass(self.folds, self.stores).values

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


def stages(frame: Frame) -> list[Stage]:
    """The last stage folds nothing, and may store nothing."""
    schema = frame.schema
    result = [Stage(*each) for each in passes(schema)]
    # The fold with the most arithmetic has the most time in which to wait for the next row's memory.
    busiest = max(range(len(result) - 1), key=lambda number: _cost(schema, result[number].values))
    leaves_memory_idle = len(result) > 2 and _cost(schema, result[busiest].values) >= 2 * EXPENSIVE
    if leaves_memory_idle or not frame.target.is_zen:
        result[busiest] = result[busiest]._replace(prefetches=True)
    if found := _choose_stash(schema, result):
        first, stash = found
        if stash.store not in result[first].stores:
            result[first] = result[first]._replace(saves=stash)
        result[first + 1 :] = [stage._replace(restores=stash) for stage in result[first + 1 :]]
    return result


def _cost(schema: Schema, targets: list[int]) -> int:
    return sum(schema.body[index].op.cost for index in per_element(schema, targets))


def _choose_stash(schema: Schema, planned: list[Stage]) -> tuple[int, Stash] | None:
    """The stash, and the pass that fills it."""
    loops = schema.loops()
    *earlier, last = [per_element(schema, stage.values) for stage in planned]
    for number, stage in enumerate(planned[:-1]):  # best is one that is stored in any case
        for store in stage.stores:
            (value,) = schema.body[store].operands
            if value in last and _cost(schema, [value]) >= EXPENSIVE:
                return number, Stash(value, store)
    value = max(last & set().union(*earlier), default=-1)
    if value < 0 or _cost(schema, [value]) < 2 * EXPENSIVE:
        return None
    for store in planned[-1].stores:
        place = schema.body[store]
        if place.is_fresh and place.dtype is schema.body[value].dtype and loops[value] == loops[store]:
            return next(number for number, found in enumerate(earlier) if value in found), Stash(value, store)
    return None


def take_chunk(frame: Frame, length: Value, chunks: Value) -> tuple[Value, Value, Value, Value]:
    """The rest of the task's number, its chunk, and where that starts and stops in the folded loops."""
    folded = frame.volume(frame.schema.folded)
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
