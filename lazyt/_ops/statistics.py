"""Reductions that are formulas over simpler ones: spread, norms and the log of a sum of exponentials."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

from lazyt._core.primitives import cast, elementwise
from lazyt._core.promotion import default_float
from lazyt._core.tape import derivative, is_recording
from lazyt._ops import arguments
from lazyt._ops.arguments import Ints, describe
from lazyt._ops.folds import Aliases, Fold, checked_fold
from lazyt._ops.forms import ONE, ZERO, store, store_exactly, widen
from lazyt._ops.logic import isinf, where
from lazyt._ops.singular_values import singular_norm
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["logsumexp", "norm", "std", "std_mean", "var", "var_mean"]


def root(total: Tensor, degree: float = 2) -> Tensor:
    """A root of a sum of powers. Zero goes round it, so that the derivative there is 0 and not NaN."""
    is_zero = total == ZERO
    safe = where(is_zero, ONE, total)
    return where(is_zero, ZERO, safe.sqrt() if degree == 2 else safe ** (1 / degree))


def _variance_and_mean(
    name: str,
    input: Tensor,
    dim: Any,
    unbiased: bool | None,
    keepdim: bool,
    correction: float | None,
    aliases: Aliases,
) -> tuple[Tensor, Callable[[], Tensor]]:
    """The variance, still widened, and a function that gives the mean to the callers that want it."""
    if isinstance(dim, bool) and unbiased is None:  # var(x, False)
        dim, unbiased = None, dim
    fold = checked_fold(name, input, dim, keepdim, aliases)
    arguments.floating(name, input)
    if correction is None:
        correction = unbiased is None or arguments.flag(name, "unbiased", unbiased)
    elif unbiased is not None:
        raise TypeError(f"{name}: give unbiased or correction, not both")
    lost, x = float(arguments.number(name, "correction", correction)), widen(input)
    if isinstance(fold.length, int):
        freedom: float | Tensor = max(fold.length - lost, 0)
    else:
        freedom = cast(elementwise(ops.MAXIMUM, cast(fold.length, dtypes.float64) - lost, ZERO), x.dtype)
    mean = fold.mean(x, keepdim=True)
    centred = x - mean
    return fold(ops.SUM, centred * centred) / freedom, lambda: cast(fold.shaped(mean), input.dtype)


def var(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The variance over `dim` or of everything. The divisor is the count less `correction`, by default 1."""
    result, _ = _variance_and_mean("var", input, dim, unbiased, keepdim, correction, aliases)
    return store("var", out, cast(result, input.dtype), input)


def std(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The square root of `var`."""
    variance, _ = _variance_and_mean("std", input, dim, unbiased, keepdim, correction, aliases)
    return store("std", out, cast(root(variance), input.dtype), input)


def var_mean(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    **aliases: Unpack[Aliases],
) -> tuple[Tensor, Tensor]:
    """`var` and `mean` together."""
    variance, mean = _variance_and_mean("var_mean", input, dim, unbiased, keepdim, correction, aliases)
    return cast(variance, input.dtype), mean()


def std_mean(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    **aliases: Unpack[Aliases],
) -> tuple[Tensor, Tensor]:
    """`std` and `mean` together."""
    variance, mean = _variance_and_mean("std_mean", input, dim, unbiased, keepdim, correction, aliases)
    return cast(root(variance), input.dtype), mean()


def logsumexp(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """`log(sum(exp(input)))` over `dim`, without overflow on the way."""
    fold = checked_fold("logsumexp", input, dim, keepdim, aliases)
    arguments.real_valued("logsumexp", input)
    dtype = input.dtype if input.dtype.is_floating_point else default_float()
    x = cast(input, dtypes.widened(dtype))
    peak = fold(ops.AMAX, x.detach(), keepdim=True)
    shift = where(isinf(peak), ZERO, peak)  # an infinite peak less itself would be NaN
    total = fold(ops.SUM, (x - shift).exp())
    return store("logsumexp", out, cast(total.log() + fold.shaped(shift), dtype), input)


@derivative(x=lambda g: g.new_zeros(g.shape))
def _ones_unless_zero(x: Tensor) -> Tensor:
    return cast(x != ZERO, x.dtype)


@derivative(x=lambda g: g)
def guarded(x: Tensor, eps: float) -> Tensor:
    """A divisor raised to at least `eps`. As in PyTorch, its gradient goes on as if it had not been."""
    return elementwise(ops.MAXIMUM, x, eps)


def vector_norm(fold: Fold, x: Tensor, p: float) -> Tensor:
    """The `p`-norm of `x`, which is float32 or float64."""
    if abs(p) == math.inf:
        return fold.unless_empty(fold(ops.AMAX if p > 0 else ops.AMIN, abs(x)), x, ShapeError)
    if p == 2:
        return root(fold(ops.SUM, x * x))
    if p == 1:
        return fold(ops.SUM, abs(x))
    if p == 0:
        return fold(ops.SUM, _ones_unless_zero(x) if is_recording(x) else cast(x != ZERO, x.dtype))
    sizes = abs(x)
    if p < 2 and is_recording(x):  # a power's slope or curvature is infinite at 0, where a norm's counts as 0
        sizes = where(x == ZERO, ZERO, sizes)
    total = fold(ops.SUM, sizes**p)
    return fold.unless_empty(total, x, ShapeError) ** (1 / p) if p < 0 else root(total, p)


def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Ints | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The vector `p`-norm over `dim` or of everything. "fro" is Euclidean, and "nuc" is a matrix norm."""
    fold = checked_fold("norm", input, dim, keepdim, aliases)
    dtype = arguments.dtype_or("norm", dtype, arguments.floating("norm", input))
    if not dtypes.is_lossless(input.dtype, dtype):
        raise DTypeError(f"norm: {describe(input)} cannot be narrowed to {dtype.name}")
    if isinstance(p, str | None):
        if p == "nuc":
            return store_exactly("norm", out, singular_norm(fold, cast(input, dtype), p), input)
        arguments.choice("norm", "p, if it is no number,", p, "fro", "nuc", None)
        p = 2
    result = vector_norm(fold, cast(input, dtypes.widened(dtype)), arguments.number("norm", "p", p))
    return store_exactly("norm", out, cast(result, dtype), input)
