"""The norms of `lazyt.linalg`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, SupportsIndex, Unpack

from lazyt._core.primitives import cast
from lazyt._ops import arguments, complexes, statistics
from lazyt._ops.arguments import Ints, bound_of, describe
from lazyt._ops.folds import Aliases, Fold, checked_fold, fold_of
from lazyt._ops.forms import store_exactly
from lazyt._ops.singular_values import singular_norm
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import Category, DType
from lazyt.ir.errors import DTypeError, LazytError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["matrix_norm", "norm", "vector_norm"]


def _checked_dtype(name: str, x: Tensor, dtype: DType | None) -> DType:
    if x.dtype.category < Category.FLOAT:
        raise DTypeError(f"{name}: expected a floating-point or complex dtype, but got {describe(x)}")
    dtype = arguments.dtype_or(name, dtype, x.dtype)
    if dtype.category is not x.dtype.category or not dtypes.is_lossless(x.dtype, dtype):
        raise DTypeError(f"{name}: {describe(x)} cannot be measured as {dtype.name}")
    return dtype


def _measured(name: str, x: Tensor, dtype: DType | None) -> tuple[Tensor, DType]:
    """Real numbers that have `x`'s magnitudes and are no halves, and the dtype of their norm."""
    dtype = _checked_dtype(name, x, dtype)
    x = cast(x, dtypes.widened(dtype))
    return complexes.magnitude(x) if dtype.is_complex else x, dtypes.real_of(dtype)


def _of_vectors(fold: Fold, x: Tensor, ord: float, dtype: DType | None) -> Tensor:
    x, dtype = _measured(fold.name, x, dtype)
    return cast(statistics.vector_norm(fold, x, arguments.number(fold.name, "ord", ord)), dtype)


def _of_matrices(fold: Fold, x: Tensor, ord: float | str, dtype: DType | None) -> Tensor:
    name = fold.name
    if len(fold.dims) != 2:
        raise ShapeError(f"{name}: a matrix has 2 dimensions, but got {fold.dims} of {describe(x)}")
    ord = ord if isinstance(ord, str) else arguments.number(name, "ord", ord)
    if ord == "fro":
        return _of_vectors(fold, x, 2, dtype)
    if ord in ("nuc", 2, -2):
        return singular_norm(fold, cast(x, _checked_dtype(name, x, dtype)), ord)
    x, dtype = _measured(name, x, dtype)
    if isinstance(ord, str) or abs(ord) not in (1, math.inf):
        raise LazytError(
            f"{name}: ord must be 'fro', 'nuc', 1, -1, 2, -2, inf or -inf for a matrix, not {ord!r}"
        )
    summed, compared = fold.dims if abs(ord) == 1 else fold.dims[::-1]
    sums = fold_of(name, x, (summed,))(ops.SUM, abs(x))
    if ord > 0 and not sums.shape[compared]:
        return cast(fold(ops.SUM, sums), dtype)
    extremes = fold(ops.AMAX if ord > 0 else ops.AMIN, sums)
    return cast(fold_of(name, x, (compared,)).unless_empty(extremes, x, IndexError), dtype)


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The vector norm of order `ord` over `dim`, or of everything."""
    fold = checked_fold("vector_norm", x, dim, keepdim, aliases)
    return store_exactly("vector_norm", out, _of_vectors(fold, x, ord, dtype), x)


def matrix_norm(
    input: Tensor,
    ord: float | str = "fro",
    dim: Sequence[SupportsIndex] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Each matrix's Frobenius norm, or its extreme sum of a column (order 1, -1) or a row (inf, -inf).

    Orders 2 and -2 are its extreme singular values, and "nuc" is the sum of them all.
    """
    if len(bound_of("matrix_norm", input).shape) < 2:
        raise ShapeError(f"matrix_norm: expected a matrix or a batch of them, but got {describe(input)}")
    fold = checked_fold("matrix_norm", input, dim, keepdim, {}, empty_is_all=False)
    return store_exactly("matrix_norm", out, _of_matrices(fold, input, ord, dtype), input)


def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """`vector_norm` over one dimension and `matrix_norm` over two. Without `ord` it is Euclidean."""
    fold = checked_fold("norm", input, dim, keepdim, aliases)
    if (dim is not None and len(fold.dims) > 2) or (
        ord is not None and dim is None and len(fold.dims) not in (1, 2)
    ):
        raise ShapeError(f"norm: expected 1 or 2 dimensions, but got {fold.dims} of {describe(input)}")
    if isinstance(ord, str) or (ord is not None and len(fold.dims) == 2):
        result = _of_matrices(fold, input, ord, dtype)
    else:
        result = _of_vectors(fold, input, 2 if ord is None else ord, dtype)
    return store_exactly("norm", out, result, input)
