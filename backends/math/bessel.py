"""Bessel functions of order 0 and 1: a polynomial in x^2 near zero, and one in 1/x beyond."""

from __future__ import annotations

from math import inf, pi

from lazyt.backends.emit import F64, Value
from lazyt.backends.math import coefficients as fits
from lazyt.backends.math.exponential import exp
from lazyt.backends.math.floats import as_bits, flip_sign, patch, polynomial, sqrt
from lazyt.backends.math.logarithm import log
from lazyt.backends.math.trigonometric import cos, sin

# By order.
_I, _I_LARGE = (fits.I0, fits.I1), (fits.I0_LARGE, fits.I1_LARGE)
_K, _K_LARGE = (fits.K0, fits.K1), (fits.K0_LARGE, fits.K1_LARGE)
_J, _Y = (fits.J0, fits.J1), (fits.Y0, fits.Y1)
_WAVE = (fits.IN_PHASE_0, fits.QUADRATURE_0), (fits.IN_PHASE_1, fits.QUADRATURE_1)


def scaled_i(order: int, x: Value) -> Value:
    """exp(-|x|) I(x)"""
    a = abs(x)
    large = polynomial(20.0 / a - 1.0, _I_LARGE[order][x.type.bits]) / sqrt(a)
    size = x.emit.select(a < 10, _regular(order, a, _I) * exp(-a), large)
    return x.emit.select(x < 0, -size, size) if order else size  # 0.0 for -0.0, as in PyTorch


def scaled_k(order: int, x: Value) -> Value:
    """exp(x) K(x)"""

    def near_zero() -> list[Value]:
        wide = x.to(F64)  # in float32, the roundings of a log, an exp and a sum add up to too much
        singular = log(wide) * _regular(order, wide, _I)
        small = _rest(order, wide, _K) + (singular if order else -singular)
        return [x.emit.select(x.eq(0), inf, (small * exp(wide)).to(x.type))]

    large = polynomial(6.0 / (x + 2.0) - 1.0, _K_LARGE[order][x.type.bits]) / sqrt(x)
    return patch(x < 1, [large], near_zero)[0]


def j(order: int, x: Value) -> Value:
    a = abs(x)
    value = x.emit.select(a < 3, _regular(order, a, _J), _wave(order, a)[0])
    return flip_sign(value, as_bits(x)) if order else value


def y(order: int, x: Value) -> Value:
    small = x.emit.fma(2 / pi * log(x), _regular(order, x, _J), _rest(order, x, _Y))
    return x.emit.select(x.eq(0), -inf, x.emit.select(x < 3, small, _wave(order, x)[1]))


def _regular(order: int, x: Value, by_order: tuple[fits.ByWidth, ...]) -> Value:
    """I or J near zero."""
    even = polynomial(x * x, by_order[order][x.type.bits])
    return x * even if order else even


def _rest(order: int, x: Value, by_order: tuple[fits.ByWidth, ...]) -> Value:
    """K or Y near zero, without the term that has a logarithm."""
    even = polynomial(x * x, by_order[order][x.type.bits])
    return even / x if order else even


def _wave(order: int, x: Value) -> tuple[Value, Value]:
    """J and Y. The phase is shifted after the sine, since a sum with a large x would round it away."""
    sine, cosine = sin(x), cos(x)
    real, imaginary = (sine - cosine, -sine - cosine) if order else (sine + cosine, sine - cosine)
    p, q = (polynomial(6.0 / x - 1.0, fit[x.type.bits]) for fit in _WAVE[order])
    return (p * real - q * imaginary) / sqrt(x), (p * imaginary + q * real) / sqrt(x)
