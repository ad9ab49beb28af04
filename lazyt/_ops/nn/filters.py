"""Which input positions each output position of a resized dimension reads, and with what weights."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from lazyt._core.primitives import cast, elementwise
from lazyt._ops.forms import ONE, ZERO
from lazyt._ops.ramps import clamped, ramp
from lazyt.ir import dtypes, ops
from lazyt.ir.device import Device
from lazyt.ir.dtypes import DType
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

SHARP, SMOOTH = -0.75, -0.5  # the slopes at 1 of Keys' cubic, without and with antialiasing
RADII = {"linear": 1, "cubic": 2, "lanczos": 3}
MAX_FRACTION_BITS = 22
HALF = literal(0.5)


def _inner_cubic(distance: Tensor, slope: float) -> Tensor:
    return (distance * literal(slope + 2) - literal(slope + 3)) * distance * distance + ONE


def _outer_cubic(distance: Tensor, slope: float) -> Tensor:
    inner = (distance * literal(slope) - literal(5 * slope)) * distance + literal(8 * slope)
    return inner * distance - literal(4 * slope)


def neighbour_weights(kind: str, fraction: Tensor) -> dict[int, Tensor]:
    """The weights of the elements round a point, by their distance from the one `fraction` before it."""
    rest = ONE - fraction
    if kind == "linear":
        return {0: rest, 1: fraction}
    return {
        -1: _outer_cubic(fraction + ONE, SHARP),
        0: _inner_cubic(fraction, SHARP),
        1: _inner_cubic(rest, SHARP),
        2: _outer_cubic(rest + ONE, SHARP),
    }


def _sinc(x: Tensor) -> Tensor:
    angle = elementwise(ops.WHERE, x == ZERO, ONE, x * literal(math.pi))
    return elementwise(ops.WHERE, x == ZERO, ONE, angle.sin() / angle)


def _smoothing(kind: str, distance: Tensor) -> Tensor:
    """The antialiasing filter."""
    if kind == "linear":
        weight = ONE - distance
    elif kind == "cubic":
        weight = elementwise(
            ops.WHERE, distance < ONE, _inner_cubic(distance, SMOOTH), _outer_cubic(distance, SMOOTH)
        )
    else:
        weight = _sinc(distance) * _sinc(distance / literal(RADII[kind]))
    return elementwise(ops.WHERE, distance < literal(RADII[kind]), weight, ZERO)


class Table(NamedTuple):
    """For each tap and output position: what it reads, with what weight, and whether it counts."""

    positions: Tensor
    weights: Tensor
    is_used: Tensor


class Stretch(NamedTuple):
    """One dimension's change from `old` to `new` elements."""

    old: int
    new: int
    factor: float | None  # what was asked for, before the size was rounded down
    align_corners: bool
    device: Device

    @property
    def step(self) -> float:
        """How far apart the output's elements lie in the input."""
        if self.align_corners:
            return (self.old - 1) / (self.new - 1) if self.new > 1 else 0.0
        return 1 / self.factor if self.factor else self.old / self.new

    def _numbers(self, dtype: DType) -> Tensor:
        return cast(ramp(self.new, 0, self.device), dtype)

    def nearest(self, is_exact: bool) -> Tensor:
        """The input element under each output element's start, or under its centre."""
        numbers = self._numbers(dtypes.float32)
        return clamped(cast((numbers + HALF if is_exact else numbers) * self.step, dtypes.int64), self.old)

    def neighbours(self, kind: str, dtype: DType) -> list[tuple[Tensor, Tensor]]:
        """The positions and weights of the two or four elements round each output element."""
        numbers = self._numbers(dtype)
        points = numbers * self.step if self.align_corners else (numbers + HALF) * self.step - HALF
        if kind == "linear":
            points = elementwise(ops.MAXIMUM, points, ZERO)
        before = elementwise(ops.MINIMUM, points.floor(), self.old - 1)
        weights = neighbour_weights(kind, elementwise(ops.MINIMUM, points - before, ONE))
        origins = cast(before, dtypes.int64)
        return [(clamped(origins + literal(shift), self.old), weight) for shift, weight in weights.items()]

    def antialiased(self, kind: str, dtype: DType) -> Table:
        """A filter as wide as an output element. Where it passes an end, the rest of it adds up to 1."""
        width = max(self.step, 1.0)
        radius, centres = RADII[kind] * width, (self._numbers(dtype) + HALF) * self.step
        first = elementwise(ops.MAXIMUM, cast(centres - radius + HALF, dtypes.int64), ZERO)
        ends = elementwise(ops.MINIMUM, cast(centres + radius + HALF, dtypes.int64), self.old)
        positions = first + ramp(min(2 * math.ceil(radius) + 1, self.old), 1, self.device)
        is_used = positions < ends
        distances = ((cast(positions, dtype) - centres + HALF) * (1 / width)).abs()
        weights = elementwise(ops.WHERE, is_used, _smoothing(kind, distances), ZERO)
        totals = weights.sum(0)
        weights = weights / elementwise(ops.WHERE, totals == ZERO, ONE, totals)
        return Table(clamped(positions, self.old), weights, is_used)

    def merged(self, kind: str) -> Table:
        """`neighbours` in float64, with one weight for all those that an end moves to one position."""
        taps = self.neighbours(kind, dtypes.float64)
        positions = taps[0][0] + ramp(len(taps), 1, self.device)
        first, *others = [elementwise(ops.WHERE, positions == at, weight, ZERO) for at, weight in taps]
        return Table(clamped(positions, self.old), sum(others, first), positions < self.old)


def fixed_point(weights: Tensor) -> tuple[Tensor, Tensor]:
    """`weights` as integers with as many bits of fraction as int16 has room for, and that number of bits."""
    scales = literal(2) << ramp(MAX_FRACTION_BITS, 0, weights.device)
    bits = (weights.amax() * scales + HALF < literal(1 << 15)).sum()
    scaled = weights * (ONE << bits)
    rounded = cast(scaled + elementwise(ops.COPYSIGN, HALF, scaled), dtypes.int32)
    return rounded, cast(bits, dtypes.int32)
