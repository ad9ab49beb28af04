"""Decides which values are stored, and computes all others inside the kernels that read them.

Values are visited from the last to the first, so all of a value's readers are known when its turn comes. A
stored value starts a group; a fused one joins the groups of its readers and passes their walks on to its own
operands. A reduction joins when the loops along which it is broadcast are as long as the ones it folds, which
makes softmax and every norm one kernel with no pattern matching.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from lazyt.ir import ops
from lazyt.ir.groups import Group, Store, Term, Use, located, required, scan_coordinates
from lazyt.ir.joins import as_join
from lazyt.ir.layout import Layout, contiguous
from lazyt.ir.loops import Coordinates, Nest, Walk
from lazyt.ir.ops import Kind
from lazyt.ir.program import Edge, Program, Role, Value
from lazyt.ir.refusals import Judge, is_busy, is_full, is_tiled, why_in_memory
from lazyt.ir.siblings import Origin, origins

_ALWAYS_STORED = {
    Kind.WRITE: "it writes into a tensor",
    Kind.COMPACT: "a selection is packed in memory",
    Kind.SORT: "a sort needs whole rows in memory",
}


def fuse(program: Program, is_for_cpu: bool = True) -> list[Group]:
    return _Fuser(program, is_for_cpu).run()


class _Fuser:
    def __init__(self, program: Program, is_for_cpu: bool) -> None:
        self.program, self.judge = program, Judge(program, is_for_cpu)
        self.uses: defaultdict[Value, list[Use]] = defaultdict(list)
        self.groups: list[Group] = []
        self.origins = origins(program)
        self.hosts: dict[Origin, Group] = {}  # the earliest group that stores a value with that origin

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
            if value.op.kind is Kind.REDUCE and is_tiled(value):
                self.judge.next_product = value.position
        self.groups.reverse()
        return self.groups

    def _place(self, value: Value, uses: list[Use]) -> None:
        places: defaultdict[object, list[Use]] = defaultdict(list)
        for use in uses:
            if not use.needs_memory:
                places[use.group, use.walk.key()].append(use)
        is_needed_whole = value.role is Role.WANTED or any(use.needs_memory for use in uses)
        refusal = None if value.op.kind is Kind.SOURCE else self.judge.refusal(value, list(places.values()))
        if value.op.kind is Kind.SOURCE or not (is_needed_whole or refusal):
            for twins in places.values():
                self._inline(value, twins)
            if is_needed_whole:
                self._start(value).refusals[value] = why_in_memory(uses)
        else:
            group = self._store_in_first_reader(value, uses) or self._store_in_sibling(value, uses)
            group = group or self._start(value)
            group.refusals[value] = refusal or why_in_memory(uses)
            self.hosts.update(dict.fromkeys(self.origins[value], group))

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
        return self._store(value, [place])

    def _store(self, value: Value, twins: list[Use]) -> Group:
        """Compute `value` where these uses are, and store it there too."""
        self._inline(value, twins)
        twins[0].group.stores.append(Store(twins[0], twins[0]))
        return twins[0].group

    def _start_write(self, value: Value) -> None:
        base, *others = value.operands
        group = self._start_over(value, base.layout, others)
        self.uses[base.source].append(Use(group, base.source, group.stores[0].place.walk, base.dtype, True))
        self.judge.first_write[base.source] = value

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
        if group.driver in ops.MASK_SCANS and first.walk.strides[-1:] > [1]:
            return None  # its stores would go one by one
        once_each = [[], nest.folded()] if group.reductions else [[]]
        if value.op.kind is not Kind.REDUCE and nest.repeating(first.walk) not in once_each:
            return None
        if self.judge.obstacle(value, first) or self.judge.drawback(value, twins):
            return None
        return self._store(value, twins)

    def _store_in_sibling(self, value: Value, uses: list[Use]) -> Group | None:
        """Put `value` off until a later kernel reads the same memory, if no reader comes before that."""
        deadline = min([self.judge.next_product, *[use.group.anchor.position for use in uses]])
        for group in dict.fromkeys([self.hosts[each] for each in self.origins[value] if each in self.hosts]):
            nest = group.nest
            if group.anchor.position >= deadline or group.driver or is_tiled(value) or is_busy(group):
                continue
            outer = [loop for loop in range(len(nest.sizes)) if loop not in nest.folded()]
            if nest.volume(outer) == value.size:
                place = Use(group, value, nest.counting(outer), value.dtype)
                if not (self.judge.obstacle(value, place) or self.judge.drawback(value, [place])):
                    return self._store(value, [place])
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
        if group.driver or group.reductions or is_full(group, value, copies=2):
            return False
        join = as_join(value)
        if not join or any(use.group is not group or use.walk.key() != walk.key() for use in uses):
            return False
        writes = [self.judge.first_write.get(half.source) for half in join.halves]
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
            coordinates = required(scan_coordinates(value, nest, walk))
            nest.fold(
                [loop for loop, step in enumerate(coordinates.steps) if any(step[len(value.shape) - 1 :])]
            )
            group.driver, group.order = value.op, walk
            return coordinates
        if value.op.kind is not Kind.REDUCE:
            return located(nest, walk, value.shape)
        group.reductions += 1
        group.driver = value.op if is_tiled(value) else None
        located(nest, walk, value.shape)  # any split comes before the loops are picked
        folded = nest.repeating(walk) or nest.add_folded(value.folded)
        nest.fold(folded)
        inner = located(nest, nest.counting(folded), value.folded)
        outer = located(nest, walk, value.shape)
        steps = [first + second for first, second in zip(outer.steps, inner.steps, strict=True)]
        return Coordinates(outer.start + inner.start, steps)


def _settle_attention(nest: Nest, query: Use, key: Use, value: Use, *per_score: Use) -> None:
    nest.is_rigid = True  # the keys and the features must stay one loop each
    query.is_factor = key.is_factor = value.is_factor = True
    keys, features = nest.folded()
    for use in per_score:
        use.idle = [loop for loop in nest.repeating(query.walk) if loop != keys] + [features]
