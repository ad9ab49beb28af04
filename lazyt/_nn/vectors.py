"""A model's parameters as one vector, and back."""

from __future__ import annotations

from collections.abc import Iterable

import lazyt
from lazyt._ops import arguments
from lazyt._ops.signatures import explained
from lazyt._tensor import Tensor
from lazyt.ir.errors import ShapeError


@explained
def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All their elements, one parameter after another."""
    return lazyt.cat([lazyt.reshape(each, -1) for each in parameters])


@explained
def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a view of its part of `vec`."""
    given, start = list(parameters), 0
    arguments.tensors("vector_to_parameters", vec, *given)
    size = sum(each.numel() for each in given)
    if vec.ndim != 1 or len(vec) < size:
        raise ShapeError(
            f"vector_to_parameters: expected {size} elements in a row, not {arguments.describe(vec)}"
        )
    for each in given:
        each.data = vec.detach()[start : start + each.numel()].view(each.shape)
        start += each.numel()
