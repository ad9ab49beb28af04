"""Moves between channels and pixels, and classes spread over channels."""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core import primitives
from lazyt._core.primitives import iota
from lazyt._core.promotion import check_size
from lazyt._ops import forms, views
from lazyt._ops.arguments import describe, integer, layout_of
from lazyt._ops.copies import suggested_layout
from lazyt._ops.forms import ZERO
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["channel_shuffle", "one_hot", "pixel_shuffle", "pixel_unshuffle"]


def _regrouped(input: Tensor, first: int, split: Shape, order: Shape, merged: Shape) -> Tensor:
    """One copy, with the dimensions from `first` on seen as `split`, put in `order`, and seen as `merged`."""
    batch = tuple(input.shape[:first])
    source = views.permute(views.view(input, batch + split), *range(first), *[first + d for d in order])
    target = suggested_layout(batch + merged, input)
    return primitives.view(primitives.copy(source, target.reshape(tuple(source.shape))), target)


def _image(name: str, input: Tensor, given: SupportsIndex) -> Shape:
    """The factor, the channels, the height and the width."""
    shape, factor = layout_of(name, input).shape, integer(name, "the factor", given)
    if len(shape) < 3 or factor <= 0:
        raise ShapeError(
            f"{name}: expected images and a positive factor, but got {describe(input)} and {factor}"
        )
    return factor, *shape[-3:]


@explained
def pixel_shuffle(input: Tensor, upscale_factor: SupportsIndex) -> Tensor:
    """Images that are larger by a factor, in which each square of pixels comes from one pixel's channels."""
    factor, channels, height, width = _image("pixel_shuffle", input, upscale_factor)
    kept, rest = divmod(channels, factor**2)
    if rest:
        raise ShapeError(f"pixel_shuffle: {factor**2} does not divide the channels of {describe(input)}")
    split, merged = (kept, factor, factor, height, width), (kept, height * factor, width * factor)
    return _regrouped(input, input.ndim - 3, split, (0, 3, 1, 4, 2), merged)


@explained
def pixel_unshuffle(input: Tensor, downscale_factor: SupportsIndex) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    factor, channels, height, width = _image("pixel_unshuffle", input, downscale_factor)
    if height % factor or width % factor:
        raise ShapeError(
            f"pixel_unshuffle: {factor} does not divide the height and width of {describe(input)}"
        )
    rows, columns = height // factor, width // factor
    split, merged = (channels, rows, factor, columns, factor), (channels * factor**2, rows, columns)
    return _regrouped(input, input.ndim - 3, split, (0, 2, 4, 1, 3), merged)


def channel_shuffle(input: Tensor, groups: SupportsIndex) -> Tensor:
    """The channels cut into `groups`, and dealt out one from each group in turn."""
    shape, count = layout_of("channel_shuffle", input).shape, integer("channel_shuffle", "groups", groups)
    if len(shape) < 3 or count <= 0 or shape[1] % count:
        raise ShapeError(
            f"channel_shuffle: {describe(input)} is no batch of images with {count} groups of channels"
        )
    split = (count, shape[1] // count, *shape[2:])
    return _regrouped(input, 1, split, (1, 0, *range(2, len(split))), shape[1:])


def one_hot(tensor: Tensor, num_classes: SupportsIndex = -1) -> Tensor:
    """A new last dimension with 1 at each class and 0 elsewhere. Without `num_classes` it reads them."""
    shape, count = layout_of("one_hot", tensor).shape, integer("one_hot", "num_classes", num_classes)
    if tensor.dtype is not dtypes.int64:
        raise DTypeError(f"one_hot: classes must be int64, but got {describe(tensor)}")
    if count == -1 and tensor.numel():
        count = max(int(tensor.amax()), 0) + 1
    if count <= 0:
        raise ShapeError(f"one_hot: {describe(tensor)} needs a positive num_classes, not {count}")
    check_size("one_hot", (*shape, count))
    result = forms.contiguous_result(views.unsqueeze(tensor, -1) == iota(count, tensor.device), dtypes.int64)
    if not tensor.numel():
        return result

    def error(least: int, greatest: int) -> Exception:
        return LazytError(
            f"one_hot: classes go from 0 to {count - 1}, but got {least if least < 0 else greatest}"
        )

    least, greatest = tensor.amin(), tensor.amax()
    return primitives.checked(result, (least < ZERO) | (greatest >= count), error, least, greatest)
