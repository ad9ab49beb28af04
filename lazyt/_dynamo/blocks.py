"""Adapters for the whole layers that `torch.nn` calls as one operator when it needs no gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import lazyt
from lazyt._tensor import Tensor
from lazyt.nn import functional

_PADDING_MASK = 1  # ATen's number for a mask of (batch, keys)


def _encoder_layer(x: Tensor, width: int, heads: int, *arguments: Any) -> Tensor:
    inward, outward, (is_gelu, is_norm_first, eps) = arguments[:2], arguments[2:4], arguments[4:7]
    first_norm, second_norm, widening, narrowing = (arguments[n : n + 2] for n in range(7, 15, 2))
    mask, mask_type = arguments[15:]
    if mask is not None:  # any number but 0 hides a key
        mask = (mask[:, None, None] if mask_type == _PADDING_MASK else mask) == 0

    def attend(x: Tensor) -> Tensor:
        query, key, value = functional.linear(x, *inward).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, mask)
        return functional.linear(mixed.transpose(1, 2).flatten(2), *outward)

    def feed(x: Tensor) -> Tensor:
        hidden = functional.linear(x, *widening)
        return functional.linear(functional.gelu(hidden) if is_gelu else hidden.relu(), *narrowing)

    for step, (weight, bias) in ((attend, first_norm), (feed, second_norm)):
        if is_norm_first:
            x = x + step(functional.layer_norm(x, [width], weight, bias, eps))
        else:
            x = functional.layer_norm(x + step(x), [width], weight, bias, eps)
    return x


def _lstm_layer(x: Tensor, of_input: Tensor, of_state: Tensor, *arguments: Any) -> Any:
    """One direction, with time as the first dimension. The last result is oneDNN's workspace."""
    bias, other_bias, state, cell, is_reversed, _, _, _, _, has_biases, *_ = arguments
    drives = functional.linear(x, of_input, bias + other_bias if has_biases else None)
    order, states = -1 if is_reversed else 1, []
    for drive in drives.unbind()[::order]:
        admit, keep, news, emit = (drive + state @ of_state.t()).chunk(4, -1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * news.tanh()
        state = emit.sigmoid() * cell.tanh()
        states.append(state.reshape(x.shape[1], state.shape[-1]))
    return lazyt.stack(states[::order]), state, cell, lazyt.zeros(0)


ADAPTERS: dict[str, Callable[..., Any]] = {
    "_transformer_encoder_layer_fwd": _encoder_layer,
    "mkldnn_rnn_layer": _lstm_layer,
}
