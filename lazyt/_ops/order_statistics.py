"""Medians, quantiles and modes: the elements at some ranks of a stable sort."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, SupportsIndex, Unpack, overload

from lazyt._core import primitives, scans
from lazyt._core.primitives import cast, iota
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms
from lazyt._ops.arguments import describe, flag
from lazyt._ops.arithmetic import lerp
from lazyt._ops.folds import Aliases, dim_argument
from lazyt._ops.forms import ONE, ZERO
from lazyt._ops.logic import where
from lazyt._ops.reductions import ValuesAndIndices
from lazyt._ops.signatures import explained
from lazyt._ops.sorting import (
    first_in_order,
    keys_of,
    order_of,
    restored,
    rows_along,
    store_with_indices,
    taken,
)
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["kthvalue", "median", "mode", "nanmedian", "nanquantile", "quantile"]

_EXACT_IN_FLOAT32 = 1 << 24


def _chosen(
    name: str,
    choose: Callable[[Tensor], Tensor],
    input: Tensor,
    dim: Any,
    keepdim: bool,
    out: Any,
    aliases: Aliases,
) -> ValuesAndIndices:
    """One element along `dim`, by default the last. `choose` gives a column of positions in the rows."""
    dim = dim_argument(name, dim, aliases)
    rows, along = rows_along(name, input, -1 if dim is None else dim)
    is_kept = flag(name, "keepdim", aliases.get("keepdims", keepdim))
    if not rows.shape[-1]:
        raise IndexError(f"{name}: dimension {along} of {describe(input)} has no elements")
    positions = choose(rows)
    values, indices = (
        restored(each, input, along) if is_kept else each.squeeze(-1)
        for each in (taken(rows, positions), positions)
    )
    target = layout.contiguous(values._access.layout.shape)
    return store_with_indices(
        name, out, primitives.copy(values, target), primitives.copy(indices, target), input
    )


def kthvalue(
    input: Tensor,
    k: SupportsIndex,
    dim: SupportsIndex | None = None,
    keepdim: bool = False,
    *,
    out: Any = None,
    **aliases: Unpack[Aliases],
) -> ValuesAndIndices:
    """The `k`-th least element along `dim`, by default the last, and its position. `k` counts from 1."""
    name, rank = "kthvalue", arguments.integer("kthvalue", "k", k)

    def choose(rows: Tensor) -> Tensor:
        arguments.ordered(name, input)
        if not 1 <= rank <= rows.shape[-1]:
            raise ShapeError(f"{name}: k, {rank}, must be from 1 to {rows.shape[-1]} for {describe(input)}")
        return first_in_order(rows, rank)[..., -1:]

    return _chosen(name, choose, input, dim, keepdim, out, aliases)


def _numbers_in(rows: Tensor) -> Tensor:
    """A column that says how many elements of each row are not NaN."""
    return (rows == rows).sum(-1, keepdim=True)


def _middle(name: str, rows: Tensor) -> Tensor:
    arguments.ordered(name, rows)
    order, length = order_of(keys_of(rows)), rows.shape[-1]
    middle = (length - 1) // 2
    if not rows.dtype.is_floating_point:
        return order[..., middle : middle + 1]
    numbers = _numbers_in(rows)  # which is also the rank of the first NaN
    if name == "nanmedian":
        return taken(order, where(numbers > ZERO, (numbers - ONE) >> ONE, middle))
    return taken(order, where(numbers < length, numbers, middle))


def _median(
    name: str, input: Tensor, dim: Any, keepdim: bool, out: Any, aliases: Aliases
) -> Tensor | ValuesAndIndices:
    if dim_argument(name, dim, aliases) is not None:
        return _chosen(name, partial(_middle, name), input, dim, keepdim, out, aliases)
    if keepdim or aliases or out is not None:
        raise TypeError(f"{name}: keepdim and out go only with a dim")
    arguments.ordered(name, input)
    row = input.reshape(-1)
    if not row.numel():
        nan = cast(input.new_full((), math.nan, dtype=dtypes.float32), input.dtype)
        return forms.derived_from(nan, input)
    value = taken(row, _middle(name, row))
    if not input.dtype.is_floating_point:
        return value.sum(dtype=input.dtype)
    # As a maximum of all the equal elements, it shares its derivative among them.
    return where(keys_of(row) == keys_of(value), row, literal(-math.inf)).amax()


@overload
def median(input: Tensor) -> Tensor: ...
@overload
def median(
    input: Tensor, dim: int = ..., keepdim: bool = False, *, out: Any = None, **aliases: Unpack[Aliases]
) -> ValuesAndIndices: ...
def median(
    input: Tensor, dim: Any = None, keepdim: bool = False, *, out: Any = None, **aliases: Unpack[Aliases]
) -> Tensor | ValuesAndIndices:
    """The middle element, or the lower of two; with `dim`, those along it and their indices. NaN wins."""
    return _median("median", input, dim, keepdim, out, aliases)


@overload
def nanmedian(input: Tensor) -> Tensor: ...
@overload
def nanmedian(
    input: Tensor, dim: int = ..., keepdim: bool = False, *, out: Any = None, **aliases: Unpack[Aliases]
) -> ValuesAndIndices: ...
def nanmedian(
    input: Tensor, dim: Any = None, keepdim: bool = False, *, out: Any = None, **aliases: Unpack[Aliases]
) -> Tensor | ValuesAndIndices:
    """The `median` of the elements that are not NaN."""
    return _median("nanmedian", input, dim, keepdim, out, aliases)


def _most_frequent(rows: Tensor) -> Tensor:
    arguments.ordered("mode", rows, takes_bool=True)
    order, ranks = order_of(keys_of(rows)), iota(rows.shape[-1], rows.device)
    ascending = taken(rows, order)
    earlier = taken(ascending, (ranks - ONE).clamp(min=0).expand(rows.shape))
    run_starts = scans.scan(ops.CUMMAX, where(ascending != earlier, ranks, ZERO), rows.ndim - 1)
    return taken(order, (ranks - run_starts).argmax(-1, keepdim=True))


def mode(
    input: Tensor,
    dim: SupportsIndex | None = None,
    keepdim: bool = False,
    *,
    out: Any = None,
    **aliases: Unpack[Aliases],
) -> ValuesAndIndices:
    """The least of the most frequent values along `dim`, by default the last, and its last position."""
    return _chosen("mode", _most_frequent, input, dim, keepdim, out, aliases)


def _shares(name: str, input: Tensor, q: Tensor | float) -> Tensor:
    """`q` as a tensor whose elements are from 0 to 1, even if its check fails."""
    if not isinstance(q, TensorBase):
        share = arguments.number(name, "q", q)
        if not 0 <= share <= 1:
            raise LazytError(f"{name}: q must be from 0 to 1, but got {share}")
        return forms.as_dtype(name, share, input.dtype, input.device)
    arguments.alike(name, input, q)
    if q.ndim > 1:
        raise ShapeError(f"{name}: q must be a number or a vector, but got {describe(q)}")
    is_valid, message = (q >= ZERO) & (q <= ONE), f"{name}: every q must be from 0 to 1"
    return primitives.checked(where(is_valid, q, ZERO), ~is_valid.all(), lambda: LazytError(message))


def _interpolated(rows: Tensor, ranks: Tensor, interpolation: str) -> Tensor:
    """The values at ranks that may lie between two elements."""
    order = order_of(keys_of(rows))

    def at(whole: Tensor) -> Tensor:
        return taken(rows, taken(order, cast(whole, dtypes.int64)))

    if interpolation == "nearest":
        return at(ranks.round())
    below, above = at(ranks.floor()), at(ranks.ceil())
    if interpolation in ("lower", "higher"):
        return below if interpolation == "lower" else above
    return lerp(below, above, 0.5 if interpolation == "midpoint" else cast(ranks.frac(), rows.dtype))


def _quantile(
    name: str, input: Tensor, q: Tensor | float, dim: Any, keepdim: bool, interpolation: str, aliases: Aliases
) -> Tensor:
    arguments.tensors(name, input)
    arguments.choice(name, "interpolation", interpolation, "linear", "lower", "higher", "midpoint", "nearest")
    dim, is_kept = dim_argument(name, dim, aliases), flag(name, "keepdim", aliases.get("keepdims", keepdim))
    rows, along = (input.reshape(-1), None) if dim is None else rows_along(name, input, dim)
    if input.dtype not in (dtypes.float32, dtypes.float64):
        raise DTypeError(f"{name}: expected float32 or float64, but got {describe(input)}")
    if not input.numel():
        raise ShapeError(f"{name}: {describe(input)} has no elements")
    shares, numbers, length = _shares(name, input, q), _numbers_in(rows), rows.shape[-1]
    wide = cast(shares, dtypes.float64 if length > _EXACT_IN_FLOAT32 else input.dtype).reshape(-1)
    ranks = wide * (numbers - ONE).clamp(min=0)
    if name == "quantile":
        ranks = where(numbers < length, length - 1, ranks)  # where a NaN is
    kept = [1 if along in (d, None) else size for d, size in enumerate(input.shape)]
    shape = (*(kept if is_kept else rows.shape[:-1]), *shares.shape)
    values = _interpolated(rows, ranks, interpolation).reshape(shape)
    if shares.ndim:
        values = forms.contiguous_result(values, input.dtype).movedim(-1, 0)
    return primitives.copy(values)


@explained
def quantile(
    input: Tensor,
    q: Tensor | float,
    dim: SupportsIndex | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The value below which a share `q` of the elements lie. A vector `q` adds a first dimension."""
    result = _quantile("quantile", input, q, dim, keepdim, interpolation, aliases)
    return forms.store_exactly("quantile", out, result, input, q)


@explained
def nanquantile(
    input: Tensor,
    q: Tensor | float,
    dim: SupportsIndex | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The `quantile` of the elements that are not NaN."""
    result = _quantile("nanquantile", input, q, dim, keepdim, interpolation, aliases)
    return forms.store_exactly("nanquantile", out, result, input, q)
