"""NumPy's ways to raise the rank of tensors, broadcast them together and join them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from lazyt._core import writes
from lazyt._core.tensor_base import Size, TensorBase
from lazyt._ops import arguments, joining, views
from lazyt._ops.arguments import Ints, describe, integers, layout_of
from lazyt.ir import layout
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_shapes",
    "broadcast_tensors",
    "cartesian_prod",
    "column_stack",
    "dstack",
    "hstack",
    "meshgrid",
    "row_stack",
    "vstack",
]


def _listed(name: str, given: Sequence[Any]) -> Sequence[Tensor]:
    """Tensors given one by one or as one sequence."""
    tensors = given[0] if len(given) == 1 and isinstance(given[0], tuple | list) else given
    arguments.tensors(name, *tensors)
    return tensors


def _raised(input: Tensor, rank: int) -> Tensor:
    """A vector becomes a row, and a matrix gains a last dimension."""
    while input.ndim < rank:
        input = views.unsqueeze(input, 2 if input.ndim == 2 else 0)
    return input


def _at_least(rank: int, given: Sequence[Tensor | Sequence[Tensor]]) -> Any:
    raised = tuple([_raised(each, rank) for each in _listed(f"atleast_{rank}d", given)])
    return raised[0] if len(given) == 1 and isinstance(given[0], TensorBase) else raised


def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """A view with at least one dimension, or a tuple of them for several tensors."""
    return _at_least(1, tensors)


def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """As `atleast_1d`, with two dimensions. A vector becomes a row."""
    return _at_least(2, tensors)


def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """As `atleast_2d`, and a matrix gains a last dimension."""
    return _at_least(3, tensors)


def broadcast_shapes(*shapes: Ints) -> Size:
    """The shape to which all of `shapes` broadcast."""
    given = [integers("broadcast_shapes", "a size", shape) for shape in shapes]
    if any(size < 0 for shape in given for size in shape):
        raise ValueError(f"broadcast_shapes: the shapes {given} have a negative size")
    return Size(layout.broadcast_shapes("broadcast_shapes", *given))


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of `tensors`, expanded to their common shape."""
    name = "broadcast_tensors"
    shape = layout.broadcast_shapes(name, *[layout_of(name, each).shape for each in tensors])
    return tuple([each if each.shape == shape else views.expand(each, shape) for each in tensors])


def _grids(name: str, vectors: Sequence[Tensor]) -> list[Tensor]:
    joining.check_sequence(name, vectors, ShapeError)
    arguments.same_dtype(name, *vectors)
    if any(each.ndim > 1 for each in vectors):
        raise ShapeError(f"{name}: expected vectors or 0-dim tensors, but got {describe(*vectors)}")
    shape = arguments.sizes(name, [each.numel() for each in vectors])
    lines = [
        views.view(each, [size if d == k else 1 for d, size in enumerate(shape)])
        for k, each in enumerate(vectors)
    ]
    return [views.expand(line, shape) for line in lines]


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str | None = None) -> tuple[Tensor, ...]:
    """Views of the vectors, each along its own dimension of one grid. "xy" swaps the first two dimensions."""
    arguments.choice("meshgrid", "indexing", indexing, "ij", "xy", None)
    vectors = list(_listed("meshgrid", tensors))
    if indexing != "xy":
        return tuple(_grids("meshgrid", vectors))
    grids = _grids("meshgrid", vectors[:2][::-1] + vectors[2:])
    return tuple(grids[:2][::-1] + grids[2:])


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to pick one element from every vector. A single vector is its own product."""
    grids = _grids("cartesian_prod", tensors)
    if not all(each.ndim for each in tensors):
        raise ShapeError(f"cartesian_prod: expected vectors, but got {describe(*tensors)}")
    if len(tensors) == 1:
        return tensors[0]
    return views.view(joining.stack(grids, -1), grids[0].numel(), len(grids))


def _stacked(
    name: str, tensors: Sequence[Tensor], shaped: Callable[[Tensor], Tensor], dim: int, out: Tensor | None
) -> Tensor:
    joining.check_sequence(name, tensors, ShapeError)
    pieces = list(map(shaped, tensors))
    return writes.store_out(
        name, out, joining.joined(name, pieces, min(dim, pieces[0].ndim - 1)), (), tensors
    )


def vstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """`tensors` joined along the first dimension, with vectors as rows."""
    return _stacked("vstack", tensors, partial(_raised, rank=2), 0, out)


def hstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """`tensors` joined along the second dimension, or vectors end to end."""
    return _stacked("hstack", tensors, partial(_raised, rank=1), 1, out)


def dstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """`tensors` joined along the third dimension, after `atleast_3d`."""
    return _stacked("dstack", tensors, partial(_raised, rank=3), 2, out)


def column_stack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """`tensors` joined along the second dimension, with vectors as columns."""
    return _stacked(
        "column_stack", tensors, lambda x: x if x.ndim > 1 else views.view(x, x.numel(), 1), 1, out
    )


row_stack = vstack
