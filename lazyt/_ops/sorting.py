"""Sorting, and the greatest or least elements. Every order is stable, and NaN is greater than any number."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, SupportsIndex

from lazyt._core import primitives, scans
from lazyt._core.primitives import iota
from lazyt._ops import arguments, forms
from lazyt._ops.arguments import describe, flag, layout_of
from lazyt._ops.joining import cat
from lazyt._ops.reductions import ValuesAndIndices
from lazyt.ir import layout
from lazyt.ir.errors import ShapeError
from lazyt.ir.layout import Layout

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["argsort", "msort", "sort", "topk"]

# A row is sifted before it is sorted if it is this long, and so many times what is wanted of it.
_SIFTED_LENGTH, _SIFTED_RATIO = 512, 32


def rows_along(name: str, input: Tensor, dim: Any) -> tuple[Tensor, int]:
    """A view of `input` with `dim` last, and where that was. A 0-dim tensor is a row of one."""
    along = arguments.dimension(name, dim, layout_of(name, input).shape)
    return (input.movedim(along, -1) if input.ndim else input.unsqueeze(0)), along


def restored(rows: Tensor, input: Tensor, dim: int) -> Tensor:
    """The reverse of `rows_along`."""
    return rows.movedim(-1, dim) if input.ndim else rows.squeeze(0)


def taken(rows: Tensor, positions: Tensor) -> Tensor:
    """`gather` along the last dimension, at positions that are known to be valid. The rows broadcast."""
    (sizes, strides, offset), shape = rows._access.layout, positions._access.layout.shape
    origins = Layout((*sizes[:-1], 1), (*strides[:-1], 0), offset).broadcast(shape)
    offsets = positions if strides[-1] == 1 else positions * strides[-1]
    return primitives.gather(primitives.view(rows, origins), offsets)


def keys_of(x: Tensor, descending: bool = False) -> Tensor:
    """Integers that ascend in the order that is wanted of `x`."""
    keys = scans.sorting_keys(x)
    return ~keys if descending else keys


def order_of(keys: Tensor) -> Tensor:
    """The positions that sort the last dimension."""
    return scans.sorting_order(keys, keys.ndim - 1)


def first_in_order(rows: Tensor, count: int, descending: bool = False) -> Tensor:
    """The first `count` of the positions that sort the last dimension, as a view."""
    *batch, length = rows.shape
    if not count or not rows.numel() or length < max(_SIFTED_LENGTH, _SIFTED_RATIO * count):
        return order_of(keys_of(rows, descending))[..., :count]
    # They all lie in the `count` chunks whose least keys come first, or past the last whole chunk.
    width = math.isqrt(length // count)
    whole = length - length % width
    least = keys_of(rows[..., :whole].unflatten(-1, (-1, width)), descending).amin(-1)
    chunks = order_of(least)[..., :count]
    chunks = taken(chunks, order_of(chunks))  # ties must meet in their original order
    candidates = (chunks.unsqueeze(-1) * width + iota(width, rows.device)).flatten(-2)
    rest = (iota(length - whole, rows.device) + whole).expand(*batch, -1)
    candidates = cat([candidates, rest], -1)
    return taken(candidates, order_of(keys_of(taken(rows, candidates), descending))[..., :count])


def store_with_indices(
    name: str, out: Any, values: Tensor, indices: Tensor, input: Tensor
) -> ValuesAndIndices:
    """Serve `out=` for values and their positions. The values may replace `input`."""
    return ValuesAndIndices(*forms.store_pair(name, out, values, indices, input, may_replace=True))


def _sorted(name: str, input: Tensor, dim: Any, descending: bool, stable: bool | None) -> ValuesAndIndices:
    arguments.ordered(name, input, takes_bool=True)
    flag(name, "stable", False if stable is None else stable)
    rows, along = rows_along(name, input, dim)
    order = order_of(keys_of(rows, flag(name, "descending", descending)))
    target = layout.preserved(input._access.layout)
    return ValuesAndIndices(
        *[primitives.copy(restored(each, input, along), target) for each in (taken(rows, order), order)]
    )


def aliased_dim(name: str, dim: Any, axis: Any, default: int | None = -1) -> Any:
    """`dim`, or NumPy's `axis`."""
    if dim is not None and axis is not None:
        raise TypeError(f"{name}: give dim or axis, not both")
    return next((each for each in (dim, axis) if each is not None), default)


def sort(
    input: Tensor,
    dim: SupportsIndex | None = None,
    descending: bool = False,
    *,
    stable: bool | None = None,
    axis: SupportsIndex | None = None,
    out: Any = None,
) -> ValuesAndIndices:
    """The elements in order along `dim`, by default the last, and their positions. It is always stable."""
    return store_with_indices(
        "sort", out, *_sorted("sort", input, aliased_dim("sort", dim, axis), descending, stable), input
    )


def argsort(
    input: Tensor,
    dim: SupportsIndex | None = None,
    descending: bool = False,
    *,
    stable: bool = False,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The positions that `sort` gives."""
    found = _sorted("argsort", input, aliased_dim("argsort", dim, axis), descending, stable)
    return forms.store_exactly("argsort", out, found.indices, input)


def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The elements in order along the first dimension."""
    return forms.store_exactly("msort", out, _sorted("msort", input, 0, False, True).values, aligned=(input,))


def topk(
    input: Tensor,
    k: SupportsIndex,
    dim: SupportsIndex | None = None,
    largest: bool = True,
    sorted: bool = True,
    *,
    axis: SupportsIndex | None = None,
    out: Any = None,
) -> ValuesAndIndices:
    """The `k` greatest or least elements along `dim`, and their positions. They are always sorted."""
    name, count = "topk", arguments.integer("topk", "k", k)
    arguments.ordered(name, input)
    flag(name, "sorted", sorted)
    rows, along = rows_along(name, input, aliased_dim(name, dim, axis))
    if not 0 <= count <= rows.shape[-1]:
        raise ShapeError(f"{name}: k, {count}, is out of range for dimension {along} of {describe(input)}")
    order = first_in_order(rows, count if input.ndim else 1, flag(name, "largest", largest))
    values, indices = (restored(each, input, along) for each in (taken(rows, order), order))
    target = layout.contiguous(values._access.layout.shape)
    return store_with_indices(
        name, out, primitives.copy(values, target), primitives.copy(indices, target), input
    )
