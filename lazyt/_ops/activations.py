"""The activation functions of neural networks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from lazyt._core.primitives import elementwise
from lazyt._core.promotion import Rule
from lazyt._ops import arguments, forms
from lazyt._ops.arguments import number
from lazyt._ops.forms import ONE, ZERO, composite
from lazyt._ops.functions import erf, exp, expm1, log1p, tanh
from lazyt._ops.logic import where
from lazyt.ir import dtypes, ops
from lazyt.ir.errors import DTypeError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["relu"]

_HALF, _ROOT_HALF = literal(0.5), literal(math.sqrt(0.5))
# The approximate GELU is x * (1 + tanh(u)) / 2, which is x / (1 + exp(-2u)). These give -2u / x.
_GELU_CONSTANT = literal(-2 * math.sqrt(2 / math.pi))
_GELU_QUADRATIC = literal(-2 * math.sqrt(2 / math.pi) * 0.044715)


def _activate(
    name: str, rule: Rule, formula: Callable[[Tensor], Tensor], input: Tensor, inplace: bool
) -> Tensor:
    result = composite(name, rule, formula, input)
    return forms.update(name, input, result) if inplace else result


def relu(input: Tensor) -> Tensor:
    """`max(input, 0)`."""
    return composite("relu", forms.REAL_NUMBERS, lambda x: where(x < ZERO, ZERO, x), input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `negative_slope * input` elsewhere."""
    slope = number("leaky_relu", "negative_slope", negative_slope)
    return _activate("leaky_relu", forms.FLOATS, lambda x: where(x > ZERO, x, x * slope), input, inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `alpha * (exp(input) - 1)` elsewhere."""
    depth = number("elu", "alpha", alpha)
    return _activate("elu", forms.FLOATS, lambda x: where(x > ZERO, x, expm1(x) * depth), input, inplace)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` clamped between `min_val` and `max_val`, in its own dtype."""
    low, high = number("hardtanh", "min_val", min_val), number("hardtanh", "max_val", max_val)
    if low > high:
        raise ValueError(f"hardtanh: min_val {low} is greater than max_val {high}")
    return _bounded("hardtanh", input, low, high, inplace)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`input` clamped between 0 and 6."""
    return _bounded("relu6", input, 0, 6, inplace)


def _bounded(name: str, input: Tensor, low: float, high: float, inplace: bool) -> Tensor:
    def formula(x: Tensor) -> Tensor:
        if x.dtype is dtypes.uint8 and low <= -1:
            raise DTypeError(f"{name}: {arguments.describe(x)} cannot take the negative limit {low}")
        for op, limit in ((ops.MAXIMUM, low), (ops.MINIMUM, high)):
            x = elementwise(op, x, arguments.fitting(name, limit, input.dtype), dtype=x.dtype)
        return x

    return _activate(name, forms.REAL_NUMBERS, formula, input, inplace)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`input` times its normal distribution function, or with "tanh" the usual approximation of that."""
    arguments.choice("gelu", "approximate", approximate, "none", "tanh")
    return composite("gelu", forms.FLOATS, _tanh_gelu if approximate == "tanh" else _exact_gelu, input)


def _exact_gelu(x: Tensor) -> Tensor:
    return x * _HALF * (erf(x * _ROOT_HALF) + ONE)


def _tanh_gelu(x: Tensor) -> Tensor:
    return x / (exp((x * x * _GELU_QUADRATIC + _GELU_CONSTANT) * x) + ONE)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    arguments.real_valued("silu", input)
    return _activate("silu", forms.FLOATS, lambda x: x / (exp(-x) + ONE), input, inplace)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, and `input` itself where `beta * input` passes `threshold`."""
    beta, threshold = number("softplus", "beta", beta), number("softplus", "threshold", threshold)

    def formula(x: Tensor) -> Tensor:
        scaled = x * beta
        return where(scaled > threshold, x, log1p(exp(scaled)) / beta)

    return composite("softplus", forms.FLOATS, formula, input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return _activate("mish", forms.FLOATS, lambda x: x * tanh(log1p(exp(x))), input, inplace)
