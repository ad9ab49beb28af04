"""Adapters for `embedding_bag`, whose forward operator tells its gradients which bag each index is in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import lazyt
from lazyt._ops.forms import widen
from lazyt._tensor import Tensor
from lazyt.nn import functional

_MODES = ("sum", "mean", "max")  # ATen numbers them


def _bags_of(indices: Tensor, offsets: Tensor) -> Tensor:
    starts = lazyt.zeros(len(indices) + 1, dtype=indices.dtype)
    return starts.index_add(0, offsets, lazyt.ones_like(offsets, dtype=indices.dtype)).cumsum(0)[:-1] - 1


def _sizes(indices: Tensor, offsets: Tensor, padding_idx: int) -> Tensor:
    sizes = lazyt.zeros(len(offsets), dtype=lazyt.int64)
    return sizes.index_add(0, _bags_of(indices, offsets), (indices != padding_idx).long())


def _forward(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int,
) -> Any:
    result = functional.embedding_bag(
        indices,
        weight,
        offsets,
        mode=_MODES[mode],
        per_sample_weights=per_sample_weights,
        include_last_offset=include_last_offset,
        padding_idx=None if padding_idx < 0 else padding_idx,
    )

    def winners() -> Tensor:
        """For each bag and column, the first of its rows that has the maximum."""
        if _MODES[mode] != "max":
            return lazyt.zeros(len(result), dtype=lazyt.int64)
        count, bags = len(indices), _bags_of(indices, offsets)
        peaks = functional.pad(result, (0, 0, 0, 1))[bags]  # indices may follow the last offset
        wins = (weight[indices] == peaks) & (indices != padding_idx)[:, None]
        places = lazyt.where(wins, lazyt.arange(count)[:, None], count)
        first = lazyt.full((len(offsets), weight.shape[1]), count)
        first = first.scatter_reduce(0, bags[:, None].expand_as(places), places, "amin")
        return functional.pad(indices, (0, 1))[first[: len(result)]]

    return (
        result,
        lambda: _bags_of(indices, offsets),
        lambda: _sizes(indices, offsets, padding_idx)[: len(result)],
        winners,
    )


def _pulls(grad: Tensor, indices: Tensor, offsets: Tensor, padding_idx: int) -> Tensor:
    """For each index, the gradient of its bag."""
    rows = functional.pad(widen(grad), (0, 0, 0, 1))[_bags_of(indices, offsets)]
    return rows.masked_fill((indices == padding_idx)[:, None], 0)


def _of_weight(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    bags: Tensor,
    sizes: Tensor,
    winners: Tensor,
    rows: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    padding_idx: int,
) -> Tensor:
    if scale_grad_by_freq:
        raise NotImplementedError("embedding_bag: scale_grad_by_freq is not supported")
    grad, sizes = widen(grad), _sizes(indices, offsets, padding_idx)[: len(grad), None]
    total = grad.new_zeros(rows, grad.shape[1])
    if _MODES[mode] == "max":
        return total.scatter_add(0, winners.long(), grad.masked_fill(sizes == 0, 0))
    pulls = _pulls(
        grad / sizes.clamp(min=1) if _MODES[mode] == "mean" else grad, indices, offsets, padding_idx
    )
    return total.index_add(
        0, indices, pulls if per_sample_weights is None else pulls * per_sample_weights[:, None]
    )


def _of_sample_weights(
    grad: Tensor, weight: Tensor, indices: Tensor, offsets: Tensor, bags: Tensor, mode: int, padding_idx: int
) -> Tensor:
    return (_pulls(grad, indices, offsets, padding_idx) * weight[indices]).sum(1)


ADAPTERS: dict[str, Callable[..., Any]] = {
    "_embedding_bag": _forward,
    "_embedding_bag_backward": _of_weight,
    "_embedding_bag_forward_only": _forward,
    "_embedding_bag_per_sample_weights_backward": _of_sample_weights,
}
