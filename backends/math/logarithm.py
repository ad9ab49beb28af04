"""log, log2, log10 and log1p. With x = 2^n (1 + f), log(x) is n ln 2 plus a series in the small f."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, nan, sqrt

from lazyt.backends.emit import Type, Value
from lazyt.backends.math.coefficients import (
    LN_2,
    LOG1P,
    LOG2_E,
    LOG10_2,
    LOG10_E,
    LOG_RATIO,
    LOG_RATIO_LONG,
    TWO_THIRDS,
)
from lazyt.backends.math.exponential import exp
from lazyt.backends.math.floats import (
    as_bits,
    as_float,
    copysign,
    fraction_bits,
    is_finite,
    least_normal,
    patch,
    polynomial,
)
from lazyt.backends.math.pairs import Pair, exact_product, exact_sum, ordered_sum


def log(x: Value) -> Value:
    n, f = _reduce(x)
    ln2_high, ln2_low = LN_2[x.type.bits]
    return x.emit.fma(n, ln2_high, f + _add_tail(f, n * ln2_low))


def log2(x: Value) -> Value:
    return _log_in_base(x, (1.0, 0.0), LOG2_E[x.type.bits])


def log10(x: Value) -> Value:
    return _log_in_base(x, LOG10_2[x.type.bits], LOG10_E[x.type.bits])


def log1p(x: Value, doubled: Value | None = None) -> Value:
    """log(1 + x). Where `doubled` is set it is log(2 (1 + x)), an argument that might overflow."""
    emit = x.emit
    whole, lost = exact_sum(x, 1.0)
    n, f = _reduce(whole)
    if doubled is not None:
        n = emit.select(doubled, n + 1.0, n)
    ln2_high, ln2_low = LN_2[x.type.bits]
    correction = emit.select(is_finite(n), lost / whole, 0.0)
    return copysign(emit.fma(n, ln2_high, f + _add_tail(f, emit.fma(n, ln2_low, correction))), x)


def logaddexp(a: Value, b: Value) -> Value:
    gap = a.emit.select(a.eq(b), 0, -abs(a - b))  # equal infinities have no difference
    return a.emit.max(a, b) + log1p(exp(gap))


def log_as_pair(x: Value) -> Pair:
    """The log of a float64 to about 64 bits. Where it is not finite, the low part means nothing."""
    n, f = _reduce(x)
    s = Pair(f, x.emit.coerce(0.0, x.type)).over(ordered_sum(2.0, f))
    square = s.times(s)
    cube = square.times(s)
    third = cube.times(TWO_THIRDS[64])
    rest = cube.rounded() * square.rounded() * polynomial(square.rounded(), LOG_RATIO_LONG[64])
    ln2_high, ln2_low = LN_2[64]
    leading = ordered_sum(n * ln2_high, 2.0 * s.high)
    total = ordered_sum(leading.high, third.high)
    high, low = ordered_sum(
        total.high, n * ln2_low + 2.0 * s.low + third.low + leading.low + total.low + rest
    )
    return Pair(x.emit.select(is_finite(n), high, n), low)


def _log_in_base(x: Value, log_of_2: Sequence[float], log_of_e: Sequence[float]) -> Value:
    """Rounds only once, near enough, so that the base's powers give whole numbers."""
    fma = x.emit.fma
    n, f = _reduce(x)
    head, tail = _log1p_as_pair(f)
    leading = exact_product(head, log_of_e[0])
    total = ordered_sum(n * log_of_2[0], leading.high)
    small = fma(head + tail, log_of_e[1], fma(n, log_of_2[1], leading.low + total.low))
    return x.emit.select(is_finite(n), total.high + fma(tail, log_of_e[0], small), n)


def _reduce(x: Value) -> list[Value]:
    """n and f, with 1 + f between sqrt(1/2) and sqrt(2). Where log(x) is not finite, n is that result."""
    emit = x.emit

    def reduce_unusual() -> list[Value]:
        n, f = _reduce_normal(x * 2.0 ** fraction_bits(x))
        special = emit.select(x.eq(0), -inf, emit.select(x < 0, nan, x))
        return [emit.select((x > 0) & (x < inf), n - fraction_bits(x), special), f]

    # As unsigned integers, the positive normal floats are one interval.
    bits, low, high = (v.bitcast(Type("uint", x.type.bits)) for v in emit.unify(x, least_normal(x), inf))
    return patch(bits - low >= high - low, _reduce_normal(x), reduce_unusual)


def _reduce_normal(x: Value) -> list[Value]:
    origin = as_bits(x.emit.coerce(sqrt(0.5), x.type))
    offset = as_bits(x) - origin
    n = offset >> fraction_bits(x)
    significand = as_float((offset & (1 << fraction_bits(x)) - 1) + origin)
    # Before AVX-512, only 32-bit integers convert to floats in vectors.
    return [n.to(Type("int", 32)).to(x.type), significand - 1.0]


def _add_tail(f: Value, small: Value) -> Value:
    """small + log(1 + f) - f"""
    if f.type.bits == 32:
        return f.emit.fma(f * f, polynomial(f, LOG1P[32]), small)
    half_f_squared, rest = _series_of_float64(f, small)
    return rest - half_f_squared


def _log1p_as_pair(f: Value) -> Pair:
    zero = f.emit.coerce(0.0, f.type)
    if f.type.bits == 32:
        return Pair(f, _add_tail(f, zero))
    half_f_squared, rest = _series_of_float64(f, zero)
    return ordered_sum(f, -half_f_squared).plus(rest)


def _series_of_float64(f: Value, small: Value) -> tuple[Value, Value]:
    """f^2/2, and small + log(1 + f) - f + f^2/2."""
    fma = f.emit.fma
    # A division saves a dozen terms. Writing 2s as f - f^2/2 + s f^2/2 keeps its rounding out of the result.
    s = f / (f + 2.0)
    square, half_f_squared = s * s, 0.5 * f * f
    return half_f_squared, fma(s, fma(square, polynomial(square, LOG_RATIO[64]), half_f_squared), small)
