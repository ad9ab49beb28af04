"""Running sums, products and extremes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, SupportsIndex

from lazyt._core import primitives, scans
from lazyt._core.primitives import cast, elementwise
from lazyt._ops import arguments, forms
from lazyt._ops.forms import store_pair
from lazyt._ops.ramps import positions_along
from lazyt._ops.reductions import ValuesAndIndices
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError
from lazyt.ir.layout import Layout
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["cummax", "cummin", "cumprod", "cumsum", "logcumsumexp"]

# The running value is wider than the elements, as on PyTorch's CPU.
_ACCUMULATORS = {
    dtypes.float16: dtypes.float32,
    dtypes.bfloat16: dtypes.float32,
    dtypes.float32: dtypes.float64,
    dtypes.complex64: dtypes.complex128,
}


def _dimension(name: str, input: Tensor, dim: SupportsIndex | None, axis: SupportsIndex | None) -> int:
    if (dim is None) == (axis is None):
        raise TypeError(f"{name}: give dim or axis, once")
    return arguments.dimension(name, axis if dim is None else dim, arguments.layout_of(name, input).shape)


def _running(
    name: str,
    op: Op,
    input: Tensor,
    dim: SupportsIndex | None,
    axis: SupportsIndex | None,
    dtype: DType | None,
    out: Tensor | None,
) -> Tensor:
    along = _dimension(name, input, dim, axis)
    dtype = arguments.total_dtype(name, input, dtype, out)
    if dtype is dtypes.bool and input.ndim and input.numel():
        raise DTypeError(f"{name}: cannot accumulate {arguments.describe(input)} as bool")
    x = cast(cast(input, dtype), _ACCUMULATORS.get(dtype, dtype))
    result = scans.scan(op, x, along) if x.ndim else primitives.copy(x)
    return forms.store_exactly(name, out, cast(result, dtype), aligned=(input,))


def cumsum(
    input: Tensor,
    dim: SupportsIndex | None = None,
    *,
    dtype: DType | None = None,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The running sum along `dim`. Integers and bools add up as int64."""
    return _running("cumsum", ops.CUMSUM, input, dim, axis, dtype, out)


def cumsum_(
    input: Tensor,
    dim: SupportsIndex | None = None,
    *,
    dtype: DType | None = None,
    axis: SupportsIndex | None = None,
) -> Tensor:
    """Replace the elements with their running sum along `dim`."""
    return _running("cumsum_", ops.CUMSUM, input, dim, axis, dtype, input)


def cumprod(
    input: Tensor,
    dim: SupportsIndex | None = None,
    *,
    dtype: DType | None = None,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The running product along `dim`. Integers and bools multiply as int64."""
    return _running("cumprod", ops.CUMPROD, input, dim, axis, dtype, out)


def cumprod_(
    input: Tensor,
    dim: SupportsIndex | None = None,
    *,
    dtype: DType | None = None,
    axis: SupportsIndex | None = None,
) -> Tensor:
    """Replace the elements with their running product along `dim`."""
    return _running("cumprod_", ops.CUMPROD, input, dim, axis, dtype, input)


def logcumsumexp(
    input: Tensor,
    dim: SupportsIndex | None = None,
    *,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`log(cumsum(exp(input)))` along `dim`, without overflow on the way."""
    dtype = arguments.floating("logcumsumexp", input)
    return _running("logcumsumexp", ops.LOGCUMSUMEXP, input, dim, axis, dtype, out)


def _running_extremes(name: str, op: Op, input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    shape, strides, offset = input._access.layout
    if input.dtype.is_complex and shape and input.numel():
        raise DTypeError(f"{name}: complex numbers have no order: got {arguments.describe(input)}")
    if input.numel() <= 1:
        target = layout.contiguous(shape)
        return primitives.copy(input, target), primitives.full(target, forms.ZERO, dtypes.int64, input.device)
    x = cast(input, dtypes.uint8) if input.dtype is dtypes.bool else forms.widen(input)
    is_record = (x == scans.scan(op, x, dim)) | (x != x)
    positions = positions_along(dim, shape, x.device)
    indices = scans.scan(ops.CUMMAX, elementwise(ops.WHERE, is_record, positions, forms.ZERO), dim)
    # Reading the values at the indices gives the right one of two zeros, and a tie one derivative.
    firsts = primitives.view(input, Layout(shape, (*strides[:dim], 0, *strides[dim + 1 :]), offset))
    return primitives.gather(firsts, indices if strides[dim] == 1 else indices * strides[dim]), indices


def cummax(
    input: Tensor, dim: SupportsIndex | None = None, *, axis: SupportsIndex | None = None, out: Any = None
) -> ValuesAndIndices:
    """The greatest element so far along `dim`, and its latest position. NaN wins."""
    found = _running_extremes("cummax", ops.CUMMAX, input, _dimension("cummax", input, dim, axis))
    return ValuesAndIndices(*store_pair("cummax", out, *found, input))


def cummin(
    input: Tensor, dim: SupportsIndex | None = None, *, axis: SupportsIndex | None = None, out: Any = None
) -> ValuesAndIndices:
    """The least element so far along `dim`, and its latest position. NaN wins."""
    found = _running_extremes("cummin", ops.CUMMIN, input, _dimension("cummin", input, dim, axis))
    return ValuesAndIndices(*store_pair("cummin", out, *found, input))
