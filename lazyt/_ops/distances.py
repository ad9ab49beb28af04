"""Distances by a p-norm, and limiting a norm."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core import primitives
from lazyt._core.primitives import cast, elementwise
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.folds import checked_fold, fold_of
from lazyt._ops.forms import ONE, ZERO, contiguous_result, store_exactly, widen
from lazyt._ops.products import matrix_product
from lazyt._ops.signatures import explained
from lazyt._ops.statistics import root, vector_norm
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["cdist", "dist", "renorm"]

_FEW_POINTS = 25  # PyTorch's limit for taking Euclidean distances term by term
_IF_MANY, _ALWAYS = "use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist"
_COMPUTE_MODES = (_IF_MANY, _ALWAYS, "donot_use_mm_for_euclid_dist")
_RENORM_MARGIN = literal(1e-7)


def difference(name: str, x: Tensor, y: Tensor) -> tuple[Tensor, dtypes.DType]:
    """`x - y` without rounding to a half, and the dtype to which the two promote."""
    arguments.same_device(name, x, y)
    dtype = primitives.result_type(x, y)
    arguments.not_bool(name, x, y)
    return elementwise(ops.SUB, x, y, name=name, dtype=dtypes.widened(dtype)), dtype


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of `input - other`."""
    gaps, dtype = difference("dist", input, other)
    arguments.floating("dist", gaps)
    fold = checked_fold("dist", gaps, None, False, {})
    return cast(vector_norm(fold, gaps, arguments.number("dist", "p", p)), dtype)


def metric_order(name: str, p: float) -> float:
    """The order of a distance between points."""
    if not (p := arguments.number(name, "p", p)) >= 0:
        raise LazytError(f"{name}: p must be at least 0, not {p}")
    return p


def lengths(name: str, gaps: Tensor, p: float) -> Tensor:
    """The `p`-norms along the last dimension. Points without coordinates coincide in every norm."""
    if gaps.dtype not in (dtypes.float32, dtypes.float64):
        raise DTypeError(f"{name}: expected float32 or float64, but got {gaps.dtype.name}")
    fold = fold_of(name, gaps, (gaps.ndim - 1,), keepdim=False)
    return vector_norm(fold, gaps, 1 if p == math.inf and not fold.length else p)


def _euclidean_by_product(x1: Tensor, x2: Tensor) -> Tensor:
    """From `|a|**2 + |b|**2 - 2 * dot(a, b)`, which is fast but cancels for close points."""
    first, second = [widen(x).square().sum(-1, keepdim=True) for x in (x1, x2)]
    squares = matrix_product("cdist", x1, x2.mT) * literal(-2) + first + second.mT
    return root(elementwise(ops.MAXIMUM, squares, ZERO))


@explained
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = _IF_MANY) -> Tensor:
    """The `p`-norm distance between each row of `x1` and each row of `x2`, for batches of matrices too."""
    arguments.alike("cdist", x1, x2)
    dtype, p = arguments.floating("cdist", x1), metric_order("cdist", p)
    if not isinstance(compute_mode, str) or compute_mode not in _COMPUTE_MODES:
        raise ValueError(
            f"cdist: compute_mode must be one of {_COMPUTE_MODES}, not {arguments.shown(compute_mode)}"
        )
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ShapeError(f"cdist: expected matrices with equally long rows, but got {describe(x1, x2)}")
    layout.broadcast_shapes("cdist", x1.shape[:-2], x2.shape[:-2])
    has_many = max(x1.shape[-2], x2.shape[-2]) > _FEW_POINTS
    if p == 2 and (compute_mode == _ALWAYS or (compute_mode == _IF_MANY and has_many)):
        return contiguous_result(_euclidean_by_product(x1, x2), dtype)
    return lengths("cdist", x1.unsqueeze(-2) - x2.unsqueeze(-3), p)


def renorm(
    input: Tensor, p: float, dim: SupportsIndex, maxnorm: float, *, out: Tensor | None = None
) -> Tensor:
    """Each slice along `dim` scaled down, if need be, to a `p`-norm of `maxnorm`."""
    shape = layout_of("renorm", input).shape
    p, limit = arguments.number("renorm", "p", p), float(arguments.number("renorm", "maxnorm", maxnorm))
    if not (p > 0 and limit >= 0):
        raise LazytError(f"renorm: p must be positive and maxnorm at least 0, but they are {p} and {limit}")
    if len(shape) < 2:
        raise ShapeError(f"renorm: expected at least 2 dimensions, but got {describe(input)}")
    dim, dtype = arguments.dimension("renorm", dim, shape), arguments.floating("renorm", input)
    x = widen(input)
    norms = vector_norm(fold_of("renorm", x, [d for d in range(len(shape)) if d != dim]), x, p)
    factors = elementwise(ops.WHERE, norms > limit, elementwise(ops.DIV, limit, norms + _RENORM_MARGIN), ONE)
    return store_exactly("renorm", out, contiguous_result(x * factors, dtype), aligned=(input,))
