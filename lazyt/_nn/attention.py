"""Multi-head attention with its projections."""

from __future__ import annotations

from typing import Any

from lazyt._nn.layer import Layer, Place, blank
from lazyt._nn.linear import Linear
from lazyt._ops import arguments
from lazyt._ops.signatures import typed
from lazyt._tensor import Tensor
from lazyt.ir.dtypes import DType
from lazyt.nn import functional as F
from lazyt.nn import init

__all__ = ["MultiheadAttention"]

_SEPARATE = ("q_proj_weight", "k_proj_weight", "v_proj_weight")


class NonDynamicallyQuantizableLinear(Linear):
    """PyTorch's class for `out_proj`, which a program that looks for exactly `Linear` passes over."""


class MultiheadAttention(Layer):
    """Projects queries, keys and values, attends in `num_heads` parts, and projects the result."""

    @typed
    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        if min(embed_dim, num_heads) <= 0:
            raise ValueError(
                f"MultiheadAttention: sizes must be positive, but got {embed_dim} and {num_heads}"
            )
        if embed_dim % num_heads:  # PyTorch's layer reports a failed assertion
            raise AssertionError(f"MultiheadAttention: {num_heads} heads do not divide embed_dim {embed_dim}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = (embed_dim if size is None else size for size in (kdim, vdim))
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        self._qkv_same_embed_dim = is_joint = self.kdim == self.vdim == embed_dim
        for name, shape, is_wanted in (
            ("in_proj_weight", (3 * embed_dim, embed_dim), is_joint),
            ("q_proj_weight", (embed_dim, embed_dim), not is_joint),
            ("k_proj_weight", (embed_dim, self.kdim), not is_joint),
            ("v_proj_weight", (embed_dim, self.vdim), not is_joint),
            ("in_proj_bias", (3 * embed_dim,), bias),
            ("bias_k", (1, 1, embed_dim), add_bias_kv),
            ("bias_v", (1, 1, embed_dim), add_bias_kv),
        ):
            self.register_parameter(name, blank(shape, device, dtype) if is_wanted else None)
        self.out_proj: Linear = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for fill, parameters in (
            (init.xavier_uniform_, [getattr(self, name) for name in ("in_proj_weight", *_SEPARATE)]),
            (init.zeros_, [self.in_proj_bias, self.out_proj.bias]),
            (init.xavier_normal_, [self.bias_k, self.bias_v]),
        ):
            for parameter in parameters:
                if parameter is not None:
                    fill(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Any]:
        """The result, and the attention weights or None. True in a mask forbids a position."""
        arguments.tensors("MultiheadAttention", query, key, value)
        is_turned = self.batch_first and query.ndim == 3
        if is_turned:  # operands that are one tensor stay so, which lets them share a product
            turned = {id(each): each.transpose(0, 1) for each in (query, key, value)}
            query, key, value = turned[id(query)], turned[id(key)], turned[id(value)]
        result, weights = F.multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            self.training,
            key_padding_mask,
            need_weights,
            attn_mask,
            use_separate_proj_weight=not self._qkv_same_embed_dim,
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
            **{name: getattr(self, name) for name in _SEPARATE},
        )
        return result.transpose(0, 1) if is_turned else result, weights
