"""Operations that scale each row by a statistic of it. Each fuses into one kernel as it is written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core.primitives import cast, elementwise
from lazyt._core.tape import derivative
from lazyt._ops import arguments
from lazyt._ops.arguments import Ints, describe, layout_of
from lazyt._ops.copies import suggested_layout
from lazyt._ops.folds import Fold, fold_of
from lazyt._ops.forms import conform, contiguous_result, store, widen
from lazyt._ops.powers import reciprocal
from lazyt._ops.standardising import Norm
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["layer_norm", "log_softmax", "native_layer_norm", "rms_norm", "softmax"]


def _rows(name: str, input: Tensor, dim: SupportsIndex, dtype: DType | None) -> tuple[Tensor, Fold]:
    """The input as `dtype`, and the fold along `dim`."""
    shape = layout_of(name, input).shape
    fold = fold_of(name, input, arguments.dimensions(name, arguments.integer(name, "dim", dim), shape))
    input = cast(input, arguments.dtype_or(name, dtype, input.dtype))
    arguments.floating(name, input)
    return input, fold


def _below_peak(input: Tensor, fold: Fold) -> Tensor:
    x = widen(input)
    return x - fold(ops.AMAX, x)


def _softmax_gradient(g: Tensor, y: Tensor, fold: Fold) -> Tensor:
    return widen(y) * (widen(g) - fold(ops.SUM, widen(g) * widen(y)))


@derivative(input=_softmax_gradient)
def _softmax(input: Tensor, fold: Fold) -> Tensor:
    powers = elementwise(ops.EXP, _below_peak(input, fold))
    return contiguous_result(powers * reciprocal(fold(ops.SUM, powers)), input.dtype)


def _log_softmax_gradient(g: Tensor, y: Tensor, fold: Fold) -> Tensor:
    return widen(g) - widen(y).exp() * fold(ops.SUM, widen(g))


@derivative(input=_log_softmax_gradient)
def _log_softmax(input: Tensor, fold: Fold) -> Tensor:
    shifted = _below_peak(input, fold)
    return contiguous_result(shifted - fold(ops.SUM, shifted.exp()).log(), input.dtype)


def softmax(
    input: Tensor, dim: SupportsIndex, dtype: DType | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`exp(input)` scaled to a sum of 1 along `dim`."""
    return store("softmax", out, _softmax(*_rows("softmax", input, dim, dtype)), aligned=(input,))


def log_softmax(
    input: Tensor, dim: SupportsIndex, dtype: DType | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return store("log_softmax", out, _log_softmax(*_rows("log_softmax", input, dim, dtype)), aligned=(input,))


def _trailing(name: str, input: Tensor, normalized_shape: Ints, *parameters: Tensor) -> Fold:
    """The fold over the last dimensions, which like the `parameters` must have `normalized_shape`."""
    shape, sizes = layout_of(name, input).shape, arguments.integers(name, "a size", normalized_shape)
    if not sizes or shape[-len(sizes) :] != sizes:
        raise ShapeError(f"{name}: normalized_shape {sizes} is not the end of the input's shape {shape}")
    arguments.same_device(name, input, *parameters)
    for parameter in parameters:
        if parameter.shape != sizes:
            raise ShapeError(
                f"{name}: a weight or bias, {describe(parameter)}, must have normalized_shape {sizes}"
            )
    arguments.floating(name, input)
    return fold_of(name, input, range(len(shape) - len(sizes), len(shape)))


def parameter_dtype(name: str, input: Tensor, *parameters: Tensor) -> DType:
    """The one dtype of a normalisation's `parameters`: the input's, or float32 beside a half."""
    dtype = arguments.floating(name, input)
    if parameters and arguments.same_dtype(name, *parameters) not in (dtype, dtypes.widened(dtype)):
        raise DTypeError(f"{name}: expected one dtype, but got {describe(input, *parameters)}")
    return parameters[0].dtype if parameters else dtype


def _by_layer(
    name: str, input: Tensor, normalized_shape: Ints, weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor, DType]:
    """The result, the wide mean and inverse deviation, and the parameters' dtype."""
    parameters = [each for each in (weight, bias) if each is not None]
    fold = _trailing(name, input, normalized_shape, *parameters)
    dtype = parameter_dtype(name, input, *parameters)
    result, (mean, _, scale) = Norm(fold, arguments.number(name, "eps", eps)).apply(input, weight, bias)
    return contiguous_result(result, input.dtype), mean, scale, dtype


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[SupportsIndex],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-05,
    cudnn_enable: bool = True,
) -> Tensor:
    """The last dimensions brought to mean 0 and variance 1, then scaled by `weight` and moved by `bias`."""
    return _by_layer("layer_norm", input, normalized_shape, weight, bias, eps)[0]


def native_layer_norm(
    input: Tensor,
    normalized_shape: Sequence[SupportsIndex],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """`layer_norm`, with each row's mean and inverse deviation."""
    result, mean, scale, dtype = _by_layer("native_layer_norm", input, normalized_shape, weight, bias, eps)
    return result, contiguous_result(mean, dtype), contiguous_result(scale, dtype)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[SupportsIndex],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """The last dimensions brought to a root mean square of 1, then scaled by `weight`."""
    parameters = [] if weight is None else [weight]
    fold = _trailing("rms_norm", input, normalized_shape, *parameters)
    if eps is None:
        eps = 2.0**-52 if input.dtype is dtypes.float64 else 2.0**-23
    result, _ = Norm(fold, arguments.number("rms_norm", "eps", eps), centres=False).apply(input, weight, None)
    return conform(result, suggested_layout(input._access.layout.shape, input), input.dtype)
