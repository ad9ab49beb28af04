"""What the operations on batches of signals, images and volumes share: checks, layouts and reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._core import primitives
from lazyt._core.promotion import POINT
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.copies import suggested_layout
from lazyt.ir import layout, ops
from lazyt.ir.errors import ShapeError
from lazyt.ir.graph import Access, Literal
from lazyt.ir.layout import Layout, Shape
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


def spatial_sizes(name: str, input: Tensor, rank: int, may_lack_channels: bool = False) -> Shape:
    """The last `rank` sizes of a (channels, ...) or (batch, channels, ...) tensor."""
    shape = layout_of(name, input).shape
    if len(shape) - rank not in (1, 2):
        raise ShapeError(f"{name}: expected {rank + 1} or {rank + 2} dimensions, but got {describe(input)}")
    if 0 in shape[-rank - (not may_lack_channels) :]:
        raise ShapeError(f"{name}: only the batch may be empty, but got {describe(input)}")
    return shape[-rank:]


def result_layout(input: Tensor, sizes: Shape) -> Layout:
    """The layout of a result with new spatial `sizes`: channels-last if `input` is a batch that looks so."""
    shape = input.shape[: -len(sizes)] + sizes
    if len(shape) != len(sizes) + 2:
        return layout.contiguous(tuple(shape))
    if len(sizes) > 1:
        return suggested_layout(tuple(shape), input)
    strides = suggested_layout((*shape[:2], 1, *sizes), input.unsqueeze(2)).strides  # an image of one row
    return Layout(tuple(shape), strides[:2] + strides[3:])


def picked(x: Tensor, rank: int, offsets: Tensor, target: Layout) -> Tensor:
    """For each channel, the elements that lie `offsets` into the memory of `x`'s last `rank` dimensions.

    The offsets broadcast to the dense `target`, which starts with `x`'s other dimensions, and go unchecked.
    """
    _, strides, offset = x._access.layout
    leading = strides[: len(strides) - rank]
    origins = Layout(target.shape, leading + (0,) * (len(target.shape) - len(leading)), offset)
    spread = primitives.view(offsets, offsets._access.layout.broadcast(target.shape))
    return primitives.gather(primitives.view(x, origins), spread, target)


def masked(x: Tensor, is_kept: Tensor, filler: Literal) -> Tensor:
    """`x` with `filler` where the mask, which broadcasts to it, is false. It keeps `x`'s order in memory."""
    source = x._access.layout
    operands = is_kept, x, primitives.full(POINT, filler, x.dtype, x.device)
    spread = [primitives.view(each, each._access.layout.broadcast(source.shape)) for each in operands]
    return primitives.mapped(ops.WHERE, Access(layout.preserved(source), x.dtype), *spread)


def folded(op: Op, x: Tensor, target: Layout) -> Tensor:
    """Reduce the dimensions of `x` that follow those of the dense `target`, into that layout."""
    order = target.memory_order()
    inner = range(len(order), x.ndim)
    ordered = primitives.view(x, x._access.layout.permute([*order, *inner]))
    return primitives.view(primitives.reduce(op, ordered, inner), target)
