"""Takes apart what stands between the brackets of `x[...]`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lazyt._core import foreign, primitives, recording
from lazyt._core.primitives import cast
from lazyt._core.promotion import check_size
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, data, views
from lazyt._ops.arguments import MASK_DTYPES, describe
from lazyt._ops.places import Lookup
from lazyt.ir import dtypes
from lazyt.ir.dtypes import Category
from lazyt.ir.layout import Layout, Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

MAX_ENTRIES = 256  # None and bools take no dimension, so the rank does not bound them
_BASIC = frozenset({int, slice, type(None), type(...)})


class Mask(NamedTuple):
    """A mask over a run of the indexed tensor's dimensions."""

    marks: Tensor
    dim: int
    strides: Shape
    place: int  # as for a `Lookup`


class Subscript(NamedTuple):
    """The view that an index's basic parts select, without the dimensions that the others choose from."""

    rest: Layout
    choices: list[Lookup | Mask]


def _check_dtype(name: str, entry: Tensor) -> None:
    dtype = entry.dtype
    if dtype not in MASK_DTYPES and (
        dtype.category is not Category.INTEGER or (entry.ndim and dtype.itemsize < 4)
    ):
        raise IndexError(
            f"{name}: expected a mask, or positions as int64 or int32, but got {describe(entry)}"
        )


def tensor_entry(name: str, input: Tensor, entry: Tensor) -> Tensor:
    """A mask or positions on the device of `input`. A 0-dim tensor stands for a number, and so may move."""
    _check_dtype(name, entry)
    if entry.ndim:
        arguments.same_device(name, input, entry)
    return primitives.moved(entry, input.device)


def _entry(input: Tensor, entry: Any) -> Any:
    """One part of an index that is not basic, as an int, a bool, a mask or a tensor of positions."""
    if isinstance(entry, np.ndarray | np.bool_) and not entry.ndim:
        entry = entry.item()
    if isinstance(entry, bool):
        return entry
    if isinstance(entry, list | tuple | range | np.ndarray):
        entry = data.copy_of("index", entry, {"device": input.device})
        if entry.dtype.is_signed and (entry.dtype.category is Category.INTEGER or not entry.numel()):
            return cast(entry, dtypes.int64)
    if isinstance(entry, TensorBase):
        tensor: Tensor = entry  # type: ignore[assignment]
        if tensor.ndim or tensor.dtype in MASK_DTYPES or recording.is_tracing():
            return tensor_entry("index", input, tensor)
        _check_dtype("index", tensor)
    else:  # a PyTorch tensor of one element would pass for an integer, and so lose its dimensions
        foreign.refuse_pytorch("index", entry)
    try:
        return operator.index(entry)
    except TypeError:
        raise IndexError(
            "index: expected integers, slices, None, ..., masks or tensors of integers, "
            f"but got {arguments.type_name(entry)}"
        ) from None


def _sliced(entry: slice, size: int) -> range:
    try:
        taken = range(size)[entry]
    except TypeError:
        parts = arguments.shown((entry.start, entry.stop, entry.step))
        raise TypeError(f"index: the parts of a slice must be integers or None, not {parts}") from None
    except ValueError:
        taken = range(0, 0, -1)
    if taken.step < 0:
        raise ValueError(f"index: the step of {entry} must be greater than zero: use flip to reverse")
    return taken


def _width(entry: Any) -> int:
    """How many dimensions an entry takes, leaving aside the ellipsis."""
    if entry is None or entry is ... or type(entry) is bool:
        return 0
    return entry.ndim if isinstance(entry, TensorBase) and entry.dtype in MASK_DTYPES else 1


def parse(input: Tensor, index: Any) -> Subscript:
    """Apply the basic parts of `index` to a tensor's layout, and check the shapes of its masks."""
    entries = index if isinstance(index, tuple) else (index,)
    if len(entries) > MAX_ENTRIES:
        raise IndexError(f"index: {len(entries)} indices are more than the limit of {MAX_ENTRIES}")
    parsed = [each if type(each) in _BASIC else _entry(input, each) for each in entries]
    return parse_entries("index", input, parsed)


def parse_entries(name: str, input: Tensor, entries: Sequence[Any]) -> Subscript:
    """As `parse`, for entries that are basic, bools, or pass `tensor_entry`."""
    sizes, steps, offset = input._access.layout
    spare = len(sizes) - sum(map(_width, entries))
    if spare < 0:
        raise IndexError(f"{name}: {len(sizes) - spare} indices are too many for shape {sizes}")
    shape: list[int] = []
    strides: list[int] = []
    choices: list[Lookup | Mask] = []
    dim = 0
    for entry in entries:
        if type(entry) is slice:
            taken = _sliced(entry, sizes[dim])
            shape.append(len(taken))
            strides.append(views.stepped(steps[dim], taken.step))
            offset += taken.start * steps[dim]
            dim += 1
        elif type(entry) is int:
            if not -sizes[dim] <= entry < sizes[dim]:
                raise IndexError(views.out_of_range(name, entry, dim, sizes[dim]))
            offset += entry % sizes[dim] * steps[dim]
            dim += 1
        elif entry is None:
            shape.append(1)
            strides.append(sizes[dim] * steps[dim] if dim < len(sizes) else 1)
        elif entry is ...:
            if spare < 0:
                raise IndexError(f"{name}: an index can have only one ellipsis (...)")
            shape += sizes[dim : dim + spare]
            strides += steps[dim : dim + spare]
            dim, spare = dim + spare, -1
        elif type(entry) is bool:  # takes a new dimension of size 1 once, or not at all
            choices.append(Lookup(primitives.iota(int(entry), input.device), dim, 1, 0, len(shape)))
        elif entry.dtype in MASK_DTYPES:
            end = dim + entry.ndim
            if entry.shape != sizes[dim:end]:
                raise IndexError(
                    f"{name}: the mask, {describe(entry)}, does not match shape {sizes} at dimension {dim}"
                )
            choices.append(Mask(entry, dim, steps[dim:end], len(shape)))
            dim = end
        else:
            choices.append(Lookup(entry, dim, sizes[dim], steps[dim], len(shape)))
            dim += 1
    rest = Layout((*shape, *sizes[dim:]), (*strides, *steps[dim:]), offset)
    if len(rest.shape) > len(sizes):
        check_size(name, rest.shape)
    return Subscript(rest, choices)
