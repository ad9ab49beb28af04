"""Cuts images into patches, and puts patches and pooled maxima back in their places."""

from __future__ import annotations

import math
import operator
from functools import reduce
from typing import TYPE_CHECKING

from lazyt._core import primitives, writes
from lazyt._ops import arguments
from lazyt._ops.arguments import Ints, describe
from lazyt._ops.copies import suggested_layout
from lazyt._ops.forms import ZERO, keep_failures, widen
from lazyt._ops.nn.images import spatial_sizes
from lazyt._ops.nn.pools import checked_slides, slid
from lazyt._ops.nn.windows import per_dimension, windows
from lazyt._ops.places import Lookup, Places
from lazyt._ops.ramps import ramp
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.layout import Layout, Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["fold", "max_unpool1d", "max_unpool2d", "max_unpool3d", "unfold"]


def _refuse_integers(name: str, input: Tensor) -> None:
    if input.dtype.category is dtypes.Category.INTEGER:
        raise DTypeError(f"{name}: integers are not supported: got {describe(input)}")


def _by_tap(patches: Tensor) -> Tensor:
    """Swaps an image's two dimensions of windows with the two within a window."""
    return patches.movedim((-2, -1), (-4, -3))


@explained
def unfold(
    input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """A column for each window of an image, which holds that window of every channel."""
    slides = checked_slides(
        "unfold", spatial_sizes("unfold", input, 2), kernel_size, stride, padding, dilation
    )
    _refuse_integers("unfold", input)
    patches = _by_tap(slid(input, slides, ZERO))
    *batch, channels, height, width, rows, columns = patches.shape
    packed = primitives.copy(patches, layout.contiguous(tuple(patches.shape)))
    return primitives.copy(packed.view(*batch, channels * height * width, rows * columns))


@explained
def fold(
    input: Tensor,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:
    """The image in which the columns of `input` are windows, as in `unfold`. Overlaps add up."""
    (columns,) = spatial_sizes("fold", input, 1)
    lengths = arguments.sizes("fold", per_dimension("fold", "output_size", output_size, 2))
    slides = checked_slides("fold", lengths, kernel_size, stride, padding, dilation)
    _, counts, sizes, strides, margins, dilations = zip(*slides, strict=True)
    channels, rest = divmod(input.shape[-2], math.prod(sizes))
    if rest or columns != math.prod(counts):
        raise ShapeError(
            f"fold: expected {counts[0]} * {counts[1]} columns of whole windows of shape {sizes}, "
            f"but got {describe(input)}"
        )
    _refuse_integers("fold", input)
    leading = (*input.shape[:-2], channels)
    patches = widen(input).reshape(*leading, *sizes, *counts)
    whole = layout.contiguous((*leading, *[slide.length + 2 * slide.padding for slide in slides]))
    canvas = primitives.full(whole, ZERO, patches.dtype, input.device, "fold")
    places = _by_tap(windows(canvas, counts, sizes, strides, dilations))
    if all((slide.size - 1) * slide.dilation < slide.stride for slide in slides):
        writes.write("fold", places, patches, False)
    else:
        shape, steps, _ = places._access.layout
        offsets = reduce(
            operator.add, [ramp(shape[d], -1 - d, input.device) * steps[d] for d in range(-4, 0)]
        )
        origins = primitives.view(canvas, Layout(shape, steps[:-4] + (0,) * 4))
        writes.put("fold", origins, offsets, patches, ops.ADD)
    image = (
        keep_failures(canvas, [patches]).narrow(-2, margins[0], lengths[0]).narrow(-1, margins[1], lengths[1])
    )
    return primitives.copy(image, layout.contiguous((*leading, *lengths)), input.dtype)


def _unpooled_sizes(
    name: str, counts: Shape, size: Ints, stride: Ints | None, padding: Ints, wanted: Ints | None
) -> Shape:
    rank = len(counts)
    sizes = per_dimension(name, "kernel_size", size, rank)
    strides = sizes if stride is None else per_dimension(name, "stride", stride, rank)
    if min(strides) < 1:
        raise ShapeError(f"{name}: stride must be at least 1, but is {strides}")
    spans = zip(counts, strides, sizes, per_dimension(name, "padding", padding, rank), strict=True)
    usual = tuple([(count - 1) * step + width - 2 * margin for count, step, width, margin in spans])
    given = usual if wanted is None else arguments.integers(name, "a size", wanted)
    given = given[2:] if len(given) == rank + 2 else given
    if len(given) != rank or any(
        abs(a - b) >= step for a, b, step in zip(given, usual, strides, strict=True)
    ):
        raise ValueError(f"{name}: output_size {wanted} is not within the stride {strides} of {usual}")
    if min(given) < 0:
        raise ValueError(f"{name}: the output would have the negative sizes {given}")
    return given


def _max_unpool(
    rank: int,
    input: Tensor,
    indices: Tensor,
    size: Ints,
    stride: Ints | None,
    padding: Ints,
    output_size: Ints | None,
) -> Tensor:
    name = f"max_unpool{rank}d"
    arguments.same_device(name, input, indices)
    sizes = _unpooled_sizes(name, spatial_sizes(name, input, rank), size, stride, padding, output_size)
    if indices.dtype is not dtypes.int64:
        raise DTypeError(f"{name}: the indices must be int64, but got {describe(indices)}")
    if indices.shape != input.shape:
        raise ShapeError(f"{name}: expected an index for each element, but got {describe(input, indices)}")
    leading = tuple(input.shape[:-rank])
    target = layout.contiguous(leading + sizes)
    if len(leading) == 2 and rank < 3:  # a signal is an image of one column
        image = suggested_layout((*target.shape, 1)[:4], input.unsqueeze(-1) if rank == 1 else input)
        target = Layout(target.shape, image.strides[: rank + 2])
    result = primitives.full(target, ZERO, arguments.floating(name, input), input.device, name)
    origins = Layout(tuple(input.shape), target.strides[:-rank] + (0,) * rank)
    lookup = Lookup(indices, len(leading), math.prod(sizes), target.strides[-1])
    offsets = Places(name, result, origins, [lookup], error=LazytError).write(input)
    return keep_failures(result, [offsets, input])


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Tensor:
    """Zeros, with the maxima that `max_pool1d` found back at their `indices`."""
    return _max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Tensor:
    """Zeros, with the maxima that `max_pool2d` found back at their `indices`."""
    return _max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Tensor:
    """Zeros, with the maxima that `max_pool3d` found back at their `indices`."""
    return _max_unpool(3, input, indices, kernel_size, stride, padding, output_size)
