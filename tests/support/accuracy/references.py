"""Math functions in more than float64's precision, where NumPy's long double and mpmath lack a good one."""

from functools import cache

import mpmath as mp
import numpy as np
from scipy import special

PI = np.arccos(np.longdouble(-1))
ROOT_TWO = np.sqrt(np.longdouble(2))


def _error_functions(a):
    """erf, erfc and erfcx for a >= 0, by a series of positive terms or a continued fraction."""
    bounded = np.minimum(a, 40)
    series, fraction = np.ones_like(a), a
    for k in range(200, 0, -1):
        series, fraction = 1 + series * (2 * bounded * bounded) / (2 * k + 1), a + k / 2 / fraction
    high, root = np.round(bounded * 1024) / 1024, np.sqrt(PI).astype(a.dtype)  # the square of `high` is exact
    gaussian = np.exp(-high * high) * np.exp((high - bounded) * (high + bounded))
    erf = np.where(a < 1.25, 2 * a * series * gaussian / root, 1 - gaussian / fraction / root)
    erfc = np.where(a < 1.25, 1 - erf, gaussian / fraction / root)
    return erf, erfc, np.where(a < 1.25, erfc / gaussian, 1 / fraction / root)


def erf(x):
    return np.copysign(_error_functions(abs(x))[0], x)


def erfc(x):
    tail = _error_functions(abs(x))[1]
    return np.where(x < 0, 2 - tail, tail)


def erfcx(x):
    _, tail, scaled = _error_functions(abs(x))
    return np.where(x < 0, (2 - tail) * scaled / tail, scaled)


def _inverse(x, tail):
    """erfinv(x), given 1 - |x| exactly: one step of Newton's method from SciPy's."""
    start = np.where(tail < 0.5, -special.ndtri_exp(np.log(tail / 2).astype(float)) / ROOT_TWO, 0)
    y = np.where(tail < 0.5, start, special.erfinv(abs(x).astype(float)))
    near, far, _ = _error_functions(y)
    step = np.where(tail < 0.5, far - tail, abs(x) - near) * np.exp(y * y) * np.sqrt(PI) / 2
    return np.copysign(np.where(tail == 0, np.inf, y + step), x)


def erfinv(x):
    return _inverse(x, 1 - abs(x))


def ndtri(p):
    return ROOT_TWO * _inverse(2 * p - 1, 2 * np.minimum(p, 1 - p))


def ndtr(x):
    return erfc(-x / ROOT_TWO) / 2


def log_ndtr(x):
    return np.where(x < 0, np.log(erfcx(-x / ROOT_TWO) / 2) - x * x / 2, np.log1p(-ndtr(-x)))


def sinc(x):
    whole = np.round(x)
    return np.sin(PI * (x - whole)) * np.where(whole % 2, -1, 1) / (PI * x)


def pointwise(function):
    """Makes a function of mpmath's numbers into one of arrays, which gives long doubles."""

    @cache
    def at(*point):
        with mp.workprec(80):
            value = mp.mpf(function(*map(mp.mpf, point)))
            if not mp.isfinite(value):
                return np.longdouble(float(value))
            fraction, exponent = mp.frexp(value)
            pieces = np.longdouble(float(fraction)) + float(fraction - float(fraction))
        return np.ldexp(pieces, max(-9999, min(exponent, 9999)))

    return lambda *arrays: np.array(
        [at(*point) for point in np.array(arrays, float).T.tolist()], np.longdouble
    )


def _is_pole(x):
    return x <= 0 and mp.isint(x)


@pointwise
def lgamma(x):
    return mp.inf if _is_pole(x) else mp.loggamma(x).real


@pointwise
def digamma(x):
    with mp.extraprec(60):  # mpmath's error is absolute
        return mp.nan if _is_pole(x) else mp.digamma(x)


def _zeta_of_positive(s, q):
    """Terms until they vanish or the Euler-Maclaurin formula converges. mpmath's own error is absolute."""
    if s * abs(mp.log(q)) > 10_000:
        return mp.inf if q < 1 else 0
    total = 0
    while q < s + 40:
        term = q**-s
        total, q = total + term, mp.fadd(q, 1, exact=True)
        if term < total * mp.eps:
            return total
    rest, factor = q / (s - 1) + 0.5, s / q / 2
    for k in range(2, 36, 2):
        rest, factor = (
            rest + mp.bernoulli(k) * factor,
            factor * (s + k - 1) * (s + k) / ((k + 1) * (k + 2) * q * q),
        )
    return total + rest * q**-s


@pointwise
def zeta(s, q):
    if s <= 1:
        return mp.inf if s == 1 else mp.nan
    if q > 0:
        return _zeta_of_positive(s, q)
    if mp.isint(q) or not mp.isint(s):
        return mp.inf if mp.isint(q) else mp.nan
    if q > -40:  # by the definition, where that is short
        count = int(-q) + 1
        return sum((q + k) ** -s for k in range(count)) + _zeta_of_positive(s, q + count)
    below = _zeta_of_positive(s, mp.ceil(q) - q) - _zeta_of_positive(s, 1 - q)
    return _zeta_of_positive(s, q - mp.floor(q)) + (-1) ** s * below


@cache
def _gamma_shares(a, x):
    if a < 0 or x < 0:
        return mp.nan, mp.nan
    with mp.extraprec(100 + int(max(0, mp.log(a, 2)))):
        decay = x - a - a * mp.log(x / a)  # the lesser share is about exp(-decay)
        if decay > 800:
            return (1, 0) if x > a else (0, 1)
        if a > 1e6:  # the series is too long, but the density falls smoothly and fast away from x
            width = mp.sqrt(a) / (1 + mp.sqrt(2 * decay)) * (1 if x > a else -1)
            density = lambda t: mp.exp((a - 1) * mp.log1p(t * width / x) - t * width)  # noqa: E731
            area = _integral(density) * abs(width) * mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))
            return (1 - area, area) if x > a else (area, 1 - area)
    # A series of positive terms, with enough digits for the least Q.
    with mp.extraprec(100 + int(2 * decay * (x > a) + max(0, -mp.log(a, 2)))):
        p = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        return p, 1 - p


def _integral(function):
    """From 0 to 60. The function keeps the caller's precision, and the rule needs less."""
    precise = mp.workprec(mp.mp.prec)(function)
    with mp.workprec(64):
        return mp.quad(precise, [0, 4, 16, 60], method="gauss-legendre")


igamma = pointwise(lambda a, x: _gamma_shares(a, x)[0])
igammac = pointwise(lambda a, x: _gamma_shares(a, x)[1])


def _scaled_k(order, x):
    """The trapezoid rule converges geometrically for this integral, and is faster than mpmath's series."""
    if x < 0:
        return mp.nan
    x = np.longdouble(float(x))
    step = min(1 / 8, 0.25 / np.sqrt(x))
    t = np.arange(1, 2 * np.arcsinh(np.sqrt(40 / x)) / step, dtype=np.longdouble) * step
    return mp.mpf(str((np.sum(np.exp(-2 * x * np.sinh(t / 2) ** 2) * np.cosh(order * t)) + 0.5) * step))


# By order.
SCALED_I = [
    pointwise(lambda x, n=n: mp.besseli(n, abs(x)) * mp.exp(-abs(x)) * mp.sign(x) ** n) for n in (0, 1)
]
SCALED_K = [pointwise(lambda x, n=n: _scaled_k(n, x)) for n in (0, 1)]
J = [pointwise(lambda x, n=n: mp.besselj(n, x)) for n in (0, 1)]
Y = [pointwise(lambda x, n=n: mp.bessely(n, x) if x > 0 else mp.nan) for n in (0, 1)]
