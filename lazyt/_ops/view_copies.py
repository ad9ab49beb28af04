"""Views as pure functions: a copy of what a view shows, and a copy of a tensor with one view replaced."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from lazyt._core import primitives, recording, writes
from lazyt._ops import arguments, copies, forms, splitting, views
from lazyt._ops.arguments import Ints, describe, integer
from lazyt._ops.signatures import explained
from lazyt.ir import layout
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "alias_copy",
    "as_strided_copy",
    "as_strided_scatter",
    "detach_copy",
    "diagonal_copy",
    "diagonal_scatter",
    "expand_copy",
    "narrow_copy",
    "permute_copy",
    "select_copy",
    "select_scatter",
    "slice_copy",
    "slice_scatter",
    "split_copy",
    "split_with_sizes_copy",
    "squeeze_copy",
    "t_copy",
    "transpose_copy",
    "unbind_copy",
    "unfold_copy",
    "unsqueeze_copy",
    "view_copy",
]


def _contiguous_copy(view: Tensor) -> Tensor:
    return primitives.copy(view, layout.contiguous(view._access.layout.shape))


def _copying(stem: str, view: Callable[..., Tensor]) -> Callable[..., Tensor]:
    name = f"{stem}_copy"

    def function(input: Tensor, *args: Any, out: Tensor | None = None, **kwargs: Any) -> Tensor:
        arguments.tensors(name, input)
        return forms.store_exactly(name, out, _contiguous_copy(view(input, *args, **kwargs)))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"A contiguous copy of what `{stem}` would view."
    return explained(function)


def _copying_each(stem: str, cut: Callable[..., Sequence[Tensor]]) -> Callable[..., Any]:
    name = f"{stem}_copy"

    def function(
        input: Tensor, *args: Any, out: Sequence[Tensor] | None = None, **kwargs: Any
    ) -> tuple[Tensor, ...] | None:
        arguments.tensors(name, input)
        parts = tuple(map(_contiguous_copy, cut(input, *args, **kwargs)))
        if out is None:
            return parts
        if not isinstance(out, tuple | list):
            raise TypeError(f"{name}: out must be a list or tuple of tensors, not {arguments.type_name(out)}")
        arguments.tensors(name, *out)
        if len(out) != len(parts):
            raise ShapeError(f"{name}: {describe(input)} gives {len(parts)} parts, but out has {len(out)}")
        for destination, part in zip(out, parts, strict=True):
            forms.store_exactly(name, destination, part)
        return None

    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"A contiguous copy of each view that `{stem}` would give, or None if they go to `out`."
    )
    return explained(function)


def _slice(
    input: Tensor,
    dim: SupportsIndex = 0,
    start: SupportsIndex | None = None,
    end: SupportsIndex | None = None,
    step: SupportsIndex = 1,
) -> Tensor:
    dim, _ = views.along("slice", input, dim, IndexError)
    if integer("slice", "step", step) <= 0:
        raise ShapeError(f"slice: the step must be positive, not {step}")
    return input[(*[slice(None)] * dim, slice(start, end, step))]


def _any_view(input: Tensor, size: Ints | DType | None = None, dtype: DType | None = None) -> Tensor:
    wanted = dtype if size is None else size
    return (
        views.view(input, dtype=wanted) if isinstance(wanted, DType) else views.reshape(input, shape=wanted)
    )


alias_copy = _copying("alias", lambda input: input)
as_strided_copy = _copying("as_strided", views.as_strided)
detach_copy = _copying("detach", copies.detach)
diagonal_copy = _copying("diagonal", views.diagonal)
expand_copy = _copying("expand", views.expand)
narrow_copy = _copying("narrow", views.narrow)
permute_copy = _copying("permute", views.permute)
select_copy = _copying("select", views.select)
slice_copy = _copying("slice", _slice)
squeeze_copy = _copying("squeeze", views.squeeze)
t_copy = _copying("t", views.t)
transpose_copy = _copying("transpose", views.transpose)
unfold_copy = _copying("unfold", views.unfold)
unsqueeze_copy = _copying("unsqueeze", views.unsqueeze)
view_copy = _copying("view", _any_view)
split_copy = _copying_each("split", splitting.split_method)
split_with_sizes_copy = _copying_each("split_with_sizes", splitting.split_with_sizes)
unbind_copy = _copying_each("unbind", splitting.unbind)


def _with_same_layout(input: Tensor) -> Tensor:
    """A copy that keeps the strides and the offset, unless `input` is expanded."""
    source, capacity = input._access.layout, recording.read(input).spec.nbytes // input.dtype.itemsize
    is_expanded = any(
        size > 1 and not stride for size, stride in zip(source.shape, source.strides, strict=True)
    )
    if is_expanded or not source.size or (source.size == capacity and source.is_dense()):
        return primitives.copy(input)
    recording.pin_offsets()
    return primitives.view(primitives.copy(primitives.view(input, layout.contiguous((capacity,)))), source)


def _replaced(name: str, input: Tensor, src: Tensor, view: Callable[[Tensor], Tensor]) -> Tensor:
    arguments.tensors(name, input, src)
    result = _with_same_layout(input)
    region = view(result)
    if region.shape != src.shape:
        raise ShapeError(f"{name}: the view has shape {tuple(region.shape)}, but src is {describe(src)}")
    writes.check_destination(name, region)
    writes.write(name, region, src)
    return forms.keep_failures(result, [src] if src.numel() else [])


@explained
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: SupportsIndex = 0,
    start: SupportsIndex | None = None,
    end: SupportsIndex | None = None,
    step: SupportsIndex = 1,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """A copy of `input` with `src` in place of the slice `start:end:step` along `dim`."""
    result = _replaced("slice_scatter", input, src, lambda x: _slice(x, dim, start, end, step))
    return forms.store_exactly("slice_scatter", out, result)


@explained
def select_scatter(input: Tensor, src: Tensor, dim: SupportsIndex, index: SupportsIndex) -> Tensor:
    """A copy of `input` with `src` at position `index` along `dim`."""
    return _replaced("select_scatter", input, src, lambda x: views.select(x, dim, index))


@explained
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: SupportsIndex = 0, dim1: SupportsIndex = 0, dim2: SupportsIndex = 1
) -> Tensor:
    """A copy of `input` with `src` in place of a `diagonal`."""
    return _replaced("diagonal_scatter", input, src, lambda x: views.diagonal(x, offset, dim1, dim2))


@explained
def as_strided_scatter(
    input: Tensor,
    src: Tensor,
    size: Sequence[SupportsIndex],
    stride: Sequence[SupportsIndex],
    storage_offset: SupportsIndex | None = None,
) -> Tensor:
    """A copy of `input` and its storage with `src` in place of an `as_strided` view."""
    return _replaced(
        "as_strided_scatter", input, src, lambda x: views.as_strided(x, size, stride, storage_offset)
    )
