"""Indexed writes that combine all the values that meet in one place."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core import evaluation, primitives, writes
from lazyt._core.primitives import Operand, cast, elementwise
from lazyt._ops import arguments, forms, gathers, views
from lazyt._ops.arguments import describe
from lazyt._ops.forms import ONE
from lazyt._ops.places import Places
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import DTypeError
from lazyt.ir.graph import literal
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["index_reduce", "scatter_reduce"]

# How two values combine, and the fold whose identity stands in for a value that is left out.
_REDUCTIONS = {
    "sum": (ops.ADD, ops.SUM),
    "mean": (ops.ADD, ops.SUM),
    "prod": (ops.MUL, ops.PROD),
    "amax": (ops.MAXIMUM, ops.AMAX),
    "amin": (ops.MINIMUM, ops.AMIN),
}


def _reduced(places: Places, values: Tensor, reduce: str, include_self: bool) -> Tensor:
    """A contiguous copy of the tensor that `places` lie in, with `values` combined there."""
    name, input, (combine, fold) = places.name, places.input, _REDUCTIONS[reduce]
    offsets, shape = places.checked_offsets(), input._access.layout.shape

    def put(destination: Tensor, new: Operand, combine: Op | None) -> None:
        places._replace(input=destination).write_at(
            offsets, forms.as_value_for(name, destination, new), combine
        )

    result = primitives.copy(input)
    if not include_self:
        put(result, literal(ops.identity(fold, input.dtype)), None)
    put(result, values, combine)
    if reduce == "mean":
        counts = primitives.full(layout.contiguous(shape), int(include_self), dtypes.int64, input.device)
        put(counts, ONE, ops.ADD)
        counts = elementwise(ops.MAXIMUM, counts, ONE)
        means = (
            result // counts
            if input.dtype.category <= dtypes.Category.INTEGER
            else forms.widen(result) / counts
        )
        result = cast(means, input.dtype)
    return forms.keep_failures(result, [offsets, values] if places.origins.size else [])


def _check(name: str, input: Tensor, source: Tensor, reduce: str, include_self: bool) -> None:
    arguments.tensors(name, input, source)
    arguments.choice(
        name, "reduce", reduce, *[each for each in _REDUCTIONS if each != "sum" or "scatter" in name]
    )
    arguments.flag(name, "include_self", include_self)
    if reduce in ("amax", "amin"):
        arguments.real_valued(name, input)
    if reduce == "mean" and input.dtype is dtypes.bool:
        raise DTypeError(f"{name}: the mean is not defined for {describe(input)}")


_Locate = Callable[[str, "Tensor", SupportsIndex, "Tensor", "Tensor"], tuple[Places, "Tensor"]]


def _on_copy(
    name: str,
    locate: _Locate,
    input: Tensor,
    dim: SupportsIndex,
    index: Tensor,
    source: Tensor,
    reduce: str,
    include_self: bool,
) -> Tensor:
    _check(name, input, source, reduce, include_self)
    shape = input._access.layout.shape
    places, values = locate(name, primitives.copy(input, layout.contiguous(shape)), dim, index, source)
    result = _reduced(places, values, reduce, include_self)
    return result if result.shape == shape else views.view(result, shape)


def _in_place(
    name: str,
    locate: _Locate,
    input: Tensor,
    dim: SupportsIndex,
    index: Tensor,
    source: Tensor,
    reduce: str,
    include_self: bool,
) -> Tensor:
    _check(name, input, source, reduce, include_self)
    if include_self and reduce != "mean":
        gathers.write_places(*locate(name, input, dim, index, source), _REDUCTIONS[reduce][0], source)
        return input
    # Several steps go through a copy, so that a bad index fails them as one write.
    with evaluation.lock:
        result = _on_copy(name, locate, input, dim, index, source, reduce, include_self)
        return writes.update(name, input, result, others=(source,))


def scatter_reduce(
    input: Tensor,
    dim: SupportsIndex,
    index: Tensor,
    src: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """As `scatter`, with the "sum", "prod", "mean", "amax" or "amin" of the values that meet in a place."""
    result = _on_copy("scatter_reduce", gathers.elements_for, input, dim, index, src, reduce, include_self)
    return forms.store_exactly("scatter_reduce", out, result, src, aligned=(input,))


def scatter_reduce_(
    input: Tensor, dim: SupportsIndex, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter_reduce` in place."""
    return _in_place("scatter_reduce_", gathers.elements_for, input, dim, index, src, reduce, include_self)


def index_reduce(
    input: Tensor,
    dim: SupportsIndex,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """As `index_add`, with the "prod", "mean", "amax" or "amin" of the slices that meet in a place."""
    result = _on_copy("index_reduce", gathers.slices_for, input, dim, index, source, reduce, include_self)
    return forms.store_exactly("index_reduce", out, result, source, aligned=(input,))


def index_reduce_(
    input: Tensor,
    dim: SupportsIndex,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """`index_reduce` in place."""
    return _in_place("index_reduce_", gathers.slices_for, input, dim, index, source, reduce, include_self)
