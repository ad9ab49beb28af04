"""Lookups in a table of vectors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._ops import arguments
from lazyt._ops.gathers import slices_at
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


__all__ = ["embedding"]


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
