"""Every public math function, with its reference and the bounds that docs/accuracy.md states."""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from accuracy import inputs
from accuracy import references as exact
from accuracy.references import PI

HALF_BOUND = 0.51  # float16 and bfloat16 round a float32 result


class Function(NamedTuple):
    """The last four fields take the `Format` that is computed in, and the operands."""

    path: str  # in lazyt and in PyTorch
    bounds: tuple[float, float]  # the greatest error in ULP, for float32 and float64
    exact: Callable
    operands: Callable = inputs.singles
    points: int = 1 << 19  # at which the reference is quick enough to evaluate
    thinning: int = 1  # multiplies the stride, where lazyt itself is slow
    has_halves: bool = True
    form: Callable = lambda function, _, *operands: function(*operands)  # the second argument is the library
    floor: Callable | None = None  # where terms cancel, a result counts as at least this large
    spread: Callable | None = None  # where a rounded argument is magnified, as this many times as large
    like_pytorch: Callable | None = None  # where a step of PyTorch's formula overflows, and lazyt's does too
    domain: Callable | None = None

    def __call__(self, library, *operands):
        return self.form(attrgetter(self.path)(library), library, *operands)


def _named(*functions):
    return {function.path.rpartition(".")[2]: function for function in functions}


def _one(_, *operands):
    return 1


def _magnitude(_, x):
    return abs(x)


def _are_finite(_, *operands):
    return np.isfinite(operands).all(axis=0)


def _below_exp(form, x):
    return x < -math.log(form.max)


def _beyond_exp(form, x):
    return abs(x) > math.log(form.max)


def _envelope(_, x):
    return (abs(x) > 0.5) / np.sqrt(abs(x))


def _with(*before, **keywords):
    return lambda function, _, x: function(*before, x, **keywords)


def _of_complex(function, library, *parts):
    return function(*[library.complex(*parts[at : at + 2]) for at in range(0, len(parts), 2)])


_SERIES, _MPMATH, _LOOPS = 1 << 15, 8400, 2000  # 8,400 numbers hold each exponent of float64 with each sign

ELEMENTARY = _named(
    Function("exp", (1, 1), np.exp),
    Function("exp2", (1.2, 1.2), np.exp2),
    Function("expm1", (1.5, 1.5), np.expm1),
    Function("log", (1, 1), np.log),
    Function("log2", (1.2, 1), np.log2),
    Function("log10", (1.2, 1), np.log10),
    Function("log1p", (1, 1), np.log1p),
    Function("sin", (2, 2), np.sin),
    Function("cos", (2, 2), np.cos),
    Function("tan", (4, 4), np.tan),
    Function("asin", (1.5, 1.5), np.asin),
    Function("acos", (1.5, 1.5), np.acos),
    Function("atan", (1.5, 1.5), np.atan),
    Function("atan2", (2, 2), np.atan2, inputs.pairs),
    Function("sinh", (2, 2), np.sinh),
    Function("cosh", (1.5, 1.5), np.cosh),
    Function("tanh", (3, 3), np.tanh),
    Function("asinh", (2, 2), np.asinh),
    Function("acosh", (2.5, 2.5), np.acosh),
    Function("atanh", (2, 2), np.atanh),
    Function("erf", (2.1, 1.5), exact.erf, points=_SERIES),
    Function("erfc", (1.5, 1.5), exact.erfc, points=_SERIES),
    Function("pow", (0.51, 1), np.pow, inputs.powers),
    Function("hypot", (0.51, 1.5), np.hypot, inputs.pairs),
    Function("fmod", (0, 0), np.fmod, inputs.pairs),
)

_series = {"points": _SERIES, "has_halves": False}
_bessel = {"points": _MPMATH, "has_halves": False}
_loops = {"thinning": 32, "points": _LOOPS, "domain": _are_finite}

SPECIAL = _named(
    Function("logaddexp", (2, 2), np.logaddexp, inputs.pairs, floor=_one),
    Function("special.erfcx", (4, 4), exact.erfcx, **_series),
    Function("erfinv", (4, 8), exact.erfinv, points=_SERIES),
    Function("special.ndtri", (4, 8), exact.ndtri, **_series),
    Function("lgamma", (8, 8), exact.lgamma, points=_MPMATH, floor=lambda _, x: -x * (x < 0)),
    Function(
        "digamma", (5, 5), exact.digamma, points=_MPMATH, floor=lambda _, x: (x < 0) * np.log(3 + abs(x))
    ),
    Function(
        "special.zeta",
        (0.51, 16),
        exact.zeta,
        inputs.zeta_operands,
        has_halves=False,
        floor=lambda _, s, q: np.where(q < 0, 2**s, 0),
        **_loops,
    ),
    Function("igamma", (0.51, 100), exact.igamma, inputs.gamma_operands, **_loops),
    Function("igammac", (0.51, 100), exact.igammac, inputs.gamma_operands, **_loops),
    *[Function(f"special.i{n}e", (8, 8), exact.SCALED_I[n], points=_MPMATH) for n in (0, 1)],
    *[Function(f"special.scaled_modified_bessel_k{n}", (4, 4), exact.SCALED_K[n], **_bessel) for n in (0, 1)],
    *[Function(f"special.bessel_j{n}", (5, 5), exact.J[n], floor=_envelope, **_bessel) for n in (0, 1)],
    *[Function(f"special.bessel_y{n}", (5, 5), exact.Y[n], floor=_envelope, **_bessel) for n in (0, 1)],
)


def _growing(path, order, **fields):
    def unscaled(x):
        return exact.SCALED_I[order](x) * np.exp(abs(x))

    return Function(path, (10, 10), unscaled, points=_MPMATH, like_pytorch=_beyond_exp, **fields)


def _decaying(order):
    def unscaled(x):
        return exact.SCALED_K[order](x) * np.exp(-x)

    return Function(f"special.modified_bessel_k{order}", (6, 6), unscaled, **_bessel)


def _polygamma(n, bounds, **fields):
    def scaled_zeta(x):
        return (-1) ** (n + 1) * math.factorial(n) * exact.zeta(np.full_like(x, n + 1), x)

    return Function("polygamma", bounds, scaled_zeta, points=_MPMATH, thinning=32, form=_with(n), **fields)


def _mvlgamma(x):
    return exact.lgamma(x) + exact.lgamma(x - 0.5) + exact.lgamma(x - 1) + 1.5 * np.log(PI)


def _tanh_gelu(x):
    return x / (1 + np.exp(-2 * np.sqrt(2 / PI) * (x + np.longdouble("0.044715") * x**3)))


def _selu(x):
    depth, scale = map(np.longdouble, ["1.67326324235437728482", "1.05070098735548049342"])
    return scale * np.where(x > 0, x, depth * np.expm1(x))


_F = "nn.functional"

FORMULAS = _named(
    Function("sqrt", (0.5, 0.5), np.sqrt),
    Function("reciprocal", (0.5, 0.5), np.reciprocal),
    Function("rsqrt", (1.5, 1.5), lambda x: 1 / np.sqrt(x)),
    Function("remainder", (0.5, 0.5), np.remainder, inputs.pairs),
    Function("deg2rad", (1, 1), lambda x: x * PI / 180),
    Function("rad2deg", (1, 1), lambda x: x * 180 / PI),
    Function("sigmoid", (3, 3), lambda x: 1 / (1 + np.exp(-x)), like_pytorch=_below_exp),
    Function("logit", (2, 2), lambda x: np.log(x / (1 - x)), floor=_one),
    Function("logaddexp2", (2, 2), np.logaddexp2, inputs.pairs, floor=_one),
    Function("xlogy", (2.5, 2.5), lambda x, y: x * np.log(y), inputs.pairs),
    Function("special.xlog1py", (2.5, 2.5), lambda x, y: x * np.log1p(y), inputs.pairs),
    Function("special.entr", (2.5, 2.5), lambda x: np.where(x < 0, -np.inf, -x * np.log(x))),
    Function("sinc", (2, 2), exact.sinc, floor=_one, like_pytorch=lambda form, x: abs(x) > form.max / np.pi),
    Function("special.spherical_bessel_j0", (4, 4), lambda x: np.sin(x) / x, has_halves=False),
    Function("special.ndtr", (4, 4), exact.ndtr, points=_SERIES, spread=lambda _, x: x * x * (x < 0)),
    Function("special.log_ndtr", (6, 6), exact.log_ndtr, spread=lambda _, x: x * x * (x > 0), **_series),
    _growing("i0", 0),
    _growing("special.i1", 1),
    *[_growing(f"special.modified_bessel_i{n}", n, has_halves=False) for n in (0, 1)],
    *map(_decaying, (0, 1)),
    Function(f"{_F}.elu", (1.5, 1.5), lambda x: np.where(x > 0, x, np.expm1(x))),
    Function(f"{_F}.celu", (1.5, 1.5), lambda x: np.where(x > 0, x, np.expm1(x))),
    Function(f"{_F}.selu", (4, 4), _selu),
    Function(f"{_F}.gelu", (2, 2), lambda x: x * exact.ndtr(x), points=_SERIES, floor=_magnitude),
    Function(f"{_F}.silu", (4, 4), lambda x: x / (1 + np.exp(-x)), like_pytorch=_below_exp),
    Function(f"{_F}.softplus", (3, 3), lambda x: np.where(x > 20, x, np.log1p(np.exp(x)))),
    Function(f"{_F}.logsigmoid", (3, 3), lambda x: -np.logaddexp(0, -x)),
    Function(
        f"{_F}.mish", (6, 6), lambda x: x * np.tanh(np.logaddexp(0, x)), floor=lambda form, x: -x * form.tiny
    ),
    Function(f"{_F}.softsign", (1.5, 1.5), lambda x: x / (1 + abs(x))),
    Function(f"{_F}.tanhshrink", (3.5, 3.5), lambda x: x - np.tanh(x), floor=_magnitude),
    Function(f"{_F}.hardsigmoid", (1.5, 1.5), lambda x: np.clip(x + 3, 0, 6) / 6),
    Function(
        f"{_F}.hardswish",
        (2.5, 2.5),
        lambda x: x * np.clip(x + 3, 0, 6) / 6,
        like_pytorch=lambda form, x: x > form.max / 6,
    ),
) | {
    'gelu(x, "tanh")': Function(
        f"{_F}.gelu", (2, 2), _tanh_gelu, form=_with(approximate="tanh"), floor=_magnitude
    ),
    "polygamma(1, x)": _polygamma(1, (8, 16), domain=lambda _, x: ~(x < 0)),
    "polygamma(2, x)": _polygamma(2, (0.51, 16), floor=lambda _, x: 16 * (x < 0), domain=_are_finite),
    "mvlgamma(x, 3)": Function(
        "mvlgamma", (10, 10), _mvlgamma, points=_MPMATH, form=_with(p=3), domain=lambda _, x: x > 1
    ),
}


def _are_moderate(form, *parts):
    """Products and quotients of these neither overflow on the way nor lose bits to underflow."""
    sizes = np.hypot(parts[::2], parts[1::2])
    return ((sizes > 2 * form.tiny**0.5) & (sizes < form.max**0.5 / 2)).all(axis=0)


def _complex(path, bounds, formula, operands=inputs.pairs, domain=_are_finite):
    def of_parts(*parts):
        return formula(*[parts[at] + 1j * parts[at + 1] for at in range(0, len(parts), 2)])

    return Function(path, bounds, of_parts, operands, has_halves=False, form=_of_complex, domain=domain)


COMPLEX = {
    "z * w": _complex("mul", (2, 2), np.multiply, inputs.two_pairs, _are_moderate),
    "z / w": _complex("div", (5, 5), np.divide, inputs.two_pairs, _are_moderate),
    "abs(z)": _complex("abs", (0.51, 1.5), abs),
    "angle(z)": _complex("angle", (2, 2), np.angle),
    "sgn(z)": _complex("sgn", (2.5, 3.5), lambda z: z / abs(z), domain=_are_moderate),
    "exp(z)": _complex("exp", (5, 5), np.exp),
    "polar": Function(
        "polar", (3, 3), lambda r, t: r * np.exp(1j * t), inputs.pairs, has_halves=False, domain=_are_finite
    ),
}

FUNCTIONS = ELEMENTARY | SPECIAL | FORMULAS | COMPLEX
