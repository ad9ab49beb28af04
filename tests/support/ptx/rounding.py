"""Correctly rounded arithmetic in every float format, built from NumPy's float64."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ptx.values import F16, F32, F64, S64, U16, U32, U64

TO_INTEGER = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}


class Format(NamedTuple):
    precision: int  # significant bits
    largest_exponent: int

    @property
    def largest(self) -> float:
        return (2 - 2.0 ** (1 - self.precision)) * 2.0**self.largest_exponent


FORMATS = {"f16": Format(11, 15), "bf16": Format(8, 127), "tf32": Format(11, 127), "f32": Format(24, 127)}

# The ISA leaves open which NaN a float32 or half operation gives. Hardware sets every bit but the sign, which
# breaks code that rounds by adding to the bits, so the interpreter does the same.
_NAN_32 = np.array(0x7FFFFFFF, U32).view(F32)
_NAN_16 = 0x7FFF


def canonical(values: np.ndarray) -> np.ndarray:
    if values.dtype == F32 and np.count_nonzero(is_nan := np.isnan(values)):
        return np.where(is_nan, _NAN_32, values)
    return values


def decode(values: np.ndarray, type: str) -> np.ndarray:
    """A register's contents as NumPy floats."""
    if type == "f16":
        return values.view(F16).astype(F32)
    if type == "bf16":
        return (values.astype(U32) << 16).view(F32)
    return values


def encode(values: np.ndarray, type: str, mode: str = "rn") -> np.ndarray:
    """Round floats once, and give them as a register holds them."""
    if type == "f64":
        return values.astype(F64)
    if mode != "rn" or type in ("bf16", "tf32"):
        values = _round(values.astype(F64), FORMATS[type], mode)
    if type == "f32":
        return canonical(values.astype(F32))
    if type == "tf32":
        return canonical(values.astype(F32)).view(U32) & 0xFFFFE000
    bits = values.astype(F16).view(U16) if type == "f16" else (values.astype(F32).view(U32) >> 16).astype(U16)
    bits[np.isnan(values)] = _NAN_16
    return bits


def _round(values: np.ndarray, format: Format, mode: str) -> np.ndarray:
    exponents = np.maximum(np.frexp(values)[1], 2 - format.largest_exponent) - format.precision
    units = np.ldexp(values, -exponents)
    whole = np.trunc(units + np.copysign(0.5, units)) if mode == "rna" else TO_INTEGER[mode](units)
    rounded = np.ldexp(whole, exponents)
    # Rounding towards zero stops at the largest finite number.
    low = -format.largest if mode in ("rz", "rp") else -np.inf
    high = format.largest if mode in ("rz", "rm") else np.inf
    return np.where(np.isinf(values), values, rounded.clip(low, high))


def two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rounded sum, and exactly what it lacks."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def sum_to_odd(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A float64 sum whose last bit is set if it is inexact, so that a second rounding does no harm."""
    total, error = two_sum(a, b)
    is_inexact = np.abs(error) > 0  # not for the NaN that an infinite sum leaves
    is_too_large = is_inexact & ((error.view(S64) ^ total.view(S64)) < 0)
    return ((total.view(S64) - is_too_large) | is_inexact).view(F64)


def fma_to_odd(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """For float32 and narrower, whose products are exact in float64."""
    return sum_to_odd(a.astype(F64) * b.astype(F64), c.astype(F64))


def fma32(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    wide = a.astype(F64)
    wide *= b
    wide += c
    result = wide.astype(F32)
    # Rounding twice goes wrong only by way of a tie, which has no bits set below float32's next.
    may_be_tie = (wide.view(U64) & 0x0FFFFFFF) == 0
    if np.count_nonzero(may_be_tie) and np.count_nonzero(may_be_tie & (result != wide)):
        return fma_to_odd(a, b, c).astype(F32)
    return result


def fma64(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Boldo and Melquiond's emulation, with rational arithmetic where it could overflow or underflow."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product_error = (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low
    total, total_error = two_sum(c, product)
    result = total + sum_to_odd(total_error, product_error)
    is_safe = (np.abs(product) > 2.0**-900) & np.isfinite(result)
    if np.count_nonzero(is_safe) == len(result):
        return result
    has_real_product = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(is_safe, result, np.where(has_real_product, c, total))
    # A product that is tiny beside c leaves c as it is.
    is_hard = ~is_safe & has_real_product & np.isfinite(c) & ~(np.abs(product) < np.abs(c) * 2.0**-60)
    for place in np.flatnonzero(is_hard):
        result[place] = _nearest(Fraction(a[place]) * Fraction(b[place]) + Fraction(c[place]))
    return result


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Veltkamp's split into two floats of 26 bits."""
    scaled = values * (2.0**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


def _nearest(exact: Fraction) -> float:
    try:
        return float(exact)
    except OverflowError:
        return np.inf if exact > 0 else -np.inf
