"""exp, exp2 and expm1. With x = n ln 2 + r, exp(x) is 2^n times a polynomial in the small r."""

from __future__ import annotations

from math import e, log, log2
from typing import NamedTuple

from lazyt.backends.emit import Value
from lazyt.backends.math.coefficients import EXP, EXP2, EXPM1, LN_2
from lazyt.backends.math.floats import (
    clamp,
    copysign,
    exponent_bias,
    nearest_integer,
    polynomial,
    power_of_two,
)
from lazyt.backends.math.pairs import Pair, ordered_sum


class Scaled(NamedTuple):
    """A pair times 2^n, which may be beyond a float's range."""

    significand: Pair
    exponent: Value  # n plus twice the bias, in the low bits

    def rounded(self) -> Value:
        return _scale(self.significand.rounded(), self.exponent)


def exp(x: Value) -> Value:
    fma, width = x.emit.fma, x.type.bits
    x = _clamp_argument(x, log(2))
    n, exponent = nearest_integer(x, log2(e), 2 * exponent_bias(x))
    ln2_high, ln2_low = LN_2[width]
    r = fma(n, -ln2_low, fma(n, -ln2_high, x))
    if x.emit.features.fma:
        return _scale(polynomial(r, (1.0, 1.0, *EXP[width])), exponent)
    # Horner's last steps lose too much when each rounds twice.
    return _scale(r * r * polynomial(r, EXP[width]) + r + 1.0, exponent)


def exp2(x: Value) -> Value:
    x = _clamp_argument(x, 1.0)
    n, exponent = nearest_integer(x, 1.0, 2 * exponent_bias(x))
    return _scale(polynomial(x - n, (1.0, *EXP2[x.type.bits])), exponent)


def expm1(x: Value) -> Value:
    emit, bias = x.emit, exponent_bias(x)
    n, exponent, r = reduce(clamp(x, -40.0, (bias + 1.25) * log(2)), bias - 1)
    tail = _expm1_tail(r)
    # Half of 2^n, because 2^n itself overflows before the result does.
    half = power_of_two(exponent)
    result = 2.0 * emit.fma(half, tail, emit.fma(half, r.high, half - 0.5))
    return emit.select(n.eq(0), copysign(x + tail, x), result)


def exp_of_pair(x: Pair) -> Scaled:
    """exp with a few bits to spare, for routines whose argument a rounding would spoil."""
    high = _clamp_argument(x.high, log(2))
    _, exponent, r = reduce(high, 2 * exponent_bias(high))
    r = r.plus(high.emit.select(high.eq(x.high), x.low, 0.0))
    return Scaled(ordered_sum(1.0, r.high).plus(_expm1_tail(r)), exponent)


def reduce(x: Value, offset: int) -> tuple[Value, Value, Pair]:
    """Split x into n ln 2 + r. Returns n in the two forms of `nearest_integer`, and r."""
    n, exponent = nearest_integer(x, log2(e), offset)
    ln2_high, ln2_low = LN_2[x.type.bits]
    return n, exponent, Pair(x.emit.fma(n, -ln2_high, x), n * -ln2_low)


def _expm1_tail(r: Pair) -> Value:
    """expm1(r) - r.high"""
    whole = r.rounded()
    return whole.emit.fma(whole * whole, polynomial(whole, EXPM1[whole.type.bits]), r.low)


def _clamp_argument(x: Value, doubling: float) -> Value:
    """Keep n within reach of `_scale`. A step of `doubling` in x doubles the result."""
    return clamp(x, -2 * exponent_bias(x) * doubling, (exponent_bias(x) + 2) * doubling)


def _scale(significand: Value, exponent: Value) -> Value:
    """Multiply by 2^n in two steps, of which only the second can overflow or round to a subnormal."""
    half = exponent >> 1
    return significand * power_of_two(half) * power_of_two(exponent - half)
