"""The lookup of vectors in a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._ops import arguments
from lazyt._ops.gathers import slices_at
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["embedding"]


def check_table(name: str, weight: Tensor) -> int:
    """The number of rows of `weight`, which must be a matrix."""
    shape = arguments.layout_of(name, weight).shape
    if len(shape) != 2:
        raise ShapeError(f"{name}: the weight must be a matrix, but got {arguments.describe(weight)}")
    return shape[0]


def embedding(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` at `indices`. The other arguments matter to gradients only."""
    check_table("embedding", weight)
    return slices_at("embedding", weight, 0, indices, IndexError).read()
