"""Rows that a task takes side by side, with a value for each in scratch arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lazyt.backends import scalar
from lazyt.backends.body import Point, Supplier
from lazyt.backends.cpu.frame import SCRATCH_BYTES, Frame
from lazyt.backends.cpu.stages import Stage
from lazyt.backends.emit import U8, Value
from lazyt.backends.folds import TOTAL_BYTES, Fold, folds
from lazyt.ir import ops
from lazyt.ir.dtypes import DType
from lazyt.ir.schema import Schema

MAX_WIDTH = 4096  # a float32 accumulator for each row still fits in the L1 cache
PADDING = 64  # lanes: loops over scratch arrays alone need no tail


def max_width(schema: Schema) -> int:
    arrays = len(schema.body) + len(folds(schema))
    return min(MAX_WIDTH, SCRATCH_BYTES // (TOTAL_BYTES * arrays) // PADDING * PADDING - PADDING)


@dataclass(frozen=True)
class Array:
    """A value for each row of the strip."""

    address: Value
    dtype: DType

    def get(self, column: Value, lanes: int) -> Value:
        element = scalar.memory_type(self.dtype)
        return scalar.from_memory(self.address.at(element, column).load(element.times(lanes)), self.dtype)

    def fold_in(self, fold: Fold, column: Value, value: Value) -> None:
        self.set(column, fold.combine(self.get(column, value.type.lanes), value))

    def set(self, column: Value, value: Value) -> None:
        self.address.at(scalar.memory_type(self.dtype), column).store(scalar.to_memory(value, self.dtype))


class Strip:
    """One task's rows."""

    def __init__(self, frame: Frame, left: Value, right: Value) -> None:
        self.frame, self.emit, self.left, self.right = frame, frame.emit, left, right
        self.axis = frame.schema.outer_rank - 1
        self.lanes = frame.target.vector_bytes // 8
        self._arrays: dict[object, Array] = {}

    def array(self, key: object, dtype: DType) -> Array:
        pitch = (max_width(self.frame.schema) + PADDING) * TOTAL_BYTES
        number = list(self._arrays).index(key) if key in self._arrays else len(self._arrays)
        self._arrays[key] = Array(self.frame.scratch.at(U8, number * pitch), dtype)
        return self._arrays[key]

    def column(self, point: Point) -> Value:
        return point.counters[self.axis] - self.left

    @contextmanager
    def columns(self) -> Iterator[Value]:
        with self.emit.loop(0, self.right - self.left, self.lanes) as column:
            yield column

    def supplier(
        self, key: object, dtype: DType, convert: Callable[[Value], Value] | None = None
    ) -> Supplier:
        def supply(point: Point) -> Value:
            value = self.array(key, dtype).get(self.column(point), point.lanes)
            return convert(value) if convert else value

        return supply

    def sweep(self, point: Point, targets: list[int], visit: Callable[[Point], None]) -> None:
        point = point.at({}).hoist(targets)
        self.frame.sweep(point, self.axis, targets).run(
            point, self.left, self.right, lambda each, _: visit(each)
        )

    def reset(self, totals: dict[Fold, Array]) -> None:
        """Start the folds afresh: their totals, and their partial results."""
        with self.columns() as column:
            for fold, total in totals.items():
                for array in (total, self.array(fold.instruction, fold.dtype)):
                    array.set(column, fold.identity(self.emit, array.dtype).splat(self.lanes))

    def set_aside_row_values(self, line: Point, stage: Stage) -> Point:
        """Compute once what a pass needs for each row, and return a point that fetches it."""
        body, folded = line.schema.body, set(line.schema.folded)
        readers = [index for index in line.behind(stage.values) if line.loops[index] & folded]
        read = {
            *stage.values,
            *[o for index in readers if index not in line.supplied for o in body[index].operands],
        }
        per_row = [i for i in sorted(read) if self.axis in line.loops[i] and not line.loops[i] & folded]
        computed = [index for index in per_row if body[index].op is not ops.LOAD]

        def set_aside(point: Point) -> None:
            for index in computed:
                self.array(index, body[index].dtype).set(self.column(point), point.value(index))

        if computed:
            self.sweep(line, computed, set_aside)
        return line.supplying({index: self.supplier(index, body[index].dtype) for index in computed})
