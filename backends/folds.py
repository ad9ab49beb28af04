"""A schema's reductions and scans, and the passes over the folded loops that they need on any back end."""

from __future__ import annotations

from typing import NamedTuple

from lazyt.backends import scalar
from lazyt.backends.body import Point
from lazyt.backends.emit import Function, Value
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.ops import Kind
from lazyt.ir.schema import Schema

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


class Pass(NamedTuple):
    """One walk through the folded loops."""

    folds: list[Fold]
    stores: list[int]

    @property
    def values(self) -> list[int]:
        return [operand for fold in self.folds for operand in fold.operands] + self.stores


def folds(schema: Schema) -> list[Fold]:
    found = [(index, each) for index, each in enumerate(schema.body) if each.op.kind is Kind.REDUCE]
    return [
        Fold(index, each.op, each.dtype, each.operands, number) for number, (index, each) in enumerate(found)
    ]


def passes(schema: Schema) -> list[Pass]:
    """The last pass folds nothing, and may store nothing."""
    by_instruction = {fold.instruction: fold for fold in folds(schema)}
    return [Pass([by_instruction[index] for index in found], stores) for found, stores in schema.passes()]


def per_element(schema: Schema, targets: list[int]) -> set[int]:
    """The instructions that a pass runs for each element to get `targets`."""
    found, loops = set(targets), schema.loops()
    for index in reversed(range(len(schema.body))):
        if index in found and schema.body[index].op.kind is not Kind.REDUCE:
            found.update(schema.body[index].operands)
    return {index for index in found if max(loops[index], default=-1) >= schema.outer_rank}


def scan_of(schema: Schema) -> Fold:
    """A scan kernel's one scan or compaction."""
    index = next(index for index, each in enumerate(schema.body) if each.op.kind in (Kind.SCAN, Kind.COMPACT))
    return Fold(index, schema.body[index].op, schema.body[index].dtype, schema.body[index].operands, 0)
