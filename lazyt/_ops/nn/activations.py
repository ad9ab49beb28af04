"""The activation functions as `nn.functional` has them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._ops import activations, forms
from lazyt._ops.activations import elu, gelu, hardtanh, leaky_relu, mish, relu6, silu, softplus
from lazyt._ops.functions import sigmoid, tanh
from lazyt._ops.products import linear

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "elu",
    "gelu",
    "hardtanh",
    "leaky_relu",
    "linear",
    "mish",
    "relu",
    "relu6",
    "sigmoid",
    "silu",
    "softplus",
    "tanh",
]


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`."""
    result = activations.relu(input)
    return forms.update("relu", input, result) if inplace else result
