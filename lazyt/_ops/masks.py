"""Selecting, filling and scattering by a mask. All go through elements in logical order."""

from __future__ import annotations

from itertools import pairwise
from math import comb, prod
from typing import TYPE_CHECKING, Literal, SupportsIndex, overload

from lazyt._core import primitives, scans, writes
from lazyt._core.counted import bounded
from lazyt._core.primitives import Operand, cast, elementwise
from lazyt._core.promotion import check_size
from lazyt._ops import arguments, forms, joining, views
from lazyt._ops.arguments import check_rank, describe, layout_of
from lazyt._ops.places import rearranged
from lazyt._ops.ramps import positions_along
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import ShapeError
from lazyt.ir.graph import literal
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "argwhere",
    "combinations",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "nonzero",
    "nonzero_static",
]


def _common_shape(name: str, input: Tensor, mask: Tensor) -> Shape:
    shape = layout.broadcast_shapes(name, layout_of(name, input).shape, layout_of(name, mask).shape)
    check_size(name, shape)
    return shape


def _spread(x: Tensor, shape: Shape) -> Tensor:
    source = x._access.layout
    return x if source.shape == shape else primitives.view(x, source.broadcast(shape))


def _filled(name: str, input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    arguments.tensors(name, input)
    value = arguments.single_value(name, value, input.dtype)
    return elementwise(ops.WHERE, arguments.mask(name, mask), value, input, name=name, dtype=input.dtype)


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`value` where `mask` holds, and `input` elsewhere."""
    return forms.contiguous_result(_filled("masked_fill", input, mask, value), input.dtype)


def masked_fill_(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Overwrite the elements where `mask` holds with a number or a 0-dim tensor."""
    return forms.update("masked_fill_", input, _filled("masked_fill_", input, mask, value), (mask,))


def _scattered(name: str, input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    arguments.same_device(name, input, mask, source)
    arguments.same_dtype(name, input, source)
    marks = arguments.mask(name, mask)
    shape = _common_shape(name, input, mask)
    marks = _spread(marks, shape)
    available: int | Tensor
    if (parts := bounded(source)) and not parts.axis:  # all padding comes last in logical order
        source, available = parts.padded, parts.length * prod(parts.padded.shape[1:])
    else:
        available = source.numel()
    if 0 in shape or (isinstance(available, int) and available >= prod(shape)):  # no mask can ask for more
        return elementwise(ops.WHERE, marks, scans.expand(source, marks), input)

    def too_short(count: int, length: int) -> Exception:
        return ShapeError(f"{name}: the mask selects {count} elements, but the source has only {length}")

    count, length = scans.count(marks), forms.as_dtype(name, available, dtypes.int64, input.device)
    is_short = count > length
    marks = marks & ~is_short  # so that nothing is read past the source's end
    result = elementwise(ops.WHERE, marks, scans.expand(source, marks), input)
    return primitives.checked(result, is_short, too_short, count, length)


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """The elements of `source`, in order, where `mask` holds, and `input` elsewhere."""
    return forms.contiguous_result(_scattered("masked_scatter", input, mask, source), input.dtype)


def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Overwrite the elements where `mask` holds with those of `source`, in order. Spare ones are ignored."""
    name = "masked_scatter_"
    result = _scattered(name, input, mask, source)
    if result.shape != input.shape:
        raise ShapeError(f"{name}: the mask, {describe(mask)}, does not broadcast to {describe(input)}")
    writes.check_destination(name, input)
    forms.check_sources(name, input, (mask,), (source,))
    writes.write(name, input, result)
    return input


def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A vector of the elements where `mask` holds. Its length stays pending until something needs it."""
    arguments.same_device("masked_select", input, mask)
    marks = arguments.mask("masked_select", mask)
    shape = _common_shape("masked_select", input, mask)
    result = scans.compact(_spread(input, shape), _spread(marks, shape))
    return forms.store_exactly("masked_select", out, result, input, mask)


def coordinates(marks: Tensor) -> tuple[Tensor, ...]:
    """For each dimension of a bool tensor, the positions of its true elements. 0-dim counts as a vector."""
    marks = marks if marks.ndim else views.unsqueeze(marks, 0)
    ramps = [positions_along(dim, marks._access.layout.shape, marks.device) for dim in range(marks.ndim)]
    return tuple([scans.compact(ramp, marks) for ramp in ramps])


def _coordinate_matrix(marks: Tensor) -> Tensor:
    if not marks.ndim:
        return scans.compact(primitives.iota(0, marks.device), marks)
    columns = coordinates(marks)
    found = list(map(bounded, columns))
    padded = [parts.padded if parts else column for parts, column in zip(found, columns, strict=True)]
    # PyTorch keeps each dimension's positions together.
    matrix = views.t(joining.stack(padded) if padded[1:] else views.unsqueeze(padded[0], 0))
    return found[0]._replace(padded=matrix).tensor() if found[0] else matrix


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False, out: Tensor | None = None) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
def nonzero(
    input: Tensor, *, as_tuple: bool = False, out: Tensor | None = None
) -> Tensor | tuple[Tensor, ...]:
    """A row with the position of each nonzero element, or with `as_tuple` a vector for each dimension."""
    arguments.tensors("nonzero", input)
    marks = cast(input, dtypes.bool)
    if not arguments.flag("nonzero", "as_tuple", as_tuple):
        return forms.store_exactly("nonzero", out, _coordinate_matrix(marks), input)
    if out is not None:
        raise TypeError("nonzero: give as_tuple=True or out, not both")
    return coordinates(marks)


def argwhere(input: Tensor) -> Tensor:
    """`nonzero` under NumPy's name."""
    arguments.tensors("argwhere", input)
    return nonzero(input)


def _first_rows(name: str, marks: Tensor, count: int, filler: int) -> Tensor:
    """Exactly `count` rows of coordinates, which takes no host sync."""
    found = primitives.pad_with(_coordinate_matrix(marks), filler)
    length = min(count, len(found))
    result = primitives.full(layout.contiguous((count, marks.ndim)), filler, dtypes.int64, marks.device, name)
    return joining.assembled(
        name, result, [(views.part(result, 0, 0, length), views.part(found, 0, 0, length))]
    )


def nonzero_static(
    input: Tensor, *, size: SupportsIndex, fill_value: SupportsIndex = -1, out: Tensor | None = None
) -> Tensor:
    """The first `size` rows of `nonzero`, followed by rows of `fill_value` if there are fewer."""
    name = "nonzero_static"
    arguments.tensors(name, input)
    (count,) = arguments.sizes(name, arguments.integer(name, "size", size))
    result = _first_rows(
        name, cast(input, dtypes.bool), count, arguments.integer(name, "fill_value", fill_value)
    )
    return forms.store_exactly(name, out, result, input)


@explained
def combinations(input: Tensor, r: SupportsIndex = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` elements of a vector, in the order of `itertools.combinations`."""
    name = "combinations"
    shape, r = layout_of(name, input).shape, arguments.integer(name, "r", r)
    if len(shape) != 1 or r < 0:
        raise ShapeError(f"{name}: expected a vector and r of at least 0, but got {describe(input)} and {r}")
    repeats = arguments.flag(name, "with_replacement", with_replacement)
    if r <= shape[0] or (repeats and shape[0]):  # there is a way, and counting them all could take hours
        check_rank(name, r)
    count = comb(shape[0] + (r - 1) * repeats, r) if r else 0
    target = layout.contiguous((count, r) if r else (0,))
    if not count:
        return forms.derived_from(primitives.uninitialised(target, input.dtype, input.device), input)
    grid = arguments.sizes(name, shape * r)
    marks = primitives.full(layout.contiguous(grid), literal(True), dtypes.bool, input.device)
    for left, right in pairwise([positions_along(dim, grid, input.device) for dim in range(r)]):
        marks = marks & elementwise(ops.LE if repeats else ops.LT, left, right)
    positions = views.flatten(_first_rows(name, marks, count, 0))
    return primitives.view(rearranged(input, {0: positions}, layout.contiguous((count * r,))), target)
