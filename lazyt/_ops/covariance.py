"""Covariance and correlation of variables that are the rows of a matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._core import primitives
from lazyt._core.primitives import cast
from lazyt._core.promotion import default_float
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.forms import ONE, ZERO
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import Category, DType
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["corrcoef", "cov"]


def _observations(name: str, input: Tensor) -> tuple[Tensor, DType]:
    """`input` as a matrix, and the dtype of its statistics."""
    if len(layout_of(name, input).shape) > 2:
        raise ShapeError(f"{name}: expected at most 2 dimensions, but got {describe(input)}")
    arguments.real_valued(name, input)
    arguments.not_bool(name, input)
    matrix = input if input.ndim == 2 else input.reshape(1, input.numel())
    return matrix, input.dtype if input.dtype.is_floating_point else default_float()


def _weights(role: str, weights: Tensor, category: Category, x: Tensor) -> Tensor:
    arguments.same_device("cov", x, weights)
    if weights.ndim > 1 or weights.numel() != x.shape[1]:
        raise ShapeError(
            f"cov: expected {x.shape[1]} {role}, one for each column, but got {describe(weights)}"
        )
    if weights.dtype.category is not category:
        raise DTypeError(
            f"cov: {role} must have a dtype of kind {category.name.lower()}: got {describe(weights)}"
        )
    return primitives.checked(
        weights, (weights < ZERO).any(), lambda: LazytError(f"cov: {role} cannot be negative")
    )


def _scatter(x: Tensor) -> Tensor:
    """The sums of products of each two rows' deviations from their means."""
    centred = x - x.mean(1, keepdim=True)
    return centred @ centred.t()


@explained
def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """The covariance matrix of the rows. Each column counts `fweights` times, with importance `aweights`."""
    x, dtype = _observations("cov", input)
    correction = arguments.integer("cov", "correction", correction)
    given = [] if fweights is None else [_weights("fweights", fweights, Category.INTEGER, x)]
    if aweights is not None:
        given.append(_weights("aweights", aweights, Category.FLOAT, x))
        dtype = dtypes.promote(x.dtype, aweights.dtype)
    x = cast(x, dtypes.widened(dtype))
    if not given:
        return cast(_scatter(x) / max(x.shape[1] - correction, 0), dtype).squeeze()

    # As in PyTorch, float32 weights add up in float32 beside float64 observations too.
    own = x.dtype if aweights is None else dtypes.widened(aweights.dtype)
    *others, last = [cast(each, own) for each in given]
    weights = others[0] * last if others else last
    total = weights.sum()
    if weights.numel():
        total = primitives.checked(total, total == ZERO, lambda: LazytError("cov: the weights sum to zero"))
    lost = correction if aweights is None or not correction else (weights * last).sum() * correction / total
    centred = x - (x * weights).sum(1, keepdim=True) / total
    freedom = primitives.elementwise(ops.MAXIMUM, total - lost, ZERO)
    return cast(centred @ (centred * weights).t() / freedom, dtype).squeeze()


@explained
def corrcoef(input: Tensor) -> Tensor:
    """The matrix of Pearson's correlation coefficients of the rows."""
    x, dtype = _observations("corrcoef", input)
    products = _scatter(cast(x, dtypes.widened(dtype)))
    spread = products.diagonal().sqrt()
    # A single row is divided by itself, which is exact. Other quotients can round to beyond 1.
    ratios = products / products if len(x) == 1 else products / spread.unsqueeze(1) / spread
    return cast(ratios.clamp(literal(-1), ONE), dtype).squeeze()
