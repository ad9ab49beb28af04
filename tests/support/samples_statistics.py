"""The sample table's rows for statistics, norms, distances and calculus."""

import math

from samples_families import BAD_DIMS, CUBE, FLOAT64, MATRIX, POINT, REPEATED_DIMS
from samples_kit import Composite, Sample, T
from samples_products import COMPOSITE_PRODUCTS, shapes

S = Sample
EMPTY, STRIDED = T((0, 3)), T((3, 4, 5), "transposed")
FOLDS = [S(MATRIX, 1), S(STRIDED, (0, 2), keepdim=True), S(MATRIX), S(POINT), S(EMPTY, 1)]

HOLED = T((9, 17), values="sprinkled")
COUNTS = T((17,), values=[1, 0, 3], dtype="int64")
CANCELLING = {"ulps": 8, "floor": 16, "half_ulps": 2}

MOMENTS = [
    *[
        Composite(
            name, [*FOLDS, S(MATRIX, 0, correction=2)], REPEATED_DIMS, ulps=8, floor=2, lacks_complex=True
        )
        for name in ("var_mean", "std_mean")
    ],
    Composite(
        "cov",
        [
            S(MATRIX),
            S(T((9,)), correction=0),
            S(MATRIX, fweights=COUNTS),
            S(MATRIX, fweights=COUNTS, aweights=T((17,), values=[0.5, 1, 2], dtype="float32")),
        ],
        [
            S(CUBE),
            S(MATRIX, fweights=T((17,), dtype="float32")),
            S(MATRIX, aweights=COUNTS),
            S(T((5, 3)), fweights=COUNTS),
        ],
        **CANCELLING,
        lacks_complex=True,
    ),
    Composite("corrcoef", [S(MATRIX), S(T((9,)))], [S(CUBE)], **CANCELLING, lacks_complex=True),
]

TOTALS = [
    *[
        Composite(
            name,
            [
                S(HOLED, 1),
                *FOLDS,
                S(HOLED, 0, dtype=FLOAT64),
                S(T((2, 3), values=[math.nan], dtype="float32"), 0),
            ],
            REPEATED_DIMS,
            **CANCELLING,
        )
        for name in ("nansum", "nanmean")
    ],
    Composite(
        "aminmax",
        [S(HOLED, dim=1), S(MATRIX), S(STRIDED, dim=0, keepdim=True), S(POINT, dim=0), S(EMPTY, dim=1)],
        [S(EMPTY), S(EMPTY, dim=0), S(MATRIX, dim=2), S(CUBE, dim=(0, 1))],
    ),
    Composite(
        "Tensor.sum_to_size",
        [S(CUBE, 4, 1), S(CUBE, (3, 4, 5)), S(STRIDED, (1, 4, 1)), S(MATRIX, ())],
        [S(MATRIX, 5), S(MATRIX, (1, 5, 17))],
        **CANCELLING,
    ),
]

ALONG = [S(HOLED, 1), S(STRIDED, 1), S(T((4, 9), "stepped", "few"), 0), S(POINT, 0), S(EMPTY, 0), S(EMPTY, 1)]
RUNNING = [
    Composite("cummax", ALONG, BAD_DIMS),
    Composite("cummin", ALONG, BAD_DIMS),
    Composite(
        "logcumsumexp",
        [*ALONG, S(T((2, 5), values=[-math.inf, -math.inf, 100, 99, math.inf], dtype="float32"), 1)],
        BAD_DIMS,
        ulps=4,
        floor=2,
        lacks_complex=True,
    ),
]

COORDINATES = T((5,), values=[0, 1, 3, 4, 8])
INTEGRALS = [S(CUBE), S(CUBE, COORDINATES), S(CUBE, T((4, 5)), dim=1), S(MATRIX, dx=3, dim=0), S(EMPTY)]
CALCULUS = [
    Composite(
        "diff",
        [S(MATRIX), S(CUBE, 2, 0), S(CUBE, 0), S(CUBE, 9), S(MATRIX, prepend=T((5, 2)), append=T((5, 1)))],
        [S(POINT), S(MATRIX, -1), S(MATRIX, 1, 2), S(MATRIX, prepend=T((4, 2)))],
        half_ulps=2,
    ),
    Composite(
        "gradient",
        [
            S(MATRIX, dim=1),
            S(CUBE, spacing=2, edge_order=2),
            S(CUBE, spacing=[0.5, 4], dim=(2, 0)),
            *[S(CUBE, spacing=[COORDINATES], dim=[2], edge_order=order) for order in (1, 2)],
        ],
        [
            S(T((1, 3))),
            S(T((2,)), edge_order=2),
            S(MATRIX, edge_order=3),
            S(MATRIX, spacing=[1]),
            S(MATRIX, spacing=[COORDINATES], dim=[1]),
        ],
        **CANCELLING,
    ),
    *[
        Composite(name, INTEGRALS, [S(POINT), S(MATRIX, COORDINATES), S(MATRIX, dim=2)], **CANCELLING)
        for name in ("trapezoid", "cumulative_trapezoid")
    ],
]

HALVES = ("float16", "bfloat16")
MEASURED = {"ulps": 8, "half_ulps": 2, "lacks_complex": True}
DISTANCES = [
    Composite(
        "dist",
        [S(MATRIX, MATRIX), *[S(CUBE, T((4, 1)), p) for p in (0, 1.5, -math.inf)]],
        [S(MATRIX, CUBE)],
        **MEASURED,
    ),
    Composite(
        "cdist",
        shapes(
            ((2, 5, 3), (4, 3)),
            *[((5, 3), (4, 3), p) for p in (0, 1, 3, math.inf)],
            ((5, 0), (4, 0), math.inf),
            ((0, 3), (4, 3)),
            ((26, 9), (4, 9)),
        ),
        shapes(((3,), (4, 3)), ((5, 3), (4, 2)), ((5, 3), (4, 3), -1), ((5, 3), (4, 3), 2, "fast")),
        **MEASURED,
        refuses=HALVES,
    ),
    Composite(
        "renorm",
        [S(MATRIX, 2, 0, 8), S(STRIDED, 1, -1, 0.5), S(CUBE, math.inf, 1, 3), S(EMPTY, 2, 0, 1)],
        [S(T((3,)), 2, 0, 1), S(MATRIX, 0, 0, 1), S(MATRIX, 2, 0, -1), S(MATRIX, 2, 2, 1)],
        **MEASURED,
    ),
    Composite(
        "nn.functional.cosine_similarity",
        [S(MATRIX, MATRIX), S(CUBE, T((4, 1)), 2), S(T((2, 3), values=[0]), T((3,))), S(CUBE, CUBE, 0, 2.0)],
        [S(MATRIX, CUBE), S(MATRIX, MATRIX, 2), S(MATRIX, MATRIX, 1, -1.0)],
        **MEASURED,
        floor=1,
    ),
    Composite(
        "nn.functional.pairwise_distance",
        [S(MATRIX, MATRIX), S(CUBE, T((5,)), 1, 0.5, True), S(T((3,)), T((3,)), -math.inf)],
        [S(MATRIX, CUBE)],
        **MEASURED,
    ),
    Composite(
        "nn.functional.pdist",
        [*shapes(((5, 3),), ((70, 2), 1), ((4, 3), math.inf), ((3, 0),)), S(T((1, 3), dtype="float32"))],
        shapes(((3,),), ((4, 3), -1)),
        **MEASURED,
        refuses=HALVES,
    ),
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
        [
            S(CUBE),
            S(CUBE, 1),
            S(STRIDED, -math.inf, (2, 0), True),
            S(EMPTY, 1),
            S(EMPTY, math.inf),
            S(STRIDED, "nuc", (2, 0), True),
            S(EMPTY, 2),
        ],
        [S(T((3,))), S(MATRIX, 3), S(MATRIX, "max"), S(EMPTY, -2), S(CUBE, 1, (0, 0)), S(CUBE, 1, (0,))],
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

STATISTICS = [*MOMENTS, *TOTALS, *RUNNING, *CALCULUS, *DISTANCES, *NORMS, *COMPOSITE_PRODUCTS]
