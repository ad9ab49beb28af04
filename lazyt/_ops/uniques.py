"""Distinct elements or slices. How many there are stays pending, as for a mask's selection."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, SupportsIndex

from lazyt._core import primitives, scans
from lazyt._core.counted import bounded
from lazyt._core.primitives import cast, iota
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, flag
from lazyt._ops.forms import ONE, ZERO
from lazyt._ops.logic import where
from lazyt._ops.places import rearranged
from lazyt._ops.sorting import keys_of, order_of, taken
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["unique", "unique_consecutive"]


def _at(slices: Tensor, positions: Tensor) -> Tensor:
    """The slices at valid positions along the first dimension."""
    return rearranged(slices, {0: positions}, layout.contiguous((len(positions), *slices.shape[1:])))


def _previous(count: int, like: Tensor) -> Tensor:
    return (iota(count, like.device) - ONE).clamp(min=0)


def _dense_ranks(keys: Tensor) -> Tensor:
    """For each key, how many distinct keys of its row are less."""
    order = order_of(keys)
    ascending = taken(keys, order)
    is_new = ascending != taken(ascending, _previous(keys.shape[-1], keys).expand(keys.shape))
    return taken(is_new.cumsum(-1), order_of(order))


def _lexicographic_order(slices: Tensor) -> Tensor:
    """Each round joins neighbouring columns into one key, so that wide slices take few sorts."""
    count = len(slices)
    columns = keys_of(slices.reshape(count, -1).t())
    while (width := len(columns)) > 1:
        ranks, firsts = _dense_ranks(columns), iota((width + 1) // 2, slices.device) * 2
        columns = _at(ranks, firsts) * count + _at(ranks, (firsts + ONE).clamp(max=width - 1))
    return order_of(columns[0])


def _run_lengths(starts: Tensor) -> Tensor:
    """From each true place of a vector to the next, or to the end."""
    positions, total = iota(len(starts), starts.device), len(starts)
    parts = bounded(scans.compact(positions, starts))
    if parts is None:
        return positions
    following = taken(parts.padded, (positions + ONE).clamp(max=total - 1))
    ends = where(positions + ONE < parts.length, following, total)
    return parts._replace(padded=ends - parts.padded).tensor()


def _moved_first(selection: Tensor, dim: int) -> Tensor:
    """`movedim(0, dim)`, which leaves the count pending."""
    parts = bounded(selection)
    if parts is None:
        return primitives.copy(selection.movedim(0, dim))
    return parts._replace(padded=parts.padded.movedim(0, dim), axis=dim).tensor()


def _distinct(
    name: str, input: Tensor, dim: Any, return_inverse: bool, return_counts: bool, sorts: bool
) -> Any:
    arguments.ordered(name, input, takes_bool=True)
    along = 0 if dim is None else arguments.dimension(name, dim, input._access.layout.shape)
    if dim is not None and not input.ndim:
        raise IndexError(f"{name}: {describe(input)} has no dimension {dim}")
    slices = input.reshape(-1) if dim is None else input.movedim(along, 0)
    if 0 in slices.shape[1:]:
        raise ShapeError(f"{name}: the slices along dimension {along} of {describe(input)} have no elements")
    count = len(slices)
    order = _lexicographic_order(slices) if sorts and count else None
    if order is not None:
        slices = _at(slices, order)
    differs = slices != _at(slices, _previous(count, slices))
    starts = differs.any(tuple(range(1, slices.ndim))) | (iota(count, input.device) == ZERO)
    results = [_moved_first(scans.compact(slices, starts), along)]
    if flag(name, "return_inverse", return_inverse):
        runs = scans.scan(ops.CUMSUM, cast(starts, dtypes.int64), 0) - ONE
        inverse = runs if order is None else taken(runs, order_of(order))
        results.append(primitives.copy(inverse.view(input.shape)) if dim is None else inverse)
    if flag(name, "return_counts", return_counts):
        results.append(_run_lengths(starts))
    return tuple(results) if results[1:] else results[0]


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: SupportsIndex | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, always in ascending order. No NaN equals another.

    On request a tuple also has each input's position in that result, and how often each result occurs.
    """
    flag("unique", "sorted", sorted)
    return _distinct("unique", input, dim, return_inverse, return_counts, sorts=True)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: SupportsIndex | None = None
) -> Any:
    """As `unique`, but it keeps the order and drops only what equals its predecessor."""
    return _distinct("unique_consecutive", input, dim, return_inverse, return_counts, sorts=False)
