"""The losses that are 0 once one score or distance beats another by a margin."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from lazyt._core import primitives
from lazyt._core.primitives import cast, elementwise
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, number
from lazyt._ops.folds import checked_fold
from lazyt._ops.forms import ONE, ZERO, widen
from lazyt._ops.logic import where
from lazyt._ops.nn.class_losses import at_classes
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
from lazyt._ops.statistics import vector_norm
from lazyt.ir import dtypes, ops
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_margin_loss",
    "multilabel_margin_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]

_MINUS_ONE = literal(-1)
_LEAST_SQUARE = literal(1e-12)  # added to squared lengths, so that a vector of zeros has a cosine


def _hinge(shortfall: Tensor) -> Tensor:
    return where(shortfall < ZERO, ZERO, shortfall)


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The distance `input` where `target` is 1, and `max(0, margin - input)` where it is -1."""
    name = "hinge_embedding_loss"
    reduction, margin = reduction_of(name, reduction, size_average, reduce), number(name, "margin", margin)
    common_shape(name, input, target)
    arguments.not_bool(name, input)
    if reduction == "mean":
        check_floating(name, input.dtype, input)
    x = widen(input)
    shortfall = elementwise(ops.SUB, arguments.fitting(name, margin, x.dtype), x, dtype=x.dtype)
    losses = where(target != ONE, _hinge(shortfall), ZERO) + where(target != _MINUS_ONE, x, ZERO)
    return reduced(losses, reduction, input.dtype)


def _check_ranks(name: str, *operands: Tensor) -> None:
    arguments.same_device(name, *operands)
    if len({each.ndim for each in operands}) > 1:
        raise ShapeError(f"{name}: expected one number of dimensions, but got {describe(*operands)}")


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin - target * (input1 - input2))`, for targets of 1 and -1."""
    name = "margin_ranking_loss"
    reduction, margin = reduction_of(name, reduction, size_average, reduce), number(name, "margin", margin)
    _check_ranks(name, input1, input2, target)
    common_shape(name, input1, input2, target)
    dtype = promoted_to_float(input1, input2, target)
    first, second, sign = widened(promoted(input1, input2, target), input1, input2, target)
    return reduced(_hinge(-sign * (first - second) + float(margin)), reduction, dtype)


@explained
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`1 - cos` of two vectors where `target` is 1, and `max(0, cos - margin)` where it is -1."""
    name = "cosine_embedding_loss"
    reduction, margin = reduction_of(name, reduction, size_average, reduce), number(name, "margin", margin)
    _check_ranks(name, input1, input2)
    arguments.tensors(name, target)
    if target.ndim > 1 or input1.ndim != target.ndim + 1:
        raise ShapeError(
            f"{name}: expected a target for each vector, but got {describe(input1, input2, target)}"
        )
    common_shape(name, input1, input2, target.unsqueeze(-1))
    dtype = promoted_to_float(input1, input2)
    a, b = widened(promoted(input1, input2), input1, input2)  # products of integers wrap, as in PyTorch
    across, first, second = widened(dtype, (a * b).sum(-1), (a * a).sum(-1), (b * b).sum(-1))
    cosine = across / ((first + _LEAST_SQUARE) * (second + _LEAST_SQUARE)).sqrt()
    losses = where(target == ONE, -cosine + ONE, where(target == _MINUS_ONE, _hinge(cosine - margin), ZERO))
    return reduced(losses, reduction, dtype)


def _rows_of_scores(name: str, input: Tensor, target: Tensor, *others: Tensor) -> Tensor:
    """`input` as a matrix, with a row for each sample."""
    arguments.same_device(name, input, target, *others)
    arguments.floating(name, input)
    if input.ndim > 2 or input.shape[-1:] == (0,):
        raise ShapeError(f"{name}: expected a vector or matrix with classes, but got {describe(input)}")
    if target.dtype is not dtypes.int64:
        raise DTypeError(f"{name}: the classes must be int64, but got {describe(target)}")
    return input if input.ndim == 2 else input.reshape(1, -1)


@explained
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin - input[target] + input[i]) ** p` summed over the other classes `i`, per class."""
    name = "multi_margin_loss"
    reduction, margin = reduction_of(name, reduction, size_average, reduce), number(name, "margin", margin)
    if number(name, "p", p) not in (1, 2):
        raise ValueError(f"{name}: p must be 1 or 2, not {p}")
    scores = _rows_of_scores(name, input, target, *given(weight))
    rows, classes = scores.shape
    if target.ndim > 1 or target.numel() != rows:
        raise ShapeError(f"{name}: {describe(input)} needs {rows} classes, but got {describe(target)}")
    if weight is not None and weight.shape != (classes,):
        raise LossShapeError(f"{name}: {classes} classes need a weight each, but got {describe(weight)}")
    arguments.same_dtype(name, input, *given(weight))
    chosen = target.reshape(rows)
    shortfall = (margin - at_classes(name, scores, 1, chosen, LazytError)).unsqueeze(1) + widen(scores)
    is_rival = primitives.iota(classes, input.device) != chosen.unsqueeze(1)
    shortfall = where(is_rival & (shortfall > ZERO), shortfall, ZERO)
    losses = (shortfall if p == 1 else shortfall * shortfall).mean(1)
    if weight is not None:
        losses = losses * at_classes(name, weight.expand(rows, classes), 1, chosen, LazytError)
    return reduced(losses if target.ndim else losses.sum(), reduction, input.dtype)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`multi_margin_loss` for all the classes that a row of `target` lists before its first -1."""
    name = "multilabel_margin_loss"
    reduction = reduction_of(name, reduction, size_average, reduce)
    x = widen(_rows_of_scores(name, input, target))
    if target.shape != input.shape and (max(input.ndim, target.ndim) > 1 or target.numel() != input.numel()):
        raise ShapeError(f"{name}: the input and target, {describe(input, target)}, must have one shape")
    labels, classes = target.reshape(x.shape), x.shape[1]
    is_listed = (labels < ZERO).cumsum(1) == ZERO
    positions = labels.clamp(0, classes - 1)
    is_rival = labels.new_zeros(x.shape).scatter_add(1, positions, cast(is_listed, dtypes.int64)) == ZERO
    shortfall = (-x.gather(1, positions) + ONE).unsqueeze(2) + x.unsqueeze(1)
    counts = is_listed.unsqueeze(2) & is_rival.unsqueeze(1) & (shortfall > ZERO)
    losses = where(counts, shortfall, ZERO).sum((1, 2) if input.ndim == 2 else (0, 1, 2)) / classes
    message = f"{name}: the target must hold classes from 0 to {classes - 1}, or -1"
    is_bad = ((labels < _MINUS_ONE) | (labels >= classes)).any()
    return primitives.checked(reduced(losses, reduction, input.dtype), is_bad, lambda: LazytError(message))


def _triplets(
    name: str,
    distance: Callable[[Tensor, Tensor], Tensor],
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float,
    swap: bool,
) -> Tensor:
    if (margin := number(name, "margin", margin)) <= 0:
        raise ValueError(f"{name}: margin must be positive, not {margin}")
    near, far = distance(anchor, positive), distance(anchor, negative)
    if arguments.switch(name, "swap", swap):
        far = elementwise(ops.MINIMUM, far, distance(positive, negative))
    return _hinge(near + margin - far)


def _distance(name: str, p: float, eps: float, a: Tensor, b: Tensor) -> Tensor:
    """`pairwise_distance`, unrounded."""
    a, b = widened(promoted(a, b), a, b)
    difference = a - b + float(eps)
    return vector_norm(checked_fold(name, difference, -1, False, {}), difference, p)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-06,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin + d(anchor, positive) - d(anchor, negative))`, where `d` is `pairwise_distance`."""
    name = "triplet_margin_loss"
    reduction = reduction_of(name, reduction, size_average, reduce)
    _check_ranks(name, anchor, positive, negative)
    common_shape(name, anchor, positive, negative)
    distance = partial(_distance, name, number(name, "p", p), number(name, "eps", eps))
    losses = _triplets(name, distance, anchor, positive, negative, margin, swap)
    return reduced(losses, reduction, promoted_to_float(anchor, positive, negative))


@explained
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_loss` with any `distance_function`."""
    name = "triplet_margin_with_distance_loss"
    reduction = reduction_of(name, reduction)
    _check_ranks(name, anchor, positive, negative)
    if distance_function is None:
        common_shape(name, anchor, positive, negative)
        losses = _triplets(name, partial(_distance, name, 2, 1e-06), anchor, positive, negative, margin, swap)
        return reduced(losses, reduction, promoted_to_float(anchor, positive, negative))
    if not callable(distance_function):
        raise TypeError(
            f"{name}: distance_function must be callable, not {arguments.type_name(distance_function)}"
        )
    losses = _triplets(name, distance_function, anchor, positive, negative, margin, swap)
    if reduction == "mean":
        check_floating(name, losses.dtype, losses)
    return reduced(widen(losses), reduction, losses.dtype)
