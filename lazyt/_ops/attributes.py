"""Small questions about a tensor, none of which runs a kernel unless it is about a value."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._ops import arguments
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.creation import Arrangement
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["is_nonzero", "is_same_size", "is_signed", "layout", "strided"]

layout = Arrangement
strided = Arrangement.strided


def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have one shape."""
    return layout_of("is_same_size", input).shape == layout_of("is_same_size", other).shape


def is_signed(input: Tensor) -> bool:
    """Whether the dtype has negative numbers."""
    arguments.tensors("is_signed", input)
    return input.dtype.is_signed


def is_nonzero(input: Tensor) -> bool:
    """Whether the one element is not zero."""
    if layout_of("is_nonzero", input).size != 1:
        raise ShapeError(f"is_nonzero: expected one element, but got {describe(input)}")
    return bool(input)


def nbytes(input: Tensor) -> int:
    """The number of elements times the size of one."""
    return input.numel() * input.dtype.itemsize


def arrangement(input: Tensor) -> Arrangement:
    """`lazyt.strided`, as for every tensor."""
    return strided


def never(input: Tensor) -> bool:
    """False: lazyt has no tensors of this kind."""
    return False
