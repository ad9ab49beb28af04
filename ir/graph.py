"""The graph that tensor operations build.

Every node is a contiguous array. Views are not nodes: each edge carries the layout through which a node
reads its input's memory, so a chain of views costs nothing and a write needs no inverse of them.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable
from functools import cached_property, lru_cache
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple

from lazyt.ir import ops
from lazyt.ir.device import CPU, Device
from lazyt.ir.dtypes import DType, Number
from lazyt.ir.layout import Layout, Shape, contiguous
from lazyt.ir.ops import Op


class Access(NamedTuple):
    """A view of a node's memory. In another dtype than the node's, it reinterprets the bytes."""

    layout: Layout
    dtype: DType


class Literal(NamedTuple):
    """A number that is compiled into kernels. Its text tells `1` from `1.0` and `0.0` from `-0.0`."""

    kind: type
    text: str

    @property
    def value(self) -> Number:
        number: Number = self.text == "True" if self.kind is bool else self.kind(self.text)
        return number


def literal(number: Number) -> Literal:
    return Literal(type(number), repr(number))


TF32 = Literal(str, "tf32")  # marks a matrix product that may round its factors to that format

_structure_numbers = itertools.count()


@lru_cache(maxsize=1 << 16)  # no number is used again, so a forgotten structure only costs a new plan
def _structure_number(*structure: object) -> int:
    return next(_structure_numbers)


class Spec:
    """What a node computes, apart from which nodes it reads. `spec` makes one object for equal fields.

    The accesses of a map or gather have the node's shape, and those of a reduction have the folded
    dimensions after it. A scan's and a sort's have them in place of its last dimension. Those of a write or a
    compaction have one shape of their own, and a write's first is the region replaced.
    """

    def __init__(
        self, op: Op, dtype: DType, shape: Shape, accesses: tuple[Access, ...], literal: Literal | None
    ) -> None:
        self.op, self.dtype, self.shape, self.accesses, self.literal = op, dtype, shape, accesses, literal
        self.is_write = op.kind is ops.Kind.WRITE
        self.size = prod(shape)
        self.nbytes = self.size * dtype.itemsize

    @cached_property
    def stored(self) -> Spec:
        """The spec of a buffer that holds the result."""
        return spec(ops.BUFFER, self.dtype, self.shape)

    @cached_property
    def copy(self) -> Spec:
        """The spec of a node that reads all of this one and changes nothing."""
        return spec(ops.COPY, self.dtype, self.shape, (Access(contiguous(self.shape), self.dtype),))

    @cached_property
    def _numbers(self) -> Shape:
        layouts = [access.layout for access in self.accesses]
        return sum([(*shape, *strides, offset) for shape, strides, offset in layouts], self.shape)

    @cached_property
    def variables(self) -> Shape:
        """The sizes, strides and offsets that a plan can take at run time: all but 0 and 1."""
        return tuple([number for number in self._numbers if number not in (0, 1)])

    @cached_property
    def structure(self) -> int:
        """Equal for specs that differ only in their variables."""
        accesses = tuple([(len(access.layout.shape), access.dtype) for access in self.accesses])
        fixed = tuple([number if number in (0, 1) else None for number in self._numbers])
        return _structure_number(self.op, self.dtype, self.literal, accesses, fixed)


@lru_cache(maxsize=1 << 14)
def spec(
    op: Op, dtype: DType, shape: Shape, accesses: tuple[Access, ...] = (), literal: Literal | None = None
) -> Spec:
    return Spec(op, dtype, shape, accesses, literal)


NO_CHECKS: frozenset[Any] = frozenset()
NEVER = 1 << 62
_serial = attrgetter("serial")
next_serial = itertools.count().__next__


class Node:
    """An immutable value. Once it is computed, the node turns into a buffer and lets go of its inputs."""

    __slots__ = (
        "__weakref__",
        "checks",
        "data",
        "device",
        "due",
        "inputs",
        "readers",
        "serial",
        "site",
        "spec",
        "was_fused",
    )

    def __init__(
        self, spec: Spec, inputs: tuple[Node, ...] = (), data: Any = None, device: Device = CPU
    ) -> None:
        self.spec = spec
        self.inputs = inputs  # never another node's tuple: a realize counts references
        self.data = data  # a buffer's memory, or a scalar's number
        self.device: Device = inputs[0].device if inputs else device
        self.serial = next_serial()  # creation order, which is topological
        self.site: Any = None  # where the user called its operation
        self.checks = NO_CHECKS  # the data checks on which the value depends
        self.due = NEVER  # when to count the work that is pending behind this node
        self.readers: list[weakref.ref[Node]] | None = None  # of a large node, those much smaller than it
        self.was_fused = False  # this value, or one behind it, was computed but not stored

    def pending_readers(self) -> list[Node]:
        return [reader for known in self.readers or () if (reader := known()) and reader.inputs]

    def become_buffer(self, memory: Any) -> None:
        self.data = memory
        self.spec = self.spec.stored
        self.inputs = ()
        self.due = NEVER
        self.was_fused = False


class Graph(NamedTuple):
    """Nodes in topological order. Equal programs give equal specs and wiring."""

    nodes: list[Node]
    wiring: tuple[int, ...]  # the positions of the first node's inputs, then the second's, ...
    positions: dict[Node, int]


def linearise(roots: Iterable[Node]) -> Graph:
    """The roots and all that they read."""
    pending = set(roots)
    found = list(pending)
    for node in found:
        for source in node.inputs:
            if source.inputs and source not in pending:
                pending.add(source)
                found.append(source)
    found.sort(key=_serial)
    positions: dict[Node, int] = {}
    wiring, place = [], positions.setdefault
    for node in found:
        # A leaf stands before its first reader, since its age is no part of the program.
        for source in node.inputs:
            wiring.append(place(source, len(positions)))
        place(node, len(positions))
    return Graph(list(positions), tuple(wiring), positions)
