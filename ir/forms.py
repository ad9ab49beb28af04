"""Picks a kernel's form and loop order, from its strides and a few classes of size.

The classes only tune speed. Most are one comparison, so that a plan is not bound to each size's side.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from math import prod

from lazyt.ir import ops
from lazyt.ir.bodies import Body
from lazyt.ir.groups import Group
from lazyt.ir.layout import Shape
from lazyt.ir.loops import Nest
from lazyt.ir.schema import (
    MAX_BANDED_BYTES,
    MAX_STAGED,
    NARROW_LOOP,
    WORTH_TRANSPOSING,
    Form,
    Schema,
    Stride,
    fit_in_bands,
)
from lazyt.ir.symbolic import least

MANY_ROWS = 1024
VERY_MANY_ROWS = 20_000  # attention over a growing context stays below this, and so keeps its kernels
# Few results that fold many elements are cut among the threads.
FEW_ROWS = 32
LONG_ROW = 1 << 16
LONG_COLUMN = 128
STRIP_WIDTH = 4096  # columns that go side by side, and so count as one row
SMALL_PRODUCT = 1 << 14  # elements of the result
DEEP_PRODUCT = 1 << 12
# A lane takes a whole row.
SHORT_LOOP = 8
SHORT_ROW = 128
NARROW_COLUMNS = 256
TINY_MATRIX = 64  # elements of a result for which packing the factors never pays
# Rows go in batches.
BATCH = 8
BATCHED_ROW = 256
TINY_RUN = 4  # elements, for which a vector is slower than single loads


def arrange(group: Group, body: Body) -> tuple[Form, list[list[int]], list[int]]:
    """The form, the outer loops in runs that may merge, and the folded loops."""
    folded = group.nest.folded()
    outer = [loop for loop in range(len(group.nest.sizes)) if loop not in (*folded, group.unrolled)]
    if order := group.order:
        folded.sort(key=lambda loop: -order.strides[loop])
    if group.driver is ops.SORT:
        return Form.SORT, [outer], folded
    if group.driver in ops.PUTS:
        return Form.SCATTER, [outer], folded
    if group.driver in ops.MASK_SCANS:
        return Form.ROW_SCAN, [outer], folded
    if not folded:
        return Form.MAP, [_with_transposed_last(body, outer)], []
    if group.driver is ops.ATTEND:
        return Form.ATTENTION, _heads(group, outer), folded
    if group.driver is ops.DOT and (tiles := _tiles(group, body, outer)):
        return Form.CONTRACTION, tiles, folded
    return _arrange_rows(group, body, outer, folded)


def _arrange_rows(
    group: Group, body: Body, outer: list[int], folded: list[int]
) -> tuple[Form, list[list[int]], list[int]]:
    walks = [
        walk.strides
        for index, (_, walk) in body.walks.items()
        if body.instructions[index].op is not ops.IOTA and any(walk.strides[loop] != 0 for loop in folded)
    ]

    def jumps(loop: int) -> int:
        return sum(strides[loop] not in (0, 1) for strides in walks)

    running = [loop for loop in reversed(outer) if any(strides[loop] == 1 for strides in walks)]
    best = min(running, key=jumps, default=None)
    axis = outer[-1] if best is None and outer else best
    across = [[loop for loop in outer if loop != axis] + [axis]] if axis is not None else []
    is_along = best is None or jumps(folded[-1]) <= jumps(best)
    if group.order:
        return (Form.ROW_SCAN, [outer], folded) if is_along else (Form.COLUMN_SCAN, across, folded)
    nest = group.nest
    if _are_short(nest, outer, folded, MANY_ROWS, SHORT_LOOP - nest.sizes[folded[-1]]):
        return Form.SHORT_ROWS, across, folded
    if best is None or is_along:
        return Form.ROWS, [outer], folded
    # Going down narrow columns a vector at a time stays within the cache, and keeps the totals in registers.
    is_narrow = _are_short(nest, outer, folded, VERY_MANY_ROWS, NARROW_COLUMNS - nest.sizes[best])
    return Form.SHORT_ROWS if is_narrow else Form.COLUMNS, across, folded


def _are_short(nest: Nest, outer: list[int], folded: list[int], least_rows: int, margin: int) -> bool:
    return _all_hold(nest.volume(outer) - least_rows, SHORT_ROW - nest.volume(folded), margin)


def _all_hold(*margins: int) -> bool:
    return reduce(least, margins) >= 0


def _with_transposed_last(body: Body, loops: list[int]) -> list[int]:
    """A loop along which an operand runs goes next to the last, if the operand jumps along that."""
    for index, (_, walk) in body.walks.items():
        if body.instructions[index].op is ops.LOAD and walk.strides[-1:] not in ([], [0], [1]):
            for loop in loops[:-2]:
                if walk.strides[loop] == 1:
                    return [each for each in loops[:-1] if each != loop] + [loop, loops[-1]]
    return loops


def _tiles(group: Group, body: Body, outer: list[int]) -> list[list[int]] | None:
    """The batch loops, the row loops and the column loops. Puts the factor that has the rows first."""
    index, product = next((i, each) for i, each in enumerate(body.instructions) if each.op is ops.DOT)
    first, second = (body.moving(operand) for operand in product.operands)
    rows, columns = ([loop for loop in outer if loop in a - b] for a, b in ((first, second), (second, first)))
    if not rows or not columns:
        return None  # a factor is a broadcast scalar
    nest = group.nest
    margins = TINY_MATRIX - nest.volume(rows + columns), SHORT_LOOP - nest.volume(nest.folded())
    if _all_hold(nest.volume(outer) - MANY_ROWS, *margins):
        return None
    # Vectors run along the columns, so these follow the result's memory, unless that comes in tiny runs.
    last, other = (rows, columns) if rows[-1] > columns[-1] else (columns, rows)
    is_choppy = len(last) > 1 and _all_hold(
        TINY_RUN - 1 - nest.sizes[last[-1]], nest.sizes[other[-1]] - NARROW_LOOP
    )
    if (last is rows) != is_choppy:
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


def refine(schema: Schema, sizes: Shape, strides: Mapping[int, Shape]) -> Schema:
    """The size classes that go by merged loops. `strides` are by instruction."""
    form, outer, length = schema.form, sizes[: schema.outer_rank], prod(sizes[schema.outer_rank :])
    if form is Form.MAP and schema.rank > 1:
        if _is_narrow(schema, sizes, strides):
            form = Form.NARROW_MAP
        elif 0 < len(schema.transposed_loads()) <= MAX_STAGED:
            form = Form.TILED_MAP
    elif (
        form is Form.ROWS
        and schema.folded_rank == 1
        and outer
        and _all_hold(prod(outer) - VERY_MANY_ROWS, outer[-1] - BATCH, BATCHED_ROW - length)
    ):
        form = Form.ROW_BATCHES
    elif any(map(schema.find, ops.MASK_SCANS)):
        return schema._replace(is_banded=_is_banded(schema, sizes))
    return schema._replace(form=form, is_cut=_has_few_long_rows(form, outer, length))


def _is_banded(schema: Schema, sizes: Shape) -> bool:
    is_transposed = any((each.strides or ())[-2:] == (Stride.ONE, Stride.OTHER) for each in schema.body)
    staged = sum(schema.body[index].dtype.itemsize for index in schema.transposed_loads())
    if not is_transposed or schema.outer_rank or staged > MAX_BANDED_BYTES:
        return False
    return prod(sizes) >= WORTH_TRANSPOSING and fit_in_bands(*sizes[-2:])


def _is_narrow(schema: Schema, sizes: Shape, strides: Mapping[int, Shape]) -> bool:
    rows, columns = sizes[-2:]
    if (
        schema.find(ops.GATHER)
        or len(strides) > MAX_STAGED
        or not _all_hold(rows - MANY_ROWS, NARROW_LOOP - columns)
    ):
        return False
    staged = [index for index, each in strides.items() if each[-2:] != (columns, 1)]
    if any(schema.body[index].op is ops.STORE for index in staged):
        return False
    # What is not broadcast is staged an element at a time, which only pays for the shortest rows.
    return all(0 in strides[index][-2:] for index in staged) or columns <= TINY_RUN


def _has_few_long_rows(form: Form, outer: Shape, length: int) -> bool:
    if form is Form.CONTRACTION:
        return _all_hold(SMALL_PRODUCT - prod(outer), length - DEEP_PRODUCT)
    if form is Form.COLUMNS:
        *lines, columns = outer
        strips = prod(lines) * (columns // STRIP_WIDTH + 1)
        return length * columns >= 2 * LONG_ROW and length >= LONG_COLUMN and strips <= FEW_ROWS // 2
    return form is Form.ROWS and length >= LONG_ROW and prod(outer) <= FEW_ROWS
