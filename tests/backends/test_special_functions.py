"""The routines of the special functions against references of higher precision."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
import torch

from accuracy.functions import SPECIAL
from accuracy.inputs import FORMATS
from accuracy.search import HAS_LONG_DOUBLE, ulp_errors
from elementwise import TARGETS, assert_same_bits, map_of, numpy_type, run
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


class Case(NamedTuple):
    name: str  # of the public function
    operands: Callable
    hard: tuple = ()  # operands at which a sweep found the error past its bound


CASES = {
    ops.LOGADDEXP: Case("logaddexp", summands),
    ops.ERFCX: Case("erfcx", signed(4, 9.3, 26.6)),
    ops.ERFINV: Case("erfinv", probabilities),
    ops.NDTRI: Case("ndtri", probabilities, ([0.15888069570064545],)),
    ops.LGAMMA: Case("lgamma", off_the_poles),
    ops.DIGAMMA: Case(
        "digamma", off_the_poles, ([-3.7477047443389893], [-2.7417160495332644], [6.115188121795654])
    ),
    ops.ZETA: Case("zeta", zeta_operands, ([43.73903152105002, 8190.693470120711],)),
    ops.IGAMMA: Case("igamma", gamma_operands, ([20_000.5, 15_300.25], [1e30, 1e30])),
    ops.IGAMMAC: Case("igammac", gamma_operands, ([1023.0111900889275, 2672.443761517278],)),
}
for n, (i, k, j, y) in enumerate([(ops.I0E, ops.K0E, ops.J0, ops.Y0), (ops.I1E, ops.K1E, ops.J1, ops.Y1)]):
    CASES |= {
        i: Case(f"i{n}e", signed(10)),
        k: Case(f"scaled_modified_bessel_k{n}", positive(1), ([0.756965160369873],)),
        j: Case(f"bessel_j{n}", signed(2.405, 3, 3.832)),
        y: Case(f"bessel_y{n}", positive(0.894, 2.197, 3)),
    }

each_case = pytest.mark.parametrize("op", CASES, ids=str)


@cache
def samples(op, dtype):
    real, case = numpy_type(dtype), CASES[op]
    operands = np.column_stack([case.operands(np.random.default_rng(0), real), *case.hard]).astype(real)
    return np.ascontiguousarray(operands[:, np.isfinite(operands).all(axis=0)])


def errors_of(op, dtype, target):
    function, operands, form = SPECIAL[CASES[op].name], samples(op, dtype), FORMATS[dtype.name]
    actual, wide = run(map_of(op, dtype), *operands, target=target), operands.astype(np.longdouble)
    return ulp_errors(
        actual, function.exact(*wide), form, function.floor(form, *wide) if function.floor else 0
    )


@pytest.mark.skipif(not HAS_LONG_DOUBLE, reason="this platform's long double is no wider than float64")
@pytest.mark.parametrize(
    ("dtype", "target"), list((product if TAKES_EVERY_SAMPLE else zip)(DTYPES, TARGETS)), ids=name_of
)
@each_case
def test_error_is_within_the_bound(op, dtype, target):
    errors = errors_of(op, dtype, target)
    worst = [operand[errors.argmax()] for operand in samples(op, dtype)]
    assert errors.max() <= SPECIAL[CASES[op].name].bounds[dtype is dtypes.float64], worst


@each_dtype
@each_case
def test_special_values_are_those_of_pytorch(op, dtype):
    values = [0, -0.0, 0.5, 1, 2, -0.5, -1, -2, np.inf, -np.inf, np.nan]
    operands = np.array(list(product(values, repeat=op.arity)), numpy_type(dtype)).T
    if op.arity == 2:  # PyTorch's loops give no thought to these
        operands = operands[:, np.isfinite(operands).all(axis=0) | (op is ops.LOGADDEXP)]
    expected = SPECIAL[CASES[op].name](torch, *torch.from_numpy(operands)).numpy()
    np.testing.assert_allclose(run(map_of(op, dtype), *operands), expected, 1e-5)


@pytest.mark.parametrize(("op", "dtype"), [pair for pair in MAPS if pair[0] in CASES], ids=name_of)
def test_lanes_do_not_change_a_result(op, dtype):
    specials = np.array(list(product(edge_values(dtype), repeat=op.arity))).T
    operands = np.concatenate([specials, samples(op, dtype)], axis=1)
    alone, together = (run(map_of(op, dtype), *operands, lanes=lanes) for lanes in (1, 8))
    assert_same_bits(together, alone, *operands)
