"""The checked arguments of a reduction, which also hide whether a folded size is a pending count."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from lazyt._core import primitives, tensor_base
from lazyt._core.counted import Bounded, bounded
from lazyt._core.primitives import elementwise
from lazyt._ops import arguments, forms
from lazyt._ops.arguments import Ints, bound_of, describe
from lazyt._ops.forms import ZERO
from lazyt._ops.ramps import ramp
from lazyt.ir import layout, ops
from lazyt.ir.graph import literal
from lazyt.ir.layout import Shape
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

_NOWHERE = literal((1 << 63) - 1)


class Aliases(TypedDict, total=False):
    """NumPy's names for `dim` and `keepdim`."""

    axis: Ints | None
    keepdims: bool


class Fold(NamedTuple):
    """A reduction's checked arguments."""

    name: str
    dims: Shape
    keepdim: bool
    length: int | Tensor  # how many elements make one result: a 0-dim tensor if a pending count decides

    def __call__(self, op: Op, x: Tensor, keepdim: bool | None = None) -> Tensor:
        """Fold `x`, which has the input's shape and is no half."""
        if not self.dims:
            return forms.contiguous_result(primitives.copy(x), x.dtype)
        return primitives.reduce(op, x, self.dims, self.keepdim if keepdim is None else keepdim)

    def mean(self, x: Tensor, keepdim: bool | None = None) -> Tensor:
        return self(ops.SUM, x, keepdim) / self.length

    def unless_empty(self, result: Tensor, input: Tensor, error: type[Exception]) -> Tensor:
        """The new `result` of a fold for which no elements are an `error`."""
        if not isinstance(self.length, int):
            message = f"{self.name}: the selection has no elements"
            return primitives.checked(result, self.length == ZERO, lambda: error(message))
        if not self.length:
            raise error(f"{self.name}: the dimensions {self.dims} of {describe(input)} have no elements")
        return result

    def shaped(self, kept: Tensor) -> Tensor:
        """The new result of a fold with `keepdim=True`, in the shape that was asked for."""
        if self.keepdim or not self.dims:
            return kept
        return self(ops.AMAX, kept) if bounded(kept) else kept.squeeze(self.dims)

    def first(self, marks: Tensor) -> Tensor:
        """The first true position in each fold, counted in row-major order."""
        parts, shape = bounded(marks), bound_of(self.name, marks).shape
        folded = tuple([size if d in self.dims else 1 for d, size in enumerate(shape)])
        numbers = primitives.iota(math.prod(folded), marks.device)
        positions = primitives.view(numbers, layout.contiguous(folded))
        if parts is None or parts.axis not in self.dims:
            return self(ops.AMIN, elementwise(ops.WHERE, marks, positions, _NOWHERE))
        positions = parts._replace(padded=positions).tensor()
        found = self(ops.AMIN, elementwise(ops.WHERE, marks, positions, _NOWHERE))
        return _without_padding(found, folded, parts)


def _without_padding(position: Tensor, shape: Shape, parts: Bounded) -> Tensor:
    """A row-major position in the padded `shape` as one in the true shape."""
    inner = math.prod(shape[parts.axis + 1 :])
    if math.prod(shape[: parts.axis]) == 1:
        return position
    blocks_before = elementwise(ops.QUOTIENT, position, shape[parts.axis] * inner)
    return position - blocks_before * (shape[parts.axis] - parts.length) * inner


def one_in_each_row(values: Tensor, positions: Tensor, dim: int, shape: Shape) -> Tensor:
    """Zeros of `shape`, with a value at a position of each row along `dim`, which both operands lack.

    It is a map, which fuses, where an indexed write would run serially.
    """
    places = ramp(shape[dim], len(shape) - dim - 1, values.device)
    kept = (*shape[:dim], 1, *shape[dim + 1 :])
    return elementwise(ops.WHERE, places == positions.view(kept), values.view(kept), ZERO)


def fold_of(name: str, input: Tensor, dims: Sequence[int], keepdim: bool = True) -> Fold:
    """The fold over the valid `dims` of `input`."""
    parts, shape = bounded(input), bound_of(name, input).shape
    length: int | Tensor = math.prod([shape[d] for d in dims])
    if parts and parts.axis in dims and length:
        length = parts.length * math.prod([shape[d] for d in dims if d != parts.axis])
    return Fold(name, tuple(dims), keepdim, length)


def dim_argument(name: str, dim: Any, aliases: Aliases) -> Any:
    """`dim` or its alias."""
    arguments.known_keywords(name, aliases, "axis", "keepdims")
    if dim is not None and aliases.get("axis") is not None:
        raise TypeError(f"{name}: give dim or axis, not both")
    return aliases.get("axis") if dim is None else dim


@lru_cache(maxsize=1 << 12)
def _plain_fold(name: str, shape: Shape, dim: int | None, keepdim: bool) -> Fold:
    dims = range(len(shape)) if dim is None else arguments.dimensions(name, dim, shape)
    return Fold(name, tuple(dims), keepdim, math.prod([shape[d] for d in dims]))


def checked_fold(
    name: str, input: Tensor, dim: Any, keepdim: bool, aliases: Aliases, empty_is_all: bool = True
) -> Fold:
    """For the reductions that take any dimensions."""
    if (
        type(input) is tensor_base.tensor_type
        and not aliases
        and type(keepdim) is bool
        and (dim is None or type(dim) is int)
    ):
        return _plain_fold(name, input._access.layout.shape, dim, keepdim)
    shape = bound_of(name, input).shape
    if aliases:
        dim, keepdim = dim_argument(name, dim, aliases), aliases.get("keepdims", keepdim)
    dims = range(len(shape)) if dim is None else arguments.dimensions(name, dim, shape)
    keepdim = arguments.flag(name, "keepdim", keepdim)
    return fold_of(name, input, range(len(shape)) if empty_is_all and not dims else dims, keepdim)


def single_fold(name: str, input: Tensor, dim: Any, keepdim: bool, aliases: Aliases) -> Fold:
    """For the reductions that take one dimension or all."""
    if (given := dim_argument(name, dim, aliases)) is not None:
        arguments.integer(name, "dim", given)
    return checked_fold(name, input, dim, keepdim, aliases)
