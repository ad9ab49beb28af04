"""The regularised incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x), in float64."""

from __future__ import annotations

from math import inf, nan, pi

from lazyt.backends.emit import F64, Value, Variable
from lazyt.backends.math import rounding
from lazyt.backends.math.coefficients import TEMME_0, TEMME_1, TEMME_2
from lazyt.backends.math.error_function import erfc
from lazyt.backends.math.exponential import exp, expm1
from lazyt.backends.math.floats import clamp, copysign, patch, polynomial, sqrt
from lazyt.backends.math.gamma import LARGE, lgamma, lgamma_near_two, stirling_rest
from lazyt.backends.math.logarithm import log, log1p, log_below_tangent

_HUGE = 1e4  # from this a on, an expansion replaces a loop that would take over 900 steps


def lower(a: Value, x: Value) -> Value:
    return _both(a.to(F64), x.to(F64))[0].to(a.type)


def upper(a: Value, x: Value) -> Value:
    return _both(a.to(F64), x.to(F64))[1].to(a.type)


def _both(a: Value, x: Value) -> tuple[Value, Value]:
    """P and Q. The one that can be small is computed, and the other is what it leaves of 1."""
    select = a.emit.select
    is_upper = x >= a.emit.max(a, 1.0)
    is_corner = (a < 0.5) & (x < 1)  # Q can be small here, but its continued fraction is slow
    tail = _tail(a, x, is_upper, is_corner)

    # x^a / gamma(a + 1) is exp(power). For large a its logarithm's terms would cancel.
    power = a * log(x) - select(a < 0.5, lgamma_near_two(a) - log1p(a), lgamma(a + 1.0))
    deviance = log_below_tangent(x, a)
    exponent = select(a < LARGE, select(is_corner, power, power - x), -(a * deviance + stirling_rest(a)))
    front = exp(exponent) / select(a < LARGE, 1.0, sqrt(2 * pi * a))
    direct = front * select(is_upper, a / (x - a + 1.0 + tail), 1.0 + select(is_corner, a * tail, tail))
    (direct,) = patch(a >= _HUGE, [direct], lambda: [_expansion(a, deviance, is_upper)])
    other = select(is_corner, -expm1(power) - front * a * tail, 1.0 - direct)
    p, q = select(is_upper, other, direct), select(is_upper, direct, other)

    is_none, is_all = x.eq(0) | a.eq(inf), a.eq(0) | x.eq(inf)
    is_defined = (a >= 0) & (x >= 0) & ~(is_none & is_all)
    p, q = select(is_none | is_all, is_all.to(F64), p), select(is_none | is_all, is_none.to(F64), q)
    return select(is_defined, p, nan), select(is_defined, q, nan)


def _tail(a: Value, x: Value, is_upper: Value, is_corner: Value) -> Value:
    """Q's continued fraction, the corner's alternating series or P's series, each without its first term.

    They run backwards, which is stable, from a depth that is enough for float64.
    """
    emit, select = a.emit, a.emit.select
    depth = rounding.ceil(20.0 + 9.0 * sqrt(emit.min(a, x)) + select(is_upper, 100.0 / x, 0.0))
    remaining, tail = Variable(select(a < _HUGE, depth, 0.0)), Variable(emit.coerce(0.0, a.type))
    with emit.forever() as leave:
        k, t = remaining.get(), tail.get()
        leave.unless((k > 0).any())
        above = select(is_upper, k * (a - k), x * select(is_corner, -1.0 - t * (a + k), 1.0 + t))
        below = select(is_upper, x - a + (2.0 * k + 1.0) + t, (a + k) * select(is_corner, k, 1.0))
        tail.set(select(k > 0, above / below, t))
        remaining.set(k - 1.0)
    return tail.get()


def _expansion(a: Value, deviance: Value, is_upper: Value) -> Value:
    """Temme's: a normal distribution's tail, and a correction in powers of 1/a."""
    sign = a.emit.select(is_upper, 1.0, a.emit.coerce(-1.0, a.type))
    eta = clamp(copysign(sqrt(2.0 * deviance), sign), -0.39, 0.39)  # beyond these the result underflows
    first, second, third = (polynomial(eta, fit[64]) for fit in (TEMME_0, TEMME_1, TEMME_2))
    correction = (first + (second + third / a) / a) * exp(-a * deviance) / sqrt(2 * pi * a)
    return a.emit.max(0.0, 0.5 * erfc(sqrt(a * deviance)) + sign * correction)
