"""The normal distribution, and the inverse and scaled forms of the error function."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lazyt._ops import forms
from lazyt._ops.forms import ONE, apply_to_tensors, composite
from lazyt._ops.functions import erfc, log, log1p, refuse_halves
from lazyt._ops.logic import where
from lazyt.ir import ops
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["erfinv"]

_HALF, _ROOT_OF_HALF = literal(0.5), literal(math.sqrt(0.5))


def erfinv(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `erf`."""
    return apply_to_tensors("erfinv", ops.ERFINV, input, out=out)


def erfcx(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`exp(input**2) * erfc(input)`, without overflow on the way."""
    return apply_to_tensors("erfcx", ops.ERFCX, refuse_halves("erfcx", input), out=out)


def ndtr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The share of the standard normal distribution below each element."""
    return composite("ndtr", forms.TO_FLOAT, lambda x: erfc(-x * _ROOT_OF_HALF) * _HALF, input, out=out)


def ndtri(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `ndtr`."""
    return apply_to_tensors("ndtri", ops.NDTRI, refuse_halves("ndtri", input), out=out)


def log_ndtr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of `ndtr`, without its underflow."""

    def formula(x: Tensor) -> Tensor:
        is_low, t = x < literal(-1), x * _ROOT_OF_HALF
        low, high = where(is_low, -t, ONE), where(is_low, ONE, t)
        return where(is_low, log(erfcx(low) * _HALF) - low * low, log1p(-erfc(high) * _HALF))

    return composite("log_ndtr", forms.TO_FLOAT, formula, refuse_halves("log_ndtr", input), out=out)
