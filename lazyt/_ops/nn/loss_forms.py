"""What all losses share: the choice of a reduction, and one rounding after it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._core import promotion
from lazyt._core.primitives import cast, signature
from lazyt._ops import arguments
from lazyt._ops.arguments import warn
from lazyt.ir import dtypes, layout
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError, ShapeError
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

REDUCTIONS = ("none", "mean", "sum")


class LossShapeError(ShapeError, ValueError):
    """For the shapes that PyTorch's losses refuse, some with one kind of error and some with the other."""


def reduction_of(
    name: str, reduction: str, size_average: bool | None = None, reduce: bool | None = None
) -> str:
    """One of `REDUCTIONS`. The deprecated arguments, which default to true, override `reduction`."""
    if size_average is not None or reduce is not None:
        reduces, averages = (
            each is None or arguments.truth(name, "size_average or reduce", each)
            for each in (reduce, size_average)
        )
        reduction = "none" if not reduces else "mean" if averages else "sum"
        warn(name, f"size_average and reduce are deprecated: pass reduction={reduction!r}")
    elif isinstance(reduction, str) and reduction == "elementwise_mean":
        reduction = "mean"
        warn(name, "'elementwise_mean' is deprecated: pass reduction='mean'")
    arguments.choice(name, "reduction", reduction, *REDUCTIONS, error=ValueError)
    return reduction


def given(*optional: Tensor | None) -> list[Tensor]:
    """Those of the `optional` operands that are there."""
    return [each for each in optional if each is not None]


def common_shape(name: str, *operands: Tensor) -> Shape:
    """The shape to which a loss's operands broadcast. They must be real tensors on one device."""
    arguments.same_device(name, *operands)
    shape: Shape = ()
    for operand in operands:
        arguments.real_valued(name, operand)
        shape = layout.broadcast_shapes(name, shape, operand._access.layout.shape)
    return shape


def promoted(*operands: Tensor) -> DType:
    return promotion.common_dtype(tuple(map(signature, operands)))


def promoted_to_float(*operands: Tensor) -> DType:
    dtype = promoted(*operands)
    return dtype if dtype.is_floating_point else promotion.default_float()


def check_floating(name: str, dtype: DType, *operands: Tensor) -> DType:
    """`dtype`, which `operands` gave to a loss that is defined for floats alone."""
    if not dtype.is_floating_point:
        raise DTypeError(f"{name}: expected a floating-point dtype, but got {arguments.describe(*operands)}")
    return dtype


def widened(dtype: DType, *operands: Tensor) -> list[Tensor]:
    """`operands` as a loss of `dtype` computes with them."""
    return [cast(operand, dtypes.widened(dtype)) for operand in operands]


def reduced(losses: Tensor, reduction: str, dtype: DType, weights: Tensor | None = None) -> Tensor:
    """The new, wide `losses` reduced and then rounded. A mean divides by the sum of `weights`, if given.

    Integers have no mean, which the caller refuses.
    """
    if not dtype.is_floating_point and reduction != "none":
        return losses.sum()
    if reduction == "mean":
        losses = losses.mean() if weights is None else losses.sum() / weights.sum()
    return cast(losses.sum() if reduction == "sum" else losses, dtype)
