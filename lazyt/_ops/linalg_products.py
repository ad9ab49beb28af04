"""The products of `lazyt.linalg`, and its forms of operations whose defaults differ from `lazyt`'s."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core.primitives import cast, elementwise
from lazyt._ops import arguments, complexes, matrices, tensor_products
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.folds import checked_fold
from lazyt._ops.forms import store_exactly, widen
from lazyt._ops.matrices import matrix_power
from lazyt._ops.products import matmul, matrix_product
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import Category
from lazyt.ir.errors import DTypeError, ShapeError
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["cross", "diagonal", "matmul", "matrix_power", "multi_dot", "vander", "vecdot"]


def cross(input: Tensor, other: Tensor, *, dim: SupportsIndex = -1, out: Tensor | None = None) -> Tensor:
    """The cross products of the 3-vectors along `dim`."""
    return tensor_products.cross(input, other, arguments.integer("cross", "dim", dim), out=out)


def diagonal(
    A: Tensor, *, offset: SupportsIndex = 0, dim1: SupportsIndex = -2, dim2: SupportsIndex = -1
) -> Tensor:
    """A view of a diagonal of each matrix in the last two dimensions."""
    arguments.tensors("diagonal", A)
    return A.diagonal(offset, dim1, dim2)


def vander(x: Tensor, *, N: SupportsIndex | None = None) -> Tensor:
    """The Vandermonde matrix of each vector: each row has `N` rising powers of one element."""
    shape = layout_of("vander", x).shape or (1,)
    if x.dtype is dtypes.bool or x.dtype is not dtypes.widened(x.dtype):
        raise DTypeError(f"vander: not defined for {x.dtype.name}: got {describe(x)}")
    count = shape[-1] if N is None else arguments.integer("vander", "N", N)
    if count < 2:
        raise ShapeError(f"vander: N must be at least 2, but is {count} for {describe(x)}")
    return matrices.rising_powers("vander", x.view(shape), count)


def vecdot(x: Tensor, y: Tensor, *, dim: SupportsIndex = -1, out: Tensor | None = None) -> Tensor:
    """The inner products of the vectors along `dim`, after broadcasting. Those of `x` are conjugated."""
    dtype = arguments.alike("vecdot", x, y)
    if dtype.category < Category.FLOAT:
        raise DTypeError(f"vecdot: expected a floating-point or complex dtype, but got {describe(x, y)}")
    terms = elementwise(ops.MUL, widen(complexes.conj(x)), widen(y), name="vecdot")
    fold = checked_fold("vecdot", terms, arguments.integer("vecdot", "dim", dim), False, {})
    return store_exactly("vecdot", out, cast(fold(ops.SUM, terms), dtype), x, y)


@lru_cache(maxsize=1 << 8)
def _cheapest_splits(sizes: Shape) -> dict[tuple[int, int], int]:
    """Where to cut each run `start:stop` of a chain, whose matrix i is `sizes[i]` by `sizes[i + 1]`."""
    costs = {(start, start + 1): 0 for start in range(len(sizes) - 1)}
    splits = {}
    for length in range(2, len(sizes)):
        for start, stop in enumerate(range(length, len(sizes))):
            costs[start, stop], splits[start, stop] = min(
                (costs[start, cut] + costs[cut, stop] + sizes[start] * sizes[cut] * sizes[stop], cut)
                for cut in range(start + 1, stop)
            )
    return splits


def multi_dot(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. The first and the last may be vectors."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(
            f"multi_dot: expected a list or tuple of tensors, but got {arguments.type_name(tensors)}"
        )
    if len(tensors) < 2:
        raise ShapeError(f"multi_dot: expected at least 2 tensors, but got {len(tensors)}")
    arguments.at_most("multi_dot", len(tensors), "matrices", arguments.MAX_FACTORS)
    dtype = arguments.alike("multi_dot", *tensors)
    first, *middle, last = tensors
    chain: list[Tensor] = [
        first.unsqueeze(0) if first.ndim == 1 else first,
        *middle,
        last.unsqueeze(1) if last.ndim == 1 else last,
    ]
    if any(each.ndim != 2 for each in chain) or any(a.shape[1] != b.shape[0] for a, b in pairwise(chain)):
        raise ShapeError(f"multi_dot: {describe(*tensors)} are no chain of matrices")
    splits = _cheapest_splits((len(chain[0]), *[each.shape[1] for each in chain]))

    def product(start: int, stop: int) -> Tensor:
        if stop == start + 1:
            return chain[start]
        left, right = product(start, splits[start, stop]), product(splits[start, stop], stop)
        if left.dtype is not right.dtype:  # a product of halves is float32
            left, right = widen(left), widen(right)
        return matrix_product("multi_dot", left, right)

    result = cast(product(0, len(chain)), dtype).view([*first.shape[:-1], *last.shape[1:]])
    return store_exactly("multi_dot", out, result, *tensors)
