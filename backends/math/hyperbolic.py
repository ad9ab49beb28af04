"""sinh, cosh, tanh and their inverses."""

from __future__ import annotations

from math import log, nan

from lazyt.backends.emit import Value
from lazyt.backends.math import exponential
from lazyt.backends.math.coefficients import EXPM1, TANH
from lazyt.backends.math.floats import (
    copysign,
    exponent_bias,
    nearest_integer,
    polynomial,
    power_of_two,
    sqrt,
)
from lazyt.backends.math.logarithm import log1p

_HUGE = 2.0**28  # from here on, 1 is nothing beside x^2
_ONE_SIDED = 32  # from this n on, 2^-n is nothing beside 2^n


def sinh(x: Value) -> Value:
    return copysign(_half_sum_of_exponentials(abs(x), -1.0), x)


def cosh(x: Value) -> Value:
    return _half_sum_of_exponentials(abs(x), 1.0)


def tanh(x: Value) -> Value:
    """With |x| = n ln(2)/2 + r and t = tanh(r), this is (2^n (1 + t) - (1 - t)) / (2^n (1 + t) + (1 - t))."""
    fma = x.emit.fma
    a = x.emit.min(20.0, abs(x))
    n, exponent = nearest_integer(a, 2 / log(2), exponent_bias(x) - 1)
    r = fma(n, -log(2) / 2, a)  # one piece of ln 2 will do: tanh flattens faster than n grows
    square = r * r
    t = fma(r * square, polynomial(square, TANH[x.type.bits]), r)
    half = power_of_two(exponent)
    numerator = fma(half + 0.5, t, half - 0.5)
    # Sharing the numerator's rounding error with the denominator cancels it as tanh nears 1.
    return copysign(numerator / (numerator - t + 1.0), x)


def asinh(x: Value) -> Value:
    a = abs(x)
    is_huge = a > _HUGE
    excess = a + a * a / (1.0 + sqrt(x.emit.fma(a, a, 1.0)))
    return copysign(log1p(x.emit.select(is_huge, a - 1.0, excess), doubled=is_huge), x)


def acosh(x: Value) -> Value:
    emit = x.emit
    t = emit.select(x < 1, nan, x - 1.0)
    is_huge = x > _HUGE
    return log1p(emit.select(is_huge, t, t + sqrt(emit.fma(t, t, t + t))), doubled=is_huge)


def atanh(x: Value) -> Value:
    a = abs(x)
    # Both are 2a / (1 - a). For small a, the first keeps the roundings out of the leading term.
    is_small = a < 0.5
    quotient = (a + a) / (1.0 - a)
    return copysign(0.5 * log1p(x.emit.select(is_small, x.emit.fma(quotient, a, a + a), quotient)), x)


def _half_sum_of_exponentials(a: Value, sign: float) -> Value:
    """(exp(a) + sign * exp(-a)) / 2 for a = n ln 2 + r, by the addition formula, which needs no division."""
    emit, bias = a.emit, exponent_bias(a)
    _, word, r = exponential.reduce(emit.min((bias + 3) * log(2), a), 0)
    n = word & 0x7FF
    # Leaving most of a large 2^n to the end avoids an early overflow.
    early = emit.min(n, _ONE_SIDED)
    up, down = power_of_two(bias - 1 + early), sign * power_of_two(bias - 1 - early)
    cosh_factor, sinh_factor = up + down, up - down

    whole = r.rounded()
    square, terms = whole * whole, EXPM1[a.type.bits]
    cosh_tail = square * polynomial(square, terms[0::2])
    sinh_tail = emit.fma(whole * square, polynomial(square, terms[1::2]), r.low)
    rounding = down - (cosh_factor - up)
    tail = emit.fma(cosh_factor, cosh_tail, emit.fma(sinh_factor, sinh_tail, rounding))
    return (emit.fma(sinh_factor, r.high, cosh_factor) + tail) * power_of_two(n - early + bias)
