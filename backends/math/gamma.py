"""lgamma and digamma: a series for large arguments, steps of 1 to a polynomial, and reflection below zero."""

from __future__ import annotations

import math
from math import inf, nan, pi

from lazyt.backends.emit import Value
from lazyt.backends.math import rounding
from lazyt.backends.math.coefficients import COTANGENT, DIGAMMA, DIGAMMA_LARGE, DIGAMMA_ROOT, LGAMMA, STIRLING
from lazyt.backends.math.floats import patch, polynomial
from lazyt.backends.math.logarithm import log
from lazyt.backends.math.pairs import minus_product
from lazyt.backends.math.trigonometric import sin_of_half_turns

LARGE = 8  # where Stirling's series begins
_DIGAMMA_START = 4  # where its series does; more steps would round too often


def lgamma(x: Value) -> Value:
    def reflected() -> list[Value]:
        sine = sin_of_half_turns(x)
        return [x.emit.select(sine > 0, -log(abs(x * sine) * (1 / pi)) - direct, inf)]

    direct = _lgamma_from_minus_half(x.emit.select(x < -0.5, -x, x))
    return patch(x < -0.5, [direct], reflected)[0]


def lgamma_near_two(z: Value) -> Value:
    """lgamma(2 + z), for z within 1/2 of zero."""
    return z * polynomial(z, LGAMMA[z.type.bits])


def stirling_rest(x: Value) -> Value:
    """What Stirling's formula leaves of lgamma(x), for large x."""
    inverse = 1.0 / x
    return inverse * polynomial(inverse * inverse, STIRLING[x.type.bits])


def _lgamma_from_minus_half(x: Value) -> Value:
    emit = x.emit
    n = rounding.nearest(x)
    # The ratio of gamma(x) and gamma(2 + x - n), the greater over the lesser.
    steps = emit.select(n < 1, abs(emit.fma(x, x, x)), emit.select(n < 2, x, 1.0))
    for k in range(1, LARGE - 1):
        steps = emit.select(n > k + 1, steps * (x - k), steps)
    logarithm = log(emit.select(x < LARGE, steps, x))
    small = lgamma_near_two(x - n) + emit.select(n < 2, 0.0 - logarithm, logarithm)
    large = emit.fma(x - 0.5, logarithm - 1.0, stirling_rest(x) + (math.log(2 * pi) - 1) / 2)
    return emit.select(x < LARGE, small, large)


def digamma(x: Value) -> Value:
    def reflected() -> list[Value]:
        """Less pi cot(pi r). The terms may cancel, so its pole goes in last, with its rounding error."""
        emit, r = x.emit, x - rounding.nearest(x)
        pole = 1.0 / r
        lost = emit.select(abs(r) > 2.0**-20, minus_product(emit.coerce(1.0, x.type), pole, r) * pole, 0.0)
        smooth = direct - emit.fma(r, polynomial(r * r, COTANGENT[x.type.bits]), lost)
        return [emit.select(r.eq(0), nan, smooth - pole)]

    direct = _digamma_from_zero(x.emit.select(x < 0, 1.0 - x, x))
    return patch(x < 0, [direct], reflected)[0]


def _digamma_from_zero(x: Value) -> Value:
    emit, width = x.emit, x.type.bits
    n = rounding.floor(x)
    rest = x - n
    # What the steps between x and 1 + rest add, as one fraction.
    above = emit.select(x < 1, -1.0, emit.coerce(0.0, x.type))
    below = emit.select(x < 1, x, 1.0)
    for k in range(1, _DIGAMMA_START - 1):
        above = emit.select(n > k, emit.fma(above, x - k, below), above)
        below = emit.select(n > k, below * (x - k), below)
    root_high, root_low = DIGAMMA_ROOT[width]
    small = emit.fma(rest - root_high - root_low, polynomial(rest - 0.5, DIGAMMA[width]), above / below)
    inverse = 1.0 / x
    square = inverse * inverse
    large = log(emit.max(_DIGAMMA_START, x)) - emit.fma(
        square, polynomial(square, DIGAMMA_LARGE[width]), 0.5 * inverse
    )
    return emit.select(x < _DIGAMMA_START, small, large)
