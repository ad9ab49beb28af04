"""The routines of the special functions against mpmath. docs/accuracy.md describes the method."""

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np
import pytest
import torch

from elementwise import TARGETS, assert_same_bits, map_of, numpy_type, run
from lazyt.backends.math.routines import ROUTINES
from lazyt.ir import dtypes, ops
from operands import CASES as MAPS
from operands import edge_values, name_of
from samples_gpu import TAKES_EVERY_SAMPLE

SAMPLES = 300 if TAKES_EVERY_SAMPLE else 8  # from each distribution
DTYPES = (dtypes.float32, dtypes.float64)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=name_of)


def spread(rng, real, *landmarks):
    """Positive numbers of every size, everyday ones, and those about the places where a routine changes."""
    info = np.finfo(real)
    nudge = 1 + rng.uniform(-1, 1, 2 * SAMPLES) * 2 ** rng.uniform(-info.nmant, -1, 2 * SAMPLES)
    parts = [
        2 ** rng.uniform(info.minexp - info.nmant, info.maxexp, SAMPLES),
        2 ** rng.uniform(-20, 20, SAMPLES),
        rng.uniform(0, 3, SAMPLES),
        rng.uniform(0, 16, SAMPLES),
        rng.choice(landmarks, 2 * SAMPLES) * nudge,
    ]
    return np.concatenate(parts)


def positive(*landmarks):
    return lambda rng, real: [spread(rng, real, *landmarks)]


def signed(*landmarks):
    return lambda rng, real: [spread(rng, real, *landmarks) * rng.choice([-1, 1], 6 * SAMPLES)]


def off_the_poles(rng, real):
    x = signed(0.5, 1, 1.4616321449683622, 1.5, 2, 2.457, 3, 8)(rng, real)[0].astype(real)
    return [x[(x > 0) | (x != np.round(x))]]


def probabilities(rng, real):
    tail = 2 ** rng.uniform(-np.finfo(real).nmant, 0, 2 * SAMPLES)
    x = spread(rng, real, 0.5, 0.999, 0.0005)
    return [np.concatenate([x[x.astype(real) < 1], 1 - tail, rng.random(SAMPLES)])]


def summands(rng, real):
    a = signed(1)(rng, real)[0]
    return [np.tile(a, 2), np.concatenate([rng.permutation(a), a + rng.normal(0, 10, len(a))])]


def zeta_operands(rng, _):
    s, q = 1 + 2 ** rng.uniform(-10, 5, 2 * SAMPLES), 2 ** rng.uniform(-10, 20, 2 * SAMPLES)
    return [np.append(s, rng.integers(2, 9, SAMPLES)), np.append(q, rng.uniform(-30, 0, SAMPLES))]


def gamma_operands(rng, _):
    a = 2 ** np.append(rng.uniform(-30, 4, 2 * SAMPLES), rng.uniform(-2, 16, 3 * SAMPLES))
    near = abs(a + np.sqrt(a) * rng.normal(0, 1, len(a)) * 2 ** rng.uniform(-4, 4, len(a)))
    return [a, np.where(rng.random(len(a)) < 0.3, 2 ** rng.uniform(-12, 9, len(a)), near)]


def erfcx(x):
    if abs(x) > 1e10:
        return 1 / (x * mp.sqrt(mp.pi)) if x > 0 else mp.inf
    with mp.extraprec(70):
        return mp.erfc(x) * mp.exp(x * x)


def ndtri(p):
    if p > 1e-10:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)))


def digamma(x):
    with mp.extraprec(60):  # mpmath's error is absolute
        return mp.digamma(x)


def zeta(s, q):
    with mp.extraprec(int(s * mp.log(abs(q) + 1, 2))):  # here too
        return mp.zeta(s, q)


def gamma_shares(a, x):
    """P and Q, from a series of positive terms, with enough digits for a Q that does not underflow."""
    if x > a + 40 * mp.sqrt(a) + 800:
        return 1, 0
    with mp.extraprec(100 + int(max(0, 2 * (x - a - a * mp.log(x / a)) * (x > a)))):
        p = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        return p, 1 - p


def scaled_k(order, x):
    """The trapezoid rule converges geometrically for this integral, and is faster than mpmath's series."""
    if not 1 < x < 100:
        return mp.besselk(order, x) * mp.exp(x)
    t = np.arange(1, 250, dtype=np.longdouble) / 32
    total = (np.sum(np.exp(-2 * float(x) * np.sinh(t / 2) ** 2) * np.cosh(order * t)) + 0.5) / 32
    return mp.mpf(str(total))


def envelope(x):
    return (abs(x) > 0.5) / mp.sqrt(abs(x))


class Case(NamedTuple):
    bounds: tuple[float, float]  # the greatest error in ULP, for float32 and float64
    exact: Callable
    operands: Callable
    in_pytorch: str
    floor: Callable = lambda *_: 0  # where terms cancel, a result counts as at least this large


CASES = {
    ops.LOGADDEXP: Case(
        (2, 2),
        lambda a, b: max(a, b) + mp.log1p(mp.exp(-abs(a - b))),
        summands,
        "",
        lambda *_: 1,
    ),
    ops.ERFCX: Case((4, 4), erfcx, signed(4, 9.3, 26.6), "erfcx"),
    ops.ERFINV: Case((4, 8), mp.erfinv, probabilities, "erfinv"),
    ops.NDTRI: Case((4, 8), ndtri, probabilities, "ndtri"),
    ops.LGAMMA: Case((8, 8), lambda x: mp.loggamma(x).real, off_the_poles, "gammaln", lambda x: -x * (x < 0)),
    ops.DIGAMMA: Case((5, 5), digamma, off_the_poles, "digamma", lambda x: (x < 0) * mp.log(3 + abs(x))),
    ops.ZETA: Case((0.51, 16), zeta, zeta_operands, "zeta", lambda s, q: 2**s * (q < 0)),
    ops.IGAMMA: Case((0.51, 2000), lambda a, x: gamma_shares(a, x)[0], gamma_operands, "gammainc"),
    ops.IGAMMAC: Case((0.51, 2000), lambda a, x: gamma_shares(a, x)[1], gamma_operands, "gammaincc"),
}
for n, (i, k, j, y) in enumerate([(ops.I0E, ops.K0E, ops.J0, ops.Y0), (ops.I1E, ops.K1E, ops.J1, ops.Y1)]):
    CASES |= {
        i: Case((8, 8), lambda x, n=n: mp.besseli(n, x) * mp.exp(-abs(x)), signed(10), f"i{n}e"),
        k: Case((4, 4), partial(scaled_k, n), positive(1), f"scaled_modified_bessel_k{n}"),
        j: Case((5, 5), partial(mp.besselj, n), signed(2.405, 3, 3.832), f"bessel_j{n}", envelope),
        y: Case((5, 5), partial(mp.bessely, n), positive(0.894, 2.197, 3), f"bessel_y{n}", envelope),
    }

each_case = pytest.mark.parametrize("op", CASES, ids=str)


@cache
def samples(op, dtype):
    """The operands, each exact result as the sum of two float64s, and the size of its last place."""
    real, case = numpy_type(dtype), CASES[op]
    operands = [each.astype(real) for each in case.operands(np.random.default_rng(0), real)]
    with mp.workprec(80):
        points = [tuple(map(mp.mpf, point)) for point in np.transpose(operands).tolist()]
        exact = [mp.re(case.exact(*point)) for point in points]
        high, low = np.array([(float(each), float(each - float(each))) for each in exact]).T
        sizes = np.maximum(abs(high), [float(case.floor(*point)) for point in points])
    return operands, high, low, np.spacing(sizes.astype(real)).astype(float)


def errors_of(op, dtype, target):
    operands, high, low, last_place = samples(op, dtype)
    actual = run(map_of(op, dtype), *operands, target=target)
    overflows = np.isinf(actual) & (actual == high.astype(actual.dtype))
    return np.where(overflows, 0, np.nan_to_num(abs(actual - high - low) / last_place, nan=np.inf))


@pytest.mark.parametrize(
    ("dtype", "target"), list((product if TAKES_EVERY_SAMPLE else zip)(DTYPES, TARGETS)), ids=name_of
)
@each_case
def test_error_is_within_the_bound(op, dtype, target):
    errors = errors_of(op, dtype, target)
    worst = [operand[errors.argmax()] for operand in samples(op, dtype)[0]]
    assert errors.max() <= CASES[op].bounds[dtype is dtypes.float64], worst


@each_dtype
@each_case
def test_special_values_are_those_of_pytorch(op, dtype):
    values = [0, -0.0, 0.5, 1, 2, -0.5, -1, -2, np.inf, -np.inf, np.nan]
    operands = np.array(list(product(values, repeat=op.arity)), numpy_type(dtype)).T
    if op.arity == 2:  # PyTorch's loops give no thought to these
        operands = operands[:, np.isfinite(operands).all(axis=0) | (op is ops.LOGADDEXP)]
    function = getattr(torch.special, CASES[op].in_pytorch, torch.logaddexp)
    expected = function(*torch.from_numpy(operands)).numpy()
    np.testing.assert_allclose(run(map_of(op, dtype), *operands), expected, 1e-5)


@pytest.mark.parametrize(("op", "dtype"), [pair for pair in MAPS if pair[0] in CASES], ids=name_of)
def test_lanes_do_not_change_a_result(op, dtype):
    specials = np.array(list(product(edge_values(dtype), repeat=op.arity))).T
    operands = np.concatenate([specials, samples(op, dtype)[0]], axis=1)
    alone, together = (run(map_of(op, dtype), *operands, lanes=lanes) for lanes in (1, 8))
    assert_same_bits(together, alone, *operands)


def test_the_docs_state_these_bounds():
    page = (Path(__file__).parents[2] / "docs/accuracy.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| ([\d.]+) \| ([\d.]+) \|.*\|$", page, re.MULTILINE)
    documented = {name: (float(single), float(double)) for name, single, double in rows}
    assert documented == {op.name: case.bounds for op, case in CASES.items()}
    # test_math.py holds the other table to its own bounds.
    assert {*re.findall(r"^\| `(\w+)` \| \d", page, re.MULTILINE)} == {op.name for op in ROUTINES}
