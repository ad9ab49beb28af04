"""The sample table's rows for reductions, normalisations and products."""

import math

import numpy as np

from samples_families import (
    BAD_DIMS,
    BOOL,
    CUBE,
    FLOAT64,
    IMAGE,
    INT32,
    MATRIX,
    POINT,
    REPEATED_DIMS,
    folds_no_dims,
    laid_out,
    reduction,
    rows,
)
from samples_kit import INTEGERS, LAYOUTS, WIDTHS, Row, Sample, T

S = Sample


def total(name, numpy, *extra, **options):
    return Row(
        name,
        [*reduction(), *extra],
        REPEATED_DIMS,
        numpy,
        **{"ulps": 8, "floor": 16, "numpy_differs": folds_no_dims, **options},
    )


def extreme(name, numpy, *extra, several=False, **options):
    samples = [*reduction(values="sprinkled", several=several), *extra]
    return Row(
        name, samples, REPEATED_DIMS if several else BAD_DIMS, numpy, numpy_differs=folds_no_dims, **options
    )


def product(name, shapes, errors, numpy=np.matmul, **options):
    samples = [S(*map(T, each)) for each in shapes]
    samples += [S(*[T(shape, layout) for shape in shapes[0]]) for layout in LAYOUTS[1:]]
    errors = [S(*map(T, each)) for each in errors]
    return Row(name, samples, errors, numpy, **{"ulps": 8, "floor": 32, "refuses": ["bool"], **options})


REDUCTIONS = [
    total(
        "sum",
        np.sum,
        S(MATRIX, 1, dtype=FLOAT64),
        S(MATRIX, dtype=INT32),
        S(MATRIX, 0, dtype=BOOL),
        signed_zeros=False,
    ),
    total("mean", np.mean, S(MATRIX, 1, dtype=FLOAT64), S(MATRIX, dtype=INT32), floor=2),
    Row(
        "prod",
        [*reduction(values=[1, -2, 0.5, 1, 1, 1, -1], several=False), S(MATRIX, 0, dtype=FLOAT64)],
        [*BAD_DIMS, S(CUBE, (0, 1))],
        np.prod,
        ulps=4,
    ),
    extreme("amax", np.amax, several=True),
    extreme("amin", np.amin, several=True),
    extreme("argmax", np.argmax, S(T((5, 17), "transposed", "few")), S(CUBE, keepdim=True)),
    extreme("argmin", np.argmin, S(T((5, 17), "transposed", "few")), S(CUBE, keepdim=True)),
    extreme("max", None, S(MATRIX, T((17,))), S(MATRIX, other=POINT)),
    extreme("min", None, S(MATRIX, T((17,))), S(MATRIX, other=POINT)),
    Row("any", reduction(values=[0] * 40 + [math.pi]), REPEATED_DIMS, np.any),
    Row("all", reduction(values=[1] * 40 + [0]), REPEATED_DIMS, np.all),
    Row(
        "count_nonzero",
        [sample for sample in reduction(values="sprinkled") if not sample.kwargs],
        REPEATED_DIMS,
        np.count_nonzero,
        numpy_differs=folds_no_dims,
    ),
    *[
        total(
            name,
            None,
            S(MATRIX, False),
            S(MATRIX, 1, False, True),
            S(MATRIX, 0, correction=2.5),
            S(MATRIX, 0, correction=9),
            floor=0,
        )
        for name in ("var", "std")
    ],
    Row(
        "logsumexp",
        [
            *rows(),
            S(CUBE, (0, 2), True),
            S(T((3, 4), values=[-math.inf]), 1),
            S(T((3, 4), values=[100, 99]), 1),
        ],
        REPEATED_DIMS,
        ulps=4,
        half_ulps=2,
        floor=2,
    ),
    Row(
        "norm",
        [
            S(MATRIX),
            *[S(x, p, 1) for p in (0, 1, 2, 3, -1.5, math.inf, -math.inf) for x in (MATRIX, T((3, 0)))],
            *laid_out((3, 4, 17), dim=(0, 2), keepdim=True),
            S(POINT),
            S(MATRIX, dtype=FLOAT64),
        ],
        [S(MATRIX, "max"), S(MATRIX, 2, (0, 0))],
        ulps=8,
    ),
]

NORMALIZATION = [
    *[
        Row(
            f"{prefix}{name}",
            [*rows(), S(MATRIX, 1, dtype=FLOAT64)][: 2 if prefix else None],
            BAD_DIMS[:4],
            refuses=(*INTEGERS, "bool"),
            **tolerance,
        )
        for name, tolerance in (("softmax", {"ulps": 8}), ("log_softmax", {"ulps": 4, "floor": 2}))
        for prefix in ("", "nn.functional.")
    ],
    Row(
        "nn.functional.layer_norm",
        [
            *[S(T((3, width)), (width,), T((width,)), T((width,))) for width in WIDTHS[:0:-1]],
            *laid_out((3, 4, 17), (4, 17), eps=0.1),
            S(MATRIX, [17], None, T((17,))),
            S(MATRIX, (17,), T((17,), dtype="float32")),
            S(T((0, 3)), (3,)),
            S(T((3, 0)), (0,)),
            S(IMAGE, (5,)),
        ],
        [S(MATRIX, (5,)), S(MATRIX, ()), S(MATRIX, (17,), T((5,))), S(MATRIX, (1, 5, 17))],
        ulps=8,
        floor=4,
    ),
    Row(
        "nn.functional.rms_norm",
        [
            *[S(T((3, width)), (width,), T((width,))) for width in WIDTHS[::-1]],
            *laid_out((3, 4, 17), (4, 17), eps=0.1),
            S(T((3, 4), values=[1e-4, 0]), (4,)),
            S(T((0, 3)), (3,)),
            S(IMAGE, (5,)),
        ],
        [S(MATRIX, (5,)), S(MATRIX, (17,), T((5,)))],
        ulps=8,
    ),
    Row(
        "nn.functional.normalize",
        [*laid_out((5, 17)), S(MATRIX, 1, 0), S(CUBE, 3, (0, 2)), S(T((2, 3), values=[0]))],
        [S(T((3,), dtype="float32"))],
        ulps=8,
        half_ulps=2,
    ),
]

PRODUCTS = [
    product(
        "matmul",
        [
            ((7, 33), (33, 17)),
            *[((width, 9), (9, width)) for width in WIDTHS],
            *[((3, width), (width, 5)) for width in WIDTHS],
            ((9,), (9,)),
            ((9,), (9, 17)),
            ((17, 9), (9,)),
            ((2, 3, 9), (9,)),
            ((9,), (2, 9, 3)),
            ((2, 3, 9), (9, 4)),
            ((3, 9), (2, 9, 4)),
            ((2, 1, 3, 9), (4, 9, 5)),
            ((3, 0), (0, 2)),
            ((0, 3), (3, 2)),
            ((0, 2, 3), (3, 2)),
        ],
        [((3, 4), (5, 3)), ((), (3,)), ((2, 3, 4), (3, 4, 5)), ((3,), (4,))],
        operators=("matmul",),
    ),
    product("mm", [((7, 33), (33, 17)), ((1, 3), (3, 1))], [((3,), (3, 3)), ((2, 3), (2, 3))]),
    product("bmm", [((2, 7, 9), (2, 9, 17))], [((1, 3, 4), (2, 4, 5)), ((3, 4), (4, 5))]),
    product("mv", [((17, 33), (33,)), ((3, 0), (0,))], [((3, 4), (4, 1)), ((3, 4), (3,))]),
    product("dot", [((width,), (width,)) for width in WIDTHS[::-1]], [((3,), (4,)), ((3, 3), (3,))]),
    product("outer", [((5,), (17,)), ((0,), (3,))], [((3, 1), (3,))], np.outer, ulps=0, refuses=()),
    Row(
        "addmm",
        [
            *laid_out((5, 17), T((5, 9)), T((9, 17))),
            S(T((17,)), T((5, 9)), T((9, 17)), beta=2, alpha=-3),
            S(T((17,), values="special"), T((5, 9)), T((9, 17)), beta=0),
            S(POINT, T((5, 0)), T((0, 17))),
        ],
        [
            S(T((3,)), T((5, 9)), T((9, 17))),
            S(T((2, 5, 17)), T((5, 9)), T((9, 17))),
            S(POINT, T((9,)), T((9, 17))),
        ],
        ulps=8,
        floor=32,
    ),
    product(
        "nn.functional.linear",
        [
            ((2, 3, 9), (17, 9), (17,)),
            ((5, 9), (17, 9)),
            ((9,), (17, 9), (17,)),
            ((5, 9), (9,)),
            ((0, 9), (17, 9), (17,)),
        ],
        [((5, 9), (9, 17)), ((5, 9), (17, 9), (3,)), ((), (3, 1))],
        None,
    ),
]
