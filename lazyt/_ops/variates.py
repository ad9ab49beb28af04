"""From random words to the standard distributions. Floats come in the dtype that composites compute in."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lazyt._core import primitives
from lazyt._core.primitives import cast
from lazyt._ops.generators import Words, bits, signed
from lazyt.ir import dtypes
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError, LazytError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

SIGNIFICAND_BITS = {dtypes.bfloat16: 8, dtypes.float16: 11, dtypes.float32: 24, dtypes.float64: 53}
_SIGN_BIT = literal(-(1 << 63))


def fraction(words: Tensor, dtype: DType, lowest: int = 0) -> Tensor:
    """Uniform in [0, 1), with no more bits than `dtype` holds, so that nothing rounds up to 1."""
    count = SIGNIFICAND_BITS[dtype]
    # Before AVX-512, only int32 converts to floats in vectors.
    whole = cast(bits(words, lowest, count), dtypes.int32 if count < 32 else dtypes.int64)
    return cast(whole, dtypes.widened(dtype)) * literal(2.0**-count)


def inner_fraction(words: Words, dtype: DType) -> Tensor:
    """Uniform in (0, 1), and symmetric about a half."""
    return fraction(words.first() | literal(1), dtypes.widened(dtype))


def uniform(words: Words, dtype: DType) -> Tensor:
    if dtype.is_complex:
        part = dtypes.real_of(dtype)
        return primitives.from_parts(fraction(words.first(), part), fraction(words.second(), part))
    return fraction(words.first(), dtype)


def normal(words: Words, dtype: DType) -> Tensor:
    """Box-Muller. Each part of a complex number has half the variance."""
    part, first = dtypes.real_of(dtype) if dtype.is_complex else dtypes.widened(dtype), words.first()
    turn = fraction(words.second(), part) if part is dtypes.float64 else fraction(first, part, 32)
    logarithm = (literal(1.0) - fraction(first, part)).log()
    radius = (logarithm * literal(-1.0 if dtype.is_complex else -2.0)).sqrt()
    angle = turn * literal(math.tau)
    real = radius * angle.cos()
    return primitives.from_parts(real, radius * angle.sin()) if dtype.is_complex else real


def exponential(words: Words, dtype: DType) -> Tensor:
    """With mean 1, and never 0 or infinite."""
    return -inner_fraction(words, dtype).log()


def chance(words: Words, probability: float) -> Tensor:
    """True with this probability."""
    return bits(words.first(), 0, 62) < round(probability * 2**62)


def integers(name: str, words: Words, low: int, high: int, dtype: DType) -> Tensor:
    """int64, uniform from `low` up to but not including `high`, which must be a range of `dtype`."""
    least, greatest = _whole_range(name, low, high - 1, dtype)
    count, first = greatest - least + 1, words.first()
    if count == 1 << 64:
        return first
    # The words are a fraction, to be multiplied by the count. With 32 bits to spare, no bias shows.
    if count <= 1 << 32:
        return bits(bits(first, 32, 32) * count + bits(bits(first, 0, 32) * count, 32, 32), 32, 32) + least
    below = _high_product(words.second(), count)
    carry = ((first * signed(count) + below) ^ _SIGN_BIT) < (below ^ _SIGN_BIT)
    return _high_product(first, count) + carry + least


def _high_product(words: Tensor, factor: int) -> Tensor:
    """The upper 64 bits of an unsigned product."""
    upper, lower = bits(words, 32, 32), bits(words, 0, 32)
    factor_upper, factor_lower = divmod(factor, 1 << 32)
    middle = upper * factor_lower + bits(lower * factor_lower, 32, 32)
    other_middle = lower * factor_upper + bits(middle, 0, 32)
    return upper * factor_upper + bits(middle, 32, 32) + bits(other_middle, 32, 32)


def _whole_range(name: str, least: int, greatest: int, dtype: DType) -> tuple[int, int]:
    """Both ends, moved inwards to numbers that `dtype` holds, so that nothing rounds to one outside."""
    if dtype.is_complex:
        raise DTypeError(f"{name}: not defined for {dtype.name}")
    asked = f"{name}: the range from {least} up to {greatest + 1}"
    lowest, highest = limits(dtype)
    if least < lowest or greatest > highest:
        raise DTypeError(f"{asked} is out of bounds for {dtype.name}")
    if digits := SIGNIFICAND_BITS.get(dtype):
        least, greatest = -_rounded_down(-least, digits), _rounded_down(greatest, digits)
    if least > greatest:
        raise LazytError(f"{asked} holds no {dtype.name}")
    return least, greatest


def _rounded_down(number: int, digits: int) -> int:
    return number & -(1 << max(0, number.bit_length() - digits))


def limits(dtype: DType) -> tuple[int, int]:
    """The least and the greatest int64 within the range of `dtype`."""
    if dtype is dtypes.bool:
        return 0, 1
    if dtype is dtypes.float16:
        return -65504, 65504
    return dtypes.integer_range(dtype if dtype.category is dtypes.Category.INTEGER else dtypes.int64)
