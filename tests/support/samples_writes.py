"""The sample table's rows for indexed writes, masks and running totals."""

import numpy as np

from samples_families import BAD_DIMS, CUBE, FLOAT64, INT32, MASK, MATRIX, POINT, laid_out, positions, rows
from samples_kit import LAYOUTS, WIDTHS, Row, Sample, T

S = Sample
FLOAT_POSITIONS = T((1, 1), dtype="float32")
REPEATING, DISTINCT = positions((6,), [3, 0, 3]), positions((3,), [3, 0, 1])


def mask(*shape, layout="contiguous", values="random"):
    return T(shape, layout, values, "bool")


def few(*shape, layout="contiguous"):
    """Values whose sums are exact in any order."""
    return T(shape, layout, "few")


def scatters(*extra):
    return [
        S(few(3, 4, 5), 1, positions((2, 17, 5), [3, 0, 1]), few(3, 17, 6)),
        *laid_out(
            (5, 17), -1, positions((5, 3), [16, 2], "int32", "transposed"), few(5, 3, layout="stepped")
        ),
        S(POINT, 0, positions((3,), [0]), few(4)),
        S(T((3,)), 0, positions((), [2]), POINT),
        S(MATRIX, 0, positions((0, 3), [0]), POINT),
        *extra,
    ]


BAD_SCATTERS = [
    *[
        S(MATRIX, 0, index, T((1, 18)))
        for index in (
            positions((1, 1), [5]),
            positions((1, 1), [-1]),
            positions((1, 18), [0]),
            FLOAT_POSITIONS,
        )
    ],
    S(MATRIX, 0, positions((2, 2), [0]), T((1, 2))),
    S(MATRIX, 0, positions((1, 1), [0]), T((1, 1), dtype="int8")),
    S(MATRIX, 2, positions((1, 1), [0]), MATRIX),
]
BAD_SLICES = [
    S(T((3,)), 0, positions((1,), [3]), T((1,))),
    S(T((3,)), 0, positions((1,), [-1]), T((1,))),
    S(T((3,)), 0, positions((2,), [0]), T((1,))),
    S(T((3,)), 0, positions((1, 1), [0]), T((1,))),
    S(T((3,)), 0, positions((1,), [0]), T((1,), dtype="int8")),
    S(MATRIX, 0, positions((1,), [0]), T((1, 3))),
]
EDGE_SLICES = [
    S(POINT, 0, positions((1,), [0]), POINT),
    S(CUBE, 0, positions((), [2]), few(1, 4, 5)),
    S(CUBE, 2, positions((0,), [0]), T((3, 4, 0))),
]

INDEXED_WRITES = [
    Row(
        "index_put",
        [
            S(few(5, 17), (REPEATING,), few(6, 17), True),
            *laid_out((5, 17), (positions((2, 1), [4, -2]), DISTINCT), T((3,))),
            S(MATRIX, [DISTINCT], POINT),
            S(MATRIX, (positions((), [2]),), few(17), accumulate=True),
            S(MATRIX, (MASK,), few(), True),
            S(MATRIX, (mask(5, values=[1, 0]),), few(3, 17), True),
            S(MATRIX, (mask(5, values=[1, 0]), DISTINCT), T((3,))),
        ],
        [
            S(MATRIX, (positions((1,), [5]),), POINT),
            S(MATRIX, (DISTINCT,), T((3,))),
            S(MATRIX, (DISTINCT,), T((17,), dtype="int8")),
            S(MATRIX, (DISTINCT,) * 3, POINT),
            S(MATRIX, (FLOAT_POSITIONS,), POINT),
            S(MATRIX, (DISTINCT,), 1.0),
        ],
    ),
    Row(
        "scatter",
        scatters(
            S(MATRIX, 1, positions((5, 2), [3, 9]), 2.5),
            S(MATRIX, 1, positions((5, 2), [3, 9]), value=300),
            S(few(5, 17), 1, positions((5, 2), [3]), 2, reduce="add"),
        ),
        [*BAD_SCATTERS, S(MATRIX, 0, positions((1, 1), [0]), 1, reduce="most")],
    ),
    Row("scatter_add", scatters(), BAD_SCATTERS, ulps=2, floor=4),
    Row(
        "index_add",
        [
            S(few(3, 4, 5), 1, REPEATING, few(3, 6, 5)),
            *laid_out((5, 17), 0, DISTINCT, few(3, 17, layout="transposed"), alpha=2),
            *[S(few(17), 0, positions((width,), [16, 2, 5], "int32"), few(width)) for width in WIDTHS],
            *EDGE_SLICES,
        ],
        BAD_SLICES,
    ),
    Row(
        "index_copy",
        [S(CUBE, 1, DISTINCT, T((3, 3, 5))), *laid_out((5, 17), -1, DISTINCT, T((5, 3))), *EDGE_SLICES],
        BAD_SLICES,
    ),
    Row(
        "index_fill",
        [
            *laid_out((3, 4, 5), 1, positions((3,), [-1, 0, 3]), 2.5),
            S(MATRIX, 0, positions((), [2]), T((), values=[3], dtype="int8")),
            S(MATRIX, 0, DISTINCT, 300),
            S(POINT, 0, positions((2,), [0]), 1),
        ],
        [S(MATRIX, 0, positions((1,), [5]), 1), S(MATRIX, 0, DISTINCT, T((1,))), S(MATRIX, 0, [0], 1)],
    ),
]

MASKS = [
    Row(
        "masked_scatter",
        [
            S(MATRIX, MASK, T((9, 8), "transposed")),
            *laid_out((5, 17), mask(17), T((85,))),
            *[S(T((width,)), mask(width), T((width,), "stepped")) for width in WIDTHS],
            S(T((17,)), MASK, MATRIX),
            S(POINT, mask(values=[1]), POINT),
            S(T((0, 3)), mask(3), T((0,))),
            S(MATRIX, mask(1, values=[0]), T((0,))),
        ],
        [
            S(MATRIX, MASK, T((3,))),
            S(MATRIX, mask(3), MATRIX),
            S(MATRIX, MASK, T((85,), dtype="int8")),
            S(MATRIX, T((17,), dtype="int32"), MATRIX),
            S(MATRIX, MASK, 1),
        ],
    ),
    Row(
        "masked_select",
        [
            *laid_out((5, 17), MASK),
            *[S(T((width,)), mask(width)) for width in WIDTHS],
            S(T((17,)), mask(5, 1)),
            S(POINT, mask(values=[1])),
            S(POINT, mask(values=[0])),
            S(T((0, 3)), mask(3)),
        ],
        [S(MATRIX, mask(3)), S(MATRIX, T((17,), dtype="int32")), S(MATRIX, True)],
    ),
    Row(
        "nonzero",
        [
            S(x, **options)
            for x in (
                *[T((3, 4, 5), layout, "sprinkled") for layout in LAYOUTS],
                T((33,), values="special"),
                T((), values=[1]),
                T((), values=[0]),
                T((0, 3)),
                T((2, 3), values=[0]),
            )
            for options in ({}, {"as_tuple": True})
        ],
        [S([1.0])],
        np.argwhere,
    ),
]

CUMULATIVE = [
    Row(
        name,
        [*rows(), S(MATRIX, 0, dtype=FLOAT64), S(MATRIX, axis=1, dtype=INT32)],
        BAD_DIMS,
        ulps=ulps,
        floor=floor,
    )
    for name, ulps, floor in (("cumsum", 4, 16), ("cumprod", 16, 0))
]
