"""asin, acos, atan and atan2. Each is a multiple of pi/4 plus an odd series in an argument within 1/2."""

from __future__ import annotations

from math import inf

from lazyt.backends.emit import Value
from lazyt.backends.math.coefficients import ASIN, ATAN, QUARTER_PI
from lazyt.backends.math.floats import as_bits, copysign, polynomial, sqrt
from lazyt.backends.math.pairs import ordered_sum


def asin(x: Value) -> Value:
    emit, a = x.emit, abs(x)
    is_steep, root, series = _fold_arcsine(a)
    octants = emit.select(is_steep, emit.coerce(2.0, x.type), 0.0)
    return copysign(_angle(octants, emit.select(is_steep, -2.0 * root, a), series), x)


def acos(x: Value) -> Value:
    emit = x.emit
    is_steep, root, series = _fold_arcsine(abs(x))
    octants = emit.select(is_steep, 2.0 - copysign(2.0, x), 2.0)
    return _angle(octants, emit.select(is_steep, copysign(2.0 * root, x), -x), series)


def atan(x: Value) -> Value:
    return atan2(x, x.emit.coerce(1.0, x.type))


def atan2(y: Value, x: Value) -> Value:
    emit = y.emit
    is_steep = abs(y) > abs(x)
    short, long = emit.select(is_steep, abs(x), abs(y)), emit.select(is_steep, abs(y), abs(x))

    # Near the diagonal, measure the angle from it. Halving keeps the sum finite.
    is_diagonal = (short + short > long) | short.eq(inf)
    scale = emit.select(long > 1, emit.coerce(0.5, y.type), 1.0)
    numerator = emit.select(is_diagonal, (short - long) * scale, short)
    denominator = emit.select(is_diagonal, short * scale + long * scale, long)
    t = emit.select(short.eq(long), 0.0, numerator / denominator)  # two zeros or two infinities are not NaN

    octants = is_diagonal.to(y.type)
    for is_mirrored, mirror in ((is_steep, 2.0), (as_bits(x) < 0, 4.0)):
        octants, t = emit.select(is_mirrored, mirror - octants, octants), emit.select(is_mirrored, -t, t)
    square = t * t
    return copysign(_angle(octants, t, square * polynomial(square, ATAN[y.type.bits])), y)


def _fold_arcsine(a: Value) -> tuple[Value, Value, Value]:
    """Above 1/2, asin(a) is pi/2 - 2 asin(root). Returns where that holds, the root, and asin(t) / t - 1."""
    is_steep = a > 0.5
    square = a.emit.select(is_steep, 0.5 - 0.5 * a, a * a)
    return is_steep, sqrt(square), square * polynomial(square, ASIN[a.type.bits])


def _angle(octants: Value, t: Value, series: Value) -> Value:
    """octants * pi/4 + t + t * series"""
    high, low = QUARTER_PI[t.type.bits]
    return ordered_sum(octants * high, t).plus(t.emit.fma(t, series, octants * low)).rounded()
