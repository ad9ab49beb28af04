"""The math routines against references of higher precision. docs/accuracy.md describes the method."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from accuracy.functions import ELEMENTARY
from accuracy.inputs import FORMATS
from accuracy.search import HAS_LONG_DOUBLE, ulp_errors
from elementwise import TARGETS, assert_same_bits, map_of, numpy_type, run
from lazyt.ir import dtypes, ops

FUNCTIONS = {op: ELEMENTARY[op.name] for op in ops.ALL if op.name in ELEMENTARY}
SAMPLES = 4000  # from each distribution

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_routine = pytest.mark.parametrize("op", FUNCTIONS, ids=str)
each_dtype = pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.float64], ids=lambda dtype: dtype.name)
each_target = pytest.mark.parametrize("target", TARGETS)


def reference(op, *operands):
    wide = np.float64 if operands[0].dtype == np.float32 else np.longdouble
    if wide is np.longdouble and not HAS_LONG_DOUBLE:
        pytest.skip("this platform's long double is no wider than float64")
    return FUNCTIONS[op].exact(*[operand.astype(wide) for operand in operands])


def special_values(real):
    info = np.finfo(real)
    edges = [info.smallest_subnormal, info.smallest_normal, info.max, np.inf, np.nan]
    values = np.array([0, 0.5, 1, 1.5, 2, 3, 1 / info.eps + 1, 2 / info.eps, *edges], real)
    return np.concatenate([values, -values])


def numbers(rng, real):
    """Every binade, the everyday range, and the places where functions are hard or routines change tack."""
    info = np.finfo(real)
    overflow, underflow = np.log([info.max, info.smallest_subnormal]).tolist()
    landmarks = [0.5, 0.5**0.5, 1, 2**0.5, 2, 4, 2**17, 2**28, 2**40, overflow, overflow + np.log(2)]
    landmarks += [-underflow, (-underflow) ** 0.5, info.maxexp, info.nmant - info.minexp]
    nudge = 1 + rng.uniform(-1, 1, SAMPLES) * 2 ** rng.uniform(-info.nmant, 0, SAMPLES)
    parts = [
        np.frombuffer(rng.bytes(SAMPLES * real.itemsize), real),
        rng.uniform(0, 2, SAMPLES),
        rng.uniform(0, 30, SAMPLES),
        2 ** rng.uniform(-30, 45, SAMPLES),
        2 ** rng.uniform(info.minexp - info.nmant, info.minexp + 2, SAMPLES // 4),
        rng.choice(landmarks, SAMPLES) * nudge,
        np.round(2 ** rng.uniform(0, 42, SAMPLES)) * (np.pi / 2),
        # The floats that come closest to a multiple of pi/2.
        np.array([16367173 * 2.0**72, 6381956970095103 * 2.0**797]),
        # Where a sweep found the greatest errors of log2 and tanh.
        np.array([1.4085165779539988, 1.406178030446088, 0.24151596205458345]),
    ]
    values = np.concatenate([part.astype(real) for part in parts])
    return rng.permutation(np.concatenate([values, -values]))


@cache
def samples(op, dtype):
    rng, real = np.random.default_rng(0), numpy_type(dtype)
    specials = np.array(list(product(special_values(real), repeat=op.arity))).T
    groups = [specials, [numbers(rng, real) for _ in range(op.arity)]]
    if op.arity == 2:
        x = numbers(rng, real)
        groups.append([x, x * rng.uniform(-3, 3, len(x))])
    if op is ops.POW:
        # Random pairs mostly overflow, so aim these at every size of result.
        y = rng.uniform(-1.2, 1.1, len(x)) * np.finfo(real).maxexp / np.log2(abs(x))
        groups += [[abs(x), y], [x, np.round(y)]]
    return [np.concatenate(column).astype(real) for column in zip(*groups, strict=True)]


@cache
def exact_results(op, dtype):
    return reference(op, *samples(op, dtype))


@each_target
@each_dtype
@each_routine
def test_error_is_within_the_bound(op, dtype, target):
    operands = samples(op, dtype)
    actual = run(map_of(op, dtype), *operands, target=target)
    errors = ulp_errors(actual, exact_results(op, dtype), FORMATS[dtype.name])
    worst = errors.argmax()
    assert errors[worst] <= FUNCTIONS[op].bounds[dtype is dtypes.float64], [
        operand[worst] for operand in operands
    ]


@each_target
@each_dtype
@each_routine
def test_special_values_are_exact(op, dtype, target):
    real = numpy_type(dtype)
    operands = np.array(list(product(special_values(real), repeat=op.arity))).T
    exact = reference(op, *operands)
    nearest = exact.astype(real)
    has_special_operand = (~np.isfinite(operands) | (operands == 0)).any(axis=0)
    keep = has_special_operand | ~np.isfinite(nearest) | (nearest == 0) | (nearest == exact)
    actual = run(map_of(op, dtype), *operands, target=target)
    assert_same_bits(actual[keep], nearest[keep], *operands[:, keep])


@each_target
@each_dtype
@each_routine
def test_lanes_do_not_change_a_result(op, dtype, target):
    operands = samples(op, dtype)
    alone, together = (run(map_of(op, dtype), *operands, lanes=lanes, target=target) for lanes in (1, 8))
    assert_same_bits(together, alone, *operands)


@pytest.mark.parametrize("op", [ops.EXP, ops.LOG, ops.SIN, ops.POW, ops.FMOD], ids=str)
@pytest.mark.parametrize("lanes", [2, 16, 64])
def test_other_lane_counts_agree(op, lanes):
    operands, routine = samples(op, dtypes.float32), map_of(op, dtypes.float32)
    assert_same_bits(run(routine, *operands, lanes=lanes), run(routine, *operands), *operands)


@each_target
@each_dtype
def test_results_that_are_whole_numbers_are_exact(dtype, target):
    real = numpy_type(dtype)
    info = np.finfo(real)

    def check(op, expected, *operands):
        operands = [np.array(operand, real) for operand in operands]
        actual = run(map_of(op, dtype), *operands, target=target)
        assert_same_bits(actual, np.array(expected, real), *operands)

    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    check(ops.EXP2, np.ldexp(1.0, exponents), exponents)
    check(ops.LOG2, exponents, np.ldexp(1.0, exponents))
    check(ops.LOG10, range(11), [10**k for k in range(11)])
    powers = [(x**y, x, y) for x in range(-200, 200) for y in range(60) if abs(x**y) <= 2 / info.eps]
    check(ops.POW, *zip(*powers, strict=True))


@each_target
@each_dtype
@pytest.mark.parametrize("op", [ops.SIN, ops.COS, ops.TANH, ops.ERF], ids=str)
def test_bounded_functions_stay_within_one(op, dtype, target):
    assert np.nanmax(abs(run(map_of(op, dtype), *samples(op, dtype), target=target))) == 1
