"""Rows of the sample table: sorting, searching and counting."""

import math

from samples_families import BAD_DIMS, CUBE, MATRIX, POINT
from samples_kit import Composite, Sample, T

S = Sample
EMPTY, STRIDED, TIED = T((0, 3)), T((3, 4, 5), "transposed"), T((5, 17), values="sprinkled")
# PyTorch's choice among equal elements is arbitrary in `topk` and `kthvalue`, and in long rows for `mode`.
DISTINCT = T((4, 9), values=[7, 2, 8, 0, 5, 1, 6, 3, 4, 10, 9])

SORTS = [
    *[
        Composite(
            name,
            [
                S(TIED, stable=True),
                S(TIED, dim=0, descending=True, stable=True),
                S(T((33,), values="special"), stable=True),
                S(STRIDED, 1),
                S(T((3, 4), "stepped")),
                S(POINT),
                S(EMPTY, 0),
            ],
            BAD_DIMS,
        )
        for name in ("sort", "argsort")
    ],
    Composite("msort", [S(MATRIX), S(STRIDED), S(POINT), S(EMPTY)], [S([1.0])]),
    Composite(
        "topk",
        [S(DISTINCT, 3), S(STRIDED, 2, 0, False), S(MATRIX, 0), S(POINT, 1), S(EMPTY, 2)],
        [S(MATRIX, 18), S(MATRIX, -1), S(MATRIX, 1, 2), S(MATRIX, 1.5)],
    ),
]

# PyTorch checks no dtype where it has nothing to compare.
ONE_FLOAT, NO_FLOATS = T((), dtype="float32"), T((0, 3), dtype="float32")
ALONG = [S(TIED, 1), S(STRIDED, 0, True), S(ONE_FLOAT, 0), S(NO_FLOATS, 1)]

ORDER_STATISTICS = [
    Composite(
        "kthvalue",
        [S(DISTINCT, 3), S(STRIDED, 2, 0, True), S(ONE_FLOAT, 1), S(NO_FLOATS, 2)],
        [S(MATRIX, 0), S(MATRIX, 18), S(MATRIX, 1, 2), S(EMPTY, 1, 0)],
    ),
    *[
        Composite(name, [*ALONG, S(MATRIX), S(NO_FLOATS)], [*BAD_DIMS, S(EMPTY, 0)])
        for name in ("median", "nanmedian")
    ],
    Composite("mode", [S(T((9, 11), values="few")), *ALONG[1:]], [*BAD_DIMS, S(EMPTY, 0)]),
    *[
        Composite(
            name,
            [
                S(MATRIX, 0.3, 1),
                S(STRIDED, T((3,), values=[0.9, 0, 1]), 1, True),
                S(T((4, 5), values=[1, 7, math.nan, 3, 2, 9, 4], dtype="float32"), 0.4, 1),
                S(POINT, T((), values=[0.5]), keepdim=True),
                *[S(MATRIX, 0.4, 1, interpolation=way) for way in ways],
            ],
            [
                S(MATRIX, 1.5),
                S(MATRIX, T((1,), values=[2])),
                S(MATRIX, T((1, 1))),
                S(EMPTY, 0.5),
                S(MATRIX, 0.5, interpolation="cubic"),
            ],
            ulps=4,
            floor=2,
        )
        for name, ways in [("quantile", ("lower", "nearest")), ("nanquantile", ("higher", "midpoint"))]
    ],
]

FEW, EDGES = T((6, 2, 2), values="few"), T((5,), values=[0, 1, 1, 2, 5])

SEARCHES = [
    *[
        Composite(
            name,
            [
                # A shape takes kernels here, so these spare the other dtypes.
                S(T((6, 2), values="few", dtype="int32"), return_inverse=True, return_counts=True),
                S(T((3, 8), values=[0, 1, 1, 1, 0, 1], dtype="int32"), return_counts=True, dim=-1),
                S(ONE_FLOAT, return_inverse=True),
                S(EMPTY, return_counts=True, dim=0),
            ],
            [S(MATRIX, dim=2), S(EMPTY, dim=1), S(POINT, dim=0)],
        )
        for name in ("unique", "unique_consecutive")
    ],
    Composite(
        "searchsorted",
        [
            S(EDGES, TIED),
            S(EDGES, T((3, 4), "transposed", "few"), side="right", out_int32=True),
            S(T((2, 3), values=[0, 1, 2, 1, 1, 4]), T((2, 7), values="few"), right=True),
            S(T((3,), values=[2, 0, 1]), 1.5, sorter=T((3,), values=[1, 2, 0], dtype="int64")),
            S(T((0,), dtype="float32"), MATRIX),
        ],
        [
            S(POINT, MATRIX),
            S(MATRIX, T((4, 17))),
            S(MATRIX, 1),
            S(EDGES, 1, side="left", right=True),
            S(EDGES, 1, sorter=EDGES),
            S(EDGES, 1, sorter=T((5,), values=[5], dtype="int64")),
        ],
    ),
    Composite("bucketize", [S(TIED, EDGES), S(FEW, EDGES, right=True), S(1.5, EDGES)], [S(MATRIX, MATRIX)]),
    Composite(
        "isin",
        [
            S(TIED, T((2,), values=[2, 0])),
            S(TIED, T((70,), values="special"), invert=True),
            S(FEW, 1),
            S(1, FEW),
            S(FEW, EMPTY),
        ],
        [S(1, 2), S(MATRIX, "text")],
    ),
]

COUNTS = T((20,), values=[3, 0, 7, 3, 1], dtype="int64")
WEIGHTS = T((5, 17), values=[1, 2, 0.5])

HISTOGRAMS = [
    Composite(
        "bincount",
        [S(COUNTS, T((20,), values="few")), S(COUNTS, minlength=12), S(T((0,), dtype="int32"), None, 2)],
        [S(T((3,))), S(T((2,), values=[-1], dtype="int64")), S(COUNTS, T((3,))), S(COUNTS, None, -1)],
        lacks_complex=True,
    ),
    Composite(
        "histc",
        [S(TIED, 4, 0, 2), S(STRIDED, 7), S(EMPTY, 2)],
        [S(MATRIX, 0), S(MATRIX, 3, 2, 1), S(MATRIX, 3, 0, math.inf), S(T((2,), values=[math.nan]))],
    ),
    Composite(
        "histogram",
        [
            S(TIED, EDGES),
            S(TIED, 4, range=(0, 2), weight=WEIGHTS, density=True),
            S(T((9, 2), dtype="float32"), 6),
            S(NO_FLOATS, 2),
        ],
        [S(MATRIX, 0), S(MATRIX, 2, range=(1, 0)), S(MATRIX, T((1,))), S(MATRIX, 2, weight=CUBE)],
        ulps=2,
        floor=1,
    ),
    Composite(
        "histogramdd",
        [S(FEW, [EDGES, EDGES]), S(T((40, 2), dtype="float32"), [3, 2], density=True)],
        [S(T((3,)), [1]), S(FEW, [2]), S(FEW, [2, 2], range=[0, 1]), S(FEW, [2, 2], weight=T((12,)))],
        ulps=2,
        floor=1,
    ),
]

ORDERING = [*SORTS, *ORDER_STATISTICS, *SEARCHES, *HISTOGRAMS]

_DRAWS = """
    seed initial_seed get_rng_state set_rng_state rand_like randn_like randint randint_like randperm bernoulli
    multinomial normal uniform_ normal_ bernoulli_ random_ exponential_ log_normal_ cauchy_ geometric_
    dropout dropout_ feature_dropout alpha_dropout feature_alpha_dropout native_dropout rrelu rrelu_
"""
_LAYERS = "dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout gumbel_softmax rrelu"
# These have statistical tests in place of a row.
RANDOM_NAMES = {*_DRAWS.split(), *[f"nn.functional.{name}" for name in _LAYERS.split()]}
