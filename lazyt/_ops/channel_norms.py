"""The normalisations of tensors shaped (batch, channels, ...), whose parameters have one value a channel."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from lazyt._core import evaluation, primitives, tape, writes
from lazyt._core.primitives import cast
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, layout_of, switch
from lazyt._ops.copies import suggested_layout
from lazyt._ops.folds import fold_of
from lazyt._ops.forms import conform, contiguous_result, widen
from lazyt._ops.normalization import parameter_dtype
from lazyt._ops.standardising import Norm, by_channel, inverse_root, normalised
from lazyt.ir import layout
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["batch_norm", "group_norm", "instance_norm", "native_batch_norm", "native_group_norm"]


class StatisticsError(ShapeError, ValueError):
    """Running statistics are missing, which PyTorch reports as either kind of error."""


class _Running(NamedTuple):
    """The running statistics of a layer, if it keeps any."""

    mean: Tensor | None
    variance: Tensor | None
    momentum: float

    def move_towards(self, name: str, mean: Tensor, variance: Tensor, count: int) -> None:
        """Blend in each channel's statistics, which were taken over `count` elements."""
        if self.mean is None or self.variance is None:
            return
        unbiased = variance * (count / (count - 1) if count > 1 else math.nan)
        with evaluation.lock:  # no other thread's write may come between these reads and writes
            writes.check_destination(name, self.variance)  # so that a refusal changes neither
            for old, new in ((self.mean, mean), (self.variance, unbiased)):
                blend = widen(old) * (1 - self.momentum) + new.reshape(old.shape) * self.momentum
                writes.update(name, old, blend)


def _check_channels(name: str, input: Tensor, *parameters: Tensor | None) -> DType:
    """The dtype of `parameters`, which must each have an element for each channel of `input`."""
    shape, given = layout_of(name, input).shape, [each for each in parameters if each is not None]
    if len(shape) < 2:
        raise ShapeError(f"{name}: expected the shape (batch, channels, ...), but got {describe(input)}")
    arguments.same_device(name, input, *given)
    for parameter in given:
        if parameter.numel() != shape[1]:
            raise ShapeError(f"{name}: {describe(parameter)} must have one element a channel of {shape}")
    return parameter_dtype(name, input, *given)


def _shaped(channels: Shape, *parameters: Tensor | None) -> list[Tensor | None]:
    return [None if each is None else each.reshape(channels) for each in parameters]


def _by_channel(
    name: str,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running: _Running,
    measures: bool,
    eps: float,
    over_batch: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The wide result, mean and inverse deviation, by the input's statistics if it `measures` them."""
    dtype = _check_channels(name, input, weight, bias, running.mean, running.variance)
    eps = arguments.number(name, "eps", eps)
    running = running._replace(momentum=arguments.number(name, "momentum", running.momentum))
    channels = (input.shape[1],) + (1,) * (input.ndim - 2)
    if (running.mean is None) != (running.variance is None):
        raise StatisticsError(f"{name}: give both running_mean and running_var, or neither")
    if tape.is_recording(running.mean, running.variance):
        raise LazytError(f"{name}: running_mean and running_var are not differentiable: detach them")
    weight, bias = _shaped(channels, weight, bias)
    if measures:
        dims = (0,) * over_batch + tuple(range(2, input.ndim))
        norm = Norm(fold_of(name, input, dims), eps, shared=dims, zeroes_constants=not eps)
        statistics, total, squares = norm.measure(input.detach())
        mean, variance, scale = statistics
        if input.numel():
            pooled = (mean, variance) if over_batch else (mean.mean(0), variance.mean(0))
            running.move_towards(name, *pooled, math.prod([input.shape[d] for d in dims]))
        result = normalised(input, weight, bias, norm, statistics, total, squares)
    elif running.mean is None or running.variance is None:
        raise StatisticsError(f"{name}: running_mean and running_var are needed outside training")
    else:
        mean, variance = widen(running.mean).reshape(channels), widen(running.variance).reshape(channels)
        scale = inverse_root(variance, eps)
        result = by_channel(widen(input), mean, scale, weight, bias)
    return result, cast(mean, dtype), cast(scale, dtype)


def _flat(statistic: Tensor, shape: Shape) -> Tensor:
    return primitives.copy(statistic.reshape(shape), layout.contiguous(shape))


def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """Each channel standardised by the running statistics, or in `training` by its own, which update them."""
    if layout_of("batch_norm", input).shape == (0,):  # the one vector that PyTorch takes
        arguments.floating("batch_norm", input)
        return input.clone()
    running, measures = (
        _Running(running_mean, running_var, momentum),
        switch("batch_norm", "training", training),
    )
    result, _, _ = _by_channel("batch_norm", input, weight, bias, running, measures, eps, over_batch=True)
    return conform(result, suggested_layout(result._access.layout.shape, input), input.dtype)


def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """`batch_norm`, with each channel's mean and inverse deviation, which are empty outside `training`."""
    name, running = "native_batch_norm", _Running(running_mean, running_var, momentum)
    training = switch(name, "training", training)
    if not layout_of(name, input).size and training:
        raise ShapeError(f"{name}: training needs an element, but got {describe(input)}")
    result, mean, scale = _by_channel(name, input, weight, bias, running, training, eps, over_batch=True)
    result = conform(result, suggested_layout(result._access.layout.shape, input), input.dtype)
    if not training:
        return result, mean.new_empty(0), scale.new_empty(0)
    return result, _flat(mean, (input.shape[1],)), _flat(scale, (input.shape[1],))


def instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """As `batch_norm`, but each sample of the batch has statistics of its own."""
    running = _Running(running_mean, running_var, momentum)
    measures = switch("instance_norm", "use_input_stats", use_input_stats)
    result, _, _ = _by_channel("instance_norm", input, weight, bias, running, measures, eps, over_batch=False)
    return contiguous_result(result, input.dtype)


def _by_group(
    name: str, input: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Callable[[], list[Tensor]]]:
    """The result, and a function that gives each group's mean and inverse deviation with their history."""
    dtype, shape = _check_channels(name, input, weight, bias), input._access.layout.shape
    groups = arguments.integer(name, "num_groups", groups)
    if groups <= 0 or shape[1] % groups:
        raise ShapeError(f"{name}: the channels of {describe(input)} do not divide into {groups} groups")
    if any(each is not None and each.ndim != 1 for each in (weight, bias)):
        raise ShapeError(f"{name}: the weight and bias must have the shape ({shape[1]},)")
    split = (groups, shape[1] // groups)
    x = input.reshape(shape[0], *split, *shape[2:])
    dims = tuple(range(2, x.ndim))
    norm = Norm(fold_of(name, x, dims), arguments.number(name, "eps", eps), shared=dims[1:])
    result, measured = norm.apply(x, *_shaped(split + (1,) * len(shape[2:]), weight, bias))
    result = primitives.copy(result.reshape(shape), suggested_layout(shape, input), input.dtype)

    def statistics() -> list[Tensor]:
        mean, _, scale = norm.measure(x)[0] if tape.is_recording(x) else measured
        return [_flat(cast(each, dtype), (shape[0], groups)) for each in (mean, scale)]

    return result, statistics


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-05,
    cudnn_enabled: bool = True,
) -> Tensor:
    """Each sample's `num_groups` groups of channels standardised, then scaled and moved by channel."""
    return _by_group("group_norm", input, num_groups, weight, bias, eps)[0]


def native_group_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """`group_norm` of `N` samples of `C` channels, with each group's mean and inverse deviation."""
    name = "native_group_norm"
    source, sizes = layout_of(name, input), arguments.sizes(name, N, C, HxW)
    if source.size != math.prod(sizes):
        raise ShapeError(f"{name}: {describe(input)} does not have the sizes N, C and HxW, {sizes}")
    groups = arguments.integer(name, "group", group)
    is_shaped = source.shape[:2] == sizes[:2]
    result, statistics = _by_group(
        name, input if is_shaped else input.reshape(sizes), groups, weight, bias, eps
    )
    mean, scale = statistics()
    return result if is_shaped else _flat(result, source.shape), mean, scale
