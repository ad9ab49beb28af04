"""Adapters for the operators of backward graphs that PyTorch does not decompose."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import lazyt
from lazyt._dynamo.layers import for_each_head, scale_of, scores
from lazyt._ops.forms import widen
from lazyt._tensor import Tensor

Ints = Sequence[int]


def _each(numbers: Ints, rank: int) -> list[int]:
    """ATen takes one number for all dimensions."""
    return list(numbers) * (rank // len(numbers))


def _convolution(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: Ints | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    wanted: Sequence[bool],
) -> Any:
    rank, window = x.ndim - 2, weight.shape[2:]
    stride, padding, dilation = (_each(numbers, rank) for numbers in (stride, padding, dilation))
    # Each convolution is the other kind's adjoint: `wide` is the side over which the window slides.
    wide, narrow = (grad, x) if transposed else (x, grad)

    def cropped(result: Tensor, sizes: Ints) -> Tensor:
        return result[(..., *map(slice, sizes))]

    def of_input() -> Tensor:
        unreached = [
            0
            if transposed
            else (wide.shape[2 + d] + 2 * padding[d] - dilation[d] * (window[d] - 1) - 1) % stride[d]
            for d in range(rank)
        ]
        result = lazyt.convolution(
            grad, weight, None, stride, padding, dilation, not transposed, unreached, groups
        )
        return cropped(result, x.shape[2:])

    def of_weight() -> Tensor:
        """The sum runs over the batch, so that takes the place of the channels."""
        images = wide.unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
        filters = narrow.transpose(0, 1)
        result = lazyt.convolution(
            images, filters, None, dilation, padding, stride, False, [0] * rank, groups
        )
        return cropped(result, window).transpose(0, 1)

    return of_input, of_weight, lambda: grad.sum([0, *range(2, grad.ndim)])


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


def _spread(grad: Tensor, dim: int, size: int, starts: Tensor, stops: Tensor, widest: int) -> Tensor:
    """Each of `size` positions along `dim` gets the sum over the windows that cover it."""
    positions = starts[:, None] + lazyt.arange(widest)
    is_covered = (positions >= 0) & (positions < stops.clamp(max=size)[:, None])
    shares = lazyt.where(is_covered, grad.movedim(dim, -1)[..., None], 0).flatten(-2)
    sums = grad.new_zeros(*shares.shape[:-1], size)
    return sums.index_add(-1, positions.clamp(0, size - 1).flatten(), shares).movedim(-1, dim)


def _avg_pool(rank: int) -> Callable[..., Tensor]:
    def gradient(
        grad: Tensor,
        x: Tensor,
        window: Ints,
        stride: Ints,
        padding: Ints,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor: int | None,
    ) -> Tensor:
        grad = widen(grad) / (divisor or 1)
        geometry = [_each(numbers, rank) for numbers in (window, stride or window, padding)]
        for dim, width, step, margin in zip(range(-rank, 0), *geometry, strict=True):
            size, border = x.shape[dim], margin if count_include_pad else 0
            starts = lazyt.arange(grad.shape[dim]) * step - margin
            counts = (starts + width).clamp(max=size + border) - starts.clamp(min=-border)
            grad = grad if divisor else grad / counts.view(-1, *[1] * (-1 - dim))
            grad = _spread(grad, dim, size, starts, starts + width, width)
        return grad

    return gradient


def _adaptive_avg_pool(rank: int) -> Callable[..., Tensor]:
    def gradient(grad: Tensor, x: Tensor) -> Tensor:
        grad = widen(grad)
        for dim in range(-rank, 0):
            size, windows = x.shape[dim], lazyt.arange(grad.shape[dim])
            starts, stops = windows * size // len(windows), -(-(windows + 1) * size // len(windows))
            shares = grad / (stops - starts).view(-1, *[1] * (-1 - dim))
            grad = _spread(shares, dim, size, starts, stops, -(-size // len(windows)) + 1)
        return grad

    return gradient


def _cdist(grad: Tensor, a: Tensor, b: Tensor, p: float, distances: Tensor) -> Tensor:
    """The gradient of `a`. Points that coincide do not pull on each other."""
    if not grad.numel():
        return lazyt.zeros_like(a)
    gaps, distances = a[..., None, :] - b[..., None, :, :], distances[..., None]
    slopes = gaps.abs() == distances if p == math.inf else (gaps.abs() / distances) ** (p - 1)
    return (lazyt.where((gaps != 0) & (p != 0), gaps.sign() * slopes, 0) * grad[..., None]).sum(-2)


def _pdist(grad: Tensor, x: Tensor, p: float, distances: Tensor) -> Tensor:
    if len(x) < 2:
        return lazyt.zeros_like(x)
    points = lazyt.arange(len(x))
    low, high = points.minimum(points[:, None]), points.maximum(points[:, None])
    pairs = (low * (2 * len(x) - low - 3) // 2 + high - 1).clamp(min=0)  # the diagonal may read any pair
    return _cdist(grad[pairs], x, x, p, distances[pairs])


def _replication_pad(grad: Tensor, x: Tensor, padding: Ints) -> Tensor:
    grad = widen(grad)
    for dim, before in zip(range(x.ndim - 1, -1, -1), padding[::2], strict=False):
        sources = (lazyt.arange(grad.shape[dim]) - before).clamp(0, x.shape[dim] - 1)
        grad = grad.new_zeros(*grad.shape[:dim], *x.shape[dim:]).index_add(dim, sources, grad)
    return grad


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
    "_pdist_backward": _pdist,
    "_scaled_dot_product_flash_attention_for_cpu_backward": _attention,
    "_weight_norm_interface_backward": _weight_norm,
    "adaptive_max_pool2d_backward": _max_pool(2),
    "adaptive_max_pool3d_backward": _max_pool(3),
    "avg_pool2d_backward": _avg_pool(2),
    "avg_pool3d_backward": _avg_pool(3),
    "convolution_backward": _convolution,
    "masked_scatter_backward": _masked_scatter,
    "max_pool2d_with_indices_backward": _max_pool(2),
    "max_pool3d_with_indices_backward": _max_pool(3),
    **{f"replication_pad{rank}d_backward": _replication_pad for rank in (1, 2, 3)},
}
