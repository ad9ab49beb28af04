"""Positions as int64 tensors. They fuse into their readers, and so take no memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._core.primitives import elementwise, iota, view
from lazyt._ops.forms import ZERO
from lazyt.ir import ops
from lazyt.ir.device import Device
from lazyt.ir.layout import Layout, Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


def positions_along(dim: int, shape: Shape, device: Device) -> Tensor:
    """For each element of `shape`, its position along `dim`."""
    strides = tuple([int(d == dim) for d in range(len(shape))])
    return view(iota(shape[dim], device), Layout(shape, strides))


def ramp(count: int, trailing: int, device: Device) -> Tensor:
    """0, 1, ..., count - 1, followed by `trailing` dimensions of size 1."""
    return positions_along(0, (count,) + (1,) * trailing, device)


def on_diagonal(size: int, device: Device) -> Tensor:
    """The identity matrix as bool."""
    positions = iota(size, device)
    return positions == positions.unsqueeze(1)


def clamped(positions: Tensor, size: int) -> Tensor:
    """The nearest positions that a dimension of `size` has."""
    return elementwise(ops.MINIMUM, elementwise(ops.MAXIMUM, positions, ZERO), size - 1)
