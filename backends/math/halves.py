"""Converts between float32 and the bits of float16 and bfloat16, without LLVM's run-time library."""

from __future__ import annotations

import math

import numpy as np

from lazyt.backends.emit import BF16, F16, F32, I32, U16, U32, Value
from lazyt.ir import dtypes
from lazyt.ir.dtypes import DType

_FLOAT16_INFINITY = 0x7C00
_FLOAT16_LEAST_NORMAL = 0x0400
_FLOAT16_NAN = 0x7E00
_BFLOAT16_NAN = 0x7FC0
_EXTRA_BITS = 13  # of float32's fraction, beyond float16's
_EXTRA_BIAS = (127 - 15) << 23


def widen(bits: Value, dtype: DType) -> Value:
    """The float32 value of a half's bits."""
    emit = bits.emit
    if dtype is dtypes.bfloat16:
        return (bits.to(U32) << 16).bitcast(F32)
    if emit.features.float16_casts:
        return bits.bitcast(F16).to(F32)
    word = bits.to(I32)
    magnitude = word & 0x7FFF
    normal = (magnitude << _EXTRA_BITS) + _EXTRA_BIAS
    normal = emit.select(magnitude >= _FLOAT16_INFINITY, normal + _EXTRA_BIAS, normal)
    subnormal = (magnitude.to(F32) * 2.0**-24).bitcast(I32)
    sign = (word & 0x8000) << 16
    return (emit.select(magnitude < _FLOAT16_LEAST_NORMAL, subnormal, normal) | sign).bitcast(F32)


def narrow(x: Value, dtype: DType) -> Value:
    """The bits of the half nearest to a float32, with ties to even."""
    emit = x.emit
    if dtype is dtypes.bfloat16:
        if emit.features.bfloat16_casts:
            return x.to(BF16).bitcast(U16)
        return emit.select(x.is_nan(), _BFLOAT16_NAN, _drop_bits(x.bitcast(U32), 16)).to(U16)
    if emit.features.float16_casts:
        return x.to(F16).bitcast(U16)
    magnitude = abs(x)
    normal = emit.min(_drop_bits(magnitude.bitcast(U32) - _EXTRA_BIAS, _EXTRA_BITS), _FLOAT16_INFINITY)
    subnormal = (magnitude + 0.5).bitcast(U32) & 0xFFFF  # float32's spacing at 0.5 is a subnormal float16's
    rounded = emit.select(x.is_nan(), _FLOAT16_NAN, emit.select(magnitude < 2.0**-14, subnormal, normal))
    return (rounded | ((x.bitcast(U32) >> 16) & 0x8000)).to(U16)


def _drop_bits(word: Value, count: int) -> Value:
    """Shift right, rounding to nearest even."""
    return (word + ((1 << count - 1) - 1) + ((word >> count) & 1)) >> count


def bits_of(number: float, dtype: DType) -> int:
    """What `narrow` gives for a number that is known at compile time."""
    with np.errstate(over="ignore"):
        single = np.float32(number)
        if dtype is dtypes.float16:
            return int(single.astype(np.float16).view(np.uint16))
    word = int(single.view(np.uint32))
    return _BFLOAT16_NAN if math.isnan(single) else (word + 0x7FFF + (word >> 16 & 1)) >> 16
