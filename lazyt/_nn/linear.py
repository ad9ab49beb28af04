"""Layers that multiply by a matrix, or look rows up in one."""

from __future__ import annotations

import math
from typing import Self

from lazyt._nn.layer import Layer, Place, blank
from lazyt._nn.parameter import Parameter
from lazyt._ops.arguments import describe
from lazyt._ops.signatures import typed
from lazyt._tensor import Tensor
from lazyt.ir.dtypes import DType
from lazyt.nn import functional as F
from lazyt.nn import init

__all__ = ["Bilinear", "Embedding", "EmbeddingBag", "Linear"]


class Weighted(Layer):
    """A weight and perhaps a bias, which start uniform within one over the root of the number of inputs."""

    weight: Parameter
    bias: Parameter | None

    def _allocate(
        self, shape: tuple[int, ...], outputs: int, bias: bool, device: Place, dtype: DType | None
    ) -> None:
        self.weight = blank(shape, device, dtype)
        self.register_parameter("bias", blank([outputs], device, dtype) if bias else None)
        self.reset_parameters()

    def _fan_in(self) -> int:
        return math.prod(self.weight.shape[1:])

    def reset_parameters(self) -> None:
        """Draw the parameters again."""
        bound = self._fan_in() ** -0.5 if self._fan_in() else 0.0
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class Linear(Weighted):
    """`input @ weight.T + bias`."""

    _settings = ("in_features", "out_features")

    @typed
    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self._allocate((out_features, in_features), out_features, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)


class Bilinear(Weighted):
    """`input1 @ weight[k] @ input2 + bias[k]` for each output `k`."""

    _settings = ("in1_features", "in2_features", "out_features")

    @typed
    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        self._allocate((out_features, in1_features, in2_features), out_features, bias, device, dtype)

    def _fan_in(self) -> int:
        return self.weight.shape[1]

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)


class _Table(Layer):
    weight: Parameter
    padding_idx: int | None

    def _allocate(
        self,
        shape: tuple[int, int],
        padding_idx: int | None,
        given: Tensor | None,
        device: Place,
        dtype: DType | None,
    ) -> None:
        # PyTorch's layers report these two as failed assertions.
        if padding_idx and not -shape[0] <= padding_idx < shape[0]:
            raise AssertionError(
                f"{self._get_name()}: padding_idx {padding_idx} is not one of {shape[0]} rows"
            )
        if given is not None and given.shape != shape:
            raise AssertionError(
                f"{self._get_name()}: expected a weight of shape {shape}, not {describe(given)}"
            )
        self.num_embeddings, self.embedding_dim = shape
        self.padding_idx = padding_idx and padding_idx % shape[0]
        self.weight = blank(shape, device, dtype) if given is None else Parameter(given, False)
        if given is None:
            self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the rows from the standard normal distribution. The padding row is zero."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0


class Embedding(_Table):
    """A table with a row for each index."""

    _function = F.embedding
    _settings = ("padding_idx", "max_norm", "norm_type", "scale_grad_by_freq", "sparse")

    @typed
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self._allocate((num_embeddings, embedding_dim), padding_idx, _weight, device, dtype)
        self.weight.requires_grad_(not _freeze)

    @classmethod
    @typed
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """A layer on the memory of `embeddings`."""
        options = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        rows, columns = _rows_and_columns(embeddings)
        return cls(rows, columns, *options, _weight=embeddings, _freeze=freeze)

    def forward(self, input: Tensor) -> Tensor:
        return self._run(input, self.weight)

    def extra_repr(self) -> str:
        more = self._unless(
            padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False, sparse=False
        )
        return f"{self.num_embeddings}, {self.embedding_dim}{more}"


class EmbeddingBag(_Table):
    """The sum, mean or maximum of a table's rows, for each bag of indices."""

    _function = F.embedding_bag
    _settings = (*Embedding._settings, "mode", "include_last_offset")

    @typed
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Place = None,
        dtype: DType | None = None,
    ) -> None:
        self.max_norm, self.norm_type, self.scale_grad_by_freq = max_norm, norm_type, scale_grad_by_freq
        self.mode, self.sparse, self.include_last_offset = mode, sparse, include_last_offset
        self._allocate((num_embeddings, embedding_dim), padding_idx, _weight, device, dtype)
        self.weight.requires_grad_()

    @classmethod
    @typed
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> Self:
        """A layer on the memory of `embeddings`."""
        options = max_norm, norm_type, scale_grad_by_freq, mode, sparse
        rows, columns = _rows_and_columns(embeddings)
        layer = cls(rows, columns, *options, embeddings, include_last_offset, padding_idx)
        return layer.requires_grad_(not freeze)

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        return self._run(input, self.weight, offsets, per_sample_weights=per_sample_weights)

    def extra_repr(self) -> str:
        more = self._unless(max_norm=None, norm_type=2, scale_grad_by_freq=False)
        more += f", mode={self.mode!r}{self._unless(padding_idx=None)}"
        return f"{self.num_embeddings}, {self.embedding_dim}{more}"


def _rows_and_columns(embeddings: Tensor) -> tuple[int, int]:
    if embeddings.ndim != 2:
        raise AssertionError(f"from_pretrained: expected a matrix, but got {describe(embeddings)}")
    return embeddings.shape[0], embeddings.shape[1]
