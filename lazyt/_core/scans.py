"""The primitives that go through elements in order: running totals, sorting, and a mask's two directions.

Like those in `primitives`, they trust their arguments.
"""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from lazyt._core import primitives
from lazyt._core.counted import Bounded
from lazyt._core.recording import add_node, is_outside_memory, read, record
from lazyt._core.tape import taped
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.graph import Access, Node, literal, spec
from lazyt.ir.layout import Layout
from lazyt.ir.ops import Kind, Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


def scan(op: Op, x: Tensor, dim: int) -> Tensor:
    """A running total along a dimension of `x`, in its own dtype, which is no half or bool. Contiguous."""
    return _along(op, x, dim, x.dtype)


def sorting_keys(x: Tensor) -> Tensor:
    """int32 or int64 numbers in the order of the real `x`. The two zeros are equal, and NaN is greatest."""
    dtype = dtypes.int64 if x.dtype.itemsize == 8 else dtypes.int32
    if not x.dtype.is_floating_point:
        return primitives.cast(x, dtype)
    wide = primitives.cast(x, dtypes.widened(x.dtype))
    return primitives.mapped(ops.ORDINAL, Access(layout.preserved(x._access.layout), dtype), wide)


def sorting_order(keys: Tensor, dim: int) -> Tensor:
    """The positions along `dim` that make int32 or int64 `keys` ascend, equal ones in order. Contiguous."""
    shape = keys._access.layout.shape
    if 0 in shape or shape[dim] == 1:
        return primitives.full(layout.contiguous(shape), literal(0), dtypes.int64, keys.device)
    if shape[dim] > 1 << 30:  # kernels keep a position in a word of the key's size
        keys = primitives.cast(keys, dtypes.int64)
    return _along(ops.SORT, keys, dim, dtypes.int64)


def _along(op: Op, x: Tensor, dim: int, dtype: DType) -> Tensor:
    source = x._access.layout
    if not source.size:
        return primitives.copy(x, layout.contiguous(source.shape))
    order = [d for d in range(len(source.shape)) if d != dim] + [dim]
    along = source.permute(order)
    node = add_node(spec(op, dtype, along.shape, (Access(along, x.dtype),)), (read(x),))
    result = record(node, Access(layout.dense(source.shape, order), dtype), (x,))
    return primitives.copy(taped(result, op, x, dim), layout.contiguous(source.shape))


def _in_order(x: Tensor) -> Tensor:
    """Fusion undoes this copy, except where a transposition in tiles is faster."""
    source = x._access.layout
    return (
        x
        if source.is_contiguous() or 0 in source.strides
        else primitives.copy(x, layout.contiguous(source.shape))
    )


def count(mask: Tensor) -> Tensor:
    """How many elements of a bool tensor are true, as a 0-dim int64."""
    return primitives.reduce(ops.SUM, primitives.cast(mask, dtypes.int64), range(mask.ndim))


def expand(source: Tensor, mask: Tensor) -> Tensor:
    """`source`'s elements in logical order at the true places of the bool `mask`, and anything elsewhere.

    The mask must not select more elements than there are: the caller clears it if it does, and adds a check.
    """
    shape, dtype = mask._access.layout.shape, source.dtype
    if not source.numel() or 0 in shape:
        zeros = primitives.full(layout.contiguous(shape), literal(0), dtype, mask.device)
        return taped(zeros, ops.EXPAND, source, mask)
    if not source._access.layout.is_contiguous():
        source = primitives.copy(source, layout.contiguous(source._access.layout.shape))
    mask = _in_order(mask)
    start = Access(Layout(shape, (0,) * len(shape), source._access.layout.offset), dtype)
    node = add_node(
        spec(ops.EXPAND, dtype, (prod(shape),), (start, mask._access)), (read(source), read(mask))
    )
    return taped(
        record(node, Access(layout.contiguous(shape), dtype), (source, mask)), ops.EXPAND, source, mask
    )


class _Source:
    """A mask, as far as it decides a count. Realizing its node changes how it looks, but not its serial."""

    def __init__(self, serial: int, identity: object, access: Access) -> None:
        self._serial, self._identity, self._access = serial, identity, access

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Source) or self._access != other._access:
            return False
        return self._serial == other._serial or self._identity == other._identity


def _identity(node: Node, depth: int) -> object:
    """Equal for nodes that are sure to hold equal values, such as `x > 0` written twice."""
    if node.spec.op.kind is Kind.SOURCE:
        return node.spec, repr(node.data)
    if node.spec.op.kind is not Kind.MAP or not depth:
        return node.serial
    return node.spec, *[_identity(source, depth - 1) for source in node.inputs]


def compact(values: Tensor, mask: Tensor) -> Tensor:
    """The slices of `values` that a bool `mask` over its leading dimensions selects, in logical order.

    The result's first size is a count that stays pending.
    """
    shape, marks = values._access.layout.shape, mask._access.layout
    padded = Access(layout.contiguous((marks.size, *shape[len(marks.shape) :])), values.dtype)
    if not marks.size:
        return taped(
            primitives.uninitialised(padded.layout, values.dtype, values.device), ops.COMPACT, values, mask
        )
    if padded.layout.size:
        spread = Layout(shape, marks.strides + (0,) * (len(shape) - len(marks.shape)), marks.offset)
        operands = _in_order(values), _in_order(primitives.view(mask, spread))
        packing = spec(
            ops.COMPACT, values.dtype, padded.layout.shape, tuple([each._access for each in operands])
        )
        result = taped(
            record(add_node(packing, tuple(map(read, operands))), padded, operands), ops.COMPACT, *operands
        )
    else:
        result = taped(
            primitives.uninitialised(padded.layout, values.dtype, values.device), ops.COMPACT, values, mask
        )
    source = (
        object()
        if is_outside_memory(mask)
        else _Source(read(mask).serial, _identity(read(mask), 4), mask._access)
    )
    return Bounded(result, 0, count(mask), source).tensor()
