"""Running sums and products."""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core import primitives, scans
from lazyt._core.primitives import cast
from lazyt._ops import arguments, forms
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["cumprod", "cumsum"]

# The running value is wider than the elements, as on PyTorch's CPU.
_ACCUMULATORS = {
    dtypes.float16: dtypes.float32,
    dtypes.bfloat16: dtypes.float32,
    dtypes.float32: dtypes.float64,
    dtypes.complex64: dtypes.complex128,
}


def _running(
    name: str,
    op: Op,
    input: Tensor,
    dim: SupportsIndex | None,
    axis: SupportsIndex | None,
    dtype: DType | None,
    out: Tensor | None,
) -> Tensor:
    if (dim is None) == (axis is None):
        raise TypeError(f"{name}: give dim or axis, once")
    along = arguments.dimension(name, axis if dim is None else dim, arguments.layout_of(name, input).shape)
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
