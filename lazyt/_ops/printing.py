"""A tensor as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lazyt._core import sharing
from lazyt._core.promotion import DEFAULT_FLOAT, PYTHON_DTYPES
from lazyt._ops.arguments import describe

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

_PREFIX = "tensor("


def text(input: Tensor) -> str:
    """The values, and whatever of the shape and dtype they do not show."""
    values = sharing.peek(input)
    parts = [np.array2string(values, 80, 4, separator=", ", prefix=_PREFIX, floatmode="maxprec_equal")]
    if not values.size and input.ndim != 1:
        parts.append(f"size={tuple(input.shape)}")
    if input.dtype not in (PYTHON_DTYPES.values() if values.size else (DEFAULT_FLOAT,)):
        parts.append(f"dtype={input.dtype}")
    return f"{_PREFIX}{', '.join(parts)})"


def formatted(input: Tensor, specification: str) -> str:
    """A 0-dim tensor formats as its number."""
    if not input.ndim:
        return format(input.item(), specification)
    if specification:
        raise TypeError(f"format: {specification!r} needs a 0-dim tensor, but got {describe(input)}")
    return text(input)
