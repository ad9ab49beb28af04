"""pow and hypot, with the special cases of C99."""

from __future__ import annotations

from math import inf, nan

from lazyt.backends.emit import F32, F64, Value
from lazyt.backends.math import rounding
from lazyt.backends.math.exponential import exp, exp_of_pair
from lazyt.backends.math.floats import clamp, copysign, sqrt
from lazyt.backends.math.logarithm import log, log_as_pair
from lazyt.backends.math.pairs import exact_product


def pow(x: Value, y: Value) -> Value:
    emit = x.emit
    # Beyond these bounds every exponent is even, and takes any base but 1 and -1 to zero or infinity.
    y = clamp(y, -(2.0**70), 2.0**70)
    magnitude = _power_of_positive(abs(x), y)
    is_integer = is_whole(y)
    result = emit.select(is_integer & ~is_whole(0.5 * y), copysign(magnitude, x), magnitude)
    result = emit.select((x < 0) & (x > -inf) & ~is_integer, nan, result)
    return emit.select(x.eq(1) | y.eq(0), 1.0, result)


def hypot(x: Value, y: Value) -> Value:
    emit = x.emit
    if x.type.bits == 32:
        length = _length(x.to(F64), y.to(F64)).to(F32)
    else:
        # Scaling by a power of two keeps the squares in range.
        larger = emit.max(abs(x), abs(y))
        usual = emit.coerce(1.0, x.type)
        scale = emit.select(larger > 2.0**450, 2.0**-600, emit.select(larger < 2.0**-450, 2.0**600, usual))
        length = _length(x * scale, y * scale) / scale
    return emit.select(abs(x).eq(inf) | abs(y).eq(inf), inf, length)


def _power_of_positive(a: Value, y: Value) -> Value:
    """exp(y log a). exp magnifies the product's error several hundred times, so that needs extra bits."""
    if a.type.bits == 32:
        return exp(y.to(F64) * log(a.to(F64))).to(F32)
    high, low = log_as_pair(a)
    return exp_of_pair(exact_product(high, y).plus(low * y)).rounded()


def is_whole(x: Value) -> Value:
    return rounding.trunc(x).eq(x)


def _length(x: Value, y: Value) -> Value:
    return sqrt(x * x + y * y)  # without FMA, so that the operands' order does not matter
