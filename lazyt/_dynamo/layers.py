"""Adapters for the ATen operators of neural networks. Results that only gradients need are functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import lazyt
from lazyt._ops.forms import widen
from lazyt._tensor import Tensor
from lazyt.nn import functional

Ints = Sequence[int]


def _safe_softmax(x: Tensor, dim: int, dtype: lazyt.dtype | None) -> Tensor:
    """A row that is masked out entirely gives zeros."""
    return lazyt.softmax(x, dim, dtype).masked_fill((x == -math.inf).all(dim, keepdim=True), 0)


def _layer_norm(x: Tensor, shape: Ints, weight: Tensor | None, bias: Tensor | None, eps: float) -> Any:
    dims = list(range(-len(shape), 0))
    return (
        functional.layer_norm(x, shape, weight, bias, eps),
        lambda: widen(x).mean(dims, keepdim=True),
        lambda: (widen(x).var(dims, correction=0, keepdim=True) + eps).rsqrt(),
    )


def _group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> Any:
    shape = batch, groups, channels // groups * area
    return (
        functional.group_norm(x, groups, weight, bias, eps),
        lambda: widen(x).reshape(shape).mean(2),
        lambda: (widen(x).reshape(shape).var(2, correction=0) + eps).rsqrt(),
    )


def _frozen_batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    eps: float,
) -> Any:
    result = functional.batch_norm(x, mean, variance, weight, bias, False, momentum, eps)
    return result, lambda: lazyt.zeros(0), lambda: lazyt.zeros(0)


def scores(query: Tensor, key: Tensor, is_causal: bool, mask: Tensor | None, scale: float | None) -> Tensor:
    """Attention's logits, in float32 at least."""
    logits = widen(query) @ for_each_head(key, query).mT * scale_of(query, scale)
    if is_causal:
        logits = logits.masked_fill(lazyt.ones(logits.shape[-2:], dtype=lazyt.bool).triu(1), -math.inf)
    return logits if mask is None else logits + mask


def scale_of(query: Tensor, scale: float | None) -> float:
    return 1 / math.sqrt(query.shape[-1]) if scale is None else scale


def for_each_head(shared: Tensor, query: Tensor) -> Tensor:
    """Keys or values, repeated for the heads of the query that share them."""
    batch, heads, length, width = shared.shape
    return (
        widen(shared)[:, :, None].expand(batch, heads, query.shape[1] // heads, length, width).flatten(1, 2)
    )


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None,
    scale: float | None,
) -> Any:
    def normaliser() -> Tensor:
        total = scores(query, key, is_causal, attn_mask, scale).logsumexp(-1)
        return total.masked_fill(total == -math.inf, 0)

    is_grouped = query.shape[1] != key.shape[1]
    result = functional.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=is_grouped
    )
    return result, normaliser


def _max_pool(rank: int) -> Callable[..., Any]:
    def pool(x: Tensor, window: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool) -> Any:
        function = getattr(functional, f"max_pool{rank}d")
        arguments = x, window, stride or window, padding, dilation, ceil_mode
        return lambda: function(*arguments), lambda: function(*arguments, return_indices=True)[1]

    return pool


def _adaptive_max_pool(rank: int) -> Callable[..., Any]:
    return lambda x, size: getattr(functional, f"adaptive_max_pool{rank}d")(x, size, return_indices=True)


def _trilinear(*arguments: Any) -> Tensor:
    """Three tensors, the dimensions that each of them lacks, and those over which their product is summed."""
    (*operands, summed, _), rank = arguments, arguments[0].ndim + len(arguments[3])
    labels = [[d for d in range(rank) if d not in absent] for absent in [*operands[3:], summed]]
    pairs = zip(operands[:3], labels, strict=False)
    return lazyt.einsum(*[each for pair in pairs for each in pair], labels[-1])


def padding_by(mode: str) -> Callable[..., Tensor]:
    return lambda x, padding: functional.pad(x, padding, mode)


ADAPTERS: dict[str, Callable[..., Any]] = {
    "_adaptive_avg_pool2d": lambda x, size: functional.adaptive_avg_pool2d(x, size),
    "_adaptive_avg_pool3d": lambda x, size: functional.adaptive_avg_pool3d(x, size),
    "_cdist_forward": lambda a, b, p, mode: lazyt.cdist(a, b, p),
    "_log_softmax": lambda x, dim, half_to_float: lazyt.log_softmax(widen(x), dim),
    "_native_batch_norm_legit_no_training": _frozen_batch_norm,
    "_pdist_forward": lambda x, p: functional.pdist(x, p),
    "_safe_softmax": _safe_softmax,
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
    "_softmax": lambda x, dim, half_to_float: lazyt.softmax(widen(x), dim),
    "_trilinear": _trilinear,
    "adaptive_max_pool2d": _adaptive_max_pool(2),
    "adaptive_max_pool3d": _adaptive_max_pool(3),
    "constant_pad_nd": lambda x, padding, value: functional.pad(x, padding, value=value),
    "embedding": lambda weight, indices, *for_gradients: functional.embedding(indices, weight),
    "max_pool2d_with_indices": _max_pool(2),
    "max_pool3d_with_indices": _max_pool(3),
    "native_group_norm": _group_norm,
    "native_layer_norm": _layer_norm,
    **{f"reflection_pad{rank}d": padding_by("reflect") for rank in (1, 2, 3)},
    **{f"replication_pad{rank}d": padding_by("replicate") for rank in (1, 2, 3)},
}
