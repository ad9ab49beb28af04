"""The activation functions that are in `lazyt` itself. `lazyt._ops.nn.activations` has the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._core import tape
from lazyt._core.primitives import Operand
from lazyt._ops import arguments, forms
from lazyt._ops.arguments import describe, number
from lazyt._ops.forms import ZERO, composite, in_place
from lazyt._ops.functions import expm1
from lazyt._ops.logic import where
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "celu",
    "celu_",
    "hardshrink",
    "prelu",
    "relu",
    "relu_",
    "selu",
    "selu_",
    "threshold",
    "threshold_",
]

_SELU_SCALE = literal(1.0507009873554805)
_SELU_DEPTH = literal(1.0507009873554805 * 1.6732632423543772)


def relu(input: Tensor) -> Tensor:
    """`max(input, 0)`."""
    return composite("relu", forms.REAL_NUMBERS, _relu, input)


@tape.derivative(x=lambda g, y: where(y <= ZERO, ZERO, g))
def _relu(x: Tensor) -> Tensor:
    return where(x < ZERO, ZERO, x)


def negative_part(x: Tensor) -> Tensor:
    """`x` with 0 for what is positive, so that a branch for negative numbers cannot overflow."""
    return where(x > ZERO, ZERO, x)


def celu(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`input` where it is positive, and `alpha * (exp(input / alpha) - 1)` elsewhere."""
    if not (depth := number("celu", "alpha", alpha)):
        raise LazytError("celu: alpha cannot be 0")

    def formula(x: Tensor) -> Tensor:
        return where(x > ZERO, x, expm1(negative_part(x) * (1 / depth)) * depth)

    return composite("celu", forms.FLOATS, formula, input)


def selu(input: Tensor) -> Tensor:
    """`elu`, with the depth and scale that keep a mean of 0 and a variance of 1."""

    def formula(x: Tensor) -> Tensor:
        return where(x > ZERO, x * _SELU_SCALE, expm1(negative_part(x)) * _SELU_DEPTH)

    return composite("selu", forms.FLOATS, formula, input)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with the slopes in `weight`: one in all, or one for each channel along dimension 1."""
    arguments.alike("prelu", input, weight)
    channels = input.shape[1] if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels):
        raise ShapeError(f"prelu: {describe(input)} takes 1 or {channels} slopes, not {describe(weight)}")
    slopes = weight.reshape([weight.numel() if d == 1 else 1 for d in range(input.ndim)])
    return composite("prelu", forms.FLOATS, lambda x, slope: where(x > ZERO, x, x * slope), input, slopes)


def _in_dtype_of(name: str, role: str, value: float, input: Tensor) -> Operand:
    """A number as PyTorch converts it to the dtype of `input`."""
    given = arguments.fitting(name, number(name, role, value), input.dtype)
    return forms.as_dtype(name, given, input.dtype, input.device)


def hardshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    """`input` where its magnitude passes `lambd`, and 0 elsewhere."""

    def formula(x: Tensor) -> Tensor:
        return where(abs(x) <= _in_dtype_of("hardshrink", "lambd", lambd, input), ZERO, x)

    return composite("hardshrink", forms.FLOATS, formula, input, out=out)


def threshold(input: Tensor, threshold: float, value: float, *, out: Tensor | None = None) -> Tensor:
    """`input` where it passes `threshold`, and `value` elsewhere."""

    def formula(x: Tensor) -> Tensor:
        limit = _in_dtype_of("threshold", "threshold", threshold, x)
        return where(x <= limit, _in_dtype_of("threshold", "value", value, x), x)

    return composite("threshold", forms.REAL_NUMBERS, formula, input, out=out)


relu_ = in_place(relu)
celu_ = in_place(celu)
selu_ = in_place(selu)
threshold_ = in_place(threshold)
