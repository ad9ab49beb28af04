"""`x[...]` for reads and writes, and `index_put`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lazyt._core import primitives, scans, writes
from lazyt._core.counted import bounded
from lazyt._core.primitives import Operand, elementwise
from lazyt._core.promotion import check_size
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms, masks, views
from lazyt._ops.arguments import bound_of, describe, layout_of
from lazyt._ops.forms import ONE
from lazyt._ops.places import Lookup, Places, followed_by, inserted
from lazyt._ops.subscripts import Mask, Subscript, parse, parse_entries, tensor_entry
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import ShapeError
from lazyt.ir.layout import Layout, Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["index_put", "index_put_"]

_RUN_TIME_INDEX = (
    "under jit, indexing with a 0-dim tensor gives a copy and not a view, so the write would be lost: "
    "assign with x[i] = ..., or write to a .clone()"
)


def _only_mask(subscript: Subscript) -> Mask | None:
    """A mask with at most 0-dim positions beside it. Its count can stay pending."""
    found = [each for each in subscript.choices if isinstance(each, Mask) or each.positions.ndim]
    return found[0] if len(found) == 1 and isinstance(found[0], Mask) else None


def _under_mask(
    name: str, input: Tensor, subscript: Subscript, mask: Mask
) -> tuple[Places, Tensor, Subscript]:
    """What the 0-dim positions beside a mask select, a copy of that, and the mask as its subscript."""
    origins = inserted(subscript.rest, mask.place, mask.marks._access.layout.shape, mask.strides)
    lookups = [each for each in subscript.choices if isinstance(each, Lookup)]
    places = Places(name, input, origins, lookups, wraps=True)
    picked = places.read()
    return places, picked, parse_entries(name, picked, [slice(None)] * mask.place + [mask.marks])


def _is_view_outside_jit(subscript: Subscript) -> bool:
    return all(isinstance(each, Lookup) and not each.positions.ndim for each in subscript.choices)


def _places(name: str, input: Tensor, subscript: Subscript) -> Places:
    """What an index with positions selects. A mask stands for the positions of its true elements."""
    rest, choices = subscript
    checked = iter(arguments.masks(name, *[each.marks for each in choices if isinstance(each, Mask)]))
    lookups = []
    for choice in choices:
        if isinstance(choice, Lookup):
            lookups.append(choice)
            continue
        marks = next(checked)
        along = zip(masks.coordinates(marks), marks.shape or (1,), choice.strides or (0,), strict=True)
        for d, (positions, size, stride) in enumerate(along, choice.dim):
            lookups.append(Lookup(positions, d, size, stride, choice.place))
    try:
        block = layout.broadcast_shapes(name, *[each.positions._access.layout.shape for each in lookups])
    except ShapeError as error:
        raise IndexError(str(error)) from None
    # The positions' dimensions take the place of neighbouring lookups, and otherwise come first.
    found = {lookup.place for lookup in lookups if lookup.positions.ndim}
    place = found.pop() if len(found) == 1 else 0
    return Places(name, input, inserted(rest, place, block), lookups, len(rest.shape) - place, wraps=True)


def _result_layout(origins: Layout, positions: Sequence[Layout], trailing: int) -> Layout:
    """PyTorch treats the origins and the positions, reshaped to their rank, as elementwise operands."""
    operands = [origins]
    for each in positions:
        leading = len(origins.shape) - len(each.shape) - trailing
        operands.append(each.reshape((1,) * leading + each.shape + (1,) * trailing) or each)
    return layout.elementwise(origins.shape, operands)


def _mask_first(input: Tensor, rest: Layout, mask: Mask) -> Tensor:
    """The view that a mask chooses from, with the mask's dimensions in front."""
    return primitives.view(input, inserted(rest, 0, mask.marks._access.layout.shape, mask.strides))


def _read_masked(input: Tensor, rest: Layout, mask: Mask) -> Tensor:
    marks, place = arguments.mask("index", mask.marks), mask.place
    origins = inserted(rest, place, (marks.numel(),))
    check_size("index", origins.shape)
    target = _result_layout(origins, [layout.contiguous((marks.numel(),))], len(rest.shape) - place)
    selected = scans.compact(_mask_first(input, rest, mask), marks)
    parts = bounded(selected)
    padded = selected if parts is None else parts.padded
    padded = forms.conform(views.movedim(padded, 0, place) if place else padded, target, input.dtype)
    return padded if parts is None else parts._replace(padded=padded, axis=place).tensor()


def getitem(input: Tensor, index: Any) -> Tensor:
    """A view for integers, slices, None and `...`, and a copy if there are positions or masks."""
    return _read(input, parse(input, index))


def _read(input: Tensor, subscript: Subscript) -> Tensor:
    rest, choices = subscript
    if not choices:
        return primitives.view(input, rest)
    if mask := _only_mask(subscript):
        if len(choices) > 1:
            return _read(*_under_mask("index", input, subscript, mask)[1:])
        return _read_masked(input, rest, mask)
    places = _places("index", input, subscript)
    positions = [lookup.positions._access.layout for lookup in places.lookups]
    result = places.read(_result_layout(places.origins, positions, places.trailing))
    if _is_view_outside_jit(subscript):
        result._storage.write_refusal = _RUN_TIME_INDEX
    return result


def _trimmed(value: Tensor, rank: int) -> Tensor:
    """`value` without the leading dimensions of size 1 that it has beyond `rank`."""
    while value.ndim > rank and value.shape[0] == 1:
        value = views.select(value, 0, 0)
    return value


def _broadcasts(given: Shape, shape: Shape) -> bool:
    pairs = zip(reversed(given), reversed(shape), strict=False)
    return len(given) <= len(shape) and all(size in (1, wanted) for size, wanted in pairs)


def _mismatch(name: str, given: Shape, selected: Sequence[object]) -> ShapeError:
    listed = ", ".join(map(str, selected)) + "," * (len(selected) == 1)
    return ShapeError(f"{name}: a value of shape {given} does not broadcast to the selected shape ({listed})")


def _write_masked(
    name: str, input: Tensor, rest: Layout, mask: Mask, value: Tensor, adds: bool
) -> list[Tensor]:
    """A masked fill if the value is the same for all that is selected, and else a masked scatter."""
    region, place, rank = _mask_first(input, rest, mask), mask.place, len(rest.shape) + 1
    value = _trimmed(value, rank)
    parts = bounded(value)
    if parts and parts.axis - value.ndim != place - rank:
        parts = None  # the count is along another dimension, where it has to be known
    value = parts.padded if parts else value
    given = value._access.layout
    length = given.shape[place - rank] if len(given.shape) >= rank - place else 1
    shape = inserted(rest, place, (length,)).shape
    if not _broadcasts(given.shape, shape):
        raise _mismatch(name, given.shape, (*shape[:place], "n", *shape[place + 1 :]))
    rows = views.movedim(primitives.view(value, given.broadcast(shape)), place, 0)

    def mismatch(count: int, length: int) -> Exception:
        return ShapeError(f"{name}: the mask selects {count} positions, but the value has {length}")

    marks = arguments.mask(name, mask.marks)
    if not region.numel():
        if not marks.numel() and length > 1 and not parts:
            raise mismatch(0, length)
        return []
    if parts is None and length == 1:
        marks, new = _across(marks, region), views.select(rows, 0, 0)
    else:
        count = scans.count(marks)
        offered = parts.length if parts else forms.as_dtype(name, length, dtypes.int64, input.device)
        fits = count == offered
        new = scans.expand(rows, _across(marks & fits, region))
        if parts:  # a selection may turn out to be a single row, which broadcasts
            new = elementwise(ops.WHERE, fits, new, views.select(rows, 0, 0))
            fits = fits | (offered == ONE)
        marks, new = _across(marks, region), primitives.checked(new, ~fits, mismatch, count, offered)
    result = elementwise(ops.WHERE, marks, region + new if adds else new, region)
    writes.write(name, region, result)
    return [result]


def _across(marks: Tensor, region: Tensor) -> Tensor:
    """A mask over the leading dimensions of `region`, repeated along the others."""
    spread = followed_by(marks._access.layout, region.ndim - marks.ndim)
    return primitives.view(marks, spread.broadcast(region._access.layout.shape))


def _whole_view(input: Tensor, subscript: Subscript) -> Tensor:
    """All that an index may reach, whatever its positions and masks hold."""
    whole = subscript.rest
    for choice in reversed(subscript.choices):
        if isinstance(choice, Mask):
            whole = inserted(whole, choice.place, choice.marks._access.layout.shape, choice.strides)
        else:
            whole = inserted(whole, choice.place, (choice.size,), (choice.stride,))
    return primitives.view(input, whole)


def _write_chosen(
    name: str, input: Tensor, subscript: Subscript, value: Tensor, adds: bool = False
) -> list[Tensor]:
    """Write through positions or masks. Returns the operands that were used."""
    mask = _only_mask(subscript)
    # PyTorch casts only where it has a view to assign to, or one number to fill with.
    if not adds and (_is_view_outside_jit(subscript) or (mask and bound_of(name, value).size == 1)):
        value = primitives.cast(value, input.dtype)
    arguments.same_dtype(name, input, value)
    writes.check_destination(name, _whole_view(input, subscript))
    if mask is None:
        places = _places(name, input, subscript)
    elif len(subscript.choices) == 1:
        return _write_masked(name, input, subscript.rest, mask, value, adds)
    else:
        places, picked, inner = _under_mask(name, input, subscript, mask)
        value, adds = forms.keep_failures(picked, _write_chosen(name, picked, inner, value, adds)), False
    shape = places.origins.shape
    value = _trimmed(value, len(shape))
    if not _broadcasts(value._access.layout.shape, shape):
        raise _mismatch(name, value._access.layout.shape, shape)
    operands = [places.write(value, ops.ADD if adds else None), value]
    return operands if places.origins.size else []


def setitem(input: Tensor, index: Any, value: Operand) -> None:
    """Write `value`, read first and broadcast, to what `index` selects. The last write to a place wins."""
    if isinstance(value, np.ndarray):
        value = primitives.from_array(value, input.device)
    value = primitives.as_operand("setitem", value)
    if index is False:  # alone, a bool decides on a plain assignment
        return
    subscript = parse(input, None if index is True else index)
    if not isinstance(value, TensorBase):
        limits = dtypes.float64 if input.dtype in dtypes.HALVES else input.dtype  # a half becomes infinite
        value = forms.as_value_for("setitem", input, arguments.fitting("setitem", value, limits))
    if subscript.choices:
        if _is_view_outside_jit(subscript):  # a plain assignment, which copies between devices
            value = primitives.moved(value, input.device)
        _write_chosen("setitem", input, subscript, writes.beside("setitem", input, value))
        return
    destination = primitives.view(input, subscript.rest)
    # `x[i] += 1` ends by assigning the view to itself.
    if value._storage is not input._storage or value._access != destination._access:
        writes.assign("setitem", destination, _trimmed(value, destination.ndim))


def _index_put(
    name: str, input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool
) -> list[Tensor]:
    if not isinstance(indices, tuple | list):
        raise TypeError(f"{name}: indices must be a tuple of tensors, not {arguments.type_name(indices)}")
    arguments.tensors(name, input, values, *indices)
    if not indices:
        raise IndexError(f"{name}: expected at least one index, for {describe(input)}")
    values = writes.beside(name, input, values)
    subscript = parse_entries(name, input, [tensor_entry(name, input, each) for each in indices])
    forms.check_sources(name, input, (), (values,))
    return _write_chosen(name, input, subscript, values, arguments.flag(name, "accumulate", accumulate))


def index_put_(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """`input[indices] = values`, or with `accumulate` add them, once for each time that a position occurs."""
    _index_put("index_put_", input, indices, values, accumulate)
    return input


def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """A copy of `input` after `index_put_`."""
    target = layout.preserved(layout_of("index_put", input))
    return forms.changed_copy(
        input, target, lambda x: _index_put("index_put", x, indices, values, accumulate)
    )
