"""The regularised incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x), in float64."""

from __future__ import annotations

from math import inf, nan, pi

from lazyt.backends.emit import F64, Value, Variable
from lazyt.backends.math import rounding
from lazyt.backends.math.coefficients import TEMME_0, TEMME_1, TEMME_2
from lazyt.backends.math.error_function import erfcx
from lazyt.backends.math.exponential import exp_of_pair, expm1
from lazyt.backends.math.floats import clamp, copysign, patch, polynomial, sqrt
from lazyt.backends.math.gamma import LARGE, lgamma, lgamma_near_two, stirling_rest
from lazyt.backends.math.logarithm import log1p, log_as_pair
from lazyt.backends.math.pairs import Pair, exact_sum, minus_product, ordered_sum

_HUGE = 1e4  # from this a on, an expansion replaces a loop that would take over 900 steps
_ATANH = [1 / k for k in range(3, 29, 2)]  # (atanh(s) - s) / s^3 in powers of s^2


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

    power = _power(a, x, is_corner)
    front = exp_of_pair(power).rounded() / select(a < LARGE, 1.0, sqrt(2 * pi * a))
    direct = front * select(is_upper, a / (x - a + 1.0 + tail), 1.0 + select(is_corner, a * tail, tail))
    (direct,) = patch(a >= _HUGE, [direct], lambda: [_expansion(a, x, is_upper)])
    other = select(is_corner, -expm1(power.rounded()) - front * a * tail, 1.0 - direct)
    p, q = select(is_upper, other, direct), select(is_upper, direct, other)

    is_none, is_all = x.eq(0) | a.eq(inf), a.eq(0) | x.eq(inf)
    is_defined = (a >= 0) & (x >= 0) & ~(is_none & is_all)
    p, q = select(is_none | is_all, is_all.to(F64), p), select(is_none | is_all, is_none.to(F64), q)
    return select(is_defined, p, nan), select(is_defined, q, nan)


def _power(a: Value, x: Value, is_corner: Value) -> Pair:
    """The log of x^a exp(-x) / gamma(a + 1), as a pair since its terms cancel and exp magnifies its error.

    It leaves out exp(-x) in the corner, and Stirling's sqrt(2 pi a) for large a.
    """
    select, is_small = a.emit.select, a < LARGE
    origin = select(is_small, 1.0, a)
    ratio = x / origin
    total = log_as_pair(ratio).times((a, 0.0)).plus(select(is_small, 0.0, minus_product(x, ratio, a) / ratio))
    log_gamma = select(a < 0.5, lgamma_near_two(a) - log1p(a), lgamma(a + 1.0))
    for term in (
        select(is_corner, 0.0, -x),
        select(is_small, -log_gamma, a),
        select(is_small, 0.0, -stirling_rest(a)),
    ):
        total = exact_sum(total.high, term).plus(total.low)
    return total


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


def _expansion(a: Value, x: Value, is_upper: Value) -> Value:
    """Temme's: a normal distribution's tail, and a correction in powers of 1/a."""
    sign, decay = a.emit.select(is_upper, 1.0, a.emit.coerce(-1.0, a.type)), _decay(a, x)
    eta = clamp(copysign(sqrt(2.0 * decay.high / a), sign), -0.39, 0.39)  # beyond these the result underflows
    first, second, third = (polynomial(eta, fit[64]) for fit in (TEMME_0, TEMME_1, TEMME_2))
    correction = (first + (second + third / a) / a) / sqrt(2 * pi * a)
    scaled = 0.5 * erfcx(sqrt(decay.high)) + sign * correction
    return scaled * exp_of_pair(Pair(-decay.high, -decay.low)).rounded()


def _decay(a: Value, x: Value) -> Pair:
    """x - a - a log(x / a) for huge a, by a series in s = (x - a) / (x + a), up to exp's underflow."""
    select, gap = a.emit.select, x - a
    s = Pair(0.5 * gap, a.emit.coerce(0.0, a.type)).over(exact_sum(0.5 * x, 0.5 * a))
    leading, whole = s.times((gap, 0.0)), s.rounded()
    rest = -2.0 * whole * (whole * (whole * a)) * polynomial(whole * whole, _ATANH)
    high, low = ordered_sum(leading.high, leading.low + rest)
    is_near = (leading.high < 900) & gap.ne(0)  # the pairs of the greatest numbers overflow
    return Pair(select(is_near, high, select(gap.eq(0), gap, 900.0)), select(is_near, low, 0.0))
