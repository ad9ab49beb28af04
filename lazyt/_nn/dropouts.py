"""Layers that drop elements or channels at random while they train."""

from __future__ import annotations

from lazyt._nn.layer import Layer, settings
from lazyt._tensor import Tensor
from lazyt.nn import functional as F

__all__ = ["AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout"]


@settings
class _Dropout(Layer):
    """Drops with probability `p`."""

    _text = "p={p}, inplace={inplace}"
    p: float = 0.5
    inplace: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.p <= 1:
            raise ValueError(f"{self._get_name()}: p must be between 0 and 1, but got {self.p}")

    def forward(self, input: Tensor) -> Tensor:
        return self._run(input, training=self.training)


class Dropout(_Dropout):
    """Zeroes elements, and scales the others by `1 / (1 - p)`."""

    _function = F.dropout


class Dropout1d(_Dropout):
    """Zeroes whole channels of a sequence."""

    _function = F.dropout1d


class Dropout2d(_Dropout):
    """Zeroes whole channels of an image."""

    _function = F.dropout2d


class Dropout3d(_Dropout):
    """Zeroes whole channels of a volume."""

    _function = F.dropout3d


class AlphaDropout(_Dropout):
    """Dropout that keeps the mean and variance after `SELU`."""

    _function = F.alpha_dropout


class FeatureAlphaDropout(_Dropout):
    """`AlphaDropout` of whole channels."""

    _function = F.feature_alpha_dropout
