"""The range and precision of each dtype."""

from __future__ import annotations

from dataclasses import dataclass

from lazyt._core.promotion import default_float
from lazyt._ops import arguments
from lazyt.ir import dtypes
from lazyt.ir.dtypes import Category, DType

__all__ = ["finfo", "iinfo"]

# The stored bits of the significand, the least exponent of a normal number, and the decimal resolution.
_FORMATS = {
    dtypes.float16: (10, -14, 1e-3),
    dtypes.bfloat16: (7, -126, 1e-2),
    dtypes.float32: (23, -126, 1e-6),
    dtypes.float64: (52, -1022, 1e-15),
}


@dataclass(init=False)
class finfo:
    """The limits of a floating-point dtype or of a complex one's parts. None means the default dtype."""

    resolution: float
    min: float
    max: float
    eps: float
    smallest_normal: float
    tiny: float
    bits: int
    dtype: str

    def __init__(self, type: DType | type[complex] | None = None) -> None:
        dtype = dtypes.real_of(arguments.dtype_or("finfo", type, default_float()))
        if not dtype.is_floating_point:
            raise TypeError(f"finfo: expected a floating-point dtype, but got {dtype.name}: use iinfo")
        precision, least_exponent, self.resolution = _FORMATS[dtype]
        self.min, self.max = -arguments.LARGEST_FLOAT[dtype], arguments.LARGEST_FLOAT[dtype]
        self.eps = 2.0**-precision
        self.smallest_normal = self.tiny = 2.0**least_exponent
        self.bits, self.dtype = 8 * dtype.itemsize, dtype.name


@dataclass(init=False)
class iinfo:
    """The limits of an integer dtype."""

    min: int
    max: int
    bits: int
    dtype: str

    def __init__(self, type: DType | type[int]) -> None:
        dtype = arguments.dtype_or("iinfo", type, default_float())
        if dtype.category is not Category.INTEGER:
            advice = "" if dtype is dtypes.bool else ": use finfo"
            raise TypeError(f"iinfo: expected an integer dtype, but got {dtype.name}{advice}")
        self.min, self.max = dtypes.integer_range(dtype)
        self.bits, self.dtype = 8 * dtype.itemsize, dtype.name
