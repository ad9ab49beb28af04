"""Rows of the sample table: sorting, searching and counting."""

from samples_families import BAD_DIMS, MATRIX, POINT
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

ORDERING = [*SORTS]

_DRAWS = """
    seed initial_seed get_rng_state set_rng_state rand_like randn_like randint randint_like randperm bernoulli
    multinomial normal uniform_ normal_ bernoulli_ random_ exponential_ log_normal_ cauchy_ geometric_
    dropout dropout_ feature_dropout alpha_dropout feature_alpha_dropout native_dropout rrelu rrelu_
"""
_LAYERS = "dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout gumbel_softmax rrelu"
# These have statistical tests in place of a row.
RANDOM_NAMES = {*_DRAWS.split(), *[f"nn.functional.{name}" for name in _LAYERS.split()]}
