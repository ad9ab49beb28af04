"""Turns a fused group into a kernel: picks its form and loop order, and splits schema from arguments."""

from __future__ import annotations

from collections.abc import Collection
from math import prod
from typing import NamedTuple

from lazyt.ir import layout, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.fusion import Group, Term, Use
from lazyt.ir.layout import Shape
from lazyt.ir.loops import Nest, Walk
from lazyt.ir.program import Value
from lazyt.ir.schema import Form, Instruction, Schema, Stride, Tiles
from lazyt.ir.symbolic import least

# The size class of cut rows. These only tune speed: a back end must run either class at any size.
FEW_ROWS = 32
LONG_ROW = 1 << 16
LONG_COLUMN = 128
STRIP_WIDTH = 4096  # columns that go side by side, and so count as one row
# Likewise, the size class of short rows.
SHORT_LOOP = 8
SHORT_ROW = 128
MANY_ROWS = 1024


class Argument(NamedTuple):
    """What one instruction gets at run time. The offset and strides count elements of `dtype`."""

    value: Value
    dtype: DType
    offset: int
    strides: Shape


class Kernel(NamedTuple):
    schema: Schema
    sizes: Shape
    arguments: tuple[Argument, ...]  # in the order of the instructions that have one
    # For reports: the value that started it, all that it computes, and why each stored one is stored.
    anchor: Value
    values: tuple[Value, ...]
    refusals: dict[Value, str]
    copied_for: Value | None


def lower(group: Group, reused: Collection[Value] = ()) -> Kernel:
    """`reused` are the group's results that go into memory which it also reads."""
    body = _Body(group, reused)
    form, outer, folded = _arrange(group, body)
    sizes = group.nest.sizes
    walks = [walk.strides for _, walk in body.walks.values()]

    def merge(loops: list[int]) -> tuple[Shape, list[Shape]]:
        return layout.coalesce([sizes[loop] for loop in loops], [[w[loop] for loop in loops] for w in walks])

    parts = [merge(loops) for loops in (*outer, folded)]
    if form is Form.ATTENTION:  # constant operands would let the keys merge with the features
        parts[-1] = tuple([sizes[loop] for loop in folded]), [tuple([w[n] for n in folded]) for w in walks]
    if form is Form.MAP and not parts[0][0]:
        parts[0] = (1,), [(1,)] * len(walks)  # one element runs the kernel that many would
    if form in (Form.ROW_SCAN, Form.SCATTER) and not parts[-1][0]:
        parts[-1] = (1,), [(0,)] * len(walks)
    merged = sum([part[0] for part in parts], ())
    arguments = {index: Argument(value, value.dtype, 0, ()) for index, value in body.scalars.items()}
    for row, (index, (value, walk)) in enumerate(body.walks.items()):
        strides = sum([part[1][row] for part in parts], ())
        classes = tuple([Stride.ZERO if s == 0 else Stride.ONE if s == 1 else Stride.OTHER for s in strides])
        body.instructions[index] = body.instructions[index]._replace(strides=classes)
        arguments[index] = Argument(value, body.instructions[index].dtype, walk.offset, strides)
    folded_rank = len(parts[-1][0])
    outer_rank = len(merged) - folded_rank
    is_cut = _has_few_long_rows(form, merged[:outer_rank], prod(merged[outer_rank:]))
    schema = Schema(form, outer_rank, folded_rank, tuple(body.instructions), is_cut)
    if form is Form.CONTRACTION:
        first = schema.behind(schema.body[schema.find(ops.DOT)[0]].operands[:1])
        depths = [arguments[index].strides[outer_rank:] for index in first if index in body.walks]
        is_flat = folded_rank > 1 and len(layout.coalesce(merged[outer_rank:], depths)[0]) == 1
        rows, columns = parts[1][0], parts[2][0]
        is_deep = len(columns) > 1 and columns[-1] < merged[-1]
        schema = schema._replace(tiles=Tiles(len(rows), len(columns), is_flat, is_deep))
    values = tuple(dict.fromkeys([group.anchor, *[term.value for term in group.terms]]))
    ordered = tuple([arguments[index] for index in sorted(arguments)])
    return Kernel(schema, merged, ordered, group.anchor, values, group.refusals, group.copied_for)


def _has_few_long_rows(form: Form, outer: Shape, length: int) -> bool:
    if form is Form.COLUMNS:
        *lines, columns = outer
        strips = prod(lines) * (columns // STRIP_WIDTH + 1)
        return length * columns >= 2 * LONG_ROW and length >= LONG_COLUMN and strips <= FEW_ROWS // 2
    return form is Form.ROWS and length >= LONG_ROW and prod(outer) <= FEW_ROWS


class _Body:
    """A group's instructions, each where it is first needed, so that equal expressions give equal bodies."""

    def __init__(self, group: Group, reused: Collection[Value]) -> None:
        self.instructions: list[Instruction] = []
        self.walks: dict[int, tuple[Value, Walk]] = {}
        self.scalars: dict[int, Value] = {}
        self._known: dict[object, int] = {}
        for term in reversed(group.terms):
            if term.operands:
                self._known[id(term)] = self._compute(term)
        # Stores come last, so an iteration reads all that it needs before it overwrites anything.
        stores = group.stores[::-1]
        fetched = [tuple(map(self._fetch, (store.content, *store.controls))) for store in stores]
        for (place, _, op, _), operands in zip(stores, fetched, strict=True):
            store = Instruction(op, place.dtype, operands, is_fresh=place.value not in reused)
            self._add(store, place.value, place.walk)

    def _add(self, instruction: Instruction, value: Value | None = None, walk: Walk | None = None) -> int:
        index = len(self.instructions)
        self.instructions.append(instruction)
        if value is not None and walk is not None:
            self.walks[index] = value, walk
        elif value is not None:
            self.scalars[index] = value
        return index

    def _compute(self, term: Term) -> int:
        value, operands = term.value, term.operands
        if value.op is ops.COPY:
            return self._fetch(operands[0])
        if value.op in ops.READS_MEMORY:
            read = Instruction(value.op, value.dtype, (self._fetch(operands[1]),))
            return self._add(read, operands[0].value, operands[0].walk)
        fetched = tuple(map(self._fetch, operands))
        if value.op in (ops.DOT, ops.ATTEND):  # halves are multiplied in float32
            fetched = tuple([self._as(value.dtype, each) for each in fetched])
        return self._add(Instruction(value.op, value.dtype, fetched, literal=value.literal))

    def _as(self, dtype: DType, index: int) -> int:
        is_right = self.instructions[index].dtype is dtype
        return index if is_right else self._add(Instruction(ops.CAST, dtype, (index,)))

    def _fetch(self, use: Use) -> int:
        if use.term is not None and use.term.operands:
            return self._known[id(use.term)]
        value = use.value
        op = ops.LOAD if use.term is None else value.op
        walk = use.walk if op in (ops.LOAD, ops.IOTA) else None
        key = (op, value, use.dtype, walk and walk.key())
        if key not in self._known:
            instruction = Instruction(op, use.dtype, literal=value.literal if op is ops.LITERAL else None)
            self._known[key] = self._add(instruction, None if op is ops.LITERAL else value, walk)
        return self._known[key]

    def moving(self, root: int) -> set[int]:
        """The loops along which an instruction reads memory."""
        behind, loops = {root}, set()
        for index in reversed(range(root + 1)):
            if index in behind:
                behind.update(self.instructions[index].operands)
                if index in self.walks:
                    loops |= {loop for loop, stride in enumerate(self.walks[index][1].strides) if stride != 0}
        return loops


def _arrange(group: Group, body: _Body) -> tuple[Form, list[list[int]], list[int]]:
    """The form, the outer loops in runs that may merge, and the folded loops."""
    folded = group.nest.folded()
    outer = [loop for loop in range(len(group.nest.sizes)) if loop not in folded]
    if order := group.order:
        folded.sort(key=lambda loop: -order.strides[loop])
    if group.driver is ops.SORT:
        return Form.SORT, [outer], folded
    if group.driver in ops.PUTS:
        return Form.SCATTER, [outer], folded
    if group.driver in (ops.EXPAND, ops.COMPACT):
        return Form.ROW_SCAN, [outer], folded
    if not folded:
        return Form.MAP, [outer], []
    if group.driver is ops.ATTEND:
        return Form.ATTENTION, _heads(group, outer), folded
    if group.driver is ops.DOT and (tiles := _tiles(group, body, outer)):
        return Form.CONTRACTION, tiles, folded
    walks = [
        walk.strides
        for index, (_, walk) in body.walks.items()
        if body.instructions[index].op is not ops.IOTA and any(walk.strides[loop] != 0 for loop in folded)
    ]

    def jumps(loop: int) -> int:
        return sum(strides[loop] not in (0, 1) for strides in walks)

    running = [loop for loop in reversed(outer) if any(strides[loop] == 1 for strides in walks)]
    best = min(running, key=jumps, default=None)
    if not group.order and _are_many_and_short(group.nest, outer, folded):
        axis = outer[-1] if best is None else best
        return Form.SHORT_ROWS, [[loop for loop in outer if loop != axis] + [axis]], folded
    along, across = (Form.ROW_SCAN, Form.COLUMN_SCAN) if group.order else (Form.ROWS, Form.COLUMNS)
    if best is None or jumps(folded[-1]) <= jumps(best):
        return along, [outer], folded
    return across, [[loop for loop in outer if loop != best] + [best]], folded


def _are_many_and_short(nest: Nest, outer: list[int], folded: list[int]) -> bool:
    """In one comparison, so that a plan is not bound to the side that each size is on."""
    shortness = least(SHORT_LOOP - nest.sizes[folded[-1]], SHORT_ROW - nest.volume(folded))
    return least(nest.volume(outer) - MANY_ROWS, shortness) >= 0


def _tiles(group: Group, body: _Body, outer: list[int]) -> list[list[int]] | None:
    """The batch loops, the row loops and the column loops. Puts the factor that has the rows first."""
    index, product = next((i, each) for i, each in enumerate(body.instructions) if each.op is ops.DOT)
    first, second = (body.moving(operand) for operand in product.operands)
    rows, columns = ([loop for loop in outer if loop in a - b] for a, b in ((first, second), (second, first)))
    if not rows or not columns:
        return None  # a factor is a broadcast scalar
    if rows[-1] > columns[-1]:  # vectors run along the columns, so these follow the result's memory
        rows, columns = columns, rows
        body.instructions[index] = product._replace(operands=product.operands[::-1])
    return [[loop for loop in outer if loop not in rows + columns], rows, columns]


def _heads(group: Group, outer: list[int]) -> list[list[int]]:
    """Attention's batch loops, its loop of queries and its loop of outputs."""
    term = next(term for term in group.terms if term.value.op is ops.ATTEND)
    query, key, value = (use.walk.strides for use in term.operands[:3])
    size = group.nest.sizes.__getitem__
    queries = max([loop for loop in outer if key[loop] == 0 and value[loop] == 0], key=size)
    outputs = [loop for loop in outer if query[loop] == 0][-1]
    return [[loop for loop in outer if loop not in (queries, outputs)], [queries], [outputs]]
