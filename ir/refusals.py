"""Whether a value can be computed inside a reader's kernel, whether it should, and if not why."""

from __future__ import annotations

from math import inf, prod
from typing import NamedTuple

from lazyt.ir import ops
from lazyt.ir.groups import Group, Use, located, may_store_over, scan_coordinates
from lazyt.ir.layout import Layout, contiguous
from lazyt.ir.loops import Nest, Walk
from lazyt.ir.ops import EXPENSIVE, Kind
from lazyt.ir.program import Edge, Program, Value
from lazyt.ir.schema import WORTH_TRANSPOSING, fit_in_bands
from lazyt.ir.symbolic import greatest

MAX_COST = 512  # of one kernel, in rough instructions
MAX_USES = 256
MAX_LOADS = 64  # their addresses must fit in a GPU thread's registers
MAX_REDUCTIONS = 8
MAX_RECOMPUTATIONS = 4
MAX_SIBLINGS = 4
WORTH_FREEING = 1 << 16  # elements
WORTH_A_KERNEL = 1 << 21  # rough instructions from which repeating expensive work loses to storing it

_IN_MEMORY = (Kind.BUFFER, Kind.WRITE)


class Cone(NamedTuple):
    """What fusing a value would draw in behind it."""

    cost: int = 0
    loads: int = 0
    folded: int = 0  # the elements that the nearest reduction folds, or 0


def is_matrix_product(value: Value) -> bool:
    """Whether each operand is used for several results, so that tiles pay."""
    if value.op is not ops.DOT or not value.dtype.is_floating_point:
        return False
    a, b = (edge.layout.strides[: len(value.shape)] for edge in value.operands)
    moving = {(first != 0, second != 0) for first, second in zip(a, b, strict=True)}
    return {(True, False), (False, True)} <= moving


def is_tiled(value: Value) -> bool:
    return value.op is ops.ATTEND or is_matrix_product(value)


def _transposes(value: Value) -> bool:
    strides = [edge.layout.strides for edge in value.operands]
    return value.op is ops.COPY and any(each[-1] not in (0, 1) and 1 in each for each in strides if each)


def _inverse(nest: Nest, walk: Walk) -> Layout:
    """How an array that the loops run through is met by whatever goes through `walk`'s places in order."""
    order = sorted(range(len(nest.sizes)), key=lambda loop: -walk.strides[loop])
    return contiguous(tuple(nest.sizes)).permute(order)


def _widens(value: Value) -> bool:
    """Whether it is a plain cast whose source is no larger, and so no dearer to read again and again."""
    return (
        value.op is ops.CAST
        and len(value.shape) <= 1
        and value.operands[0].dtype.itemsize <= value.dtype.itemsize
    )


def _cones(program: Program) -> dict[Value, Cone]:
    cones: dict[Value, Cone] = {}
    for value in program:
        if value.op.kind in (Kind.BUFFER, Kind.WRITE, Kind.COMPACT, Kind.SORT):
            cones[value] = Cone(loads=1)
        elif value.op.kind is Kind.SCAN:
            cones[value] = Cone(MAX_COST, 1)
        elif value.op.kind is Kind.REDUCE:
            cones[value] = Cone(MAX_COST, 1, 0 if is_tiled(value) else prod(value.folded))
        elif value.op.kind is Kind.SOURCE:
            cones[value] = Cone()
        else:
            behind = [cones[source] for source in dict.fromkeys(edge.source for edge in value.operands)]
            aligned = [cones[e.source].folded for e in value.operands if 0 not in e.layout.strides]
            cones[value] = Cone(
                min(MAX_COST, max(1, value.op.cost) + sum(cone.cost for cone in behind)),
                min(MAX_USES, sum(cone.loads for cone in behind)),
                next((folded for folded in aligned if folded != 0), 0),
            )
    return cones


class Judge:
    """It is told of each write and matrix product as the pass, going backwards, comes to it."""

    def __init__(self, program: Program, is_for_cpu: bool) -> None:
        self.has_bands = is_for_cpu  # such a device scans a mask over transposed memory as it is
        self.cones = _cones(program)
        self.first_write: dict[Value, Value] = {}  # among the values visited
        self.next_product: float = inf  # the position of the earliest matrix product visited

    def refusal(self, value: Value, places: list[list[Use]]) -> str | None:
        cone = self.cones[value]
        is_cheap = cone.cost < EXPENSIVE and cone.loads <= (len(places) <= MAX_RECOMPUTATIONS)
        if len(places) > 1 and not is_cheap:
            return "several readers would each compute it"
        reasons = (self.obstacle(value, twins[0]) or self.drawback(value, twins) for twins in places)
        return next(filter(None, reasons), None)

    def obstacle(self, value: Value, use: Use) -> str | None:
        """Why `value` cannot be computed at `use`."""
        group, nest = use.group, use.group.nest
        if is_full(group, value, copies=2 if group.half else 1):
            return "its reader's kernel is full"
        if nest.locate(use.walk, value.shape) is None:
            return "it is read through a view that cuts across its dimensions"
        if value.op.kind not in (Kind.REDUCE, Kind.SCAN):
            return None
        repeating, folded = nest.repeating(use.walk), nest.folded()
        if group.driver or group.half or group.reductions == MAX_REDUCTIONS:
            return "its reader's kernel has no room for another reduction or scan"
        if is_tiled(value) or value.op.kind is Kind.SCAN:
            fits = not folded and not repeating and nest.covers(use.walk, value.size)
            fits = fits and (
                value.op.kind is Kind.REDUCE or scan_coordinates(value, nest, use.walk) is not None
            )
            return None if fits else "it needs loops of its own shape"
        if folded and repeating != folded:
            return "its reader folds other dimensions"
        if repeating and (
            nest.volume(repeating) != prod(value.folded)
            or not nest.locate(nest.counting(repeating), value.folded)
        ):
            return "it is broadcast along other dimensions than it folds"
        return None

    def drawback(self, value: Value, twins: list[Use]) -> str | None:
        """Why `value` should not be computed there."""
        use, cone = twins[0], self.cones[value]
        nest = use.group.nest
        if any(twin.is_factor for twin in twins) and not _widens(value):
            return "a matrix product reads it many times"
        if (
            use.group.driver in ops.MASK_SCANS
            and _transposes(value)
            and self._needs_tiles(value.operands[0].layout)
        ):
            return "its reader must go in order, and a transposition is faster in tiles"
        if (
            value.op is ops.EXPAND
            and use.walk.strides[-1:] > [1]
            and self._needs_tiles(_inverse(nest, use.walk))
        ):
            return "it must go in order, and its reader runs across that"
        repeating = [loop for loop in nest.repeating(use.walk) if loop not in (*use.idle, use.group.unrolled)]
        if repeating and cone.cost >= EXPENSIVE and value.op.kind is not Kind.REDUCE:
            once_a_row = repeating == nest.folded() or (
                not nest.folded() and cone.folded == nest.volume(repeating)
            )
            is_hoisted = not nest.folded() and repeating == list(range(repeating[0], len(nest.sizes)))
            if not once_a_row and (
                cone.folded != 0 or (not is_hoisted and nest.volume() * cone.cost >= WORTH_A_KERNEL)
            ):
                return "it is expensive, and its reader would repeat it"
        if value.op.kind is Kind.REDUCE and self._would_hold_memory(value, use):
            return "its larger operands would have to wait for a distant reader"
        if any(self._is_overwritten_before(value, edge, use) for edge in value.operands):
            return "it reads values that a write replaces"
        return None

    def _needs_tiles(self, view: Layout) -> bool:
        """Whether memory that a mask's scan meets in this transposed order needs a kernel of its own."""
        if view.size < WORTH_TRANSPOSING:
            return False
        return not (self.has_bands and view.strides[-2:-1] == (1,) and fit_in_bands(*view.shape[-2:]))

    def _would_hold_memory(self, value: Value, use: Use) -> bool:
        """As a weight's gradient would, if it waited for the optimiser while the backward pass went on."""
        if self.next_product >= use.group.anchor.position:
            return False
        held = sum(edge.source.size for edge in value.operands if edge.source.op.kind not in _IN_MEMORY)
        return held > greatest(WORTH_FREEING, value.size)

    def _is_overwritten_before(self, value: Value, edge: Edge, use: Use) -> bool:
        """Whether reading `edge` as late as `use` would make a write copy the whole of its base."""
        write = self.first_write.get(edge.source)
        if write is None or write.position > use.group.anchor.position or value.size > edge.source.size:
            return False
        if write is not use.group.anchor or value.op.kind is not Kind.MAP:
            return True
        nest = use.group.nest
        walk = nest.follow(located(nest, use.walk, value.shape), edge.layout.strides, edge.layout.offset)
        return edge.dtype is not use.group.stores[0].place.dtype or not may_store_over(use.group, walk)


def is_full(group: Group, value: Value, copies: int) -> bool:
    """Whether so many `copies` of its body leave no room for `value`."""
    cost, uses, loads = (copies * each for each in (group.cost + value.op.cost, len(group.uses), group.loads))
    return cost > MAX_COST or uses > MAX_USES or loads >= MAX_LOADS


def is_busy(group: Group) -> bool:
    """Whether a sibling could crowd out values that the group has yet to take in."""
    return (
        len(group.stores) > MAX_SIBLINGS or 2 * group.reductions > MAX_REDUCTIONS or 2 * group.cost > MAX_COST
    )


def why_in_memory(uses: list[Use]) -> str:
    use = next((use for use in uses if use.needs_memory), None)
    if use is None:
        return "it is a result"
    if use.dtype is not use.value.dtype:
        return "it is viewed as another dtype"
    anchor = use.group.anchor
    is_base = anchor.op.kind is Kind.WRITE and anchor.operands[0].source is use.value
    return "a write changes a part of it" if is_base else "its reader picks elements by an index or a mask"
