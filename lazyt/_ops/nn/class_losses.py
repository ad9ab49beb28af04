"""The losses of a classifier, whose classes lie along dimension 1, or along the only one."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from lazyt._core.primitives import cast
from lazyt._core.tape import derivative
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.folds import Fold, fold_of, one_in_each_row
from lazyt._ops.forms import ZERO, contiguous_result, widen
from lazyt._ops.gathers import slices_at
from lazyt._ops.logic import where
from lazyt._ops.nn.loss_forms import LossShapeError, given, promoted, reduced, reduction_of
from lazyt._ops.places import Lookup, Places
from lazyt._ops.products import linear
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError, LazytError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["cross_entropy", "linear_cross_entropy", "nll_loss"]

_NO_CLASS = -100


class _Scores(NamedTuple):
    """A checked input, with a score for each class along `dim`, and the classes' weights."""

    name: str
    input: Tensor
    dim: int
    weight: Tensor | None

    @property
    def classes(self) -> int:
        return self.input.shape[self.dim]

    def weighted(self, x: Tensor) -> Tensor:
        """`x`, which has the input's shape, times each class's weight."""
        if self.weight is None:
            return x
        return x * widen(self.weight).reshape((self.classes,) + (1,) * (x.ndim - 1 - self.dim))

    def normalisers(self) -> tuple[Tensor, Tensor]:
        """What `log_softmax` subtracts from each row: its peak, and then the log of its total."""
        fold = fold_of(self.name, self.input, [self.dim])
        peak = fold(ops.AMAX, widen(self.input.detach()))
        return peak, _log_total(self.input, peak, fold)


# `input - peak` would be the forward pass's own value, which would then be stored for the backward pass.
@derivative(input=lambda g, y, input, peak: g * (-(peak - widen(input) + y)).exp())
def _log_total(input: Tensor, peak: Tensor, fold: Fold) -> Tensor:
    return fold(ops.SUM, (widen(input) - peak).exp()).log()


def _scores(name: str, input: Tensor, target: Tensor, weight: Tensor | None) -> _Scores:
    arguments.same_device(name, input, target, *given(weight))
    arguments.floating(name, input)
    if not input.ndim:
        raise LossShapeError(f"{name}: the input needs a dimension of classes, but got {describe(input)}")
    scores = _Scores(name, input, int(input.ndim > 1), weight)
    if weight is not None and weight.shape != (scores.classes,):
        raise ShapeError(f"{name}: {scores.classes} classes need a weight each, but got {describe(weight)}")
    return scores


@derivative(input=lambda g, like, dim, classes: one_in_each_row(g, classes, dim, like.layout.shape))
def at_classes(name: str, input: Tensor, dim: int, classes: Tensor, error: type[Exception]) -> Tensor:
    """The wide element of each row along `dim` that `classes` names. A bad class is a data `error`."""
    source = input._access.layout
    rows = source.permute([d for d in range(input.ndim) if d != dim])
    lookup = Lookup(classes, dim, source.shape[dim], source.strides[dim])
    return widen(Places(name, input, rows, [lookup], error=error).read())


def _picked(scores: _Scores, target: Tensor, ignore_index: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each row: its target's score, whether it counts, and its weight, which is 0 if it does not."""
    name, input, dim, weight = scores
    rows = (*input.shape[:dim], *input.shape[dim + 1 :])
    if target.shape != rows and (rows or target.shape != (1,)):
        raise LossShapeError(
            f"{name}: {describe(input)} needs classes of shape {rows}, not {describe(target)}"
        )
    if target.dtype not in (dtypes.int64, dtypes.uint8):
        raise DTypeError(f"{name}: the classes must be int64 or uint8, but got {describe(target)}")
    named = cast(target, dtypes.int64).reshape(rows)
    counts = named != arguments.integer(name, "ignore_index", ignore_index)
    classes = where(counts, named, ZERO)
    score = at_classes(name, input, dim, classes, IndexError)
    if weight is None:
        return score, counts, cast(counts, score.dtype)
    arguments.same_dtype(name, input, weight)
    return score, counts, where(counts, widen(slices_at(name, weight, 0, classes, IndexError).read()), ZERO)


def _over_rows(losses: Tensor, counts: Tensor, weights: Tensor, reduction: str, dtype: DType) -> Tensor:
    return contiguous_result(reduced(where(counts, losses, ZERO), reduction, dtype, weights), dtype)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = _NO_CLASS,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability in `input` of each class in `target`, times that class's `weight`."""
    reduction = reduction_of("nll_loss", reduction, size_average, reduce)
    score, counts, weights = _picked(_scores("nll_loss", input, target, weight), target, ignore_index)
    return _over_rows(-score * weights, counts, weights, reduction, input.dtype)


def _against_classes(
    scores: _Scores, target: Tensor, ignored: int, smoothing: float, reduction: str
) -> Tensor:
    # Only the target's score is normalised, so no log-probability of another class is ever stored.
    score, counts, weights = _picked(scores, target, ignored)
    (peak, log_total), dim = scores.normalisers(), scores.dim
    losses = (log_total.squeeze(dim) - (score - peak.squeeze(dim))) * weights
    if smoothing > 0:
        uniform = scores.weighted(log_total - (widen(scores.input) - peak)).mean(dim)
        losses = losses * (1 - smoothing) + uniform * smoothing
    return _over_rows(losses, counts, weights, reduction, scores.input.dtype)


def _against_probabilities(scores: _Scores, target: Tensor, smoothing: float, reduction: str) -> Tensor:
    arguments.floating(scores.name, target)
    dtype = promoted(scores.input, target, *given(scores.weight))
    (peak, log_total), shares = scores.normalisers(), widen(target)
    if smoothing > 0:
        shares = shares * (1 - smoothing) + smoothing / max(scores.classes, 1)
    losses = scores.weighted((log_total - (widen(scores.input) - peak)) * shares).sum(scores.dim)
    return reduced(
        losses * math.nan if reduction == "mean" and not scores.classes else losses, reduction, dtype
    )


def _cross_entropy(scores: _Scores, target: Tensor, ignored: int, smoothing: float, reduction: str) -> Tensor:
    name = scores.name
    if (smoothing := arguments.number(name, "label_smoothing", smoothing)) > 1:
        raise LazytError(f"{name}: label_smoothing must be between 0 and 1, not {smoothing}")
    if target.shape != scores.input.shape:
        return _against_classes(scores, target, ignored, smoothing, reduction)
    if arguments.integer(name, "ignore_index", ignored) >= 0:
        raise LazytError(f"{name}: ignore_index does not apply to a target of probabilities")
    return _against_probabilities(scores, target, smoothing, reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = _NO_CLASS,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`nll_loss` of `log_softmax`. `target` holds classes, or in the shape of `input` their probabilities."""
    reduction = reduction_of("cross_entropy", reduction, size_average, reduce)
    scores = _scores("cross_entropy", input, target, weight)
    return _cross_entropy(scores, target, ignore_index, label_smoothing, reduction)


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: object = None,
) -> Tensor:
    """`cross_entropy` of `linear`, with a weight of shape (classes, ..., features).

    `options` tell PyTorch how to cut the batch into chunks, and have no effect.
    """
    name = "linear_cross_entropy"
    reduction = reduction_of(name, reduction)
    arguments.alike(name, input, linear_weight, *given(linear_bias))
    rows, outputs = input.shape[:-1], linear_weight.shape[:-1]
    ranks_fit = len(outputs) >= 1 if input.ndim == 2 else input.ndim == len(outputs) == 1
    if not ranks_fit or input.shape[-1] != linear_weight.shape[-1]:
        raise ShapeError(f"{name}: the input and weight, {describe(input, linear_weight)}, do not fit")
    if linear_bias is not None and linear_bias.shape != outputs:
        raise ShapeError(f"{name}: the bias must have shape {tuple(outputs)}, not {describe(linear_bias)}")
    if ignore_index is not None and layout_of(name, target).shape == (*rows, *outputs):
        raise LazytError(f"{name}: ignore_index does not apply to a target of probabilities")
    bias = None if linear_bias is None else linear_bias.flatten()
    logits = linear(input, linear_weight.flatten(0, -2), bias).reshape(*rows, *outputs)
    ignored = _NO_CLASS if ignore_index is None else ignore_index
    return _cross_entropy(_scores(name, logits, target, weight), target, ignored, label_smoothing, reduction)
