"""Operations that fold dimensions away."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, Unpack, overload

from lazyt._core import primitives, tape
from lazyt._core.primitives import cast
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms
from lazyt._ops.arguments import Ints, describe
from lazyt._ops.folds import Aliases, Fold, checked_fold, dim_argument, one_in_each_row, single_fold
from lazyt._ops.forms import store, store_exactly, store_pair, widen
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import Category, DType
from lazyt.ir.errors import DTypeError, ShapeError
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "all",
    "amax",
    "amin",
    "aminmax",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "max",
    "mean",
    "min",
    "nanmean",
    "nansum",
    "prod",
    "sum",
]


class ValuesAndIndices(NamedTuple):
    """Extreme values along a dimension, and the first position of each."""

    values: Tensor
    indices: Tensor


class MinAndMax(NamedTuple):
    """The least and the greatest elements."""

    min: Tensor
    max: Tensor


def _accumulate(fold: Fold, op: Op, input: Tensor, dtype: DType | None, out: Tensor | None) -> Tensor:
    if dtype is None and out is None and input.dtype in (dtypes.float32, dtypes.float64):
        return fold(op, input)
    dtype = arguments.total_dtype(fold.name, input, dtype, out)
    return store_exactly(fold.name, out, cast(fold(op, widen(cast(input, dtype))), dtype), input)


def sum(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The sum over `dim`, or of everything. Integers and bools add up as int64."""
    return _accumulate(checked_fold("sum", input, dim, keepdim, aliases), ops.SUM, input, dtype, out)


def prod(
    input: Tensor,
    dim: SupportsIndex | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The product over `dim`, or of everything. Integers and bools multiply as int64."""
    return _accumulate(single_fold("prod", input, dim, keepdim, aliases), ops.PROD, input, dtype, out)


def mean(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The mean over `dim`, or of everything."""
    fold = checked_fold("mean", input, dim, keepdim, aliases)
    dtype = arguments.dtype_or("mean", dtype, input.dtype)
    if dtype.category < Category.FLOAT:
        raise DTypeError(
            f"mean: cannot average {describe(input)} as {dtype.name}: pass a floating-point dtype"
        )
    return store("mean", out, cast(fold.mean(cast(input, dtypes.widened(dtype))), dtype), input)


def _without_nan(x: Tensor) -> Tensor:
    if x.dtype.category < Category.FLOAT:
        return x
    return primitives.elementwise(ops.WHERE, x == x, x, forms.ZERO)


def nansum(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """`sum`, in which NaN counts as zero."""
    fold = checked_fold("nansum", input, dim, keepdim, aliases)
    arguments.real_valued("nansum", input)
    dtype = arguments.total_dtype("nansum", input, dtype, out)
    return store_exactly("nansum", out, _accumulate(fold, ops.SUM, _without_nan(input), dtype, None), input)


def nanmean(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The `mean` of the elements that are not NaN."""
    fold = checked_fold("nanmean", input, dim, keepdim, aliases)
    dtype = arguments.dtype_or("nanmean", dtype, arguments.floating("nanmean", input))
    if dtype.category < Category.FLOAT:
        raise DTypeError(f"nanmean: cannot average {describe(input)} as {dtype.name}")
    x = cast(input, dtypes.widened(dtype))
    result = fold(ops.SUM, _without_nan(x)) / fold(ops.SUM, cast(x == x, dtypes.int64))
    return store("nanmean", out, cast(result, dtype), input)


def sum_to_size(input: Tensor, *sizes: Ints, size: Ints | None = None) -> Tensor:
    """The sum over the dimensions that broadcasting `size` to this tensor's shape would add or stretch."""
    shape = arguments.layout_of("sum_to_size", input).shape
    target = arguments.sizes("sum_to_size", *arguments.varargs("sum_to_size", "size", sizes, size))
    added = len(shape) - len(target)
    if added < 0 or {
        (new, old) for new, old in zip(target, shape[added:], strict=True) if new not in (1, old)
    }:
        raise ShapeError(f"sum_to_size: {target} does not expand to the shape of {describe(input)}")
    if not target:
        return sum(input)
    dims = [d for d in range(len(shape)) if d < added or shape[d] != target[d - added]]
    return sum(input, dims, keepdim=True).view(target) if dims else input


def _ordered(name: str, input: Tensor) -> Tensor:
    """`input` in a dtype in which kernels compare."""
    arguments.ordered(name, input, takes_bool=True)
    return widen(input)


def _bound(name: str, op: Op, input: Tensor, dim: Any, keepdim: bool, aliases: Aliases) -> Tensor:
    fold = checked_fold(name, input, dim, keepdim, aliases)
    error = ShapeError if dim_argument(name, dim, aliases) in (None, (), []) else IndexError
    return cast(fold.unless_empty(fold(op, _ordered(name, input)), input, error), input.dtype)


def amax(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The greatest element over `dim`, or of everything. NaN wins."""
    return store_exactly("amax", out, _bound("amax", ops.AMAX, input, dim, keepdim, aliases), input)


def amin(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The least element over `dim`, or of everything. NaN wins."""
    return store_exactly("amin", out, _bound("amin", ops.AMIN, input, dim, keepdim, aliases), input)


def aminmax(
    input: Tensor,
    *,
    dim: SupportsIndex | None = None,
    keepdim: bool = False,
    out: Any = None,
    **aliases: Unpack[Aliases],
) -> MinAndMax:
    """`amin` and `amax` together, along `dim` or of everything."""
    single_fold("aminmax", input, dim, keepdim, aliases)
    least, greatest = [_bound("aminmax", op, input, dim, keepdim, aliases) for op in (ops.AMIN, ops.AMAX)]
    return MinAndMax(*store_pair("aminmax", out, least, greatest, input))


def _locate(fold: Fold, op: Op, input: Tensor) -> tuple[Tensor, Tensor]:
    """The extremes with the folded dimensions kept, and the first position of each in row-major order."""
    x = _ordered(fold.name, input)
    extremes = fold.unless_empty(fold(op, x, keepdim=True), input, IndexError)
    return extremes, fold.first((x == extremes) | (x != x) if x.dtype.is_floating_point else x == extremes)


def _position(name: str, op: Op, input: Tensor, dim: Any, keepdim: bool, aliases: Aliases) -> Tensor:
    fold = single_fold(name, input, dim, keepdim, aliases)
    arguments.not_bool(name, input)
    return _locate(fold, op, input)[1]


def argmax(
    input: Tensor,
    dim: SupportsIndex | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The position of the first NaN or else the first greatest element, along `dim` or in the flat tensor."""
    return store_exactly("argmax", out, _position("argmax", ops.AMAX, input, dim, keepdim, aliases), input)


def argmin(
    input: Tensor,
    dim: SupportsIndex | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """The position of the first NaN or else the first least element, along `dim` or in the flat tensor."""
    return store_exactly("argmin", out, _position("argmin", ops.AMIN, input, dim, keepdim, aliases), input)


@tape.derivative(input=lambda g, like, indices, dim: one_in_each_row(g, indices, dim, like.layout.shape))
def _taken_from(input: Tensor, values: Tensor, indices: Tensor, dim: int) -> Tensor:
    """The `values` at the `indices`. Elements that tie with them get no share of the gradient."""
    return primitives.copy(values)


def _max_or_min(
    name: str, op: Op, input: Tensor, dim: Any, keepdim: bool, other: Any, out: Any, aliases: Aliases
) -> Tensor | ValuesAndIndices:
    if isinstance(dim, TensorBase) and other is None:
        dim, other = None, dim
    if other is not None:
        if dim is not None or keepdim or aliases:
            raise TypeError(f"{name}: give another tensor or a dimension, not both")
        assert op.combine
        return forms.apply_to_tensors(name, op.combine, input, other, out=out)
    fold = single_fold(name, input, dim, keepdim, aliases)
    if dim_argument(name, dim, aliases) is None:
        return store_exactly(name, out, _bound(name, op, input, None, keepdim, aliases), input)
    extremes, indices = _locate(fold, op, input)
    values = cast(fold.shaped(extremes), input.dtype)
    if fold.dims and tape.is_recording(input):
        values = _taken_from(input, values.detach(), indices, fold.dims[0])
    return ValuesAndIndices(*store_pair(name, out, values, indices, input))


@overload
def max(input: Tensor, *, other: Tensor | None = None, out: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, other: Tensor, /, *, out: Tensor | None = None) -> Tensor: ...
@overload
def max(
    input: Tensor, dim: int = ..., keepdim: bool = False, *, out: Any = None, **aliases: Unpack[Aliases]
) -> ValuesAndIndices: ...
def max(
    input: Tensor,
    dim: Any = None,
    keepdim: bool = False,
    *,
    other: Any = None,
    out: Any = None,
    **aliases: Unpack[Aliases],
) -> Tensor | ValuesAndIndices:
    """The greatest element; with `dim`, the greatest along it and their indices; with a tensor, `maximum`."""
    return _max_or_min("max", ops.AMAX, input, dim, keepdim, other, out, aliases)


@overload
def min(input: Tensor, *, other: Tensor | None = None, out: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, other: Tensor, /, *, out: Tensor | None = None) -> Tensor: ...
@overload
def min(
    input: Tensor, dim: int = ..., keepdim: bool = False, *, out: Any = None, **aliases: Unpack[Aliases]
) -> ValuesAndIndices: ...
def min(
    input: Tensor,
    dim: Any = None,
    keepdim: bool = False,
    *,
    other: Any = None,
    out: Any = None,
    **aliases: Unpack[Aliases],
) -> Tensor | ValuesAndIndices:
    """The least element; with `dim`, the least along it and their indices; with a tensor, `minimum`."""
    return _max_or_min("min", ops.AMIN, input, dim, keepdim, other, out, aliases)


def _truth(
    name: str, op: Op, input: Tensor, dim: Any, keepdim: bool, out: Tensor | None, aliases: Aliases
) -> Tensor:
    fold = checked_fold(name, input, dim, keepdim, aliases, empty_is_all=False)
    result = fold(op, cast(input, dtypes.bool))
    if input.dtype is dtypes.uint8 and out is None:  # as PyTorch keeps it, from when uint8 was the mask type
        return cast(result, dtypes.uint8)
    return store(name, out, result, input)


def any(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """Whether some element is nonzero, over `dim` or of everything."""
    return _truth("any", ops.AMAX, input, dim, keepdim, out, aliases)


def all(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **aliases: Unpack[Aliases],
) -> Tensor:
    """Whether every element is nonzero, over `dim` or of everything."""
    return _truth("all", ops.AMIN, input, dim, keepdim, out, aliases)


def count_nonzero(input: Tensor, dim: Ints | None = None, **aliases: Unpack[Aliases]) -> Tensor:
    """How many elements are nonzero, over `dim` or of everything."""
    fold = checked_fold("count_nonzero", input, dim, False, aliases)
    return fold(ops.SUM, cast(cast(input, dtypes.bool), dtypes.int64))
