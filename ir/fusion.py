"""Decides which values are stored, and computes all others inside the kernels that read them.

Values are visited from the last to the first, so all of a value's readers are known when its turn comes. A
stored value starts a group; a fused one joins the groups of its readers and passes their walks on to its own
operands. A reduction joins when the loops along which it is broadcast are as long as the ones it folds, which
makes softmax and every norm one kernel with no pattern matching.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf, prod
from typing import NamedTuple

from lazyt.ir import ops
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import InternalError
from lazyt.ir.joins import as_join
from lazyt.ir.layout import Layout, Shape, contiguous
from lazyt.ir.loops import Coordinates, Nest, Walk
from lazyt.ir.ops import EXPENSIVE, Kind, Op
from lazyt.ir.program import Edge, Program, Role, Value
from lazyt.ir.schema import fit_in_bands
from lazyt.ir.siblings import Origin, origins
from lazyt.ir.symbolic import greatest

MAX_COST = 512  # of one kernel, in rough instructions
MAX_USES = 256
MAX_LOADS = 64  # their addresses must fit in a GPU thread's registers
MAX_REDUCTIONS = 8
MAX_RECOMPUTATIONS = 4
MAX_SIBLINGS = 4
WORTH_TRANSPOSING = 1 << 11  # elements
WORTH_FREEING = 1 << 16  # elements
WORTH_A_KERNEL = 1 << 21  # rough instructions from which repeating expensive work loses to storing it

_IN_MEMORY = (Kind.BUFFER, Kind.WRITE)
_MASK_SCANS = (ops.EXPAND, ops.COMPACT)
_ALWAYS_STORED = {
    Kind.WRITE: "it writes into a tensor",
    Kind.COMPACT: "a selection is packed in memory",
    Kind.SORT: "a sort needs whole rows in memory",
}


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


class Cone(NamedTuple):
    """What fusing a value would draw in behind it."""

    cost: int = 0
    loads: int = 0
    folded: int = 0  # the elements that the nearest reduction folds, or 0


def fuse(program: Program, has_bands: bool = True) -> list[Group]:
    """A device that `has_bands` can scan a mask over transposed memory as it is."""
    return _Fuser(program, has_bands).run()


def is_matrix_product(value: Value) -> bool:
    """Whether each operand is used for several results, so that tiles pay."""
    if value.op is not ops.DOT or not value.dtype.is_floating_point:
        return False
    a, b = (edge.layout.strides[: len(value.shape)] for edge in value.operands)
    moving = {(first != 0, second != 0) for first, second in zip(a, b, strict=True)}
    return {(True, False), (False, True)} <= moving


def _is_tiled(value: Value) -> bool:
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
            cones[value] = Cone(MAX_COST, 1, 0 if _is_tiled(value) else prod(value.folded))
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


class _Fuser:
    def __init__(self, program: Program, has_bands: bool) -> None:
        self.program, self.has_bands = program, has_bands
        self.cones = _cones(program)
        self.uses: defaultdict[Value, list[Use]] = defaultdict(list)
        self.first_write: dict[Value, Value] = {}  # among the values visited
        self.groups: list[Group] = []
        self.origins = origins(program)
        self.hosts: dict[Origin, Group] = {}  # the earliest group that stores a value with that origin
        self.next_product: float = inf  # the position of the earliest matrix product visited

    def run(self) -> list[Group]:
        for value in reversed(self.program):
            uses = self.uses.pop(value, [])
            if value.op.kind is Kind.WRITE:
                is_needed = uses or value.role is Role.WANTED  # the first write of a fused join is not
                if is_needed and not self._inline_join(value, uses):
                    self._start_write(value)
            elif value.op.kind in (Kind.COMPACT, Kind.SORT):
                self._start_rows(value)
            elif value.op.kind is not Kind.BUFFER:
                self._place(value, uses)
            if value.op.kind is Kind.REDUCE and _is_tiled(value):
                self.next_product = value.position
        self.groups.reverse()
        return self.groups

    def _place(self, value: Value, uses: list[Use]) -> None:
        places: defaultdict[object, list[Use]] = defaultdict(list)
        for use in uses:
            if not use.needs_memory:
                places[use.group, use.walk.key()].append(use)
        is_needed_whole = value.role is Role.WANTED or any(use.needs_memory for use in uses)
        refusal = None if value.op.kind is Kind.SOURCE else self._refusal(value, list(places.values()))
        if value.op.kind is Kind.SOURCE or not (is_needed_whole or refusal):
            for twins in places.values():
                self._inline(value, twins)
            if is_needed_whole:
                self._start(value).refusals[value] = _why_in_memory(uses)
        else:
            group = self._store_in_first_reader(value, uses) or self._store_in_sibling(value, uses)
            group = group or self._start(value)
            group.refusals[value] = refusal or _why_in_memory(uses)
            self.hosts.update(dict.fromkeys(self.origins[value], group))

    # Which values fuse

    def _refusal(self, value: Value, places: list[list[Use]]) -> str | None:
        cone = self.cones[value]
        is_cheap = cone.cost < EXPENSIVE and cone.loads <= (len(places) <= MAX_RECOMPUTATIONS)
        if len(places) > 1 and not is_cheap:
            return "several readers would each compute it"
        reasons = (self._obstacle(value, twins[0]) or self._drawback(value, twins) for twins in places)
        return next(filter(None, reasons), None)

    def _obstacle(self, value: Value, use: Use) -> str | None:
        """Why `value` cannot be computed at `use`."""
        group, nest = use.group, use.group.nest
        if _is_full(group, value, copies=2 if group.half else 1):
            return "its reader's kernel is full"
        if nest.locate(use.walk, value.shape) is None:
            return "it is read through a view that cuts across its dimensions"
        if value.op.kind not in (Kind.REDUCE, Kind.SCAN):
            return None
        repeating, folded = nest.repeating(use.walk), nest.folded()
        if group.driver or group.half or group.reductions == MAX_REDUCTIONS:
            return "its reader's kernel has no room for another reduction or scan"
        if _is_tiled(value) or value.op.kind is Kind.SCAN:
            fits = not folded and not repeating and nest.covers(use.walk, value.size)
            fits = fits and (
                value.op.kind is Kind.REDUCE or _scan_coordinates(value, nest, use.walk) is not None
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

    def _drawback(self, value: Value, twins: list[Use]) -> str | None:
        """Why `value` should not be computed there."""
        use, cone = twins[0], self.cones[value]
        nest = use.group.nest
        if any(twin.is_factor for twin in twins) and not _widens(value):
            return "a matrix product reads it many times"
        if (
            use.group.driver in _MASK_SCANS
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
        walk = nest.follow(_located(nest, use.walk, value.shape), edge.layout.strides, edge.layout.offset)
        return edge.dtype is not use.group.stores[0].place.dtype or not may_store_over(use.group, walk)

    # Building groups

    def _use(self, group: Group, edge: Edge, walk: Walk) -> Use:
        use = Use(group, edge.source, walk, edge.dtype, needs_memory=edge.dtype is not edge.source.dtype)
        group.uses.append(use)
        group.loads += edge.source.op.kind not in (Kind.MAP, Kind.SOURCE)
        self.uses[edge.source].append(use)
        return use

    def _start(self, value: Value) -> Group:
        group = Group(value, Nest(tuple([size for size in value.shape if size != 1])))
        self.groups.append(group)
        place = Use(group, value, group.nest.counting(list(range(len(group.nest.sizes)))), value.dtype)
        self._inline(value, [place])
        group.stores.append(Store(place, place))
        return group

    def _start_write(self, value: Value) -> None:
        base, *others = value.operands
        group = self._start_over(value, base.layout, others)
        self.uses[base.source].append(Use(group, base.source, group.stores[0].place.walk, base.dtype, True))
        self.first_write[base.source] = value

    def _start_rows(self, value: Value) -> None:
        """A compaction has one row, and a sort has many. The kernel is told where each starts."""
        shape = value.operands[0].layout.shape
        starts = (*contiguous(shape).strides[:-1], 0) if value.op is ops.SORT else (0,) * len(shape)
        self._start_over(value, Layout(shape, starts), value.operands)

    def _start_over(self, value: Value, region: Layout, operands: Sequence[Edge]) -> Group:
        """A group whose loops follow its operands, and whose one store is `value`'s own operation."""
        nest = Nest(region.shape)
        group = Group(value, nest, driver=None if value.op is ops.WRITE else value.op)
        group.refusals[value] = _ALWAYS_STORED[value.op.kind]
        self.groups.append(group)
        dtype = value.dtype if value.op is ops.SORT else operands[0].dtype
        place = Use(group, value, nest.walk(list(region.strides), region.offset), dtype)
        if group.driver:
            nest.fold(nest.repeating(place.walk))
        content, *controls = [
            self._use(group, edge, nest.walk(list(edge.layout.strides), edge.layout.offset))
            for edge in operands
        ]
        group.stores.append(Store(place, content, group.driver or ops.STORE, tuple(controls)))
        return group

    def _store_in_first_reader(self, value: Value, uses: list[Use]) -> Group | None:
        """Let the earliest reader store `value` for the others, if it visits each element once."""
        if not uses:
            return None
        group = min((use.group for use in uses), key=lambda group: group.anchor.position)
        twins = [use for use in uses if use.group is group]
        first, nest = twins[0], group.nest
        if group.anchor.op.kind is Kind.WRITE or not nest.covers(first.walk, value.size):
            return None
        if any(use.needs_memory or use.is_factor or use.walk.key() != first.walk.key() for use in twins):
            return None
        if group.driver in _MASK_SCANS and first.walk.strides[-1:] > [1]:
            return None  # its stores would go one by one
        once_each = [[], nest.folded()] if group.reductions else [[]]
        if value.op.kind is not Kind.REDUCE and nest.repeating(first.walk) not in once_each:
            return None
        if self._obstacle(value, first) or self._drawback(value, twins):
            return None
        self._inline(value, twins)
        group.stores.append(Store(first, first))
        return group

    def _store_in_sibling(self, value: Value, uses: list[Use]) -> Group | None:
        """Put `value` off until a later kernel reads the same memory, if no reader comes before that."""
        deadline = min([self.next_product, *[use.group.anchor.position for use in uses]])
        for group in dict.fromkeys([self.hosts[each] for each in self.origins[value] if each in self.hosts]):
            nest = group.nest
            if group.anchor.position >= deadline or group.driver or _is_tiled(value) or _is_busy(group):
                continue
            outer = [loop for loop in range(len(nest.sizes)) if loop not in nest.folded()]
            if nest.volume(outer) == value.size:
                place = Use(group, value, nest.counting(outer), value.dtype)
                if not (self._obstacle(value, place) or self._drawback(value, [place])):
                    self._inline(value, [place])
                    group.stores.append(Store(place, place))
                    return group
        return None

    def _inline(self, value: Value, twins: list[Use]) -> None:
        group, walk = twins[0].group, twins[0].walk
        operands = []
        if value.operands:
            coordinates = self._coordinates(value, group, walk)
            for edge in value.operands:
                followed = group.nest.follow(coordinates, edge.layout.strides, edge.layout.offset)
                operands.append(self._use(group, edge, followed))
                operands[-1].is_factor = value.op is ops.DOT or any(twin.is_factor for twin in twins)
                operands[-1].idle = twins[0].idle
        if value.op is ops.ATTEND:
            _settle_attention(group.nest, *operands)
        if value.op in ops.READS_MEMORY:
            operands[0].needs_memory = True
        group.cost += max(1, value.op.cost)
        group.terms.append(Term(value, walk, operands))
        for use in twins:
            use.term = group.terms[-1]

    def _inline_join(self, value: Value, uses: list[Use]) -> bool:
        """Compute a join in its reader, if that is a map which visits each element once."""
        if value.role is not Role.INNER or any(use.needs_memory for use in uses):
            return False
        group, walk, nest = uses[0].group, uses[0].walk, uses[0].group.nest
        if group.driver or group.reductions or _is_full(group, value, copies=2):
            return False
        join = as_join(value)
        if not join or any(use.group is not group or use.walk.key() != walk.key() for use in uses):
            return False
        writes = [self.first_write.get(half.source) for half in join.halves]
        if any(write and write.position <= group.anchor.position for write in writes):
            return False  # that write would have to copy its base
        if (
            nest.repeating(walk)
            or not nest.covers(walk, value.size)
            or not (walks := join.follow(nest, walk))
        ):
            return False
        if group.half and group.half.key() != walks[0].key():
            return False
        group.half = walks[0]
        halves = [self._use(group, *pair) for pair in zip(join.halves, walks[1:], strict=True)]
        group.terms.append(Term(replace(value, operands=join.halves), walk, halves))
        for use in uses:
            use.term = group.terms[-1]
        return True

    def _coordinates(self, value: Value, group: Group, walk: Walk) -> Coordinates:
        """Which element of its operands' shape `value` needs in each iteration."""
        nest = group.nest
        if value.op.kind is Kind.SCAN:
            coordinates = _required(_scan_coordinates(value, nest, walk))
            nest.fold(
                [loop for loop, step in enumerate(coordinates.steps) if any(step[len(value.shape) - 1 :])]
            )
            group.driver, group.order = value.op, walk
            return coordinates
        if value.op.kind is not Kind.REDUCE:
            return _located(nest, walk, value.shape)
        group.reductions += 1
        group.driver = value.op if _is_tiled(value) else None
        _located(nest, walk, value.shape)  # any split comes before the loops are picked
        folded = nest.repeating(walk) or nest.add_folded(value.folded)
        nest.fold(folded)
        inner = _located(nest, nest.counting(folded), value.folded)
        outer = _located(nest, walk, value.shape)
        steps = [first + second for first, second in zip(outer.steps, inner.steps, strict=True)]
        return Coordinates(outer.start + inner.start, steps)


def _is_full(group: Group, value: Value, copies: int) -> bool:
    """Whether so many `copies` of its body leave no room for `value`."""
    cost, uses, loads = (copies * each for each in (group.cost + value.op.cost, len(group.uses), group.loads))
    return cost > MAX_COST or uses > MAX_USES or loads >= MAX_LOADS


def _is_busy(group: Group) -> bool:
    """Whether a sibling could crowd out values that the group has yet to take in."""
    return (
        len(group.stores) > MAX_SIBLINGS or 2 * group.reductions > MAX_REDUCTIONS or 2 * group.cost > MAX_COST
    )


def _settle_attention(nest: Nest, query: Use, key: Use, value: Use, *per_score: Use) -> None:
    nest.is_rigid = True  # the keys and the features must stay one loop each
    query.is_factor = key.is_factor = value.is_factor = True
    keys, features = nest.folded()
    for use in per_score:
        use.idle = [loop for loop in nest.repeating(query.walk) if loop != keys] + [features]


def _why_in_memory(uses: list[Use]) -> str:
    use = next((use for use in uses if use.needs_memory), None)
    if use is None:
        return "it is a result"
    if use.dtype is not use.value.dtype:
        return "it is viewed as another dtype"
    anchor = use.group.anchor
    is_base = anchor.op.kind is Kind.WRITE and anchor.operands[0].source is use.value
    return "a write changes a part of it" if is_base else "its reader picks elements by an index or a mask"


def _located(nest: Nest, walk: Walk, shape: Shape) -> Coordinates:
    return _required(nest.locate(walk, shape))


def _required(coordinates: Coordinates | None) -> Coordinates:
    if coordinates is None:
        raise InternalError("a value was fused into loops that do not fit it")
    return coordinates


def _scan_coordinates(value: Value, nest: Nest, walk: Walk) -> Coordinates | None:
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
