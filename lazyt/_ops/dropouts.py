"""The random layers as `lazyt` itself spells them, with other parameters than in `nn.functional`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._ops.generators import Generator
from lazyt._ops.nn import noise
from lazyt._ops.nn.noise import rrelu_
from lazyt._ops.random import probability
from lazyt._ops.signatures import explained

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout_",
    "feature_alpha_dropout",
    "feature_dropout",
    "native_dropout",
    "rrelu",
    "rrelu_",
]


def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """In training, each element is zeroed with the probability `p`, and else divided by `1 - p`."""
    return noise.dropout(input, probability("dropout", p), train)


def dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`dropout` in place."""
    return noise.dropout(input, probability("dropout_", p), train, inplace=True)


@explained
def feature_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """`dropout` of whole channels, which are the second dimension."""
    return noise.dropout2d(input, probability("feature_dropout", p), train)


def alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """The `dropout` for SELU, which keeps a mean of 0 and a variance of 1."""
    return noise.alpha_dropout(input, probability("alpha_dropout", p), train)


def feature_alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """`alpha_dropout` of whole channels, which are the second dimension."""
    return noise.feature_alpha_dropout(input, probability("feature_alpha_dropout", p), train)


def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """What `dropout` gives, always as a new tensor, and where it kept the elements."""
    return noise.dropout_and_mask(input, p, train)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """`leaky_relu` with slopes that are uniform from `lower` to `upper` in training, and else their mean."""
    return noise.randomly_leaky("rrelu", input, lower, upper, training, generator)
