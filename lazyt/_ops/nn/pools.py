"""The windows of a pooling in any number of dimensions, and their maxima and averages."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

from lazyt._core import primitives
from lazyt._core.primitives import Operand, elementwise
from lazyt._ops.forms import ZERO, widen
from lazyt._ops.nn.images import picked, ramp
from lazyt._ops.nn.windows import padded, per_dimension, windows
from lazyt.ir import layout, ops
from lazyt.ir.errors import ShapeError
from lazyt.ir.graph import Literal, literal
from lazyt.ir.layout import Layout, Shape
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

_NOWHERE = literal(1 << 60)  # past every position, and three of them still add up


class Slide(NamedTuple):
    """How windows move along one dimension."""

    length: int
    windows: int
    size: int
    stride: int
    padding: int = 0
    dilation: int = 1

    @property
    def reach(self) -> int:
        """How far past the input's end the last window goes."""
        last = (self.windows - 1) * self.stride + (self.size - 1) * self.dilation - self.padding
        return max(last + 1 - self.length, 0)


def checked_slides(
    name: str, lengths: Shape, size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool = False
) -> list[Slide]:
    """The windows that fit in `lengths`. With `ceil_mode`, so does one that only starts within them."""
    given = {"kernel_size": size, "stride": stride, "padding": padding, "dilation": dilation}
    checked = {role: per_dimension(name, role, value, len(lengths)) for role, value in given.items()}
    for role, values in checked.items():
        if min(values) < (least := int(role != "padding")):
            raise ShapeError(f"{name}: {role} must be at least {least}, but is {values}")
    slides = []
    for length, size, stride, padding, dilation in zip(lengths, *checked.values(), strict=True):
        room = length + 2 * padding - (size - 1) * dilation - 1
        count = (room + (stride - 1) * ceil_mode) // stride + 1
        count -= ceil_mode and (count - 1) * stride >= length + padding
        if count < 1:
            listed = ", ".join([f"{role} {values}" for role, values in checked.items()])
            raise ShapeError(f"{name}: no window with {listed} fits in the sizes {lengths}")
        slides.append(Slide(length, count, size, stride, padding, dilation))
    return slides


def slid(x: Tensor, slides: list[Slide], filler: Literal) -> Tensor:
    """The windows of `x`, with shape (*leading, *counts, *sizes), and `filler` outside it."""
    _, counts, sizes, strides, _, dilations = zip(*slides, strict=True)
    whole = padded(x, [(slide.padding, slide.reach) for slide in slides], filler)
    return windows(whole, counts, sizes, strides, dilations)


@dataclass
class Pool(ABC):
    """An input, and a window of it for each element of a result."""

    input: Tensor
    target: Layout
    rank: int

    @abstractmethod
    def elements(self, x: Tensor, filler: Literal) -> Tensor:
        """The windows of `x`, which is like the input: the result's dimensions, then those of a window."""

    @abstractmethod
    def coordinates(self, dim: int) -> Tensor:
        """Where the `elements` lie along one spatial dimension, in a shape that broadcasts to theirs."""

    def fold(self, op: Op, elements: Tensor) -> Tensor:
        """Reduce every window, in the order in which the result lies in memory."""
        order = self.target.memory_order()
        inner = range(len(order), elements.ndim)
        ordered = primitives.view(elements, elements._access.layout.permute([*order, *inner]))
        return primitives.view(primitives.reduce(op, ordered, inner), self.target)

    def reduced(self, op: Op) -> Tensor:
        """The sum or maximum of every window, with halves as float32."""
        x = widen(self.input)
        return self.fold(op, self.elements(x, literal(ops.identity(op, x.dtype))))

    def result(self, values: Tensor) -> Tensor:
        return primitives.copy(values, self.target, self.input.dtype)

    def maxima(self) -> Tensor:
        return self.result(self.reduced(ops.AMAX))

    def maxima_with_indices(self) -> tuple[Tensor, Tensor]:
        """Also the position in its channel of each window's last NaN, or else of its first maximum."""
        x = widen(self.input)
        elements = self.elements(x, literal(ops.identity(ops.AMAX, x.dtype)))
        peaks = self.fold(ops.AMAX, elements)
        steps = layout.contiguous(x.shape[-self.rank :]).strides
        terms = [(self.coordinates(dim), step) for dim, step in enumerate(steps)]
        positions = reduce(
            operator.add, [elementwise(ops.WHERE, at < ZERO, _NOWHERE, at * step) for at, step in terms]
        )
        keys = elementwise(ops.WHERE, elements == peaks[(..., *[None] * self.rank)], positions, _NOWHERE)
        # A complement is negative, and the later its position the less it is.
        least = self.fold(ops.AMIN, elementwise(ops.WHERE, elements != elements, ~positions, keys))
        return self.result(peaks), primitives.copy(elementwise(ops.MAXIMUM, least, ~least), self.target)

    def averages(self, divisor: Operand) -> Tensor:
        """The sum of every window over `divisor`. Integers round towards zero."""
        sums = self.reduced(ops.SUM)
        return self.result(elementwise(ops.DIV if sums.is_floating_point() else ops.QUOTIENT, sums, divisor))


@dataclass
class SlidingPool(Pool):
    """Windows of one size at even steps, which are a view of the padded input."""

    slides: list[Slide]

    def elements(self, x: Tensor, filler: Literal) -> Tensor:
        return slid(x, self.slides, filler)

    def coordinates(self, dim: int) -> Tensor:
        slide, after, device = self.slides[dim], self.rank - 1 - dim, self.input.device
        starts = ramp(slide.windows, after + self.rank, device) * slide.stride - slide.padding
        return starts + ramp(slide.size, after, device) * slide.dilation

    def volumes(self, with_padding: bool) -> Operand:
        """How many elements of each window lie within the input, or within the padded input."""
        volume: Any = 1
        for dim, slide in enumerate(self.slides):
            margin = slide.padding * with_padding
            if max(slide.padding, slide.reach) <= margin:
                volume = volume * slide.size
                continue
            starts = (
                ramp(slide.windows, self.rank - 1 - dim, self.input.device) * slide.stride - slide.padding
            )
            ends = elementwise(ops.MINIMUM, starts + slide.size, slide.length + margin)
            volume = volume * (ends - elementwise(ops.MAXIMUM, starts, -margin))
        return volume  # type: ignore[no-any-return]


@dataclass
class AdaptivePool(Pool):
    """Windows that share the input out as evenly as they can, and so must be gathered."""

    def _bounds(self, dim: int, trailing: int) -> tuple[Tensor, Tensor]:
        """Where each window starts and ends, with `trailing` dimensions after those of the result."""
        length, count = self.input.shape[dim - self.rank], self.target.shape[dim - self.rank]
        scaled = ramp(count, self.rank - 1 - dim + trailing, self.input.device) * length
        return elementwise(ops.QUOTIENT, scaled, count), elementwise(
            ops.QUOTIENT, scaled + (length + count - 1), count
        )

    def _size(self, dim: int) -> int:
        """Of the longest window."""
        length, count = self.input.shape[dim - self.rank], self.target.shape[dim - self.rank]
        return (length + 2 * count - math.gcd(length, count) - 1) // count if count else 1

    def coordinates(self, dim: int) -> Tensor:
        starts, ends = self._bounds(dim, self.rank)
        places = starts + ramp(self._size(dim), self.rank - 1 - dim, self.input.device)
        return elementwise(ops.WHERE, places < ends, places, literal(-1))

    def elements(self, x: Tensor, filler: Literal) -> Tensor:
        places = [self.coordinates(dim) for dim in range(self.rank)]
        terms = zip(places, x.stride()[-self.rank :], strict=True)
        offsets = reduce(operator.add, [elementwise(ops.MAXIMUM, at, ZERO) * stride for at, stride in terms])
        shape = self.target.shape + tuple(map(self._size, range(self.rank)))
        is_inside = reduce(operator.and_, [at >= ZERO for at in places])
        return elementwise(
            ops.WHERE,
            is_inside,
            picked(x, self.rank, offsets, layout.contiguous(shape)),
            filler,
            dtype=x.dtype,
        )

    def volumes(self) -> Tensor:
        """How many elements each window has."""
        bounds = [self._bounds(dim, 0) for dim in range(self.rank)]
        return reduce(operator.mul, [ends - starts for starts, ends in bounds])
