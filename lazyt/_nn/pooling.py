"""Layers that reduce each window to one element, and the inverse of the maximum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from lazyt._nn.layer import Layer, Sizes, Unary, settings, spread
from lazyt._tensor import Tensor
from lazyt.nn import functional as F

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]


class _Windowed(Layer):
    """Without a stride, the windows lie side by side."""

    _text: ClassVar[str] = "kernel_size={kernel_size}, stride={stride}, padding={padding}"
    _rank: ClassVar[int | None] = None  # given where PyTorch keeps the sizes as tuples

    def __post_init__(self) -> None:
        if self.stride is None:  # type: ignore[has-type]
            self.stride = self.kernel_size
        if self._rank:
            for name in ("kernel_size", "stride", "padding"):
                setattr(self, name, spread(getattr(self, name), self._rank))


@settings
class _MaxPool(_Windowed):
    """Gives the indices too if it is to `return_indices`."""

    _text = _Windowed._text + ", dilation={dilation}, ceil_mode={ceil_mode}"
    kernel_size: Sizes
    stride: Sizes | None = None
    padding: Sizes = 0
    dilation: Sizes = 1
    return_indices: bool = False
    ceil_mode: bool = False

    def forward(self, input: Tensor) -> Any:
        return self._run(input)


@settings
class _MaxUnpool(_Windowed):
    """Takes the settings of the pooling that it undoes."""

    kernel_size: Sizes
    stride: Sizes | None = None
    padding: Sizes = 0

    def forward(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return self._run(input, indices, output_size=output_size)


@settings
class AvgPool1d(_Windowed, Unary):
    """The mean of each window of a sequence."""

    _function, _rank = F.avg_pool1d, 1
    kernel_size: Sizes
    stride: Sizes | None = None
    padding: Sizes = 0
    ceil_mode: bool = False
    count_include_pad: bool = True


@settings
class _AvgPool(_Windowed, Unary):
    """Divides each window's sum by its size, or by `divisor_override`."""

    kernel_size: Sizes
    stride: Sizes | None = None
    padding: Sizes = 0
    ceil_mode: bool = False
    count_include_pad: bool = True
    divisor_override: int | None = None


@settings
class _LPPool(Unary):
    """The norm is of order `norm_type`."""

    norm_type: float
    kernel_size: Sizes
    stride: Sizes | None = None
    ceil_mode: bool = False


@settings
class _AdaptiveAvgPool(Unary):
    """A size of None keeps the input's."""

    output_size: int | Sequence[int | None]


@settings
class _AdaptiveMaxPool(Layer):
    """A size of None keeps the input's."""

    _text = "output_size={output_size}"
    output_size: int | Sequence[int | None]
    return_indices: bool = False

    def forward(self, input: Tensor) -> Any:
        return self._run(input)


class MaxPool1d(_MaxPool):
    """The maximum of each window of a sequence."""

    _function = F.max_pool1d


class MaxPool2d(_MaxPool):
    """The maximum of each window of an image."""

    _function = F.max_pool2d


class MaxPool3d(_MaxPool):
    """The maximum of each window of a volume."""

    _function = F.max_pool3d


class AvgPool2d(_AvgPool):
    """The mean of each window of an image."""

    _function = F.avg_pool2d


class AvgPool3d(_AvgPool):
    """The mean of each window of a volume."""

    _function = F.avg_pool3d


class LPPool1d(_LPPool):
    """The norm of each window of a sequence."""

    _function = F.lp_pool1d


class LPPool2d(_LPPool):
    """The norm of each window of an image."""

    _function = F.lp_pool2d


class LPPool3d(_LPPool):
    """The norm of each window of a volume."""

    _function = F.lp_pool3d


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """Shrinks a sequence to `output_size` by means."""

    _function = F.adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Shrinks an image to `output_size` by means."""

    _function = F.adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """Shrinks a volume to `output_size` by means."""

    _function = F.adaptive_avg_pool3d


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Shrinks a sequence to `output_size` by maxima."""

    _function = F.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Shrinks an image to `output_size` by maxima."""

    _function = F.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Shrinks a volume to `output_size` by maxima."""

    _function = F.adaptive_max_pool3d


class MaxUnpool1d(_MaxUnpool):
    """Puts the maxima of `MaxPool1d` back in their places, among zeros."""

    _function, _rank = F.max_unpool1d, 1


class MaxUnpool2d(_MaxUnpool):
    """Puts the maxima of `MaxPool2d` back in their places, among zeros."""

    _function, _rank = F.max_unpool2d, 2


class MaxUnpool3d(_MaxUnpool):
    """Puts the maxima of `MaxPool3d` back in their places, among zeros."""

    _function, _rank = F.max_unpool3d, 3
