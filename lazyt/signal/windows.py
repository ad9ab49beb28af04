"""Window functions, with SciPy's parameters."""

import typing as _typing

from lazyt import _missing
from lazyt._ops.windows import (
    bartlett,
    blackman,
    cosine,
    exponential,
    gaussian,
    general_cosine,
    general_hamming,
    hamming,
    hann,
    kaiser,
    nuttall,
)

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)

__all__ = [
    "bartlett",
    "blackman",
    "cosine",
    "exponential",
    "gaussian",
    "general_cosine",
    "general_hamming",
    "hamming",
    "hann",
    "kaiser",
    "nuttall",
]
