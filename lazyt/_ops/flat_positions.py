"""Reads and writes at positions that count elements in logical order, and their coordinates."""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core import evaluation, writes
from lazyt._core.primitives import cast
from lazyt._ops import arguments, forms, gathers, joining, splitting, views
from lazyt._ops.arguments import Ints, describe, integers, layout_of
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import DTypeError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["put", "take", "take_along_dim", "unravel_index"]


def _check_positions(name: str, input: Tensor, index: Tensor) -> None:
    arguments.same_device(name, input, index)
    if index.dtype is not dtypes.int64:
        raise DTypeError(f"{name}: positions must be int64, but got {describe(index)}")


def take(input: Tensor, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The elements at the positions `index` of the flattened `input`, in the shape of `index`."""
    _check_positions("take", input, index)
    places = gathers.slices_at("take", views.flatten(input), 0, index, IndexError)
    return forms.store_exactly("take", out, places._replace(wraps=True).read(), input)


def _put(name: str, input: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> list[Tensor]:
    """`input` must flatten to a view."""
    _check_positions(name, input, index)
    arguments.alike(name, input, source)
    if index.numel() != source.numel():
        raise IndexError(f"{name}: expected a position for each value, but got {describe(index, source)}")
    places = gathers.slices_at(name, views.flatten(input), 0, index, IndexError)._replace(wraps=True)
    combine = ops.ADD if arguments.flag(name, "accumulate", accumulate) else None
    return gathers.write_places(places, views.reshape(source, index.shape), combine, source)


def _put_on_copy(name: str, input: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    target = layout.contiguous(layout_of(name, input).shape)
    return forms.changed_copy(input, target, lambda x: _put(name, x, index, source, accumulate))


def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Write `source` where `take` would read, or with `accumulate` add it."""
    if input._access.layout.reshape((input.numel(),)) is not None:
        _put("put_", input, index, source, accumulate)
        return input
    with evaluation.lock:
        return writes.update(
            "put_", input, _put_on_copy("put_", input, index, source, accumulate), others=(source,)
        )


def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """A copy of `input` after `put_`."""
    result = _put_on_copy("put", input, index, source, accumulate)
    return forms.conform(result, layout.preserved(input._access.layout), input.dtype)


def take_along_dim(
    input: Tensor, indices: Tensor, dim: SupportsIndex | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`gather` with broadcasting outside `dim`, or without `dim` from the flattened `input`."""
    name = "take_along_dim"
    _check_positions(name, input, indices)
    source = input
    if dim is None:
        source, indices, dim = views.flatten(input), views.flatten(indices), 0
    elif input.ndim != indices.ndim:
        raise ShapeError(f"{name}: expected equally many dimensions, but got {describe(input, indices)}")
    dim, _ = views.along(name, source, dim, IndexError)
    others = [(*each.shape[:dim], 1, *each.shape[dim + 1 :]) for each in (source, indices)]
    shape = [-1 if d == dim else size for d, size in enumerate(layout.broadcast_shapes(name, *others))]
    places = gathers.elements_at(name, views.expand(source, shape), dim, views.expand(indices, shape))
    return forms.store_exactly(name, out, places._replace(wraps=True).read(), input)


@explained
def unravel_index(indices: Tensor, shape: Ints) -> tuple[Tensor, ...]:
    """For each dimension of `shape`, the coordinates of the flat positions `indices`, which wrap around."""
    name = "unravel_index"
    arguments.tensors(name, indices)
    if indices.dtype.category is not dtypes.Category.INTEGER:
        raise TypeError(f"{name}: positions must be integers, but got {describe(indices)}")
    sizes = integers(name, "a size", shape)
    arguments.check_rank(name, len(sizes))
    if min(sizes, default=0) < 0:
        raise ValueError(f"{name}: shape {sizes} has a negative size")
    if not sizes:
        return ()
    positions = cast(indices, dtypes.int64)
    steps = zip(layout.contiguous(sizes).strides, sizes, strict=True)
    return splitting.unbind(joining.stack([positions // step % size for step, size in steps], -1), -1)
