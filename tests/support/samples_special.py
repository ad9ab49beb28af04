"""The sample table's rows for the rarer elementwise operations and for `lazyt.special`."""

import math
from dataclasses import replace

from samples_families import MATRIX, MISMATCHED, NOT_A_TENSOR, POINT
from samples_kit import Composite, Sample, T

S = Sample
EDGES = T((16,), values="special")
PROBABILITIES = T((17,), values=[0, 1e-30, 1e-6, 0.01, 0.3, 0.5, 0.6, 0.99, 0.999999, 1, -0.5, 2, math.nan])
# These avoid the places where PyTorch loses digits, which test_special_functions.py compares with mpmath.
SHAPES = (0, 0.1, 0.5, 1, 3, 10, 18)
WAVES = T((16,), values=[0, -0.0, 1, -1, 0.5, 1.5, 1e-3, -30, 100])
POSITIVE = T((9,), values=[0.1, 0.5, 1, 1.5, 2, 7.5, 9, 30, 100])
PAIRS = [
    S(T((16, 1), values="special"), EDGES),
    S(T((5, 17), "transposed"), T((5, 17), "stepped")),
    S(POINT, POINT),
    S(T((0, 3)), T((3,))),
]
MIXED = S(MATRIX, T((5, 1), dtype="int16"))


def single(name, *extra, first=EDGES, errors=(), **options):
    samples = [S(first), S(T((5, 17), "transposed")), S(POINT), S(T((0, 3))), *extra]
    return Composite(name, samples, [*NOT_A_TENSOR, *errors], is_elementwise=True, **options)


def routine(name, first=EDGES, **options):
    """One long routine, which is slow to compile for each layout."""
    samples = [S(first), S(T((0, 3)))]
    return Composite(name, samples, NOT_A_TENSOR, is_elementwise=True, **options)


def pair(name, *extra, samples=PAIRS, errors=(), **options):
    return Composite(name, [*samples, *extra], [*MISMATCHED, *errors], is_elementwise=True, **options)


SPECIAL = [
    *[pair(name, MIXED, errors=[S(MATRIX, 1)], signed_zeros=False) for name in ("fmax", "fmin")],
    pair("heaviside", errors=[MIXED]),
    *[pair(name, MIXED, dtypes=("int32",)) for name in ("gcd", "lcm")],
    pair(
        "float_power", S(EDGES, 2), S(EDGES, -0.5), S(2, MATRIX), ulps=4, lacks_complex=True, blames=["pow"]
    ),
    *[single(name) for name in ("frac", "frexp", "signbit", "isposinf", "isneginf", "isreal")],
    single("sgn", first=T((17,), values="few"), ulps=2),
    pair(
        "ldexp",
        S(
            T((3, 1), values=[1e-44, 1.5, 3e38]),
            T((5,), values=[-300, -150, 3, 260, 2**31 - 1], dtype="int32"),
        ),
        ulps=4,
        lacks_complex=True,
    ),
    pair("nextafter", dtypes=("float32", "float16")),
    *[single(name, ulps=1) for name in ("deg2rad", "rad2deg")],
    single("sinc", ulps=4, floor=1e-3, lacks_complex=True),
    *[pair(name, ulps=4, floor=1, lacks_complex=True) for name in ("logaddexp", "logaddexp2")],
    single(
        "logit",
        *[S(PROBABILITIES, eps) for eps in (1e-3, 0.6, -1.0)],
        first=PROBABILITIES,
        errors=[S(MATRIX, "small")],
        ulps=4,
        floor=1,
    ),
    *[pair(name, MIXED, S(0, EDGES), S(EDGES, 2.5), ulps=4) for name in ("xlogy", "special.xlog1py")],
    single("special.entr", ulps=4),
    pair(
        "polar",
        samples=[S(*[replace(x, dtype="float32") for x in sample.args]) for sample in PAIRS[1:]],
        errors=[MIXED],
        ulps=4,
    ),
    *[single(name, first=PROBABILITIES, ulps=8) for name in ("erfinv", "special.ndtri")],
    single("lgamma", ulps=16, floor=1),
    # PyTorch loses digits near the poles.
    single("digamma", first=POSITIVE, ulps=64, floor=8),
    Composite(
        "special.polygamma",
        [S(2, POSITIVE), S(0, POSITIVE), S(1, EDGES), S(3, T((5, 17), "transposed")), S(4, POINT)],
        [S(-1, MATRIX), S(1.5, MATRIX), S(1, "text")],
        ulps=16,
        floor=1,
        is_elementwise=True,
    ),
    *[Composite(f"Tensor.{name}", [S(POSITIVE, 2)], ulps=16) for name in ("polygamma", "polygamma_")],
    Composite(
        "mvlgamma",
        [S(T((17,), values=[2, 2.5, 7, 100]), 3), S(T((5, 17), "transposed", [1, 3.5]), 1), S(T((0, 3)), 2)],
        [S(MATRIX, 0), S(MATRIX, 1.5)],
        ulps=8,
        half_ulps=2,
        floor=1,
    ),
    *[
        pair(name, samples=[S(T((7, 1), values=SHAPES), POSITIVE), PAIRS[1]], ulps=64, floor=1e-3)
        for name in ("igamma", "igammac")
    ],
    pair("special.zeta", S(2, POSITIVE), S(POSITIVE, 2), samples=[S(POSITIVE, POSITIVE), PAIRS[-1]], ulps=8),
    single("special.ndtr", ulps=4, floor=1),
    routine("special.log_ndtr", ulps=32),
    *[routine(name, ulps=16) for name in ("special.i1", "special.i1e", "special.erfcx")],
    single("i0", ulps=16),
    routine("special.i0e", ulps=16, half_ulps=2),  # PyTorch gives 0.992 at 0 in bfloat16
    *[
        routine(f"special.{name}{order}", ulps=16)
        for name in ("modified_bessel_i", "modified_bessel_k", "scaled_modified_bessel_k")
        for order in "01"
    ],
    *[routine(f"special.bessel_{name}", first=WAVES, ulps=16, floor=1) for name in ("j0", "j1", "y0", "y1")],
    single("special.spherical_bessel_j0", ulps=4, floor=1),
    *[single(name) for name in ("conj_physical", "is_conj", "is_neg", "resolve_conj", "resolve_neg")],
]
