"""A small share of `make accuracy`, and checks of the sweep itself and of the page that reports it."""

import re
from operator import attrgetter
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest

import lazyt
from accuracy import references, search
from accuracy.functions import COMPLEX, FORMULAS, FUNCTIONS, HALF_BOUND, Function
from accuracy.inputs import FLOAT16, FLOAT32, FLOAT64
from lazyt._ops import bessel, functions, gamma, logarithms, normal
from samples_gpu import TAKES_EVERY_SAMPLE

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.skipif(not search.HAS_LONG_DOUBLE, reason="long double is no wider than float64 here"),
]


@pytest.mark.parametrize(("number", "name"), list(enumerate(FORMULAS | COMPLEX)))
def test_a_formula_is_within_its_bound(number, name):
    function = FUNCTIONS[name]
    for form in [FLOAT32, FLOAT64] if TAKES_EVERY_SAMPLE else [(FLOAT32, FLOAT64)[number % 2]]:
        operands = search.with_special_values(form, search.sample(function, form, function.points // 256))
        error, place = search.worst_of(function, form, operands)
        assert error <= function.bounds[form is FLOAT64], place


def test_an_error_is_counted_in_places_of_the_exact_result():
    least, inf, nan = 2.0**-149, np.inf, np.nan
    cases = [(1 + 2**-23, 1, 1), (1, 1 - 2**-24, 1), (0, 3 * least, 3), (inf, 1e39, 0), (inf, FLOAT32.max, 1)]
    cases += [(nan, nan, 0), (nan, 1, inf), (1, nan, inf), (-inf, inf, inf), (FLOAT32.max, inf, inf)]
    actual, exact, expected = np.array(cases).T
    np.testing.assert_array_equal(search.ulp_errors(actual, exact, FLOAT32), expected)


@pytest.mark.parametrize(("form", "place", "size"), [(FLOAT32, 2**-23, 2**-17), (FLOAT16, 2**-10, 2**-9)])
def test_the_search_finds_a_planted_error(form, place, size):
    def with_a_bump(_, library, x):
        is_faulty = x.dtype != library.float64
        return x + library.where((x > 1.5) & (x < 1.51), size * is_faulty, 0.0).to(x.dtype)

    planted = Function("clone", (0, 0), np.copy, points=256, form=with_a_bump)
    error, (where,) = search.greatest_error(planted, form, stride=1 << 16)
    assert (error, 1.5 < where < 1.51) == (size / place, True)


@pytest.mark.parametrize(
    ("reference", "in_mpmath", "points"),
    [
        (references.erfcx, lambda x: mp.erfc(x) * mp.exp(x * x), [[-20.1], [0.3], [1.3], [1e5]]),
        (references.erfinv, mp.erfinv, [[1e-9], [-0.4], [0.6], [1 - 2**-50]]),
        (references.zeta, mp.zeta, [[1.01, 0.3], [7.5, 100.1], [60, 1.5], [3, -4.3], [3, -50.3]]),
        (references.igammac, lambda a, x: mp.gammainc(a, x, regularized=True), [[0.1, 3], [2e6, 2.01e6]]),
        (references.SCALED_K[1], lambda x: mp.besselk(1, x) * mp.exp(x), [[1e-30], [0.7], [1e9]]),
    ],
    ids=["erfcx", "erfinv", "zeta", "igammac", "k1e"],
)
def test_the_references_agree_with_mpmath(reference, in_mpmath, points):
    with mp.workprec(120):
        expected = np.array([np.longdouble(str(mp.re(in_mpmath(*map(mp.mpf, each))))) for each in points])
    assert search.ulp_errors(reference(*np.array(points, np.longdouble).T), expected, FLOAT64).max() < 0.05


def test_every_math_function_is_measured():
    exact = {"ceil", "fix", "floor", "gcd", "lcm", "nan_to_num", "round", "trunc"}
    others = {"float_power", "log_softmax", "logsumexp", "softmax"}  # `pow` in float64, and reductions
    measured = {attrgetter(function.path)(lazyt) for function in FUNCTIONS.values()}
    for module in (bessel, functions, gamma, logarithms, normal, lazyt.special):
        assert {name for name in module.__all__ if getattr(module, name) not in measured} <= exact | others


def test_the_docs_state_each_bound_beside_an_error_within_it():
    page = (Path(__file__).parents[2] / "docs/accuracy.md").read_text()
    cell = r" ([\d.]+) \(([\d.]+)\) \|"
    rows = {
        name: [*map(float, rest)] for name, *rest in re.findall(rf"^\| `(.+?)` \|{cell}{cell}", page, re.M)
    }
    assert {name: tuple(row[1::2]) for name, row in rows.items()} == {
        name: function.bounds for name, function in FUNCTIONS.items()
    }
    assert all(row[0] <= row[1] and row[2] <= row[3] for row in rows.values())
    assert f"within {HALF_BOUND} ULP" in page
