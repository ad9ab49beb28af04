"""What fusion produces: for each kernel, the values that it computes and the walks by which it meets them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lazyt.ir import ops
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import InternalError
from lazyt.ir.layout import Layout, Shape
from lazyt.ir.loops import Coordinates, Nest, Walk
from lazyt.ir.ops import Op
from lazyt.ir.program import Value


@dataclass(eq=False, slots=True)
class Use:
    """A place where a group needs a value's elements. It is a load unless a term computes them."""

    group: Group
    value: Value
    walk: Walk
    dtype: DType
    needs_memory: bool = False
    is_factor: bool = False  # of a matrix product, which reads each element many times
    idle: Sequence[int] = ()  # loops that do not run around it: attention finds each score's bias once
    term: Term | None = None


class Term(NamedTuple):
    """A value as one group computes it."""

    value: Value
    walk: Walk
    operands: list[Use]


class Store(NamedTuple):
    place: Use
    content: Use
    op: Op = ops.STORE
    controls: tuple[Use, ...] = ()  # the operands that say where or whether the content goes


@dataclass(eq=False, slots=True)
class Group:
    """The values of one kernel. Groups run in the order of the values that started them."""

    anchor: Value
    nest: Nest
    terms: list[Term] = field(default_factory=list)  # readers come first
    stores: list[Store] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    cost: int = 0
    loads: int = 0  # the uses that are likely to read memory
    reductions: int = 0
    driver: Op | None = None  # what needs the loops to itself, such as a matrix product, scan or sort
    order: Walk | None = None  # of a scan, its position, which must rise from one iteration to the next
    refusals: dict[Value, str] = field(default_factory=dict)  # why each value that it stores is not fused
    copied_for: Value | None = None  # the write that needs a copy of its base, if that is all the group does
    half: Walk | None = None  # which half of its joins an iteration needs

    @property
    def unrolled(self) -> int | None:
        """The loop over the halves. One body does both of its steps, and shares what they have in common."""
        return self.half.strides.index(1) if self.half else None


def located(nest: Nest, walk: Walk, shape: Shape) -> Coordinates:
    return required(nest.locate(walk, shape))


def required(coordinates: Coordinates | None) -> Coordinates:
    if coordinates is None:
        raise InternalError("a value was fused into loops that do not fit it")
    return coordinates


def scan_coordinates(value: Value, nest: Nest, walk: Walk) -> Coordinates | None:
    """A scan lies in memory as its operands' shape does. Each loop must move along one dimension of that."""
    coordinates = nest.locate(walk, value.operands[0].layout.shape)
    return (
        coordinates if coordinates and all(sum(map(bool, step)) == 1 for step in coordinates.steps) else None
    )


def may_store_over(group: Group, walk: Walk) -> bool:
    """Whether a group that writes in place can still read the old values along `walk`."""
    written, sizes = group.stores[0].place.walk, tuple(group.nest.sizes)
    if group.anchor.op is not ops.WRITE:
        return False  # an indexed write can land anywhere
    if walk.key() == written.key():
        return True  # each element is read before it is written
    (low, high), (other_low, other_high) = (
        Layout(sizes, tuple(w.strides), w.offset).extent() for w in (walk, written)
    )
    return high < other_low or other_high < low
