"""Writes backends/math/coefficients.py: `python tests/support/fit_coefficients.py`, then `ruff format`.

Each polynomial is a weighted minimax fit by Lawson's method. Its coefficients are rounded one at a time,
and the later ones are fitted again to make up for the rounding.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np

PRECISION = {32: 24, 64: 53}
GRID_POINTS = 400


class Fit(NamedTuple):
    """P(v) is `target(v)` on `interval`; `weight(v)` turns P's error into the routine's relative error."""

    name: str
    formula: str
    interval: tuple[float, float]
    terms: dict[int, int]  # by the float's width
    target: Callable
    weight: Callable


def odd_fit(name, function, limit, terms):
    def target(z):
        return (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    formula = f"{name.lower()}(x) = x + x^3 P(x^2)"
    return Fit(name, formula, (0, limit**2), terms, target, lambda z: z / (1 + z * target(z)))


def log_ratio_tail(z):
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def relative_fit(name, formula, interval, terms, target):
    return Fit(name, formula, interval, terms, target, lambda v: 1 / target(v))


def absolute_fit(name, formula, interval, terms, target):
    return Fit(name, formula, interval, terms, target, lambda _: 1)


def inverse_erf(w):
    """The x > 0 with -log(1 - erf(x)^2) = w."""
    if w < 20:
        return mp.erfinv(mp.sqrt(-mp.expm1(-w)))
    return mp.findroot(lambda x: mp.log(mp.erfc(x) * (2 - mp.erfc(x))) + w, mp.sqrt(w))


def stirling_rest(z):
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma_root():
    return mp.findroot(mp.digamma, 1.46)


def temme_fit(order, terms):
    def target(eta):
        m = -mp.lambertw(-mp.exp(-1 - eta**2 / 2), -1 if eta > 0 else 0).real - 1
        return [
            1 / m - 1 / eta,
            1 / eta**3 - 1 / m**3 - 1 / m**2 - 1 / (12 * m),
            -3 / eta**5 + 3 / m**5 + 5 / m**4 + 25 / (12 * m**3) + 1 / (12 * m**2) + 1 / (288 * m),
        ][order]

    formula = f"The term in a^-{order} of Temme's expansion of the incomplete gamma function is P(eta)"
    return Fit(f"TEMME_{order}", formula, (-0.39, 0.39), {64: terms}, target, lambda _: 1e-4**order)


def bessel_fits(n):
    """For the functions of order n."""

    def near_zero(function):
        return lambda z: function(mp.sqrt(z))

    def far_out(function, start):
        return lambda t: function(2 * start / (1 + t))

    def hankel(x):
        """The factor by which J + iY differs from its limiting wave."""
        return mp.hankel1(n, x) * mp.sqrt(x) * mp.expj((2 * n + 1) * mp.pi / 4 - x) / mp.sqrt(2)

    def k_far_out(t):
        x = 6 / (1 + t) - 2
        return mp.besselk(n, x) * mp.exp(x) * mp.sqrt(x)

    power = "x " * n
    return [
        relative_fit(f"I{n}", f"I{n}(x) = {power}P(x^2)", (0, 100), {32: 11, 64: 17},
            near_zero(lambda x: mp.besseli(n, x) / x**n)),
        relative_fit(f"I{n}_LARGE", f"I{n}(x) = exp(x) P(20 / x - 1) / sqrt(x)", (-1, 1), {32: 5, 64: 19},
            far_out(lambda x: mp.besseli(n, x) * mp.exp(-x) * mp.sqrt(x), 10)),
        relative_fit(f"K{n}", f"{power}K{n}(x) = P(x^2) {'-+'[n]} {power}log(x) I{n}(x)",
            (0, 1), {32: 5, 64: 9},
            near_zero(lambda x: x**n * (mp.besselk(n, x) + (-1) ** n * mp.log(x) * mp.besseli(n, x)))),
        relative_fit(f"K{n}_LARGE", f"K{n}(x) = exp(-x) P(6 / (x + 2) - 1) / sqrt(x)",
            (-1, 1), {32: 12, 64: 27}, k_far_out),
        absolute_fit(f"J{n}", f"J{n}(x) = {power}P(x^2)", (0, 9), {32: 7, 64: 12},
            near_zero(lambda x: mp.besselj(n, x) / x**n)),
        absolute_fit(f"Y{n}", f"{power}Y{n}(x) = P(x^2) + 2 {power}log(x) J{n}(x) / pi",
            (0, 9), {32: 8, 64: 13},
            near_zero(lambda x: x**n * (mp.bessely(n, x) - 2 / mp.pi * mp.log(x) * mp.besselj(n, x)))),
        absolute_fit(f"IN_PHASE_{n}",
            f"Re of (J{n} + iY{n}) sqrt(x / 2) exp(i ({2 * n + 1} pi / 4 - x)) is P(6 / x - 1)",
            (-1, 1), {32: 8, 64: 21}, far_out(lambda x: hankel(x).real, 3)),
        absolute_fit(f"QUADRATURE_{n}", "Im of the same is P(6 / x - 1)",
            (-1, 1), {32: 8, 64: 21}, far_out(lambda x: hankel(x).imag, 3)),
    ]  # fmt: skip


def scaled_erfc(t):
    a = 4 * (1 + t) / (1 - t)
    return mp.erfc(a) * mp.exp(a * a) * (1 + 2 * a)


FITS = [
    Fit("EXP", "exp(x) = 1 + x + x^2 P(x)", (-0.3467, 0.3467), {32: 5, 64: 10},
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / mp.exp(x)),
    Fit("EXPM1", "expm1(x) = x + x^2 P(x)", (-0.3467, 0.3467), {32: 6, 64: 11},
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / mp.expm1(x)),
    Fit("EXP2", "2^x = 1 + x P(x)", (-0.5, 0.5), {32: 6, 64: 12},
        lambda x: (2**x - 1) / x, lambda x: x / 2**x),
    Fit("LOG1P", "log(1 + x) = x + x^2 P(x)", (-0.293, 0.4143), {32: 9},
        lambda x: (mp.log1p(x) - x) / x**2, lambda x: x**2 / mp.log1p(x)),
    Fit("LOG_RATIO", "log((1 + s) / (1 - s)) = 2s + s^3 P(s^2)", (0, 0.02944), {64: 7},
        log_ratio_tail, lambda z: z),
    Fit("LOG_RATIO_LONG", "log((1 + s) / (1 - s)) = 2s + 2s^3 / 3 + s^5 P(s^2)", (0, 0.02944), {64: 8},
        lambda z: (log_ratio_tail(z) - mp.mpf(2) / 3) / z, lambda z: z * z / 2),
    odd_fit("SIN", mp.sin, 0.795, {32: 3, 64: 6}),
    Fit("COS", "cos(x) = 1 + x^2 P(x^2)", (0, 0.795**2), {32: 4, 64: 7},
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(mp.sqrt(z))),
    odd_fit("ASIN", mp.asin, 0.5, {32: 5, 64: 12}),
    odd_fit("ATAN", mp.atan, 0.5, {32: 5, 64: 12}),
    odd_fit("TANH", mp.tanh, 0.1734, {32: 3, 64: 7}),
    Fit("ERF", "erf(x) = x + x P(x^2)", (0, 1), {64: 13},
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z))),
    Fit("LOG_ERFC", "-log(erfc(x)) = x + x P(x)", (0, 4), {32: 9},
        lambda x: -mp.log(mp.erfc(x)) / x - 1, lambda x: x * mp.erfc(x) / mp.erf(x)),
    Fit("ERFC", "erfc(x) exp(x^2) (1 + 2x) = 1 + u P(2u - 1), where u = x / (x + 4)", (-1, 0.75),
        {32: 11, 64: 22},
        lambda t: (scaled_erfc(t) - 1) / ((1 + t) / 2), lambda t: (1 + t) / 2 / scaled_erfc(t)),
    Fit("ERFCX", "The same for every x > 0", (-1, 1), {32: 11, 64: 24},
        lambda t: (scaled_erfc(t) - 1) / ((1 + t) / 2), lambda t: (1 + t) / 2 / scaled_erfc(t)),
    relative_fit("ERFINV", "erfinv(x) = x P(w - 3.125), where w = -log(1 - x^2)", (-3.125, 3.125),
        {32: 11, 64: 25}, lambda v: inverse_erf(v + 3.125) / mp.sqrt(-mp.expm1(-v - 3.125))),
    absolute_fit("ERFINV_TAIL", "erfinv(x) = sqrt(w) (1 + P(4 w^(-1/4) - 1.625))", (-0.86, 0.905),
        {32: 11, 64: 35}, lambda v: inverse_erf((4 / (v + 1.625)) ** 4) * ((v + 1.625) / 4) ** 2 - 1),
    relative_fit("LGAMMA", "lgamma(2 + z) = z P(z)", (-0.5, 0.5), {32: 9, 64: 19},
        lambda z: mp.loggamma(2 + z) / z),
    Fit("STIRLING", "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x", (0, 1 / 64),
        {32: 2, 64: 6}, stirling_rest, mp.sqrt),
    relative_fit("DIGAMMA", "digamma(1.5 + z) = (1.5 + z - root) P(z)", (-0.5, 0.5), {32: 11, 64: 23},
        lambda z: mp.digamma(1.5 + z) / (1.5 + z - digamma_root())),
    Fit("DIGAMMA_LARGE", "digamma(x) = log(x) - 1 / 2x - P(1 / x^2) / x^2", (0, 1 / 16), {32: 3, 64: 9},
        lambda z: (-mp.log(z) / 2 - mp.sqrt(z) / 2 - mp.digamma(1 / mp.sqrt(z))) / z, lambda z: z),
    absolute_fit("COTANGENT", "pi cot(pi x) = 1 / x + x P(x^2)", (0, 0.25), {32: 7, 64: 15},
        lambda z: (mp.pi * mp.cot(mp.pi * mp.sqrt(z)) * mp.sqrt(z) - 1) / z),
    *map(temme_fit, range(3), (13, 9, 6)),
    *bessel_fits(0),
    *bessel_fits(1),
]  # fmt: skip


def rounded(value, bits, rounding="n"):
    return float(mp.fadd(value, 0, prec=bits, rounding=rounding))


def minimax(matrix, targets):
    """Least squares, again and again, with ever more weight on the points of greatest error."""
    norms = np.linalg.norm(matrix, axis=0)
    emphasis = np.ones(len(targets))
    for _ in range(60):
        solution = np.linalg.lstsq(matrix / norms * emphasis[:, None], targets * emphasis)[0] / norms
        emphasis *= np.sqrt(np.abs(matrix @ solution - targets))
        emphasis = emphasis / emphasis.max() + 1e-9
    return solution


@cache
def sampled(fit_name):
    """A grid, and the weights and the weighted targets on it."""
    (fit,) = [each for each in FITS if each.name == fit_name]
    low, high = fit.interval
    grid = [low + (high - low) * mp.sinpi((k + 0.5) / (2 * GRID_POINTS)) ** 2 for k in range(GRID_POINTS)]
    weights = np.array([abs(fit.weight(v)) for v in grid])
    targets = np.array([fit.target(v) for v in grid]) * weights
    return grid, weights, targets


def polynomial(fit, width):
    """The rounded coefficients, lowest power first, and the routine's error in units of 2^-precision."""
    grid, weights, targets = sampled(fit.name)
    matrix = np.array([[v**power for power in range(fit.terms[width])] for v in grid]) * weights[:, None]
    found = np.array([mp.mpf(0)] * fit.terms[width])
    # float64 solves for corrections only, so the result is as precise as the residuals.
    for power in range(len(found)):
        for _ in range(1 if power else 3):
            residuals = targets - matrix @ found
            found[power:] += minimax(matrix[:, power:].astype(float), residuals.astype(float))
        found[power] = mp.mpf(rounded(found[power], PRECISION[width]))
    return tuple(map(float, found)), float(max(abs(targets - matrix @ found)) * 2 ** PRECISION[width])


def pieces(value, count, spare_bits):
    """Floats that add up to `value`. The first ends in zeros, so that its small multiples are exact."""
    result = {}
    for width, precision in PRECISION.items():
        spare = spare_bits.get(width, 0)
        found = [rounded(value, precision - spare, "d" if spare else "n")]
        while len(found) < count:
            found.append(rounded(value - mp.fsum(found), precision))
        result[width] = tuple(found)
    return result


def constants():
    yield "# Constants as sums of floats. Any exponent times the first piece of LN_2 or LOG10_2 is exact,"
    yield "# and so is that of QUARTER_PI times 0 to 4."
    for name, value, count, spare_bits in [
        ("LN_2", mp.log(2), 2, {32: 8, 64: 11}),
        ("LOG10_2", mp.log10(2), 2, {32: 8, 64: 11}),
        ("LOG2_E", 1 / mp.log(2), 2, {}),
        ("LOG10_E", 1 / mp.log(10), 2, {}),
        ("TWO_THIRDS", mp.mpf(2) / 3, 2, {}),
        ("ROOT_TWO", mp.sqrt(2), 2, {}),
        ("QUARTER_PI", mp.pi / 4, 2, {32: 2, 64: 2}),
        ("HALF_PI", mp.pi / 2, 3, {}),
        ("DIGAMMA_ROOT", digamma_root() - 1, 2, {}),  # less 1
    ]:
        yield f"{name}: ByWidth = {pieces(value, count, spare_bits)}"
    yield "\n# The Bernoulli numbers B(2k) over (2k)!, from k = 1."
    yield f"BERNOULLI = {tuple(float(mp.bernoulli(2 * k) / mp.factorial(2 * k)) for k in range(1, 13))}"
    with mp.workprec(1400):
        words = [int(mp.ldexp(2 / mp.pi, 64 * k)) % 2**64 for k in range(20)]
    yield "\n# 2/pi in base 2^64, starting with its integer part."
    yield f"TWO_OVER_PI = ({', '.join(f'0x{word:016X}' for word in words)})"


def main():
    mp.mp.prec = 200
    lines = [
        '"""The numbers in the math routines. Written by tests/support/fit_coefficients.py: do not edit."""',
        "\nByWidth = dict[int, tuple[float, ...]]  # for float32 and float64\n",
        *constants(),
        "\n# Polynomials, lowest power first.",
    ]
    for fit in FITS:
        results = {width: polynomial(fit, width) for width in fit.terms}
        print(fit.name, {width: f"{error:.3g}" for width, (_, error) in results.items()})
        lines.append(f"\n# {fit.formula}, with P on [{fit.interval[0]:.4g}, {fit.interval[1]:.4g}]")
        lines.append(f"{fit.name}: ByWidth = { ({width: found for width, (found, _) in results.items()}) }")
    (Path(__file__).parents[2] / "backends/math/coefficients.py").write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    main()
