"""Copies in which elements are repeated, rotated or mirrored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from lazyt._core import primitives, scans, writes
from lazyt._core.primitives import cast, elementwise, iota
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms, joining, splitting, views
from lazyt._ops.arguments import Ints, describe, integer, integers, layout_of, varargs
from lazyt._ops.forms import ONE, ZERO
from lazyt._ops.places import rearranged
from lazyt._ops.ramps import clamped
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.layout import Layout

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["fliplr", "flipud", "repeat_interleave", "roll", "rot90", "tile"]


@explained
def tile(input: Tensor, *counts: Ints, dims: Ints | None = None) -> Tensor:
    """As `Tensor.repeat`, but missing leading counts are 1."""
    times = arguments.sizes("tile", *varargs("tile", "dims", counts, dims))
    return joining.repeat(input, (1,) * (len(layout_of("tile", input).shape) - len(times)) + times)


def roll(input: Tensor, shifts: Ints, dims: Ints | None = None) -> Tensor:
    """The elements moved along `dims`, or in logical order. Those that pass the end come in at the start."""
    shape, amounts = layout_of("roll", input).shape, integers("roll", "a shift", shifts)
    chosen = () if dims is None else integers("roll", "a dimension", dims)
    if len(amounts) != (len(chosen) or 1):
        raise ShapeError(
            f"roll: the shifts {amounts} do not match the dimensions {chosen} of {describe(input)}"
        )
    if not chosen:
        return views.view(roll(views.flatten(input), amounts, 0), shape)
    if 0 in shape:
        return primitives.copy(input)
    for amount, given in zip(amounts, chosen, strict=True):
        dim, size = views.along("roll", input, given, IndexError)
        front, back = splitting.split(input, (-amount % size, size - -amount % size), dim)
        input = joining.cat([back, front], dim)
    return input


def rot90(input: Tensor, k: SupportsIndex = 1, dims: Sequence[SupportsIndex] = (0, 1)) -> Tensor:
    """A copy turned `k` times by a right angle, from the first of `dims` towards the second."""
    shape, plane = layout_of("rot90", input).shape, integers("rot90", "a dimension", dims)
    if len(plane) != 2 or not all(-len(shape) <= dim < len(shape) for dim in plane):
        raise ShapeError(f"rot90: {plane} are not two dimensions of {describe(input)}")
    first, second = arguments.dimensions("rot90", plane, shape)
    turns = integer("rot90", "k", k) % 4
    if turns % 2:
        return views.transpose(joining.flip(input, second if turns == 1 else first), first, second)
    return joining.flip(input, plane) if turns else primitives.copy(input, layout.contiguous(shape))


def _mirrored(name: str, input: Tensor, dim: int) -> Tensor:
    if len(layout_of(name, input).shape) <= dim:
        raise ShapeError(f"{name}: {describe(input)} has no dimension {dim}")
    return joining.flip(input, dim)


def flipud(input: Tensor) -> Tensor:
    """A copy with the rows in reverse order."""
    return _mirrored("flipud", input, 0)


def fliplr(input: Tensor) -> Tensor:
    """A copy with the columns in reverse order."""
    return _mirrored("fliplr", input, 1)


def owners(ends: Tensor, total: int) -> Tensor:
    """For each of `total` positions, which of the consecutive runs that stop at the int64 `ends` holds it.

    That is the number of runs that have ended by then. It is a valid run whatever `ends` holds.
    """
    marks = primitives.full(layout.contiguous((total + 1,)), ZERO, dtypes.int64, ends.device)
    inner = views.part(ends, 0, 0, max(len(ends) - 1, 0))
    places = clamped(inner, total + 1)
    one = forms.as_dtype("owners", ONE, dtypes.int64, ends.device)
    writes.put("owners", primitives.view(marks, Layout((len(inner),), (0,))), places, one, ops.ADD)
    return scans.scan(ops.CUMSUM, views.part(marks, 0, 0, total), 0)


def _repeated_positions(
    repeats: Tensor, output_size: int | None
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Each position as often as `repeats` says, and a function that makes a tensor fail if they are bad."""
    name = "repeat_interleave"
    if repeats.dtype not in (dtypes.int64, dtypes.int32) or repeats.ndim != 1:
        raise ShapeError(f"{name}: repeats must be a vector of int64 or int32, but got {describe(repeats)}")
    if not len(repeats):
        return iota(0, repeats.device), lambda result: result

    def error(least: int, total: int) -> Exception:
        if least < 0:
            return LazytError(f"{name}: repeats cannot be negative, but holds {least}")
        if total < 0:
            return ShapeError(f"{name}: the sum of the repeats does not fit in 64 bits")
        return ShapeError(f"{name}: the repeats add up to {total}, but output_size is {output_size}")

    counts = cast(repeats, dtypes.int64)
    ends = scans.scan(ops.CUMSUM, counts, 0)
    # A sum that overflows may come round to any number, but it is negative on the way.
    least, lowest = counts.amin(), ends.amin()
    total = elementwise(ops.WHERE, lowest < ZERO, lowest, ends[-1])
    is_negative = (least < ZERO) | (total < ZERO)
    if output_size is None:
        output_size = int(primitives.checked(total, is_negative, error, least, total))
    arguments.sizes(name, output_size)
    failed = is_negative | (total != output_size)
    positions = owners(ends, output_size)
    return positions, lambda result: primitives.checked(result, failed, error, least, total)


@explained
def repeat_interleave(
    input: Tensor | None = None,
    repeats: Tensor | SupportsIndex | None = None,
    dim: SupportsIndex | None = None,
    *,
    output_size: SupportsIndex | None = None,
) -> Tensor:
    """Each slice along `dim`, or each element, `repeats` times in a row.

    A tensor of repeats is read at the call to size the result, unless `output_size` gives its sum.
    Given only repeats, it repeats their positions.
    """
    name = "repeat_interleave"
    wanted = None if output_size is None else integer(name, "output_size", output_size)
    if input is None or repeats is None:
        counts: Any = repeats if input is None else input
        arguments.tensors(name, counts)
        positions, add_check = _repeated_positions(counts, wanted)
        return add_check(cast(positions, counts.dtype))
    arguments.tensors(name, input)
    source = views.flatten(input) if dim is None else input
    dim, size = views.along(name, source, 0 if dim is None else dim, IndexError)
    before, after = source.shape[:dim], source.shape[dim + 1 :]
    if not isinstance(repeats, TensorBase):
        (count,) = arguments.sizes(name, integer(name, "repeats", repeats))
        if wanted not in (None, size * count):
            raise ShapeError(f"{name}: the repeats add up to {size * count}, but output_size is {wanted}")
        spread = views.expand(views.unsqueeze(source, dim + 1), (*before, size, count, *after))
        return views.flatten(primitives.copy(spread, layout.contiguous(tuple(spread.shape))), dim, dim + 1)
    counts = writes.beside(name, input, repeats)  # type: ignore[arg-type]
    if counts.shape not in ((), (1,), (size,)):
        raise ShapeError(
            f"{name}: the repeats, {describe(counts)}, do not fit dimension {dim} of {describe(source)}"
        )
    positions, add_check = _repeated_positions(views.expand(counts, size), wanted)
    target = layout.contiguous(arguments.sizes(name, *before, len(positions), *after))
    return add_check(rearranged(source, {dim: positions}, target))
