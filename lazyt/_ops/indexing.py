"""`x[...]` for reads and writes, and the operations that read at positions held in tensors."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

import numpy as np

from lazyt._core import primitives, recording, writes
from lazyt._core.primitives import Operand, cast, elementwise
from lazyt._core.promotion import check_size
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, data, forms, views
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.forms import ZERO
from lazyt._ops.logic import where
from lazyt._ops.views import out_of_range
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.dtypes import Category
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.graph import literal
from lazyt.ir.layout import Layout, Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

_SIGN_BIT = literal(-(1 << 63))
_NO_MASKS = "index: masks and bools are not supported as indices"


class IndexRangeError(LazytError, IndexError):
    """For the operations whose bad positions PyTorch reports sometimes as one, sometimes as the other."""


class _Lookup(NamedTuple):
    """Positions along one dimension of the indexed tensor."""

    positions: Tensor
    dim: int
    size: int
    stride: int
    place: int = 0  # how many of the dimensions that are not looked up come before this one


def _gathered(
    name: str,
    input: Tensor,
    origins: Layout,
    lookups: Sequence[_Lookup],
    target: Layout,
    *,
    trailing: int = 0,
    wraps: bool = False,
    error: type[Exception] = IndexError,
) -> Tensor:
    """`input` read at `origins`, moved by every lookup. `trailing` dimensions follow the positions'."""
    check_size(name, origins.shape)

    def failure(lookup: tuple[int, int], index: int) -> Exception:
        return error(out_of_range(name, index, *lookup))

    offsets, checks = None, []
    for positions, dim, size, stride, _ in lookups:
        if not size and positions.numel():
            raise error(f"{name}: dimension {dim} of {describe(input)} has no positions to read")
        given = cast(positions, dtypes.int64)
        wrapped = where(given < ZERO, given + size, given) if wraps else given
        clamped = elementwise(ops.MINIMUM, elementwise(ops.MAXIMUM, wrapped, ZERO), size - 1)
        offsets = clamped * stride if offsets is None else offsets + clamped * stride
        if given.numel():
            # 0 is never out of range, and flipping the sign bit makes it the least of all, so one maximum
            # tells both whether any position is bad and which.
            flipped = where(clamped != wrapped, given ^ _SIGN_BIT, _SIGN_BIT)
            checks.append((flipped.amax() ^ _SIGN_BIT, partial(failure, (dim, size))))
    assert offsets is not None
    spread = _padded(offsets._access.layout, trailing).broadcast(origins.shape)
    result = primitives.gather(primitives.view(input, origins), primitives.view(offsets, spread), target)
    for culprit, report in checks:
        result = primitives.checked(result, culprit != ZERO, report, culprit)
    return result


def _padded(source: Layout, count: int) -> Layout:
    return Layout(source.shape + (1,) * count, source.strides + (0,) * count, source.offset)


def _inserted(rest: Layout, place: int, block: Shape) -> Layout:
    """`rest` with the dimensions `block`, along which it does not move, at `place`."""
    shape, strides, offset = rest
    return Layout(
        shape[:place] + block + shape[place:], strides[:place] + (0,) * len(block) + strides[place:], offset
    )


def _entry(entry: Any) -> Any:
    """One part of an index that is no int, slice, None or Ellipsis, as an int or a tensor of positions."""
    if isinstance(entry, bool | np.bool_):
        raise NotImplementedError(_NO_MASKS)
    if isinstance(entry, list | tuple | range) or (isinstance(entry, np.ndarray) and entry.ndim):
        entry = data.tensor(entry)
        if entry.dtype.is_signed and (entry.dtype.category is Category.INTEGER or not entry.numel()):
            return cast(entry, dtypes.int64)
    if isinstance(entry, TensorBase):
        if entry.dtype in (dtypes.bool, dtypes.uint8):
            raise NotImplementedError(_NO_MASKS)
        if entry.dtype.category is not Category.INTEGER or (entry.ndim and entry.dtype.itemsize < 4):
            raise IndexError(f"index: positions must be int64 or int32, but got {describe(entry)}")
        if entry.ndim or recording.is_tracing():
            return entry
    try:
        return operator.index(entry)
    except TypeError:
        raise IndexError(
            "index: expected integers, slices, None, ... or tensors of integers, "
            f"but got {arguments.type_name(entry)}"
        ) from None


def _sliced(entry: slice, size: int) -> range:
    try:
        taken = range(size)[entry]
    except TypeError:
        raise TypeError(f"index: the parts of {entry} must be integers or None") from None
    except ValueError:
        taken = range(0, 0, -1)
    if taken.step < 0:
        raise ValueError(f"index: the step of {entry} must be greater than zero: use flip to reverse")
    return taken


def _parse(source: Layout, index: Any) -> tuple[Layout, list[_Lookup]]:
    """The view that an index's basic parts select, without the dimensions that its tensors look up."""
    entries = index if isinstance(index, tuple) else (index,)
    sizes, steps, offset = source
    spare = len(sizes) - len([entry for entry in entries if entry is not None and entry is not ...])
    if spare < 0:
        raise IndexError(f"index: {len(sizes) - spare} indices are too many for shape {sizes}")
    shape: list[int] = []
    strides: list[int] = []
    lookups = []
    dim = 0
    for entry in entries:
        if entry is None:
            shape.append(1)
            strides.append(sizes[dim] * steps[dim] if dim < len(sizes) else 1)
            continue
        if entry is ...:
            if spare < 0:
                raise IndexError("index: an index can have only one ellipsis (...)")
            shape += sizes[dim : dim + spare]
            strides += steps[dim : dim + spare]
            dim, spare = dim + spare, -1
            continue
        size, stride = sizes[dim], steps[dim]
        if type(entry) is slice:
            taken = _sliced(entry, size)
            shape.append(len(taken))
            strides.append(views.stepped(stride, taken.step))
            offset += taken.start * stride
        elif type(entry) is int or type(entry := _entry(entry)) is int:
            if not -size <= entry < size:
                raise IndexError(out_of_range("index", entry, dim, size))
            offset += entry % size * stride
        else:
            lookups.append(_Lookup(entry, dim, size, stride, len(shape)))
        dim += 1
    rest = Layout((*shape, *sizes[dim:]), (*strides, *steps[dim:]), offset)
    if len(rest.shape) > len(sizes):
        check_size("index", rest.shape)
    return rest, lookups


def getitem(input: Tensor, index: Any) -> Tensor:
    """A view for integers, slices, None and `...`, and a copy if tensors, lists or arrays give positions."""
    rest, lookups = _parse(input._access.layout, index)
    if not lookups:
        return primitives.view(input, rest)
    layouts = [lookup.positions._access.layout for lookup in lookups]
    try:
        block = layout.broadcast_shapes("index", *[each.shape for each in layouts])
    except ShapeError as error:
        raise IndexError(str(error)) from None
    # The positions' dimensions take the place of neighbouring lookups, and otherwise come first.
    places = {lookup.place for lookup in lookups if lookup.positions.ndim}
    place = places.pop() if len(places) == 1 else 0
    origins, trailing = _inserted(rest, place, block), len(rest.shape) - place
    target = layout.elementwise(origins.shape, [origins, *[_padded(each, trailing) for each in layouts]])
    return _gathered("index", input, origins, lookups, target, trailing=trailing, wraps=True)


def setitem(input: Tensor, index: Any, value: Operand) -> None:
    """Write `value`, broadcast and cast, to the view that `index` selects."""
    region, lookups = _parse(input._access.layout, index)
    if lookups:
        raise NotImplementedError(
            "index: writing through tensors, lists or arrays of positions is not supported, "
            "and under jit a 0-dim tensor is one of them"
        )
    destination, value = primitives.view(input, region), primitives.as_operand("setitem", value)
    if not isinstance(value, TensorBase):
        limits = dtypes.float64 if input.dtype in dtypes.HALVES else input.dtype  # a half becomes infinite
        writes.assign("setitem", destination, arguments.fitting("setitem", value, limits))
    # `x[i] += 1` ends by assigning the view to itself.
    elif value._storage is not input._storage or value._access != destination._access:
        while value.ndim > destination.ndim and value.shape[0] == 1:
            value = views.select(value, 0, 0)
        writes.assign("setitem", destination, value)


def _check_positions(name: str, index: Tensor) -> None:
    arguments.tensors(name, index)
    if index.dtype not in (dtypes.int64, dtypes.int32):
        raise DTypeError(f"{name}: positions must be int64 or int32, but got {describe(index)}")


def take_along(
    name: str, input: Tensor, dim: int, index: Tensor, error: type[Exception] = IndexError
) -> Tensor:
    """`input` with the valid dimension `dim` replaced by the dimensions of `index`."""
    _check_positions(name, index)
    source = input._access.layout
    rest = source.permute([d for d in range(input.ndim) if d != dim])
    origins = _inserted(rest, dim, index._access.layout.shape)
    lookup = _Lookup(index, dim, source.shape[dim], source.strides[dim])
    target = layout.contiguous(origins.shape)
    return _gathered(name, input, origins, [lookup], target, trailing=len(rest.shape) - dim, error=error)


def index_select(input: Tensor, dim: SupportsIndex, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The slices of `input` along `dim` at the positions in the vector `index`."""
    name = "index_select"
    dim = arguments.dimension(name, dim, layout_of(name, input).shape)
    if len(layout_of(name, index).shape) > 1:
        raise IndexError(f"{name}: the positions must be a vector, but got {describe(index)}")
    if not input.ndim and index.numel() != 1:
        raise ShapeError(f"{name}: a 0-dim tensor takes one position, but got {describe(index)}")
    positions = views.reshape(index, (-1,) if input.ndim else ())
    result = take_along(name, _at_least_1d(input), dim, positions, IndexRangeError)
    return forms.store_exactly(name, out, result, input)


def _at_least_1d(input: Tensor) -> Tensor:
    return input if input.ndim else views.unsqueeze(input, 0)


def gather(
    input: Tensor, dim: SupportsIndex, index: Tensor, *, sparse_grad: bool = False, out: Tensor | None = None
) -> Tensor:
    """`input` read at the place of each element of `index`, but at that position along `dim`."""
    dim = arguments.dimension("gather", dim, layout_of("gather", input).shape)
    shape = layout_of("gather", index).shape
    if sparse_grad:
        raise NotImplementedError("gather: sparse_grad=True is not supported")
    if 0 in shape:
        return forms.store_exactly("gather", out, input.new_zeros(shape))
    _check_positions("gather", index)
    sizes, strides, offset = _at_least_1d(input)._access.layout
    if len(shape or (1,)) != len(sizes) or any(d != dim and size > sizes[d] for d, size in enumerate(shape)):
        raise ShapeError(
            f"gather: positions of shape {shape} do not fit in {describe(input)} outside dimension {dim}"
        )
    origins = Layout(shape, tuple([0 if d == dim else strides[d] for d in range(len(shape))]), offset)
    lookup = _Lookup(index, dim, sizes[dim], strides[dim])
    result = _gathered("gather", input, origins, [lookup], layout.contiguous(shape), error=IndexRangeError)
    return forms.store_exactly("gather", out, result, input)
