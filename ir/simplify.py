"""Removes work and dimensions. Every rewrite is exact to the bit, so `x * 0` and `x - x` stay."""

from __future__ import annotations

from dataclasses import replace

from lazyt.ir import dtypes, layout, ops
from lazyt.ir.layout import Layout
from lazyt.ir.ops import Kind
from lazyt.ir.program import Program, Role, Value


def simplify(program: Program) -> Program:
    """Merge dimensions, share equal values, skip copies that change nothing, and drop what is then unused."""
    current: dict[Value, Value] = {}
    known: dict[object, Value] = {}
    for original in program:
        edges = [edge._replace(source=current[edge.source]) for edge in original.operands]
        value = _skip_exact_cast(_coalesce(replace(original, operands=tuple(edges))))
        if value.op.kind not in (Kind.BUFFER, Kind.WRITE) and value.op is not ops.SCALAR:
            key = (value.op, value.dtype, value.shape, value.operands, value.literal)
            twin = value.operands[0].source if _is_identity(value) else known.setdefault(key, value)
            if value.role is not Role.WANTED:  # each result needs a buffer of its own
                value = twin
        current[original] = value
    return _needed([current[value] for value in program if current[value].position == value.position])


def _coalesce(value: Value) -> Value:
    """With fewer dimensions, more views of a value are affine in its coordinates."""
    if not value.operands:
        return value
    shape = value.operands[0].layout.shape
    kind = value.op.kind
    rank = len(shape) - len(value.folded) if kind in (Kind.REDUCE, Kind.SCAN, Kind.SORT) else len(shape)
    strides = [edge.layout.strides for edge in value.operands]
    outer, outer_strides = layout.coalesce(shape[:rank], [each[:rank] for each in strides])
    folded, folded_strides = layout.coalesce(shape[rank:], [each[rank:] for each in strides])
    edges = [
        edge._replace(layout=Layout(outer + folded, first + second, edge.layout.offset))
        for edge, first, second in zip(value.operands, outer_strides, folded_strides, strict=True)
    ]
    op = value.op
    if op.combine and not folded:
        op = ops.MUL if op is ops.DOT else ops.COPY
    if kind in (Kind.WRITE, Kind.COMPACT):
        outer = value.shape
    elif op.kind in (Kind.SCAN, Kind.SORT):
        outer += value.shape[-1:]
    return replace(value, op=op, shape=outer, operands=tuple(edges))


def _reads_whole(value: Value) -> bool:
    source, view, dtype = value.operands[0]
    return (
        dtype is source.dtype
        and view.strides in ((), (1,))
        and view.offset == 0
        and value.size == source.size
    )


def _is_identity(value: Value) -> bool:
    # A scalar is no array, and so cannot take the place of one.
    return value.op is ops.COPY and value.operands[0].source.op is not ops.SCALAR and _reads_whole(value)


def _skip_exact_cast(value: Value) -> Value:
    """Cast straight from the original where a first cast lost nothing."""
    if value.op is not ops.CAST or (first := value.operands[0].source).op is not ops.CAST:
        return value
    origin = first.operands[0].dtype
    if not dtypes.is_lossless(origin, first.dtype) or not _reads_whole(value):
        return value
    # Other pairs could differ, since some casts round twice on their way.
    if value.dtype is origin or dtypes.is_lossless(first.dtype, value.dtype):
        op = ops.COPY if value.dtype is origin else ops.CAST
        return replace(value, op=op, shape=first.shape, operands=first.operands)
    return value


def _needed(program: Program) -> Program:
    needed = {value for value in program if value.role is Role.WANTED}
    for value in reversed(program):
        if value in needed:
            needed.update(edge.source for edge in value.operands)
    return [value for value in program if value in needed]
