"""Layers that reshape, pad, resize or rearrange their input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from lazyt._nn.layer import Layer, Sizes, Unary, settings, spread
from lazyt._ops import annotated, views
from lazyt._ops.signatures import typed
from lazyt._tensor import Tensor
from lazyt.nn import functional as F

__all__ = [
    "ChannelShuffle",
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "Flatten",
    "Fold",
    "Identity",
    "PixelShuffle",
    "PixelUnshuffle",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "Unflatten",
    "Unfold",
    "Upsample",
    "UpsamplingBilinear2d",
    "UpsamplingNearest2d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class Identity(Layer):
    """Returns its input. It ignores its arguments, so that it can stand for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Tensor) -> Tensor:
        return input


@settings
class Flatten(Unary):
    """Merges the dimensions from `start_dim` to `end_dim`."""

    _function = Tensor.flatten
    start_dim: int = 1
    end_dim: int = -1


@settings
class Unflatten(Layer):
    """Splits `dim` into several dimensions."""

    dim: int
    unflattened_size: Sequence[int]

    def forward(self, input: Tensor) -> Tensor:
        return views.unflatten(input, self.dim, self.unflattened_size)


@settings
class PixelShuffle(Unary):
    """Turns channels into blocks of pixels."""

    _function = F.pixel_shuffle
    upscale_factor: int


@settings
class PixelUnshuffle(Unary):
    """Turns blocks of pixels into channels."""

    _function = F.pixel_unshuffle
    downscale_factor: int


@settings
class ChannelShuffle(Unary):
    """Interleaves the groups of channels."""

    _function = F.channel_shuffle
    groups: int


@settings
class Unfold(Unary):
    """Each window of an image as a column."""

    _function = F.unfold
    kernel_size: Sizes
    dilation: Sizes = 1
    padding: Sizes = 0
    stride: Sizes = 1


@settings
class Fold(Unary):
    """Adds columns into the windows of an image."""

    _function = F.fold
    output_size: Sizes
    kernel_size: Sizes
    dilation: Sizes = 1
    padding: Sizes = 0
    stride: Sizes = 1


@settings
class Upsample(Unary):
    """Resizes to a `size`, or by a `scale_factor`."""

    _function = F.interpolate
    size: Sizes | None = None
    scale_factor: float | tuple[float, ...] | None = None
    mode: str = "nearest"
    align_corners: bool | None = None
    recompute_scale_factor: bool | None = None

    def __post_init__(self) -> None:
        factor: Any = self.scale_factor
        if factor is not None:
            is_single = annotated.suits(factor, float)
            self.scale_factor = float(factor) if is_single else tuple(map(float, factor))

    def extra_repr(self) -> str:
        return f"{self._listed('size' if self.scale_factor is None else 'scale_factor')}, mode={self.mode!r}"


class UpsamplingNearest2d(Upsample):
    """`Upsample` by the nearest pixel."""

    def __init__(
        self, size: Sizes | None = None, scale_factor: float | tuple[float, ...] | None = None
    ) -> None:
        super().__init__(size, scale_factor)


class UpsamplingBilinear2d(Upsample):
    """Bilinear `Upsample` with aligned corners."""

    def __init__(
        self, size: Sizes | None = None, scale_factor: float | tuple[float, ...] | None = None
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True)


class _Pad(Layer):
    _mode: ClassVar[str]
    _rank: ClassVar[int]
    _text = "{padding}"
    value: float | None = None

    @typed
    def __init__(self, padding: Sizes) -> None:
        self.padding: tuple[int, ...] = spread(padding, 2 * self._rank)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    _mode, _text = "constant", "padding={padding}, value={value}"

    @typed
    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad1d(_ConstantPad):
    """Pads a sequence with `value`."""

    _rank = 1


class ConstantPad2d(_ConstantPad):
    """Pads an image with `value`."""

    _rank = 2


class ConstantPad3d(_ConstantPad):
    """Pads a volume with `value`."""

    _rank = 3


class ZeroPad1d(_Pad):
    """Pads a sequence with zeros."""

    _mode, _rank = "constant", 1


class ZeroPad2d(_Pad):
    """Pads an image with zeros."""

    _mode, _rank = "constant", 2


class ZeroPad3d(_Pad):
    """Pads a volume with zeros."""

    _mode, _rank = "constant", 3


class ReflectionPad1d(_Pad):
    """Pads a sequence with its mirror image."""

    _mode, _rank = "reflect", 1


class ReflectionPad2d(_Pad):
    """Pads an image with its mirror image."""

    _mode, _rank = "reflect", 2


class ReflectionPad3d(_Pad):
    """Pads a volume with its mirror image."""

    _mode, _rank = "reflect", 3


class ReplicationPad1d(_Pad):
    """Pads a sequence with its edges."""

    _mode, _rank = "replicate", 1


class ReplicationPad2d(_Pad):
    """Pads an image with its edges."""

    _mode, _rank = "replicate", 2


class ReplicationPad3d(_Pad):
    """Pads a volume with its edges."""

    _mode, _rank = "replicate", 3


class CircularPad1d(_Pad):
    """Pads a sequence with its opposite ends."""

    _mode, _rank = "circular", 1


class CircularPad2d(_Pad):
    """Pads an image with its opposite ends."""

    _mode, _rank = "circular", 2


class CircularPad3d(_Pad):
    """Pads a volume with its opposite ends."""

    _mode, _rank = "circular", 3
