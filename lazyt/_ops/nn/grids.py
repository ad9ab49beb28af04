"""Reads images and volumes at the points of a grid, whose coordinates run from -1 to 1."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple, SupportsIndex

from lazyt._core import primitives
from lazyt._core.primitives import cast, elementwise
from lazyt._core.promotion import check_size
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.forms import ONE, ZERO, contiguous_result, widen
from lazyt._ops.nn.filters import HALF, neighbour_weights
from lazyt._ops.nn.images import masked, picked
from lazyt._ops.ramps import ramp
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["affine_grid", "grid_sample"]

# The functions of `lazyt` itself take positions in these.
_MODES = ("bilinear", "nearest", "bicubic")
_PADDINGS = ("zeros", "border", "reflection")


class _Tap(NamedTuple):
    """One neighbour of each point, along one dimension."""

    offsets: Tensor
    is_inside: Tensor
    weights: Tensor | None


class _Axis(NamedTuple):
    """A spatial dimension of the input."""

    size: int
    stride: int
    padding: str
    align_corners: bool

    def taps(self, coordinates: Tensor, mode: str) -> list[_Tap]:
        if self.align_corners:
            points = (coordinates + ONE) * ((self.size - 1) / 2)
        else:
            points = (coordinates + ONE) * (self.size / 2) - HALF
        if mode == "nearest":
            return [self._tap(elementwise(ops.ROUND, self._padded(points)), None)]
        is_cubic = mode == "bicubic"  # which pads each neighbour, not the point
        points = points if is_cubic else self._padded(points)
        before = points.floor()
        weights = neighbour_weights("cubic" if is_cubic else "linear", points - before)
        places = [before + literal(shift) for shift in weights]
        return list(map(self._tap, map(self._padded, places) if is_cubic else places, weights.values()))

    def _tap(self, places: Tensor, weights: Tensor | None) -> _Tap:
        is_inside = (places >= ZERO) & (places < self.size)
        positions = cast(elementwise(ops.WHERE, is_inside, places, ZERO), dtypes.int64)
        # The size was rounded to a float for the comparison.
        return _Tap(elementwise(ops.MINIMUM, positions, self.size - 1) * self.stride, is_inside, weights)

    def _padded(self, points: Tensor) -> Tensor:
        """Where the padding finds the values of `points`."""
        if self.padding == "zeros":
            return points
        if self.padding == "reflection":
            start, period = (0.0, 2 * self.size - 2) if self.align_corners else (-0.5, 2 * self.size)
            distances, period = (points - start).abs(), max(period, 1)
            phases = distances - (distances / period).floor() * period
            points = elementwise(ops.WHERE, phases <= period / 2, phases, period - phases) + start
        # Unlike a clamp, this takes NaN to 0, and is flat at both ends.
        points = elementwise(ops.WHERE, points > ZERO, points, ZERO)
        return elementwise(ops.WHERE, points < self.size - 1, points, self.size - 1)


def _sampled(
    name: str,
    input: Tensor,
    grid: Tensor,
    mode: str,
    padding: str,
    align_corners: bool,
    ranks: Sequence[int] = (2, 3),
) -> Tensor:
    arguments.alike(name, input, grid)
    shape, rank = input.shape, input.ndim - 2
    if rank not in ranks or grid.ndim != input.ndim or (grid.shape[0], grid.shape[-1]) != (shape[0], rank):
        listed = " or ".join(map(str, ranks))
        raise ShapeError(
            f"{name}: expected an input (batch, channels, *sizes) with {listed} sizes and "
            f"a grid (batch, *points, one coordinate for each size), but got {describe(input, grid)}"
        )
    if 0 in shape[2:] or (mode == "bicubic" and rank == 3):
        raise ShapeError(f"{name}: mode {mode!r} cannot sample {describe(input)}")
    dtype, is_aligned = arguments.floating(name, input), arguments.flag(name, "align_corners", align_corners)
    target = layout.contiguous((*shape[:2], *grid.shape[1:-1]))
    check_size(name, target.shape)
    # A point's first coordinate runs along the last dimension.
    coordinates = widen(grid).unsqueeze(1).unbind(-1)[::-1]
    axes = [
        _Axis(size, stride, padding, is_aligned).taps(each, mode)
        for size, stride, each in zip(shape[2:], input.stride()[2:], coordinates, strict=True)
    ]
    terms = []
    for corner in itertools.product(*axes):
        offsets, conditions, weights = zip(*corner, strict=True)
        elements = widen(picked(input, rank, reduce(operator.add, offsets), target))
        elements = masked(elements, reduce(operator.and_, conditions), ZERO)
        terms.append(elements if mode == "nearest" else elements * reduce(operator.mul, weights))
    return primitives.copy(sum(terms[1:], terms[0]), target, dtype)


def _alignment(name: str, align_corners: bool | None) -> bool:
    if align_corners is None:
        arguments.warn(name, "align_corners defaults to False, but did not before PyTorch 1.3")
    return align_corners is not None and arguments.flag(name, "align_corners", align_corners)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """The values of a batch of images or volumes at the points in `grid`."""
    arguments.choice("grid_sample", "mode", mode, *_MODES, error=ValueError)
    arguments.choice("grid_sample", "padding_mode", padding_mode, *_PADDINGS, error=ValueError)
    return _sampled("grid_sample", input, grid, mode, padding_mode, _alignment("grid_sample", align_corners))


def _numbered(name: str, mode: int, padding: int) -> tuple[str, str]:
    if not {*arguments.integers(name, "a mode", mode, padding)} <= {0, 1, 2}:
        raise LazytError(f"{name}: the modes must be 0, 1 or 2, but are {mode} and {padding}")
    return _MODES[mode], _PADDINGS[padding]


def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`nn.functional.grid_sample` with numbers for its modes."""
    modes = _numbered("grid_sampler", interpolation_mode, padding_mode)
    return _sampled("grid_sampler", input, grid, *modes, align_corners)


def grid_sampler_2d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sampler` for images."""
    modes = _numbered("grid_sampler_2d", interpolation_mode, padding_mode)
    return _sampled("grid_sampler_2d", input, grid, *modes, align_corners, (2,))


def grid_sampler_3d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sampler` for volumes."""
    modes = _numbered("grid_sampler_3d", interpolation_mode, padding_mode)
    return _sampled("grid_sampler_3d", input, grid, *modes, align_corners, (3,))


def affine_grid(theta: Tensor, size: Sequence[SupportsIndex], align_corners: bool | None = None) -> Tensor:
    """The grid with which `grid_sample` applies the affine maps `theta` to give a batch of shape `size`."""
    name, is_aligned = "affine_grid", _alignment("affine_grid", align_corners)
    matrices, shape = layout_of(name, theta).shape, arguments.integers(name, "a size", size)
    rank = len(shape) - 2
    if not theta.is_floating_point():
        raise ValueError(f"{name}: expected a floating-point theta, but got {describe(theta)}")
    if rank not in (2, 3):
        raise NotImplementedError(f"{name}: size must have 4 or 5 entries, but is {shape}")
    if matrices[1:] != (rank, rank + 1):
        raise ValueError(
            f"{name}: size {shape} needs {rank} by {rank + 1} matrices, but got {describe(theta)}"
        )
    if min(shape) < 1:
        raise ValueError(f"{name}: every size must be positive, but got {shape}")
    if matrices[0] != shape[0]:
        raise ShapeError(f"{name}: size {shape} needs {shape[0]} matrices, but got {describe(theta)}")
    if is_aligned and 1 in shape[2:]:
        arguments.warn(name, "a size of 1 has no corners to align, and its coordinate is 0")
    check_size(name, (shape[0], *shape[2:], rank))
    *columns, shift = widen(theta)[(slice(None), *[None] * rank)].unbind(-1)
    terms = []
    for trailing, (column, count) in enumerate(zip(columns, shape[:1:-1], strict=True), 1):
        doubled = cast(ramp(count, trailing, theta.device) * literal(2) - (count - 1), column.dtype)
        terms.append(column * (doubled / max(count - is_aligned, 1)))
    return contiguous_result(sum(terms[1:], terms[0]) + shift, theta.dtype)
