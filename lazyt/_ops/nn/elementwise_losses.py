"""The losses that compare each element of a prediction with its target."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from lazyt._core import primitives
from lazyt._core.primitives import elementwise
from lazyt._core.tape import derivative
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, number, warn
from lazyt._ops.forms import ONE, ZERO
from lazyt._ops.logic import where
from lazyt._ops.nn.activations import log_of_sigmoid
from lazyt._ops.nn.loss_forms import (
    LossShapeError,
    check_floating,
    common_shape,
    given,
    promoted,
    promoted_to_float,
    reduced,
    reduction_of,
    widened,
)
from lazyt._ops.signatures import explained
from lazyt._ops.statistics import guarded
from lazyt.ir import dtypes, ops
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "gaussian_nll_loss",
    "huber_loss",
    "kl_div",
    "l1_loss",
    "mse_loss",
    "multilabel_soft_margin_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
    "soft_margin_loss",
]

_HALF, _TWO_PI = literal(0.5), literal(2 * math.pi)
_LEAST_LOG = literal(-100.0)  # keeps the loss of a certain, wrong prediction finite
_LEAST_VARIANCE = literal(1e-12)  # and its gradient


def _regression(
    name: str,
    penalty: Callable[[Tensor], Tensor],
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: str,
    *,
    takes_integers: bool = False,
    weighs_mean: bool = True,
) -> Tensor:
    """A loss that is a `penalty` on the difference between `input` and `target`."""
    if (
        weight is not None
        and arguments.layout_of(name, weight).shape != arguments.layout_of(name, input).shape
    ):
        raise LossShapeError(f"{name}: the input and weight, {describe(input, weight)}, must have one shape")
    shape = common_shape(name, input, target, *given(weight))
    if input.shape != target.shape:
        warn(name, f"the input and target, {describe(input, target)}, broadcast, which is likely a mistake")
    operands = [each.expand(shape) for each in given(input, target, weight)]
    dtype = promoted(*operands)
    if takes_integers or weight is not None:
        arguments.not_bool(name, input, target)
    if not takes_integers or reduction == "mean":
        check_floating(name, dtype, input, target)
    x, y, *weights = widened(dtype, *operands)
    if weight is None:
        return reduced(penalty(x - y), reduction, dtype)
    return reduced(
        penalty(x - y) * weights[0], reduction, dtype, widened(dtype, weight)[0] if weighs_mean else None
    )


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared difference between `input` and `target`."""
    reduction = reduction_of("mse_loss", reduction, size_average, reduce)
    return _regression("mse_loss", lambda error: error * error, input, target, weight, reduction)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute difference between `input` and `target`."""
    reduction = reduction_of("l1_loss", reduction, size_average, reduce)
    return _regression("l1_loss", abs, input, target, weight, reduction, takes_integers=True)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """`l1_loss`, rounded into a parabola for differences below `beta`."""
    name = "smooth_l1_loss"
    reduction, beta = reduction_of(name, reduction, size_average, reduce), number(name, "beta", beta)
    if not beta >= 0:
        raise LazytError(f"{name}: beta cannot be negative, but is {beta}")

    def penalty(error: Tensor) -> Tensor:
        size = abs(error)
        return where(size < beta, size * _HALF * size / beta, size - beta / 2)

    return _regression(
        name, penalty if beta else abs, input, target, None, reduction, takes_integers=not beta
    )


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Half the squared difference up to `delta`, and a straight line from there on."""
    reduction, delta = reduction_of("huber_loss", reduction), number("huber_loss", "delta", delta)
    if not delta > 0:
        raise LazytError(f"huber_loss: delta must be positive, not {delta}")

    def penalty(error: Tensor) -> Tensor:
        size = abs(error)
        return where(size < delta, size * _HALF * size, (size - delta / 2) * delta)

    return _regression("huber_loss", penalty, input, target, weight, reduction, weighs_mean=False)


def _check_binary(name: str, input: Tensor, target: Tensor, *weights: Tensor) -> None:
    if arguments.layout_of(name, input).shape != arguments.layout_of(name, target).shape:
        raise LossShapeError(f"{name}: the input and target, {describe(input, target)}, must have one shape")
    if common_shape(name, input, target, *weights) != input.shape:
        raise ShapeError(f"{name}: the weights, {describe(*weights)}, must broadcast to {describe(input)}")
    arguments.floating(name, input)
    arguments.floating(name, target)


@derivative(
    p=lambda g, p, target: g * (p - target) / elementwise(ops.MAXIMUM, (ONE - p) * p, _LEAST_VARIANCE),
    target=lambda g, p: g * ((ONE - p) / p).log(),
)
def _binary_entropy(p: Tensor, target: Tensor) -> Tensor:
    log_yes, log_no = (elementwise(ops.MAXIMUM, each, _LEAST_LOG) for each in (p.log(), (-p).log1p()))
    return (target - ONE) * log_no - target * log_yes


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross-entropy between probabilities. One outside [0, 1] is a data error."""
    name = "binary_cross_entropy"
    reduction = reduction_of(name, reduction, size_average, reduce)
    _check_binary(name, input, target, *given(weight))
    dtype = arguments.same_dtype(name, input, target)
    x, y, *weights = widened(dtype, input, target, *given(weight))
    losses = _binary_entropy(x, y)
    result = reduced(losses * weights[0] if weights else losses, reduction, dtype)
    are_valid = ((x >= ZERO) & (x <= ONE) & (y >= ZERO) & (y <= ONE)).all()
    message = f"{name}: all elements of the input and target must be between 0 and 1"
    return primitives.checked(result, ~are_valid, lambda: LazytError(message))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid(input)`, without overflow. `pos_weight` weighs the positive term."""
    name = "binary_cross_entropy_with_logits"
    reduction = reduction_of(name, reduction, size_average, reduce)
    _check_binary(name, input, target, *given(weight, pos_weight))
    working = promoted(input, target)
    x, y = widened(working, input, target)
    log_yes = log_of_sigmoid(x)
    if pos_weight is not None:
        log_yes = log_yes * ((widened(working, pos_weight)[0] - ONE) * y + ONE)
    losses = (-y + ONE) * x - log_yes
    return reduced(losses if weight is None else losses * weight, reduction, target.dtype)


def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`log(1 + exp(-target * input))`, for targets of 1 and -1."""
    name = "soft_margin_loss"
    reduction = reduction_of(name, reduction, size_average, reduce)
    if common_shape(name, input, target) != input.shape:
        raise ShapeError(f"{name}: the target, {describe(target)}, must broadcast to {describe(input)}")
    x, y = widened(arguments.floating(name, input), input, target)
    return reduced((-x * y).exp().log1p(), reduction, input.dtype)


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`binary_cross_entropy_with_logits`, averaged over the labels along the last dimension."""
    name = "multilabel_soft_margin_loss"
    reduction, operands = reduction_of(name, reduction, size_average, reduce), given(weight)
    common_shape(name, input, target, *operands)
    arguments.floating(name, input)
    if not input.ndim:
        raise IndexError(f"{name}: the input needs a dimension of labels, but got {describe(input)}")
    dtype = promoted(input, target, *operands)
    x, y, *weights = widened(dtype, input, target, *operands)
    losses = -(y * log_of_sigmoid(x) + (-y + ONE) * log_of_sigmoid(-x))
    losses = losses * weights[0] if weights else losses
    return reduced(losses.sum(x.ndim - 1) / x.shape[-1], reduction, dtype)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """`target * (log(target) - input)`. The reduction "batchmean" divides the sum by the batch's size."""
    name, per_sample = "kl_div", isinstance(reduction, str) and reduction == "batchmean"
    reduction = reduction_of(name, "sum" if per_sample else reduction, size_average, reduce)
    common_shape(name, input, target)
    arguments.floating(name, input)
    arguments.floating(name, target)
    if reduction == "mean" and size_average is None and reduce is None:
        warn(name, "'mean' also divides by the size of the support: 'batchmean' gives the divergence")
    dtype = promoted(input, target)
    x, y = widened(dtype, input, target)
    log_target = arguments.switch(name, "log_target", log_target)
    losses = y.exp() * (y - x) if log_target else y * where(y == ZERO, ONE, y).log() - y * x
    total = reduced(losses, reduction, losses.dtype)
    return reduced(total / x.shape[0] if per_sample and x.ndim else total, "none", dtype)


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-08,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-likelihood of the counts `target` at the rates `input`. `full` adds Stirling's term."""
    name = "poisson_nll_loss"
    reduction, eps = reduction_of(name, reduction, size_average, reduce), number(name, "eps", eps)
    common_shape(name, input, target)
    log_input, full = arguments.switch(name, "log_input", log_input), arguments.switch(name, "full", full)
    if (promoted(input, target) if log_input else input.dtype) is dtypes.bool:
        arguments.not_bool(name, input, target)
    dtype = promoted_to_float(input, target)
    x, y = widened(dtype, input, target)
    losses = x.exp() - y * x if log_input else x - y * (x + eps).log()
    if full:
        count = where(y <= ONE, ONE, y)
        losses = losses + where(y <= ONE, ZERO, count * count.log() - count + (count * _TWO_PI).log() * _HALF)
    return reduced(losses, reduction, dtype)


def _variances(name: str, input: Tensor, var: Tensor | float) -> Tensor:
    """`var` in a shape that broadcasts to the input's."""
    if not isinstance(var, TensorBase):
        if (var := number(name, "var", var)) < 0:
            raise ValueError(f"{name}: var cannot be negative, but is {var}")
        return input.new_full(input.shape, var, dtype=promoted_to_float(input))
    if var.shape != input.shape and var.shape == input.shape[:-1]:
        return var.unsqueeze(-1)
    others = [size for size, needed in zip(var.shape, input.shape, strict=False) if size != needed]
    if var.ndim != input.ndim or others not in ([], [1]):
        raise LossShapeError(
            f"{name}: var, {describe(var)}, may lack only one dimension of {describe(input)}"
        )
    return var


@explained
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-06,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-likelihood of `target` with mean `input` and variance `var`, which is at least `eps`."""
    name = "gaussian_nll_loss"
    reduction, eps = reduction_of(name, reduction), number(name, "eps", eps)
    arguments.real_valued(name, input)
    var = _variances(name, input, var)
    common_shape(name, input, target, var)
    arguments.not_bool(name, input, target)
    arguments.floating(name, var)
    dtype = promoted(input, target, var)
    x, y, spread = widened(dtype, input, target, var)
    error, variance = x - y, guarded(spread, eps)
    losses = (variance.log() + error * error / variance) * _HALF
    result = reduced(losses + literal(math.log(2 * math.pi) / 2) if full else losses, reduction, dtype)
    message = f"{name}: var has a negative element"
    return primitives.checked(result, (var < ZERO).any(), lambda: ValueError(message))
