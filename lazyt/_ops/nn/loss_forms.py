"""What all losses share: the choice of a reduction, and one rounding after it."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from lazyt._core.primitives import cast
from lazyt._core.sites import user_frame
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

REDUCTIONS = ("none", "mean", "sum")


class LossShapeError(ShapeError, ValueError):
    """For the shapes that PyTorch's losses refuse, some with one kind of error and some with the other."""


def warn(name: str, message: str) -> None:
    """Warn at the user's line."""
    warnings.warn(f"{name}: {message}", stacklevel=user_frame()[1])


def reduction_of(
    name: str, reduction: str, size_average: bool | None = None, reduce: bool | None = None
) -> str:
    """One of `REDUCTIONS`. The deprecated arguments, which default to true, override `reduction`."""
    if size_average is not None or reduce is not None:
        reduces, averages = (each is None or each for each in (reduce, size_average))
        reduction = "none" if not reduces else "mean" if averages else "sum"
        warn(name, f"size_average and reduce are deprecated: pass reduction={reduction!r}")
    elif reduction == "elementwise_mean":
        reduction = "mean"
        warn(name, "'elementwise_mean' is deprecated: pass reduction='mean'")
    if reduction not in REDUCTIONS:
        raise ValueError(f"{name}: reduction must be 'none', 'mean' or 'sum', not {reduction!r}")
    return reduction


def reduced(losses: Tensor, reduction: str, dtype: DType, weights: Tensor | None = None) -> Tensor:
    """The new, wide `losses` reduced and then rounded. A mean divides by the sum of `weights`, if given."""
    if reduction == "mean":
        losses = losses.mean() if weights is None else losses.sum() / weights.sum()
    return cast(losses.sum() if reduction == "sum" else losses, dtype)
