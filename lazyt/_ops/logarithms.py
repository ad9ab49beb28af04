"""Logarithms of sums, ratios and products, as probability and information theory use them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lazyt._core import tape
from lazyt._core.primitives import Operand, elementwise
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms
from lazyt._ops.forms import ONE, ZERO, composite
from lazyt._ops.functions import apply_to_floats, exp2, log, log1p
from lazyt._ops.logic import where
from lazyt.ir import ops
from lazyt.ir.graph import literal
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["logaddexp", "logaddexp2", "logit", "xlogy"]


def logaddexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow on the way."""
    return apply_to_floats("logaddexp", ops.LOGADDEXP, input, other, out=out)


def logaddexp2(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log2(2**input + 2**other)`, without overflow on the way."""

    def formula(a: Tensor, b: Tensor) -> Tensor:
        gap = where(a == b, ZERO, abs(a - b))  # equal infinities have no difference
        return elementwise(ops.MAXIMUM, a, b) + log1p(exp2(-gap)) * literal(math.log2(math.e))

    arguments.tensors("logaddexp2", input, other)
    return composite("logaddexp2", forms.FLOATS, formula, input, other, out=out)


def logit(input: Tensor, eps: float | None = None, *, out: Tensor | None = None) -> Tensor:
    """`log(input / (1 - input))`, after clamping `input` to [eps, 1 - eps] if `eps` is given."""
    margin = -1 if eps is None else arguments.number("logit", "eps", eps)

    def formula(x: Tensor) -> Tensor:
        if not margin < 0:
            low = forms.as_dtype("logit", margin, x.dtype, x.device)
            high = -low + ONE
            x = where(x < low, low, where(x > high, high, x))
        return _logit(x)

    return composite("logit", forms.TO_FLOAT, formula, input, out=out)


@tape.derivative(x=lambda g, x: where((x < ZERO) | (x > ONE), literal(math.nan), g / (x * (ONE - x))))
def _logit(x: Tensor) -> Tensor:
    return log(x / (-x + ONE))


def _argument(other: Tensor, logarithm: Op) -> Tensor:
    return other if logarithm is ops.LOG else other + ONE


def _factor_gradient(g: Tensor, x: Tensor, other: Tensor, logarithm: Op) -> Tensor:
    is_flat = (x == ZERO) & (_argument(other, logarithm) <= ZERO)
    return where(is_flat, ZERO, _xlogy(g, other, logarithm))


@tape.derivative(x=_factor_gradient, other=lambda g, x, other, logarithm: g * x / _argument(other, logarithm))
def _xlogy(x: Tensor, other: Tensor, logarithm: Op) -> Tensor:
    return where((x == ZERO) & (other == other), ZERO, x * elementwise(logarithm, other))


def _times_logarithm(name: str, logarithm: Op, input: Operand, other: Operand, out: Tensor | None) -> Tensor:
    if not isinstance(input, TensorBase):
        arguments.tensors(name, other)  # type: ignore[arg-type]
    return composite(name, forms.TO_FLOAT, lambda x, y: _xlogy(x, y, logarithm), input, other, out=out)


def xlogy(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * log(other)`, but 0 where `input` is 0 and `other` is not NaN."""
    return _times_logarithm("xlogy", ops.LOG, input, other, out)


def xlog1py(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * log1p(other)`, but 0 where `input` is 0 and `other` is not NaN."""
    return _times_logarithm("xlog1py", ops.LOG1P, input, other, out)


def entr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`-input * log(input)`, which is 0 at 0 and -inf below."""
    return composite("entr", forms.TO_FLOAT, _entr, input, out=out)


def _entr_gradient(g: Tensor, x: Tensor) -> Tensor:
    return g * -(log(x) + ONE)


@tape.derivative(x=_entr_gradient)
def _entr(x: Tensor) -> Tensor:
    return where(x < ZERO, literal(-math.inf), where(x == ZERO, ZERO, -x * log(x)))
