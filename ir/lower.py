"""Turns a fused group into a kernel: merges its loops, and splits its schema from its arguments."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from lazyt.ir import forms, layout, ops
from lazyt.ir.bodies import Body
from lazyt.ir.dtypes import DType
from lazyt.ir.groups import Group
from lazyt.ir.layout import Shape
from lazyt.ir.program import Value
from lazyt.ir.schema import Form, Schema, Stride, Tiles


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

    def arguments_by_index(self) -> dict[int, Argument]:
        indices = [index for index, each in enumerate(self.schema.body) if each.has_argument]
        return dict(zip(indices, self.arguments, strict=True))


def lower(group: Group, reused: Collection[Value] = ()) -> Kernel:
    """`reused` are the group's results that go into memory which it also reads."""
    body = Body(group, reused)
    form, outer, folded = forms.arrange(group, body)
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
    schema = Schema(form, outer_rank, folded_rank, tuple(body.instructions))
    schema = forms.refine(schema, merged, {index: arguments[index].strides for index in body.walks})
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
