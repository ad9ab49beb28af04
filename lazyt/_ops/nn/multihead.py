"""The projections and masks around attention, as `nn.MultiheadAttention` has them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lazyt._core.primitives import cast
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, warn
from lazyt._ops.forms import contiguous_result, widen
from lazyt._ops.joining import cat
from lazyt._ops.nn.attention import scaled_dot_product_attention
from lazyt._ops.nn.loss_forms import given
from lazyt._ops.nn.noise import dropout
from lazyt._ops.nn.padding import pad
from lazyt._ops.normalization import softmax
from lazyt._ops.products import linear, matrix_product
from lazyt._ops.random import probability
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["multi_head_attention_forward"]

NAME = "multi_head_attention_forward"


class HeadsError(ShapeError, AssertionError):
    """Operands do not fit together, which PyTorch reports as either kind of error."""


class MaskTypeError(DTypeError, AssertionError):
    """A mask holds integers, which PyTorch reports as an AssertionError."""


def _shaped(role: str, x: Tensor | None, *allowed: Shape) -> Tensor:
    """`x`, which must be there and have one of the `allowed` shapes."""
    if x is None or x.shape not in allowed:
        found = "None" if x is None else describe(x)
        raise HeadsError(f"{NAME}: {role} must have the shape {' or '.join(map(str, allowed))}, not {found}")
    return x


def _check_sequences(query: Tensor, key: Tensor, value: Tensor, features: int, heads: int) -> None:
    arguments.floating(NAME, query)
    if (
        query.ndim not in (2, 3)
        or not query.ndim == key.ndim == value.ndim
        or key.shape[:-1] != value.shape[:-1]
        or key.shape[1:-1] != query.shape[1:-1]
    ):
        raise HeadsError(
            f"{NAME}: expected the shapes (length, [batch,] features), with one batch and a value for each "
            f"key, but got {describe(query, key, value)}"
        )
    if query.shape[-1] != features or not 0 < heads <= features or features % heads:
        raise HeadsError(f"{NAME}: the query, {describe(query)}, needs {features} features for {heads} heads")


def _projected(
    sources: Sequence[Tensor], packed: Tensor | None, separate: Sequence[Tensor | None], bias: Tensor | None
) -> Sequence[Tensor]:
    """The query, key and value, each through its `separate` weight if any, or its third of `packed`."""
    query, key, value = sources
    features = query.shape[-1]
    biases = [None] * 3 if bias is None else _shaped("in_proj_bias", bias, (3 * features,)).chunk(3)
    if not separate:
        packed = _shaped("in_proj_weight", packed, (3 * features, features))
        if query is key is value:
            return linear(query, packed, bias).chunk(3, -1)
        separate = packed.chunk(3)
    return [
        linear(x, _shaped(f"the {role}'s projection", weight, (features, x.shape[-1])), shift)
        for role, x, weight, shift in zip(("query", "key", "value"), sources, separate, biases, strict=True)
    ]


def _split(x: Tensor, heads: int) -> Tensor:
    """(length, batch, features) as (batch, heads, length, features of a head)."""
    return x.unflatten(2, (heads, x.shape[2] // heads)).permute(1, 2, 0, 3)


def _memory(role: str, x: Tensor, heads: int, static: Tensor | None, bias: Tensor | None) -> Tensor:
    """The keys or values by head: the projected `x` and then the step `bias`, or else the `static` ones."""
    _, batch, features = x.shape
    if static is None:
        if bias is not None:
            if bias.numel() != features:
                raise HeadsError(f"{NAME}: bias_{role}, {describe(bias)}, must have {features} features")
            x = cat([x, bias.reshape(1, 1, features).expand(1, batch, features)])
        return _split(x, heads)
    if bias is not None:
        raise HeadsError(f"{NAME}: bias_{role} cannot be added to static_{role}")
    shape = (batch * heads, static.shape[1] if static.ndim > 1 else x.shape[0], features // heads)
    return _shaped(f"static_{role}", static, shape).unflatten(0, (batch, heads))


def _additive(role: str, mask: Tensor, query: Tensor) -> Tensor:
    """What `mask` adds to the scores. Here true forbids a key, where in plain attention it allows one."""
    if mask.dtype is dtypes.bool:
        return query.new_zeros(mask.shape).masked_fill(mask, -math.inf)
    if not mask.dtype.is_floating_point:
        raise MaskTypeError(f"{NAME}: {role} must be bool or floating-point, not {describe(mask)}")
    return mask


def _joint_mask(
    query: Tensor, keys: int, padding: Tensor | None, mask: Tensor | None, is_batched: bool
) -> Tensor | None:
    """The sum of the masks over the first `keys` keys. It broadcasts to (batch, heads, queries, keys)."""
    batch, heads, queries, _ = query.shape
    if mask is not None and padding is not None and mask.dtype is not padding.dtype:
        warn(NAME, f"masks of two dtypes, {describe(mask, padding)}, are deprecated: give both one")
    if mask is not None:
        mask = _shaped("attn_mask", mask, (queries, keys), (batch * heads, queries, keys))
        mask = _additive("attn_mask", mask.unflatten(0, (batch, heads)) if mask.ndim == 3 else mask, query)
    if padding is None:
        return mask
    padding = _shaped("key_padding_mask", padding, (batch, keys) if is_batched else (keys,))
    padding = _additive("key_padding_mask", padding.reshape(batch, 1, 1, keys), query)
    return padding if mask is None else mask + padding


def _weights(query: Tensor, key: Tensor, mask: Tensor | None, p: float) -> Tensor:
    """The wide share that each key has in each query. Masking all of a query's keys gives NaN."""
    scores = matrix_product(NAME, query, key.mT) * query.shape[-1] ** -0.5
    return dropout(softmax(scores if mask is None else scores + cast(mask, scores.dtype), -1), p)


@explained
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Attention in `num_heads` heads between projections of sequences shaped (length, [batch,] features).

    With `need_weights` the scores are stored, and their softmax comes second. `is_causal` promises that
    `attn_mask` is the causal mask.
    """
    separate = (q_proj_weight, k_proj_weight, v_proj_weight) if use_separate_proj_weight else ()
    extras = given(in_proj_weight, *separate, in_proj_bias, bias_k, bias_v, out_proj_bias, static_k, static_v)
    arguments.alike(NAME, query, key, value, out_proj_weight, *extras)
    arguments.same_device(NAME, query, *given(key_padding_mask, attn_mask))
    features, heads = arguments.integers(NAME, "a size", embed_dim_to_check, num_heads)
    _check_sequences(query, key, value, features, heads)
    if (bias_k is None) != (bias_v is None):
        raise HeadsError(f"{NAME}: give both bias_k and bias_v, or neither")
    if is_causal and attn_mask is None:
        raise LazytError(f"{NAME}: is_causal is a hint about attn_mask, so give that mask too")
    p, is_batched = probability(NAME, dropout_p) if training else 0.0, query.ndim == 3

    projected = _projected((query, key, value), in_proj_weight, separate, in_proj_bias)
    q, k, v = projected if is_batched else [x.unsqueeze(1) for x in projected]
    q, k, v = (
        _split(q, heads),
        _memory("k", k, heads, static_k, bias_k),
        _memory("v", v, heads, static_v, bias_v),
    )
    if k.shape != v.shape:
        raise HeadsError(f"{NAME}: expected a value for each key, but the heads get {describe(k, v)}")
    keys = k.shape[2] - (bias_k is not None)
    if attn_mask is not None and keys != len(key):
        raise HeadsError(f"{NAME}: with attn_mask, static_k needs the key's length {len(key)}, not {keys}")
    if add_zero_attn:
        k, v = pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1))
    uses_hint = bool(is_causal) and key_padding_mask is None and not need_weights
    mask = _joint_mask(q, keys, key_padding_mask, None if uses_hint else attn_mask, is_batched)
    if mask is not None and k.shape[2] > keys:  # the added keys are never masked
        mask = pad(mask, (0, k.shape[2] - keys))

    weights = _weights(q, k, mask, p) if need_weights else None
    if weights is None:
        mixed = scaled_dot_product_attention(q, k, v, mask, p, uses_hint)
    else:
        mixed = cast(matrix_product(NAME, weights, widen(v)), q.dtype)
        weights = weights.mean(1) if average_attn_weights else weights
        weights = contiguous_result(weights if is_batched else weights.squeeze(0), q.dtype)
    return linear(mixed.permute(2, 0, 1, 3).reshape(query.shape), out_proj_weight, out_proj_bias), weights
