"""erf, erfc, their scaled form and their inverses."""

from __future__ import annotations

from math import e, inf, log, log2

from lazyt.backends.emit import Value
from lazyt.backends.math import logarithm
from lazyt.backends.math.coefficients import ERF, ERFC, ERFCX, ERFINV, ERFINV_TAIL, EXP, LOG_ERFC, ROOT_TWO
from lazyt.backends.math.exponential import exp_of_pair
from lazyt.backends.math.floats import (
    copysign,
    exponent_bias,
    nearest_integer,
    patch,
    polynomial,
    power_of_two,
    sqrt,
)
from lazyt.backends.math.pairs import exact_product, exact_sum, ordered_sum


def erf(x: Value) -> Value:
    emit, a = x.emit, abs(x)
    if x.type.bits == 32:
        return copysign(_erf_of_float32(a), x)
    near_zero = emit.fma(a, polynomial(a * a, ERF[64]), a)
    return copysign(emit.select(a < 1, near_zero, 1.0 - _erfc_of_positive(a)), x)


def erfc(x: Value) -> Value:
    tail = _erfc_of_positive(abs(x))
    return x.emit.select(x < 0, 2.0 - tail, tail)


def erfcx(x: Value) -> Value:
    """exp(x^2) erfc(x)"""
    emit, a = x.emit, abs(x)

    def of_negative() -> list[Value]:
        bounded = emit.min(28.0, a)  # the result is infinite from here on
        return [2.0 * exp_of_pair(exact_product(bounded, bounded)).rounded() - of_positive]

    u = emit.select(a < inf, a / (a + 4.0), 1.0)
    half_smooth = emit.fma(0.5 * u, polynomial(emit.fma(u, 2.0, -1.0), ERFCX[x.type.bits]), 0.5)
    of_positive = half_smooth / (a + 0.5)
    return patch(x < 0, [of_positive], of_negative)[0]


def erfinv(x: Value) -> Value:
    return _inverse(1.0, x, 1.0 - abs(x))


def ndtri(p: Value) -> Value:
    """The quantile of the standard normal distribution."""
    scaled = ordered_sum(-1.0, p + p).times(ROOT_TWO[p.type.bits]).rounded()  # one rounding for three
    return _inverse(2.0, scaled, 2.0 * p.emit.min(p, 1.0 - p))


def _inverse(squared_scale: float, scaled: Value, tail: Value) -> Value:
    """scale * erfinv(x), given scale * x, and 1 - |x| exactly.

    erfinv is smooth in w = -log(1 - x^2), and close to sqrt(w) far out.
    """
    emit, width = tail.emit, tail.type.bits
    w = -logarithm.log(tail * (2.0 - tail))

    def far_out() -> list[Value]:
        root = sqrt(squared_scale * w)
        size = emit.fma(root, polynomial(4.0 / sqrt(sqrt(w)) - 1.625, ERFINV_TAIL[width]), root)
        return [copysign(emit.select(w < inf, size, inf), scaled)]

    return patch(w > 6.25, [scaled * polynomial(w - 3.125, ERFINV[width])], far_out)[0]


def _erf_of_float32(a: Value) -> Value:
    """-expm1(log(erfc(a))): one formula for the whole range and no division, since GELU waits for it."""
    fma = a.emit.fma
    a = a.emit.min(4.0, a)  # erf is 1 from here on
    y = fma(a, polynomial(a, LOG_ERFC[32]), a)
    n, exponent = nearest_integer(y, -log2(e), exponent_bias(a))
    r = fma(n, -log(2), -y)  # one piece of ln 2 will do: erfc shrinks faster than n grows
    scale = power_of_two(exponent)
    return fma(-scale, fma(r * r, polynomial(r, EXP[32]), r), 1.0 - scale)


def _erfc_of_positive(a: Value) -> Value:
    """exp(-a^2) / (1 + 2a), times a smooth factor that stays between 1 and 1.3."""
    a = a.emit.min(28.0, a)  # erfc is zero from here on
    u = a / (a + 4.0)
    smooth = ordered_sum(1.0, u * polynomial(a.emit.fma(u, 2.0, -1.0), ERFC[a.type.bits]))
    gaussian = exp_of_pair(exact_product(a, -a))
    product = ordered_sum(*gaussian.significand).times(smooth.over(exact_sum(a + a, 1.0)))
    return gaussian._replace(significand=product).rounded()
