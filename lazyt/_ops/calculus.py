"""Differences, derivatives and integrals of sampled functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from lazyt._core import primitives
from lazyt._core.primitives import cast
from lazyt._core.promotion import default_float
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, views
from lazyt._ops.arguments import Ints, describe, layout_of
from lazyt._ops.forms import ZERO, contiguous_result, store, widen
from lazyt._ops.joining import cat
from lazyt.ir import dtypes, layout
from lazyt.ir.dtypes import Category, DType
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["cumulative_trapezoid", "diff", "gradient", "trapezoid", "trapz"]

_HALF = literal(0.5)


def _neighbours(x: Tensor, dim: int, distance: int = 1) -> tuple[Tensor, Tensor]:
    """Views of the earlier and the later element of each pair that lies `distance` apart."""
    count = max(x.shape[dim] - distance, 0)
    return views.part(x, dim, 0, count), views.part(x, dim, distance if count else 0, count)


def _steps(x: Tensor, dim: int, distance: int = 1) -> Tensor:
    earlier, later = _neighbours(x, dim, distance)
    return later ^ earlier if x.dtype is dtypes.bool else later - earlier


def _fractional(*operands: Tensor) -> DType:
    dtype = primitives.result_type(*operands)
    return dtype if dtype.category >= Category.FLOAT else default_float()


def diff(
    input: Tensor,
    n: SupportsIndex = 1,
    dim: SupportsIndex = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    *,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it along `dim`, `n` times over. `prepend` and `append` join first."""
    shape, order = layout_of("diff", input).shape, arguments.integer("diff", "n", n)
    if not shape or order < 0:
        raise ShapeError(f"diff: cannot take differences of order {order} of {describe(input)}")
    dim = arguments.dimension("diff", dim if axis is None else axis, shape)
    pieces = [each for each in (prepend, input, append) if each is not None]
    arguments.same_device("diff", *pieces)
    for piece in pieces:
        if piece.ndim != len(shape) or any(
            size != shape[d] for d, size in enumerate(piece.shape) if d != dim
        ):
            raise ShapeError(f"diff: {describe(input, piece)} differ outside dimension {dim}")
    result = cat(pieces, dim) if order and pieces[1:] else input
    order = min(order, result.shape[dim])
    arguments.at_most("diff", order, "differences", arguments.MAX_STEPS)
    for _ in range(order):
        result = _steps(result, dim)
    return store("diff", out, primitives.copy(input) if result is input else result, *pieces)


def _along(vector: Tensor, dim: int, rank: int) -> Tensor:
    return vector.view([len(vector) if d == dim else 1 for d in range(rank)])


def _even_gradient(y: Tensor, dim: int, step: float, edge_order: int) -> list[Tensor]:
    def at(position: int) -> Tensor:
        return y.narrow(dim, position, 1)

    first, last = at(1) - at(0), at(-1) - at(-2)
    if edge_order == 2:
        first = first + (first - (at(2) - at(1))) * _HALF
        last = last + (last - (at(-2) - at(-3))) * _HALF
    return [first / step, _steps(y, dim, 2) / step * _HALF, last / step]


def _uneven_gradient(y: Tensor, dim: int, x: Tensor, edge_order: int) -> list[Tensor]:
    """The slopes of the parabola through each three neighbours, by divided differences."""

    def at(z: Tensor, position: int) -> Tensor:
        return z.narrow(dim, position, 1)

    widths = _steps(x, dim)
    slopes = _steps(y, dim) / widths
    bends = _steps(slopes, dim) / _steps(x, dim, 2)
    first, last = at(slopes, 0), at(slopes, -1)
    if edge_order == 2:
        first, last = first - at(bends, 0) * at(widths, 0), last + at(bends, -1) * at(widths, -1)
    return [first, _neighbours(slopes, dim)[0] + bends * _neighbours(widths, dim)[0], last]


def _gradient(input: Tensor, dim: int, spacing: Any, edge_order: int, is_listed: bool) -> Tensor:
    size = input.shape[dim]
    if size <= edge_order:
        raise ShapeError(
            f"gradient: dimension {dim} of {describe(input)} is too short for order {edge_order}"
        )
    if is_listed and isinstance(spacing, TensorBase):
        x: Any = spacing
        arguments.same_device("gradient", input, x)
        if x.shape != (size,):
            raise ShapeError(
                f"gradient: expected {size} coordinates for dimension {dim}, but got {describe(x)}"
            )
        dtype = _fractional(input, x)
        y, x = [cast(each, dtypes.widened(dtype)) for each in (input, _along(x, dim, input.ndim))]
        pieces = _uneven_gradient(y, dim, x, edge_order)
    else:
        step, dtype = arguments.number("gradient", "spacing", spacing), _fractional(input)
        pieces = _even_gradient(cast(input, dtypes.widened(dtype)), dim, step, edge_order)
    return cat([cast(piece, dtype) for piece in pieces], dim)


def gradient(
    input: Tensor,
    *,
    spacing: float | Sequence[float] | Sequence[Tensor] | None = None,
    dim: Ints | None = None,
    axis: Ints | None = None,
    edge_order: int = 1,
) -> tuple[Tensor, ...]:
    """The derivative along each of `dim` or along all, by central differences and one-sided ones at the ends.

    `spacing` is one step for all, or for each dimension a step or a vector of coordinates.
    """
    shape, dim = layout_of("gradient", input).shape, dim if axis is None else axis
    if input.dtype in (dtypes.bool, dtypes.uint8):
        raise DTypeError(f"gradient: expected a signed dtype, but got {describe(input)}")
    if arguments.integer("gradient", "edge_order", edge_order) not in (1, 2):
        raise LazytError(f"gradient: edge_order must be 1 or 2, not {edge_order}")
    dims = range(len(shape)) if dim is None else arguments.dimensions("gradient", dim, shape)
    is_listed = isinstance(spacing, list | tuple)
    spacings: Any = spacing if is_listed else [1 if spacing is None else spacing] * len(dims)
    if len(spacings) != len(dims):
        raise ShapeError(
            f"gradient: expected {len(dims)} spacings for shape {shape}, but got {len(spacings)}"
        )
    return tuple(
        [_gradient(input, d, each, edge_order, is_listed) for d, each in zip(dims, spacings, strict=True)]
    )


def _integrand(name: str, y: Tensor, x: Tensor | None, dx: float | None, dim: SupportsIndex) -> int:
    """Check an integral's arguments, and give its dimension."""
    operands = (y,) if x is None else (y, x)
    arguments.same_device(name, *operands)
    if x is not None and dx is not None:
        raise TypeError(f"{name}: give x or dx, not both")
    if not y.ndim:
        raise IndexError(f"{name}: a 0-dim tensor has no dimension to integrate along")
    arguments.not_bool(name, *operands)
    return arguments.dimension(name, dim, y._access.layout.shape)


def _width(name: str, dx: float | None) -> float:
    return 1.0 if dx is None else float(arguments.number(name, "dx", dx))


def _areas(name: str, y: Tensor, x: Tensor | None, dx: float | None, dim: int) -> tuple[Tensor, DType]:
    """The area of each trapezoid, and the dtype of their sum."""
    left, right = _neighbours(widen(y), dim)
    if x is None:
        return (left + right) * (_width(name, dx) / 2), _fractional(y)
    if x.ndim == 1 and len(x) != y.shape[dim]:
        raise ShapeError(f"{name}: expected {y.shape[dim]} coordinates, but got {describe(x)}")
    x = _along(x, dim, y.ndim) if x.ndim == 1 else x.view(*[1] * (y.ndim - x.ndim), *x.shape)
    widths = _steps(widen(x), dim)
    layout.broadcast_shapes(name, left._access.layout.shape, widths._access.layout.shape)
    return (left + right) * widths * _HALF, _fractional(y, x)


def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: SupportsIndex = -1
) -> Tensor:
    """The integral along `dim` by the trapezoidal rule, over coordinates `x` or in steps of `dx`, or of 1."""
    dim = _integrand("trapezoid", y, x, dx, dim)
    if not y.shape[dim]:
        rest = layout.contiguous((*y.shape[:dim], *y.shape[dim + 1 :]))
        return primitives.full(rest, ZERO, y.dtype, y.device)
    if x is None:  # PyTorch's formula, in which small integers are summed as int64
        wide = widen(y)
        ends = wide.select(dim, 0) + wide.select(dim, -1)
        return cast((wide.sum(dim) - ends * _HALF) * _width("trapezoid", dx), _fractional(y))
    areas, dtype = _areas("trapezoid", y, x, dx, dim)
    return cast(areas.sum(dim), dtype)


trapz = trapezoid


def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: SupportsIndex = -1
) -> Tensor:
    """`trapezoid` up to each point but the first."""
    dim = _integrand("cumulative_trapezoid", y, x, dx, dim)
    areas, dtype = _areas("cumulative_trapezoid", y, x, dx, dim)
    return contiguous_result(areas.cumsum(dim), dtype)
