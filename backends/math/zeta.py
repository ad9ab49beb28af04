"""Hurwitz's zeta function: the sum of (q + k)^-s over k = 0, 1, 2 and so on."""

from __future__ import annotations

from math import inf, nan

from lazyt.backends.emit import F64, Operand, Value, Variable
from lazyt.backends.math import rounding
from lazyt.backends.math.coefficients import BERNOULLI
from lazyt.backends.math.floats import patch
from lazyt.backends.math.pairs import exact_sum
from lazyt.backends.math.power import is_whole, pow

_TERMS = 9  # after these, the Euler-Maclaurin formula gives the rest to float64's precision


def zeta(s: Value, q: Value) -> Value:
    emit, given = s.emit, s.type
    s, q = s.to(F64), q.to(F64)
    whole = rounding.floor(q)

    def of_negative() -> list[Value]:
        """The terms below zero are the difference of two sums, however many there are."""
        below = _of_positive(s, (whole + 1.0) - q) - _of_positive(s, 1.0 - q)
        total = above + emit.select(is_whole(0.5 * s), below, -below)
        return [emit.select(is_whole(q), inf, emit.select(is_whole(s), total, nan))]

    above = _of_positive(s, emit.select(q < 0, q - whole, q))
    (total,) = patch(q <= 0, [above], of_negative)
    return emit.select(s.eq(1), inf, emit.select(s < 1, nan, total)).to(given)


def _of_positive(s: Value, q: Value) -> Value:
    emit = s.emit
    s = emit.min(2.0**70, s)  # every power is 0, 1 or infinite from here on, and the factors below are finite
    w = q + _TERMS
    term = 1.0 / (w * w)
    correction = emit.coerce(0.0, s.type)
    bounded = emit.min(2000.0, s)  # beyond this the rest is zero, unless its factor overflows
    for k in reversed(range(len(BERNOULLI))):
        correction = emit.fma(
            correction, (bounded + (2 * k + 1)) * (bounded + (2 * k + 2)) * term, BERNOULLI[k]
        )
    total = Variable(
        _power_of_sum(q, _TERMS, 1.0 - s) * (1.0 / (s - 1.0) + 0.5 / w + bounded * term * correction)
    )
    with emit.loop(0, _TERMS) as step:  # the least terms first
        total.set(total.get() + _power_of_sum(q, (_TERMS - 1 - step).to(F64), -s))
    return total.get()


def _power_of_sum(q: Value, k: Operand, exponent: Value) -> Value:
    """(q + k)^exponent. The power would magnify the sum's rounding, so that is put back to first order."""
    emit, (high, low) = q.emit, exact_sum(q, k)
    return pow(high, exponent) * emit.select(abs(low) > 0, emit.fma(exponent, low / high, 1.0), 1.0)
