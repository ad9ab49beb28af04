"""The sample table's rows for subscripts and for reads at positions."""

import numpy as np

from samples_families import (
    CUBE,
    MATRIX,
    POINT,
    laid_out,
    positions,
    shaped,
)
from samples_kit import LAYOUTS, WIDTHS, Row, Sample, T

S = Sample


ALL = slice(None)
BASIC_INDICES = [
    1,
    np.int64(-1),
    (1, 2, 3),
    (),
    ...,
    None,
    slice(1, None),
    slice(-9, 9, 2),
    slice(3, 1),
    (ALL, 2),
    (..., slice(None, None, 3)),
    (None, 1, ..., None),
    (slice(np.int32(1), 2), None, -1),
    (1, ..., 2, 3),
    positions((), [2]),
    slice(positions((), [1]), None),
]
BAD_INDICES = [3, -4, (0, 0, 0, 0), 1.0, slice(None, None, -1), slice(None, None, 0), slice(1.5, 2)]
ROWS, COLUMNS = positions((2, 1), [2, -3]), positions((17,), [0, -1, 3], "int32")
APART = (1, ALL, COLUMNS)  # NumPy counts the integer among the arrays, and so moves their dimension first
ADVANCED_INDICES = [
    ROWS,
    (ALL, COLUMNS),
    (ROWS, COLUMNS),
    (ROWS, ALL, COLUMNS),
    (..., ROWS, COLUMNS),
    APART,
    (ROWS, 1, COLUMNS),
    (ROWS, None, COLUMNS),
    [2, 0],
    [],
    (ALL, [[1], [0]]),
    np.array([1, -1]),
    positions((3, 2), [0, 1, 2], layout="transposed"),
]
EVERY_OTHER = T((3,), values=[1, 0], dtype="bool")
MASK_APART = (1, None, T((4,), values=[0, 1], dtype="bool"), slice(1, None))
MASK_INDICES = [
    T((3, 4, 5), dtype="bool"),
    T((3, 4), "transposed", dtype="bool"),
    EVERY_OTHER,
    (ALL, T((4,), values=[1, 1, 0], dtype="bool")),
    (..., T((4, 5), dtype="bool")),
    MASK_APART,
    (EVERY_OTHER, ALL, positions((2,), [4, 0])),
    (EVERY_OTHER, T((4,), values=[0, 1], dtype="bool")),
    T((3,), values=[0], dtype="bool"),
    T((), values=[1], dtype="bool"),
    (ALL, T((), values=[0], dtype="bool")),
    (T((), values=[1], dtype="bool"), [2, 0]),
    True,
    False,
    (ALL, True, [1, 2]),
    [True, False, True],
    (ALL, np.array([True, False, True, True])),
]
BAD_POSITIONS = [
    T((4,), dtype="bool"),
    (ALL, T((4, 5, 1), dtype="bool")),
    (EVERY_OTHER, positions((3,), [0])),
    positions((2,), [0, 3]),
    positions((2,), [-4, 0]),
    [3],
    (positions((2,), [0]), positions((3,), [0])),
    T((2,), dtype="float32"),
    positions((2,), [0], "int16"),
]

INDEXING = [
    Row(
        "Tensor.__getitem__",
        [
            S(CUBE, ROWS),
            *shaped(*[((3, 4, 5), index) for index in BASIC_INDICES]),
            *[
                S(T((3, 4, 5), layout), index)
                for index in ADVANCED_INDICES + MASK_INDICES
                for layout in LAYOUTS[:3]
            ],
            S(POINT, None),
            S(POINT, ...),
            S(T((3, 0)), ROWS),
        ],
        [
            *[S(CUBE, index) for index in BAD_INDICES + BAD_POSITIONS],
            S(POINT, 0),
            S(POINT, ALL),
            S(T((0, 3)), [0]),
        ],
        np.ndarray.__getitem__,
        numpy_differs=lambda sample: sample.args[1] is APART or sample.args[1] is MASK_APART,
        blames=["index"],
    ),
    Row(
        "Tensor.__setitem__",
        [
            S(CUBE, (ALL, 1), T((5,))),
            *[S(CUBE, index, 2.5) for index in BASIC_INDICES],
            *laid_out((3, 4, 5), (..., slice(1, 4, 2)), T((1, 1, 4, 1), values="few", dtype="int16")),
            *laid_out((3, 4, 5), (ALL, 1), POINT),
            *laid_out((3, 4, 5), (ALL, 1), 2),
            *[
                S(T((3, 4, 5), layout), index, 2)
                for index in ADVANCED_INDICES + MASK_INDICES
                for layout in LAYOUTS[:3]
            ],
            S(CUBE, (ALL, [3, 0]), T((1, 3, 2, 1))),
            S(CUBE, (ROWS, ALL, [1, 4]), T((2, 2, 4), "transposed")),
            S(CUBE, [0], T((5,), dtype="int16")),
            *[
                S(CUBE, EVERY_OTHER, T(shape))
                for shape in ((5,), (1, 4, 1), (2, 4, 5), (2, 1, 1), (1, 2, 1, 5))
            ],
            *[S(CUBE, MASK_INDICES[3], T(shape, "stepped")) for shape in ((3, 1, 5), (3, 3, 5), (3, 1))],
            S(CUBE, EVERY_OTHER, T((1,), values=[3], dtype="int16")),
            S(CUBE, EVERY_OTHER, T((5,), dtype="int16")),
            *[S(CUBE, flag, T((5,), values="few", dtype="int16")) for flag in (True, False)],
            S(CUBE, 0, 300),
            S(CUBE, 0, -1e9),
            S(POINT, ..., 1),
        ],
        [
            *[S(CUBE, index, 1) for index in BAD_INDICES + BAD_POSITIONS],
            *[S(CUBE, EVERY_OTHER, T(shape)) for shape in ((3, 4, 5), (0, 4, 5), (4,))],
            S(CUBE, ROWS, T((4,))),
            S(CUBE, 0, T((4,))),
            S(CUBE, 0, T((2, 4, 5))),
            S(CUBE, 0, "text"),
        ],
        blames=["index"],
    ),
    Row(
        "index_select",
        [
            *shaped(((3, 4, 5), 1, positions((17,), [3, 0, 1]))),
            *[S(MATRIX, -1, positions((width,), [16, 2, 5], "int32")) for width in WIDTHS],
            S(CUBE, 0, positions((), [2])),
            S(CUBE, 2, positions((0,), [0])),
            S(POINT, 0, positions((1,), [0])),
        ],
        [
            S(T((3,)), 0, index)
            for index in (
                positions((1,), [3]),
                positions((1,), [-1]),
                positions((1, 1), [0]),
                T((1,), dtype="float32"),
                [0],
            )
        ],
    ),
    Row(
        "gather",
        [
            *shaped(((3, 4, 5), 1, positions((2, 17, 5), [3, 0, 1]))),
            S(MATRIX, -1, positions((5, 3), [16, 2], "int32", "transposed")),
            S(POINT, 0, positions((3,), [0])),
            S(T((3,)), 0, positions((), [2])),
            S(MATRIX, 0, positions((0, 3), [0])),
        ],
        [
            S(MATRIX, 0, index)
            for index in (
                positions((1, 1), [5]),
                positions((1, 1), [-1]),
                positions((1, 18), [0]),
                positions((1,), [0]),
                T((1, 1), dtype="float32"),
            )
        ],
    ),
    Row(
        "nn.functional.embedding",
        [
            *[S(positions((2, 3), [4, 0, 2]), T((5, 17), layout)) for layout in LAYOUTS],
            S(positions((), [1], "int32"), MATRIX, 1),
            S(positions((0,), [0]), MATRIX),
        ],
        [
            S(positions((1,), [5]), MATRIX),
            S(positions((1,), [-1]), MATRIX),
            S(positions((1,), [0]), CUBE),
            S(T((1,), dtype="float32"), MATRIX),
        ],
    ),
]
