"""The sample table's rows for elementwise operations."""

import math
from dataclasses import replace

import numpy as np

from samples_families import (
    MASK,
    MATRIX,
    MISMATCHED,
    NOT_A_TENSOR,
    POINT,
    SPECIAL,
    binary,
    laid_out,
    unary,
)
from samples_kit import LAYOUTS, Row, Sample, T

S = Sample
BOTH = ("float32", "int64")
WITH_HALF = ("float32", "float16")


def function(name, numpy=None, ulps=4, **options):
    return Row(name, unary(), NOT_A_TENSOR, numpy, ulps=ulps, **options)


def exact(name, numpy=None, **options):
    return function(name, numpy, ulps=0, **options)


def pair(name, numpy=None, *extra, second="random", numbers=(), errors=(), **options):
    return Row(name, [*binary(second, numbers), *extra], [*MISMATCHED, *errors], numpy, **options)


def division(name, numpy, *extra, **options):
    by_zero = [S(MATRIX, T((17,), values=[1, 0])), S(MATRIX, 0)]
    options = {"dtypes": BOTH, "numbers": (3, -2.5), **options}
    return pair(name, numpy, *by_zero, *extra, second="nonzero", **options)


def comparison(name, numpy):
    return pair(name, numpy, second="few", numbers=(1, 0.5), operators=(name,))


def bitwise(name, numpy, operator):
    return pair(
        f"bitwise_{name}", numpy, S(3, MATRIX), numbers=(3,), dtypes=("int32",), operators=(operator,)
    )


def activation(name, *extra, ulps=4, **options):
    return Row(f"nn.functional.{name}", [*unary(), *extra], ulps=ulps, **options)


def in_place(*args):
    return S(MATRIX, *args, inplace=True)


ARITHMETIC = [
    pair(
        "add",
        np.add,
        S(MATRIX, T((17,)), alpha=2),
        S(MATRIX, 2, alpha=0.5),
        S(2, MATRIX),
        numbers=(2, 0.1, True),
        dtypes=WITH_HALF,
        operators=("add",),
    ),
    pair(
        "sub",
        np.subtract,
        S(MATRIX, T((17,)), alpha=2),
        S(2, MATRIX),
        numbers=(2, 0.1, True),
        dtypes=WITH_HALF,
        operators=("sub",),
    ),
    Row("rsub", [S(MATRIX, 2), S(MATRIX, MATRIX, alpha=2)], MISMATCHED, blames=["sub"]),
    pair("mul", np.multiply, S(0.1, MATRIX), numbers=(300, 0.1, True), dtypes=WITH_HALF, operators=("mul",)),
    pair("true_divide", np.true_divide, numbers=(3, 0.1, 0), dtypes=WITH_HALF),
    division(
        "div",
        None,
        *[
            S(*sample.args, rounding_mode=mode)
            for mode in ("trunc", "floor")
            for sample in binary("nonzero", (-3,))
        ],
        errors=[S(MATRIX, 2, rounding_mode="up")],
        operators=("truediv",),
    ),
    division("floor_divide", np.floor_divide, operators=("floordiv",), half_ulps=0),
    division("remainder", np.remainder, S(7, T((17,), values="nonzero")), operators=("mod",)),
    division("fmod", np.fmod),
    pair(
        "pow",
        lambda a, b: a**b,  # in NumPy 2.2, np.power(-inf, 0.5) is no square root
        S(2, T((5, 17), "transposed", "few")),
        S(0.5, MATRIX),
        numbers=(-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4, 2.5, True),
        ulps=4,
        dtypes=BOTH,
        operators=("pow",),
        numpy_differs=lambda sample: sample.args[1] == -0.5,
    ),
    exact("neg", np.negative, operators=("neg",)),
    exact("positive", np.positive, operators=("pos",)),
    exact("abs", np.abs, operators=("abs",)),
    exact("sign"),
    exact("square", np.square),
    exact("reciprocal"),
    function("rsqrt", ulps=1),
    pair("copysign", np.copysign, numbers=(-1,)),
    pair("minimum", np.minimum, errors=[S(MATRIX, 1)], signed_zeros=False),
    pair("maximum", np.maximum, errors=[S(MATRIX, 1)], signed_zeros=False),
    *[
        Row(
            name,
            [
                *unary(0, 2),
                S(SPECIAL, max=0.5),
                S(SPECIAL, 3, 1),
                S(SPECIAL, math.nan),
                S(MATRIX, T((17,)), T((5, 1))),
                S(MATRIX, 0, 300),
            ],
            [S(MATRIX), S(MATRIX, T((3,))), S(MATRIX, "low")],
            np.clip,
            signed_zeros=False,
            blames=["clamp"],
        )
        for name in ("clamp", "clip")
    ],
    Row("clamp_min", [S(SPECIAL, 1), S(MATRIX, T((17,)))], signed_zeros=False),
    Row("clamp_max", [S(SPECIAL, 1), S(MATRIX, T((17,)))], signed_zeros=False),
    Row(
        "lerp",
        [
            S(MATRIX, MATRIX, T((17,))),
            *[S(MATRIX, T((5, 1)), weight) for weight in (0, 0.3, 0.9, 1)],
            *laid_out((5, 17), MATRIX, POINT),
        ],
        [S(MATRIX, T((3,)), 0.5), S(MATRIX, 1.0, 0.5)],
        ulps=2,
        floor=16,
    ),
    *[
        Row(
            name,
            [S(MATRIX, T((17,)), T((5, 1))), *laid_out((5, 17), MATRIX, POINT, value=1.5)],
            [S(MATRIX, MATRIX, T((3,))), S(MATRIX, MATRIX, 2)],
            ulps=2,
            floor=8,
        )
        for name in ("addcmul", "addcdiv")
    ],
]

FUNCTIONS = [
    function("sqrt", np.sqrt, ulps=1),
    *[
        function(name, getattr(np, name))
        for name in [
            "exp",
            "exp2",
            "expm1",
            "log",
            "log2",
            "log10",
            "log1p",
            "sin",
            "cos",
            "tan",
            "asin",
            "acos",
            "atan",
            "sinh",
            "cosh",
            "tanh",
            "asinh",
            "acosh",
            "atanh",
        ]
    ],
    *[function(name) for name in ("erf", "erfc", "sigmoid")],
    pair("atan2", np.atan2, errors=[S(MATRIX, 1)], ulps=4),
    pair("hypot", np.hypot, ulps=2),
    *[exact(name, getattr(np, name)) for name in ("floor", "ceil", "trunc")],
    Row("round", [*unary(), S(MATRIX, decimals=2), S(SPECIAL, decimals=-1)], NOT_A_TENSOR, np.round),
    Row("nan_to_num", [*unary(), S(SPECIAL, 1.0, 2.0, -3.0), S(SPECIAL, nan=None, neginf=0)], NOT_A_TENSOR),
]

LOGIC = [
    *map(
        comparison,
        ("eq", "ne", "lt", "le", "gt", "ge"),
        (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
    ),
    *[exact(name, getattr(np, name)) for name in ("isnan", "isinf", "isfinite", "logical_not")],
    *[pair(f"logical_{name}", getattr(np, f"logical_{name}"), second="few") for name in ("and", "or", "xor")],
    exact("bitwise_not", np.invert, dtypes=("int32",), operators=("invert",)),
    bitwise("and", np.bitwise_and, "and"),
    bitwise("or", np.bitwise_or, "or"),
    bitwise("xor", np.bitwise_xor, "xor"),
    bitwise("left_shift", np.left_shift, "lshift"),
    bitwise("right_shift", np.right_shift, "rshift"),
    pair(
        "isclose",
        None,
        S(SPECIAL, SPECIAL, equal_nan=True),
        S(MATRIX, MATRIX, 0.5, 1.0),
        errors=[S(MATRIX, MATRIX, -1.0)],
    ),
    Row(
        "allclose",
        [S(MATRIX, MATRIX), S(SPECIAL, SPECIAL), S(SPECIAL, SPECIAL, equal_nan=True), S(T((0,)), POINT)],
        MISMATCHED,
    ),
    Row(
        "equal",
        [
            S(SPECIAL, SPECIAL),
            S(MATRIX, MATRIX),
            S(T((2,), values=[1]), T((1,), values=[1])),
            S(T((2,), values=[1]), T((2,), values=[1], dtype="int8")),
        ],
        [S(MATRIX, 1)],
    ),
    Row(
        "where",
        [
            S(MASK, T((17,), values="special"), T((5, 1))),
            *[S(T((5, 17), layout, dtype="bool"), MATRIX, 2) for layout in LAYOUTS],
            S(MASK, 1, 0.5),
            S(T((5, 17), values="few")),
            S(MASK, -1e9, MATRIX),
            S(MASK, MATRIX, 300),
            S(MASK, MATRIX, T((), dtype="float64")),
            S(T((0, 1), dtype="bool"), POINT, POINT),
        ],
        [S(MASK, MATRIX, T((3,))), S(T((5, 17), dtype="float32"), MATRIX, MATRIX), S(MASK, MATRIX)],
        np.where,
        numpy_differs=lambda sample: len(sample.args) == 1,  # gives a tuple
    ),
    Row("Tensor.where", [S(MATRIX, MASK, 2), S(MATRIX, MASK, T((17,)))]),
    Row(
        "masked_fill",
        [
            S(MATRIX, MASK, 2.5),
            *laid_out((5, 17), T((17,), dtype="bool"), -math.inf),
            S(T((17,)), MASK, 1),
            S(MATRIX, MASK, T((), values=[3], dtype="int64")),
            S(MATRIX, MASK, -1e9),
        ],
        [
            S(MATRIX, T((3,), dtype="bool"), 1),
            S(MATRIX, T((17,), dtype="int32"), 1),
            S(MATRIX, MASK, T((1,))),
            S(MATRIX, MASK, "text"),
        ],
    ),
]

COMPLEX_VIEWS = [
    S(T(shape, layout, dtype="complex64")) for shape in ((5, 17), (), (0, 3)) for layout in LAYOUTS
]
COMPLEX = [
    Row(
        "complex",
        [
            S(*[replace(x, dtype=dtype) for x in sample.args])
            for sample in binary()
            for dtype in ("float32", "float64")
        ],
        [*MISMATCHED, S(MATRIX, T((17,), dtype="float64")), S(*[T((3,), dtype="int32")] * 2)],
    ),
    function("angle", np.angle, numpy_differs=lambda sample: sample.args[0] is SPECIAL),  # at -0.0
    exact("conj", np.conj),
    exact("real", np.real, is_view=True),
    Row("imag", COMPLEX_VIEWS, [S(MATRIX), *NOT_A_TENSOR], is_view=True),
    Row("view_as_real", COMPLEX_VIEWS, [S(MATRIX), *NOT_A_TENSOR], is_view=True),
    Row(
        "view_as_complex",
        [
            S(T(shape, layout, dtype=dtype))
            for shape in ((3, 5, 2), (2,), (0, 2))
            for layout in LAYOUTS
            for dtype in ("float32", "float64")
        ],
        [S(MATRIX), S(POINT), S(T((2,), dtype="int32"))],
        is_view=True,
    ),
    Row("is_complex", [S(MATRIX), *COMPLEX_VIEWS[:1]], NOT_A_TENSOR),
]

ACTIVATIONS = [
    exact("relu", signed_zeros=False),
    activation("relu", in_place(), ulps=0, signed_zeros=False),
    activation("relu6", in_place(), ulps=0, signed_zeros=False),
    activation(
        "hardtanh", S(MATRIX, 0, 2.5), in_place(1, 3), errors=[S(MATRIX, 2, 1)], ulps=0, signed_zeros=False
    ),
    activation("leaky_relu", in_place(0.2), ulps=0),
    activation("elu", in_place(0.3)),
    activation("silu", in_place()),
    activation("mish", in_place(), ulps=8),
    activation("softplus", S(MATRIX, 2, 1.5)),
    # Infinities are left out: whether PyTorch gives NaN for them depends on the kernel that it picks.
    Row(
        "nn.functional.gelu",
        [
            S(x.args[0], approximate=form)
            for form in ("tanh", "none")
            for x in [S(T((33,), values=[0, -30, 100, 6e4, -6e4, math.nan, 1.5, -2])), *unary()[1:]]
        ],
        [S(MATRIX, approximate="fast")],
        ulps=4,
        floor=2,
        signed_zeros=False,
    ),
    Row("nn.functional.sigmoid", [S(MATRIX)], ulps=4),
    Row("nn.functional.tanh", [S(MATRIX)], ulps=4),
]
