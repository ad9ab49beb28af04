"""A graph as the passes see it: values in order, with no memory or numbers attached."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import prod
from typing import NamedTuple

from lazyt.ir.dtypes import DType
from lazyt.ir.graph import Literal, Spec
from lazyt.ir.layout import Layout, Shape
from lazyt.ir.ops import Kind, Op


class Role(IntEnum):
    """What the world outside a graph asks of one of its nodes."""

    INNER = 0  # nothing: its memory, if it has any, may be reused
    HELD = 1  # it will be needed again, as a buffer or as pending work
    WANTED = 2  # it must become a buffer


class Edge(NamedTuple):
    source: Value
    layout: Layout
    dtype: DType


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Value:
    """One node. A pass that rewrites it keeps `position`, which names the node in the graph."""

    position: int
    op: Op
    dtype: DType
    shape: Shape
    operands: tuple[Edge, ...]
    literal: Literal | None
    role: Role

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def folded(self) -> Shape:
        """Of a reduction, scan or sort, the dimensions along which it runs."""
        return self.operands[0].layout.shape[len(self.shape) - (self.op.kind is not Kind.REDUCE) :]

    def __repr__(self) -> str:
        return f"%{self.position}"


Program = list[Value]


def from_graph(
    specs: Sequence[Spec], wiring: Sequence[int], roles: Sequence[int], convert: Callable[[int], int] = int
) -> Program:
    """`convert` is applied to every size, stride and offset."""

    def numbers(shape: Shape) -> Shape:
        return tuple(map(convert, shape))

    program: Program = []
    sources = iter(wiring)
    for position, (spec, role) in enumerate(zip(specs, roles, strict=True)):
        edges = [
            Edge(program[next(sources)], Layout(numbers(shape), numbers(strides), convert(offset)), dtype)
            for (shape, strides, offset), dtype in spec.accesses
        ]
        program.append(
            Value(position, spec.op, spec.dtype, numbers(spec.shape), tuple(edges), spec.literal, Role(role))
        )
    return program
