"""Counting the elements that fall in each bin."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from lazyt._core import primitives, writes
from lazyt._core.primitives import cast, iota
from lazyt._core.promotion import check_size
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms
from lazyt._ops.arguments import describe, flag, number
from lazyt._ops.forms import ONE, ZERO, store_pair
from lazyt._ops.joining import stack
from lazyt._ops.logic import where
from lazyt._ops.searching import search
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.dtypes import Category, DType
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.layout import Layout

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["bincount", "histc", "histogram", "histogramdd"]


class Histogram(NamedTuple):
    """What each bin holds, and the edges between the bins."""

    hist: Tensor
    bin_edges: Tensor


class JointHistogram(NamedTuple):
    """What each bin holds, and the edges between the bins for each dimension."""

    hist: Tensor
    bin_edges: tuple[Tensor, ...]


def _tally(name: str, bins: Tensor, count: int, weights: Tensor | None, dtype: DType) -> Tensor:
    """The total in each of `count` bins. `bins` are int64 up to `count`, which stands for no bin."""
    addends = forms.as_dtype(name, ONE, dtypes.int64, bins.device) if weights is None else weights
    totals = primitives.full(layout.contiguous((count + 1,)), ZERO, addends.dtype, bins.device, name)
    writes.put(name, primitives.view(totals, Layout((len(bins),), (0,))), bins, addends, ops.ADD)
    return primitives.copy(forms.keep_failures(totals, [bins, addends])[:count], dtype=dtype)


@explained
def bincount(input: Tensor, weights: Tensor | None = None, minlength: SupportsIndex = 0) -> Tensor:
    """How often each of 0, 1, ... occurs, or the sum of its `weights`. The call reads the greatest."""
    name, least_count = "bincount", arguments.integer("bincount", "minlength", minlength)
    arguments.same_device(name, input, input if weights is None else weights)
    if input.dtype.category is not Category.INTEGER:
        raise DTypeError(f"{name}: expected integers, but got {describe(input)}")
    if input.ndim != 1 or (weights is not None and weights.shape != input.shape):
        given = describe(input) if weights is None else describe(input, weights)
        raise ShapeError(f"{name}: expected a vector, and weights of its shape or none, but got {given}")
    if least_count < 0:
        raise ShapeError(f"{name}: minlength must not be negative, but got {least_count}")
    if not input.numel():
        return input.new_zeros(least_count, dtype=dtypes.int64)
    bins = cast(input, dtypes.int64)
    least, greatest = stack([bins.amin(), bins.amax()]).tolist()
    if least < 0:
        raise LazytError(f"{name}: no element may be negative, but one is {least}")
    count = max(greatest + 1, least_count)
    if weights is None:
        return _tally(name, bins, count, None, dtypes.int64)
    arguments.real_valued(name, weights)
    dtype = dtypes.float32 if weights.dtype is dtypes.float32 else dtypes.float64
    return _tally(name, bins, count, cast(weights, dtype), dtype)


def _bin_count(name: str, bins: Any) -> int:
    count = arguments.integer(name, "bins", bins)
    if count < 1:
        raise ShapeError(f"{name}: there must be at least one bin, but got {count}")
    return count


def _limits(name: str, values: Tensor, given: Sequence[float] | None, margin: float) -> tuple[Tensor, Tensor]:
    """The outer edges as 0-dim tensors: the `given` pair or the extremes, moved apart if they are equal."""
    if given is None and values.numel():
        least, greatest = values.amin(), values.amax()
        spread, message = (least == greatest) * margin, f"{name}: the range of the elements is not finite"
        is_finite = least.isfinite() & greatest.isfinite()
        return primitives.checked(least - spread, ~is_finite, lambda: LazytError(message)), greatest + spread
    low, high = (float(number(name, "a limit", each)) for each in given or (0, 1))
    if not -math.inf < low <= high < math.inf:
        raise LazytError(f"{name}: from {low} to {high} is no finite range")
    margin *= low == high
    return values.new_full((), low - margin), values.new_full((), high + margin)


def _scale(low: Tensor, high: Tensor) -> Tensor:
    """A power of two, which changes no rounding, that keeps a vast range from overflowing."""
    return where(high - low > 2.0**64, low.new_full((), 2.0**-64), 1)


@explained
def histc(
    input: Tensor, bins: SupportsIndex = 100, min: float = 0, max: float = 0, *, out: Tensor | None = None
) -> Tensor:
    """How many elements fall in each of equal `bins` from `min` to `max`, or if those agree, over all."""
    name, count, dtype = "histc", _bin_count("histc", bins), arguments.floating("histc", input)
    values, given = forms.widen(input).reshape(-1), (number(name, "min", min), number(name, "max", max))
    low, high = _limits(name, values, None if given[0] == given[1] else given, 1.0)
    scale = _scale(low, high)
    shares = (values * scale - low * scale) * count / (high * scale - low * scale)
    # Equal limits may be too large for the margin to part them.
    places = cast(where(low < high, shares, count // 2), dtypes.int64).clamp(0, count - 1)
    places = where((values >= low) & (values <= high), places, count)
    return forms.store_exactly(name, out, _tally(name, places, count, None, dtype), input)


def _even_edges(low: Tensor, high: Tensor, count: int) -> Tensor:
    """Each half counts from its own end, so that both ends are exact. An edge rounds once after the step."""
    position, scale = iota(count + 1, low.device), _scale(low, high)
    step = cast((high * scale - low * scale) / count, dtypes.float64)
    rise, fall = position * step / scale, (position - count) * step / scale
    edges = where(position < (count + 1) // 2, rise + low, fall + high)
    return cast(edges, low.dtype)


def _edges(name: str, values: Tensor, bins: Any, limits: Sequence[float] | None) -> Tensor:
    if not isinstance(bins, TensorBase):
        low, high = _limits(name, forms.widen(values), limits, 0.5)
        return cast(_even_edges(low, high, _bin_count(name, bins)), values.dtype)
    given: Tensor = bins  # type: ignore[assignment]
    if limits is not None:
        raise TypeError(f"{name}: give the edges of the bins or a range, not both")
    arguments.alike(name, values, given)
    if given.ndim != 1 or len(given) < 2:
        raise ShapeError(f"{name}: the edges must be a vector of at least two, but got {describe(given)}")
    return given


def _joint(
    name: str,
    points: Tensor,
    bins: Sequence[Any],
    limits: Sequence[float] | None,
    weight: Tensor | None,
    density: bool,
) -> JointHistogram:
    """`points` is a matrix with a column for each of `bins`."""
    dtype = arguments.floating(name, points)
    if limits is not None and not isinstance(limits, tuple | list):
        raise TypeError(f"{name}: range must be a tuple of numbers, not {arguments.type_name(limits)}")
    if limits is not None and len(limits) != 2 * len(bins):
        raise ShapeError(f"{name}: range must have {2 * len(bins)} numbers, but got {len(limits)}")
    if weight is not None:
        arguments.alike(name, points, weight)
        if weight.numel() != len(points):
            raise ShapeError(f"{name}: expected {len(points)} weights, but got {describe(weight)}")
        weight = forms.widen(weight).reshape(-1)
    edges, places = [], points.new_zeros(len(points), dtype=dtypes.int64)
    is_inside = places.new_full(places.shape, bool(bins), dtype=dtypes.bool)
    for d, values in enumerate(points.unbind(1)):
        axis = _edges(name, values, bins[d], limits and limits[2 * d : 2 * d + 2])
        count = len(axis) - 1
        places = places * count + (search(axis, values, right=True) - ONE).clamp(0, count - 1)
        is_inside = is_inside & (values >= axis[0]) & (values <= axis[-1])
        edges.append(axis)
    shape = tuple([len(axis) - 1 for axis in edges])
    check_size(name, shape)
    total = math.prod(shape)
    hist = _tally(name, where(is_inside, places, total), total, weight, dtypes.widened(dtype)).view(shape)
    if flag(name, "density", density):
        hist = hist / hist.sum()
        for d, axis in enumerate(edges):
            hist = hist / (forms.widen(axis[1:]) - axis[:-1]).view(-1, *[1] * (len(edges) - d - 1))
    return JointHistogram(primitives.copy(hist, dtype=dtype), tuple(edges))


@explained
def histogram(
    input: Tensor,
    bins: SupportsIndex | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
    out: Any = None,
) -> Histogram:
    """The count or `weight` in each bin, and the edges. `bins` gives those, or how many divide `range`."""
    arguments.tensors("histogram", input)
    hist, (edges,) = _joint("histogram", input.reshape(input.numel(), 1), [bins], range, weight, density)
    return Histogram(*store_pair("histogram", out, hist, primitives.copy(edges), input, may_replace=True))


@explained
def histogramdd(
    input: Tensor,
    bins: SupportsIndex | Sequence[SupportsIndex] | Sequence[Tensor],
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> JointHistogram:
    """The `histogram` of points whose coordinates lie along the last dimension."""
    name, shape = "histogramdd", arguments.layout_of("histogramdd", input).shape
    if len(shape) < 2:
        raise ShapeError(f"{name}: expected at least 2 dimensions, but got {describe(input)}")
    arguments.check_rank(name, shape[-1])
    each = bins if isinstance(bins, tuple | list) else [bins] * shape[-1]
    if len(each) != shape[-1]:
        raise ShapeError(f"{name}: expected bins for each of {shape[-1]} coordinates, but got {len(each)}")
    if weight is not None and arguments.layout_of(name, weight).shape != shape[:-1]:
        raise ShapeError(f"{name}: the weight must have shape {shape[:-1]}, but got {describe(weight)}")
    return _joint(name, input.reshape(math.prod(shape[:-1]), shape[-1]), each, range, weight, density)
