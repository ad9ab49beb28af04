"""The sample table's rows for statistics, norms, distances and calculus."""

import math

from samples_families import CUBE, FLOAT64, MATRIX, POINT, REPEATED_DIMS
from samples_kit import Composite, Sample, T
from samples_products import COMPOSITE_PRODUCTS

S = Sample
EMPTY, STRIDED = T((0, 3)), T((3, 4, 5), "transposed")
FOLDS = [S(MATRIX, 1), S(STRIDED, (0, 2), keepdim=True), S(MATRIX), S(POINT), S(EMPTY, 1)]

MOMENTS = [
    *[
        Composite(
            name, [*FOLDS, S(MATRIX, 0, correction=2)], REPEATED_DIMS, ulps=8, floor=2, lacks_complex=True
        )
        for name in ("var_mean", "std_mean")
    ],
]

NORMS = [
    Composite(
        "linalg.vector_norm",
        [
            S(MATRIX, 2, 1),
            *[S(STRIDED, order, (0, 2), True) for order in (0, 1, -1.5, math.inf)],
            S(T((2, 3), values=[0]), 3),
            S(POINT),
            S(EMPTY, 2, 0),
            S(MATRIX, dtype=FLOAT64),
        ],
        [S(MATRIX, 2, (0, 0)), S(MATRIX, "fro"), S(EMPTY, -1, 0)],
        ulps=8,
    ),
    Composite(
        "linalg.matrix_norm",
        [S(CUBE), S(CUBE, 1), S(STRIDED, -math.inf, (2, 0), True), S(EMPTY, 1), S(EMPTY, math.inf)],
        [S(T((3,))), S(MATRIX, 3), S(MATRIX, "max"), S(CUBE, 1, (0, 0)), S(CUBE, 1, (0,))],
        ulps=8,
        half_ulps=2,
    ),
    Composite(
        "linalg.norm",
        [S(CUBE, None, 1), S(CUBE), S(MATRIX, 1), S(MATRIX, 1, 0), S(CUBE, "fro", (0, 2), True)],
        [S(CUBE, 1), S(CUBE, 2, (0, 1, 2)), S(T((3,)), "fro")],
        ulps=8,
        half_ulps=2,
    ),
]

STATISTICS = [*MOMENTS, *NORMS, *COMPOSITE_PRODUCTS]
