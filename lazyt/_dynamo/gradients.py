"""Adapters for the operators of backward graphs that PyTorch does not decompose."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import lazyt
from lazyt._core import tape
from lazyt._dynamo.layers import Ints, for_each_head, padding_by, scale_of, scores
from lazyt._ops.forms import widen
from lazyt._tensor import Tensor
from lazyt.nn import functional


def _pulled_back(function: Callable[[Tensor], Tensor], x: Tensor, grad: Tensor) -> Tensor:
    """The gradient of `x` by lazyt's own derivatives. What they do not need of `function` is never run."""
    with tape.Recording(True):
        leaf = x.clone().requires_grad_()
        return lazyt.autograd.grad(function(leaf), leaf, grad)[0]


def _gradient_of(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For an operator that takes the gradient, and then the arguments of `function`."""
    return lambda grad, x, *options: _pulled_back(lambda x: function(x, *options), x, grad)


def _convolution(grad: Tensor, x: Tensor, weight: Tensor, bias_sizes: Ints | None, *arguments: Any) -> Any:
    *geometry, _ = arguments  # the last says which results are wanted
    return (
        lambda: _pulled_back(lambda x: lazyt.convolution(x, weight, None, *geometry), x, grad),
        lambda: _pulled_back(lambda weight: lazyt.convolution(x, weight, None, *geometry), weight, grad),
        lambda: grad.sum([0, *range(2, grad.ndim)]),
    )


def _attention(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    normaliser: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None,
    scale: float | None,
) -> Any:
    def shared(gradient: Tensor) -> Tensor:
        return gradient.unflatten(1, (key.shape[1], -1)).sum(2)

    grad = widen(grad)
    weights = (scores(query, key, is_causal, attn_mask, scale) - normaliser[..., None]).exp()
    of_weights = grad @ for_each_head(value, query).mT
    of_scores = weights * (of_weights - (grad * result).sum(-1, keepdim=True)) * scale_of(query, scale)
    return (
        of_scores @ for_each_head(key, query),
        shared(of_scores.mT @ widen(query)),
        shared(weights.mT @ grad),
    )


def _max_pool(rank: int) -> Callable[..., Tensor]:
    def gradient(grad: Tensor, x: Tensor, *arguments: Any) -> Tensor:
        sums = lazyt.zeros_like(widen(x).flatten(-rank))
        return sums.scatter_add(-1, arguments[-1].flatten(-rank), widen(grad).flatten(-rank)).reshape(x.shape)

    return gradient


def _adaptive_avg_pool(rank: int) -> Callable[..., Tensor]:
    gradient = _gradient_of(getattr(functional, f"adaptive_avg_pool{rank}d"))
    return lambda grad, x: gradient(grad, x, grad.shape[-rank:])


def _cdist(grad: Tensor, a: Tensor, b: Tensor, p: float, distances: Tensor) -> Tensor:
    if not grad.numel():
        return lazyt.zeros_like(a)
    whole = a.expand(*grad.shape[:-1], a.shape[-1])  # the result is not summed over a broadcast batch
    return _pulled_back(lambda a: lazyt.cdist(a, b, p), whole, grad)


def _masked_scatter(grad: Tensor, mask: Tensor, shape: Ints) -> Tensor:
    """The gradient of the source. Places outside the mask go to a spare element."""
    size, chosen = math.prod(shape), mask.expand(grad.shape).flatten()
    places = lazyt.where(chosen, chosen.cumsum(0) - 1, size)
    return grad.new_zeros(size + 1).scatter(0, places, grad.flatten())[:size].view(shape)


def _weight_norm(grad: Tensor, direction: Tensor, length: Tensor, norms: Tensor, dim: int) -> Any:
    unit = widen(direction) / norms
    along = (widen(grad) * unit).sum_to_size(norms.shape)
    return length / norms * (grad - unit * along), along.view(length.shape)


ADAPTERS: dict[str, Callable[..., Any]] = {
    "_adaptive_avg_pool2d_backward": _adaptive_avg_pool(2),
    "_adaptive_avg_pool3d_backward": _adaptive_avg_pool(3),
    "_cdist_backward": _cdist,
    "_pdist_backward": _gradient_of(lambda x, p, distances: functional.pdist(x, p)),
    "_scaled_dot_product_flash_attention_for_cpu_backward": _attention,
    "_weight_norm_interface_backward": _weight_norm,
    "adaptive_max_pool2d_backward": _max_pool(2),
    "adaptive_max_pool3d_backward": _max_pool(3),
    "avg_pool2d_backward": _gradient_of(functional.avg_pool2d),
    "avg_pool3d_backward": _gradient_of(functional.avg_pool3d),
    "convolution_backward": _convolution,
    "masked_scatter_backward": _masked_scatter,
    "max_pool2d_with_indices_backward": _max_pool(2),
    "max_pool3d_with_indices_backward": _max_pool(3),
    **{f"replication_pad{rank}d_backward": _gradient_of(padding_by("replicate")) for rank in (1, 2, 3)},
}
