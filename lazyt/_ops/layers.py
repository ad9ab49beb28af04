"""The forms that `nn.functional` gives to operations of other families."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, SupportsIndex

from lazyt._ops import activations, arguments, forms, normalization
from lazyt._ops.gathers import slices_at
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`."""
    result = activations.relu(input)
    return forms.update("relu", input, result) if inplace else result


def _softmax_dim(name: str, input: Tensor, dim: SupportsIndex | None, stacklevel: int) -> SupportsIndex:
    if dim is not None:
        return dim
    warnings.warn(
        f"{name}: the implicit choice of a dimension is deprecated: pass dim", stacklevel=stacklevel
    )
    return 0 if len(arguments.layout_of(name, input).shape) in (0, 1, 3) else 1


def softmax(
    input: Tensor, dim: SupportsIndex | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """`exp(input)` scaled to a sum of 1 along `dim`."""
    return normalization.softmax(input, _softmax_dim("softmax", input, dim, _stacklevel), dtype)


def log_softmax(
    input: Tensor, dim: SupportsIndex | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return normalization.log_softmax(input, _softmax_dim("log_softmax", input, dim, _stacklevel), dtype)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` at the positions in `input`. `padding_idx` matters to gradients only."""
    shape = arguments.layout_of("embedding", weight).shape
    if max_norm is not None or scale_grad_by_freq or sparse:
        raise NotImplementedError("embedding: max_norm, scale_grad_by_freq and sparse are not supported")
    if len(shape) != 2:
        raise ShapeError(f"embedding: the weight must be a matrix, but got {arguments.describe(weight)}")
    if (
        padding_idx is not None
        and not -shape[0] <= arguments.integer("embedding", "padding_idx", padding_idx) < shape[0]
    ):
        raise ShapeError(f"embedding: padding_idx {padding_idx} is no row of a weight of shape {shape}")
    return slices_at("embedding", weight, 0, input, IndexError).read()
