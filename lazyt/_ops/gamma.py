"""The gamma function's logarithm, its derivatives and its incomplete forms."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core import primitives, tape, writes
from lazyt._core.primitives import Operand, elementwise
from lazyt._core.promotion import default_float
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms
from lazyt._ops.forms import ONE, apply_to_tensors, composite
from lazyt._ops.functions import apply_to_floats, refuse_halves, sin
from lazyt._ops.logic import where
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, ops
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["digamma", "igamma", "igammac", "lgamma", "mvlgamma", "polygamma"]

_HALF = literal(0.5)


def lgamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of the magnitude of the gamma function."""
    return apply_to_tensors("lgamma", ops.LGAMMA, input, out=out)


def digamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The derivative of `lgamma`."""
    return apply_to_tensors("digamma", ops.DIGAMMA, input, out=out)


def _trigamma(x: Tensor) -> Tensor:
    """Below 1/2 it reflects as PyTorch does, whose rounded angle decides the result near the poles."""
    is_low = x < _HALF
    total = elementwise(ops.ZETA, literal(2), where(is_low, -x + ONE, x))
    sine = sin(where(is_low, x, _HALF) * literal(math.pi))
    return where(is_low, elementwise(ops.DIV, literal(math.pi**2), sine * sine) - total, total)


def polygamma(n: SupportsIndex, input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The `n`th derivative of `digamma`."""
    order = arguments.integer("polygamma", "n", n)
    if order < 0:
        raise LazytError(f"polygamma: n must not be negative, but is {order}")
    return composite("polygamma", forms.TO_FLOAT, lambda x: _polygamma(x, order), input, out=out)


@tape.derivative(x=lambda g, x, order: g * polygamma(order + 1, x))
def _polygamma(x: Tensor, order: int) -> Tensor:
    if order < 2:
        return _trigamma(x) if order else digamma(x)
    factorial = float(math.factorial(order)) if order <= 170 else math.inf
    total = elementwise(ops.ZETA, float(order + 1), primitives.cast(x, dtypes.float64))
    return total * (factorial if order % 2 else -factorial)


def polygamma_method(input: Tensor, n: SupportsIndex) -> Tensor:
    """The `n`th derivative of `digamma`."""
    return polygamma(n, input)


polygamma_method.__name__ = "polygamma"


@explained
def mvlgamma(input: Tensor, p: SupportsIndex, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
    arguments.real_valued("mvlgamma", input)
    count = arguments.integer("mvlgamma", "p", p)
    arguments.not_bool("mvlgamma", input)
    if count < 1:
        raise LazytError(f"mvlgamma: p must be at least 1, but is {count}")
    dtype = input.dtype if input.dtype.is_floating_point else default_float()
    x = primitives.cast(input, dtypes.widened(dtype))
    halves = primitives.cast(primitives.iota(count, x.device), x.dtype) * _HALF
    total = lgamma(x.unsqueeze(-1) - halves).sum(-1) + count * (count - 1) / 4 * math.log(math.pi)
    return writes.store_out("mvlgamma", out, forms.contiguous_result(total, dtype), (input,))


def igamma(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The share below `other` of a gamma distribution whose shape is `input`."""
    return apply_to_floats("igamma", ops.IGAMMA, input, other, out=out)


def igammac(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`1 - igamma(input, other)`, accurate where that is small."""
    return apply_to_floats("igammac", ops.IGAMMAC, input, other, out=out)


def zeta(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Hurwitz's zeta function: the sum of `(other + k) ** -input` over k = 0, 1, 2 and so on."""
    if not isinstance(input, TensorBase):
        arguments.tensors("zeta", other)  # type: ignore[arg-type]
    result = refuse_halves("zeta", forms.apply("zeta", ops.ZETA, input, other))
    return writes.store_out("zeta", out, result, (input, other))
