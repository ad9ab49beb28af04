"""Dropout, and the other layers that draw random numbers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lazyt._core import primitives
from lazyt._core.primitives import cast
from lazyt._ops import arguments, forms, variates
from lazyt._ops.arguments import describe, flag, layout_of, number
from lazyt._ops.forms import ZERO, widen
from lazyt._ops.generators import Generator, drawing
from lazyt._ops.logic import where
from lazyt._ops.random import probability
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, layout
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
    "gumbel_softmax",
    "rrelu",
    "rrelu_",
]

_SATURATION = 1.7580993408473766  # SELU tends to minus this


def _delivered(name: str, input: Tensor, values: Tensor, inplace: bool) -> Tensor:
    result = forms.conform(values, layout.preserved(input._access.layout), input.dtype)
    return forms.update(name, input, result) if arguments.truth(name, "inplace", inplace) else result


def _inverted(x: Tensor, kept: Tensor, p: float) -> Tensor:
    """Keeps the mean. As a product, it lets no NaN vanish."""
    return x * (cast(kept, x.dtype) * (1 / (1 - p) if p < 1 else 0.0))


def _self_normalising(x: Tensor, kept: Tensor, p: float) -> Tensor:
    """Keeps a mean of 0 and a variance of 1, with SELU's least value in place of zero."""
    scale = ((1 - p) * (1 + p * _SATURATION**2)) ** -0.5 if p < 1 else 0.0
    ones = cast(kept, x.dtype)
    return x * (ones * scale) + (ones + (p - 1)) * (_SATURATION * scale)


def _dropped(
    name: str,
    input: Tensor,
    p: float,
    training: bool,
    inplace: bool,
    leading: int | None = None,
    is_alpha: bool = False,
) -> Tensor:
    """With `leading`, there is one draw for each place in so many dimensions."""
    arguments.tensors(name, input)
    share = probability(name, p, ValueError)
    if not flag(name, "training", training) or not share or not input.numel():
        return input
    if input.dtype.category < dtypes.Category.FLOAT and share < 1:
        raise DTypeError(f"{name}: expected a floating-point or complex dtype, but got {describe(input)}")
    shape: Shape = input._access.layout.shape
    if leading is not None:
        if input.ndim < leading:
            raise ShapeError(f"{name}: expected a batch and channels, but got {describe(input)}")
        shape = shape[:leading] + (1,) * (input.ndim - leading)
    with drawing(name, None, shape, input.device) as words:
        formula = _self_normalising if is_alpha else _inverted
        return _delivered(
            name, input, formula(widen(input), variates.chance(words, 1 - share), share), inplace
        )


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, each element is zeroed with the probability `p`, and else divided by `1 - p`."""
    return _dropped("dropout", input, p, training, inplace)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of (batch, channels, length) or (channels, length)."""
    if len(layout_of("dropout1d", input).shape) not in (2, 3):
        raise ShapeError(f"dropout1d: expected 2 or 3 dimensions, but got {describe(input)}")
    return _dropped("dropout1d", input, p, training, inplace, input.ndim - 1)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels, which are the second dimension."""
    return _dropped("dropout2d", input, p, training, inplace, 2)


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels, which are the second of five dimensions and else the first."""
    is_batched = len(layout_of("dropout3d", input).shape) == 5
    return _dropped("dropout3d", input, p, training, inplace, 1 + is_batched)


def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """The `dropout` for SELU, which keeps a mean of 0 and a variance of 1."""
    return _dropped("alpha_dropout", input, p, training, inplace, is_alpha=True)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels, which are the second dimension."""
    return _dropped("feature_alpha_dropout", input, p, training, inplace, 2, is_alpha=True)


def dropout_and_mask(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """What `dropout` gives, always as a new tensor, and where it kept the elements."""
    name, target = "native_dropout", layout.preserved(layout_of("native_dropout", input))
    if train is not None and not flag(name, "train", train):
        return primitives.copy(input), primitives.full(target, True, dtypes.bool, input.device)
    arguments.floating(name, input)
    share = probability(name, p)
    with drawing(name, None, target.shape, input.device) as words:
        kept = forms.conform(variates.chance(words, 1 - share), target, dtypes.bool)
        return _delivered(name, input, _inverted(widen(input), kept, share), False), kept


@explained
def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """The softmax of `logits` plus Gumbel noise, over `tau`; if `hard`, 1 at its greatest and 0 elsewhere."""
    name, dtype = "gumbel_softmax", arguments.floating("gumbel_softmax", logits)
    shape = logits._access.layout.shape
    along = arguments.dimension(name, dim, shape)
    if eps != 1e-10:
        arguments.warn(name, "eps has no effect")
    with drawing(name, None, shape, logits.device) as words:
        soft = ((widen(logits) - variates.exponential(words, dtype).log()) / tau).softmax(along)
        if not hard:
            return cast(soft, dtype)
        chosen = soft.new_zeros(shape).scatter_(along, soft.argmax(along, keepdim=True), 1)
        return cast(chosen + (soft - soft.detach()), dtype)  # with the derivative of `soft`


def randomly_leaky(
    name: str, input: Tensor, lower: float, upper: float, training: bool, generator: Generator | None
) -> Tensor:
    dtype, x = arguments.floating(name, input), widen(input)
    low, high = number(name, "lower", lower), number(name, "upper", upper)
    if not -math.inf < low <= high < math.inf:
        raise LazytError(f"{name}: lower, {low}, must not exceed upper, {high}, and both must be finite")
    if not flag(name, "training", training):
        return forms.contiguous_result(where(x > ZERO, x, x * ((low + high) / 2)), dtype)
    with drawing(name, generator, x._access.layout.shape, x.device) as words:
        slopes = variates.uniform(words, x.dtype) * (high - low) + low
        return forms.contiguous_result(where(x > ZERO, x, x * slopes), dtype)


def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    """`leaky_relu` with slopes that are uniform from `lower` to `upper` in training, and else their mean."""
    result = randomly_leaky("rrelu", input, lower, upper, training, None)
    return forms.update("rrelu", input, result) if arguments.truth("rrelu", "inplace", inplace) else result


def rrelu_(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """`rrelu` in place."""
    return forms.update("rrelu_", input, randomly_leaky("rrelu_", input, lower, upper, training, generator))
