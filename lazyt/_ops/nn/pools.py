"""The windows of a pooling in any number of dimensions, and their maxima and averages."""

from __future__ import annotations

import itertools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

from lazyt._core import primitives, tape
from lazyt._core.primitives import Operand, elementwise
from lazyt._core.promotion import check_size
from lazyt._ops.forms import ZERO, widen
from lazyt._ops.nn.images import folded, masked, picked
from lazyt._ops.nn.unpooling import Cover, as_maxima, as_sums
from lazyt._ops.nn.windows import at_least, padded, windows
from lazyt._ops.ramps import ramp
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import ShapeError
from lazyt.ir.graph import Literal, literal
from lazyt.ir.layout import Layout, Shape
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

MAX_UNROLLED = 27  # elements of a window, up to which a chain of maps beats a reduction
MAX_SEARCHED = 9  # the same when indices are wanted, whose longer chains are slow to plan and compile
_NOWHERE = literal(1 << 60)  # past every position, and three of them still add up
_NOWHERE_IN_32_BITS = literal(1 << 30)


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
    checked = {
        role: at_least(name, role, value, len(lengths), int(role != "padding"))
        for role, value in given.items()
    }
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
    """An input, and a window of it for each element of a result.

    A *tap* is one place in all windows, and has the result's shape. Small windows are taken tap by tap, which
    vectorises along the result. Large ones are a single tap, with a window's dimensions after the result's.
    """

    input: Tensor
    target: Layout
    sizes: Shape  # of the largest window

    def __post_init__(self) -> None:
        self.rank = len(self.sizes)
        self._unroll(MAX_UNROLLED)

    def _unroll(self, limit: int) -> None:
        is_unrolled = math.prod(self.sizes) <= limit and math.prod(self.target.shape[-self.rank :]) > 1
        self.window = () if is_unrolled else self.sizes

    @abstractmethod
    def bounds(self, dim: int, trailing: int) -> tuple[Tensor, Tensor | int]:
        """Where along `dim` each window starts, and where its elements end, before `trailing` dimensions."""

    @abstractmethod
    def volumes(self, with_padding: bool = False) -> Operand:
        """How many elements of each window lie within the input, or within the padded input."""

    @abstractmethod
    def depth(self, dim: int) -> int:
        """At most how many windows reach over one position along `dim`."""

    @abstractmethod
    def cover(self, dim: int) -> Cover:
        """For every position along `dim`, the `depth` last windows that start at or before it."""

    def covers(self) -> list[Cover]:
        return [self.cover(dim) for dim in range(self.rank)]

    def _back_from(self, last: Tensor, dim: int) -> Tensor:
        return last - ramp(self.depth(dim), 2 * self.rank - 1 - dim, last.device)

    def dilation(self, dim: int) -> int:
        return 1

    def is_dilated(self) -> bool:
        return any(self.dilation(dim) > 1 for dim in range(self.rank))

    def places(self, dim: int) -> tuple[Tensor, Tensor | int]:
        """The coordinates along `dim` of all taps, for `split`, and where their windows' elements end."""
        starts, ends = self.bounds(dim, len(self.window))
        trailing = self.rank - 1 - dim + (0 if self.window else self.rank)
        return starts + ramp(self.sizes[dim], trailing, self.input.device) * self.dilation(dim), ends

    def split(self, table: Tensor) -> list[Tensor]:
        """Each tap's view of a table that was computed from the `places` of every dimension."""
        if self.window:
            return [table]
        return [table[tap] for tap in itertools.product(*map(range, self.sizes))]

    def taps(self, x: Tensor, filler: Literal, may_repeat: bool = False) -> list[Tensor]:
        """The taps of `x`, which is like the input.

        Outside a window they hold `filler`, or with `may_repeat` perhaps one of its elements again.
        """
        target = layout.contiguous(self.target.shape + self.window) if self.window else self.target
        check_size("pool", target.shape)
        places = [self.places(dim) for dim in range(self.rank)]
        offsets = [
            elementwise(ops.MAXIMUM, elementwise(ops.MINIMUM, at, ends - 1), ZERO) * stride
            for (at, ends), stride in zip(places, x.stride()[-self.rank :], strict=True)
        ]
        taps = [picked(x, self.rank, each, target) for each in self.split(reduce(operator.add, offsets))]
        if may_repeat and not self.is_dilated():
            return taps
        is_inside = reduce(operator.and_, [(at >= ZERO) & (at < ends) for at, ends in places])
        return [masked(tap, each, filler) for tap, each in zip(taps, self.split(is_inside), strict=True)]

    def fold(self, op: Op, taps: Iterable[Tensor]) -> Tensor:
        """Reduce every window."""
        combined = reduce(partial(elementwise, op.combine or op), taps)
        return folded(op, combined, self.target) if self.window else combined

    def reduced(self, op: Op) -> Tensor:
        """The sum or maximum of every window, with halves as float32."""
        x = widen(self.input)
        return self.fold(op, self.taps(x, literal(ops.identity(op, x.dtype)), op is ops.AMAX))

    def result(self, values: Tensor) -> Tensor:
        return primitives.copy(values, self.target, self.input.dtype)

    def maxima(self, with_indices: bool = False) -> Any:
        """The maximum of every window, or the pair of those and their positions in their channels."""
        is_recorded = tape.is_recording(self.input)
        if not (with_indices or is_recorded):
            return self.result(self.reduced(ops.AMAX))
        with tape.Recording(False):
            peaks, narrow = self._peaks()
        indices = primitives.cast(narrow, dtypes.int64)
        if is_recorded and self.target.size and math.prod(map(self.depth, range(self.rank))) <= MAX_UNROLLED:
            values = as_maxima(self.input, self.result(peaks), narrow, self.covers())
        else:
            values = self._read(peaks, indices)
        return (values, indices) if with_indices else values

    def _read(self, peaks: Tensor, indices: Tensor) -> Tensor:
        """Read by its index, a maximum depends on one element alone, even where several tie."""
        flat = self.input.flatten(-self.rank)
        offsets = elementwise(ops.MINIMUM, indices, flat.shape[-1] - 1) * flat.stride(-1)
        values = picked(flat, 1, offsets, self.target)
        if self.is_dilated():  # such a window can miss the input altogether
            least = literal(ops.identity(ops.AMAX, peaks.dtype))
            values = self.result(masked(values, peaks != least, least))
        return values

    def _peaks(self) -> tuple[Tensor, Tensor]:
        """Each window's maximum, and the position of its last NaN, or else of its first maximum."""
        self._unroll(MAX_SEARCHED)
        x = widen(self.input)
        taps = self.taps(x, literal(ops.identity(ops.AMAX, x.dtype)))
        peaks = self.fold(ops.AMAX, taps)
        spread = peaks[(..., *[None] * len(self.window))]
        # Padding that comes after the input ties only with elements that come before it.
        coordinates = [self.places(dim)[0] for dim in range(self.rank)]
        positions = [
            elementwise(ops.WHERE, at < ZERO, _NOWHERE, at * step)
            for at, step in zip(coordinates, layout.contiguous(x.shape[-self.rank :]).strides, strict=True)
        ]
        table, nowhere = reduce(operator.add, positions), _NOWHERE
        if math.prod(x.shape[-self.rank :]) < 1 << 30:  # twice as many fit in a vector
            nowhere = _NOWHERE_IN_32_BITS
            table = primitives.cast(elementwise(ops.MINIMUM, table, nowhere), dtypes.int32)
        keys = []
        for tap, position in zip(taps, self.split(table), strict=True):
            key = elementwise(ops.WHERE, tap == spread, position, nowhere)
            # A complement is negative, and the later its position the less it is.
            keys.append(elementwise(ops.WHERE, tap != tap, ~position, key))
        least = self.fold(ops.AMIN, keys)
        return peaks, primitives.copy(elementwise(ops.MAXIMUM, least, ~least), self.target)

    def is_plain_view(self) -> bool:
        """Whether the windows are disjoint parts of the input, whose gradients need only be put in place."""
        return False

    def sums(self) -> Tensor:
        is_recorded = tape.is_recording(self.input) and self.target.size
        if not is_recorded or self.is_plain_view() or max(map(self.depth, range(self.rank))) > MAX_UNROLLED:
            return self.reduced(ops.SUM)
        with tape.Recording(False):
            sums = self.reduced(ops.SUM)
        return as_sums(self.input, sums, self.covers())

    def averages(self, divisor: Operand) -> Tensor:
        """The sum of every window over `divisor`. Integers round towards zero."""
        sums = self.sums()
        return self.result(elementwise(ops.DIV if sums.is_floating_point() else ops.QUOTIENT, sums, divisor))


@dataclass
class SlidingPool(Pool):
    """Windows of one size at even steps."""

    slides: list[Slide]

    def bounds(self, dim: int, trailing: int) -> tuple[Tensor, int]:
        slide = self.slides[dim]
        numbers = ramp(slide.windows, self.rank - 1 - dim + trailing, self.input.device)
        return numbers * slide.stride - slide.padding, slide.length

    def dilation(self, dim: int) -> int:
        return self.slides[dim].dilation

    def is_plain_view(self) -> bool:
        return not any(
            each.padding or each.reach or self.depth(dim) > 1 for dim, each in enumerate(self.slides)
        )

    def depth(self, dim: int) -> int:
        slide = self.slides[dim]
        return min((slide.size - 1) * slide.dilation // slide.stride + 1, slide.windows)

    def cover(self, dim: int) -> Cover:
        length, count, size, stride, padding, dilation = self.slides[dim]
        trailing, device = self.rank - 1 - dim, self.input.device
        at = ramp(length, trailing, device)
        # Each window's number once for every step of a stride: a division would fuse, and be repeated.
        run = min(stride, padding + length)
        numbers = ramp(-((padding + length) // -run), 1, device).expand(-1, run).contiguous().view(-1)
        last = elementwise(ops.MINIMUM, numbers[padding : padding + length].view(at.shape), count - 1)
        each = self._back_from(last, dim)
        is_real = (each >= ZERO) & (at + (padding - (size - 1) * dilation) <= each * stride)
        return Cover(at, elementwise(ops.MAXIMUM, each, ZERO), is_real)

    def taps(self, x: Tensor, filler: Literal, may_repeat: bool = False) -> list[Tensor]:
        is_padded = any(slide.padding or slide.reach for slide in self.slides)
        if is_padded and not self.window and not self.target.is_contiguous():
            # Whole runs of channels are gathered faster than they are padded.
            return super().taps(x, filler, may_repeat)
        elements = slid(x, self.slides, filler)
        if self.window:
            return [elements]
        return [elements[(..., *tap)] for tap in itertools.product(*map(range, self.sizes))]

    def volumes(self, with_padding: bool = False) -> Operand:
        volume: Any = 1
        for dim, slide in enumerate(self.slides):
            margin = slide.padding * with_padding
            if max(slide.padding, slide.reach) <= margin:
                volume = volume * slide.size
                continue
            starts, length = self.bounds(dim, 0)
            ends = elementwise(ops.MINIMUM, starts + slide.size, length + margin)
            volume = volume * (ends - elementwise(ops.MAXIMUM, starts, -margin))
        return volume  # type: ignore[no-any-return]


class AdaptivePool(Pool):
    """Windows that share the input out as evenly as they can."""

    def bounds(self, dim: int, trailing: int) -> tuple[Tensor, Tensor]:
        length, count = self.input.shape[dim - self.rank], self.target.shape[dim - self.rank]
        scaled = ramp(count, self.rank - 1 - dim + trailing, self.input.device) * length
        starts = elementwise(ops.QUOTIENT, scaled, count)
        return starts, elementwise(ops.QUOTIENT, scaled + (length + count - 1), count)

    def depth(self, dim: int) -> int:
        length, count = self.input.shape[dim - self.rank], self.target.shape[dim - self.rank]
        return (count + 2 * length - math.gcd(length, count) - 1) // length

    def cover(self, dim: int) -> Cover:
        length, count = self.input.shape[dim - self.rank], self.target.shape[dim - self.rank]
        at = ramp(length, self.rank - 1 - dim, self.input.device)
        each = self._back_from(elementwise(ops.QUOTIENT, at * count + (count - 1), length), dim)
        return Cover(at, elementwise(ops.MAXIMUM, each, ZERO), (each + 1) * length > at * count)

    def volumes(self, with_padding: bool = False) -> Operand:
        bounds = [self.bounds(dim, 0) for dim in range(self.rank)]
        return reduce(operator.mul, [ends - starts for starts, ends in bounds])
