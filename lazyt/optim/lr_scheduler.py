"""Schedules for learning rates. A changing rate compiles nothing, and `jit` never freezes it."""

import typing as _typing

from lazyt import _missing
from lazyt.optim._cycles import CosineAnnealingLR, CosineAnnealingWarmRestarts, OneCycleLR
from lazyt.optim._factors import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from lazyt.optim._plateau import ReduceLROnPlateau
from lazyt.optim._scheduler import ChainedScheduler, LRScheduler, SequentialLR

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

_LRScheduler = LRScheduler  # the name by which many programs subclass it

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)
