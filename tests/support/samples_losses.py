"""Rows of the sample table for the losses."""

from samples_kit import Composite, T
from samples_kit import Sample as S


def loss(name, samples, errors=(), **options):
    options = {"ulps": 16, "half_ulps": 4, "floor": 2, "lacks_complex": True, **options}
    return Composite(f"nn.functional.{name}", samples, errors, **options)


def classes(shape, *values):
    return T(shape, values=values, dtype="int64")


SCORES, TARGET, WEIGHT = T((3, 5)), classes((3,), 4, 0, 2), T((5,), values=[0.5, 1, 2, 3, 0.25])
SHARES = T((3, 5), values=[0.125, 0.5, 0, 0.375])
CLASS_SAMPLES = [
    S(SCORES, TARGET),
    S(T((3, 5), "transposed"), TARGET, WEIGHT, ignore_index=2),
    S(T((2, 5, 3)), classes((2, 3), 1, -100, 4), reduction="none"),
    S(T((5,)), classes((), 3), size_average=False),
    S(SCORES, classes((3,), -100)),
    S(T((0, 5)), classes((0,), 0)),
]
CLASS_ERRORS = [
    S(SCORES, classes((3,), 0, 5)),
    S(SCORES, classes((3,), -1)),
    S(SCORES, classes((2,), 0)),
    S(SCORES, T((3,), dtype="float32")),
    S(SCORES, TARGET, T((4,))),
    S(SCORES, TARGET, reduction="most"),
]

LOSSES = [
    loss("nll_loss", CLASS_SAMPLES, CLASS_ERRORS),
    loss(
        "cross_entropy",
        [
            *CLASS_SAMPLES,
            S(SCORES, TARGET, WEIGHT, ignore_index=0, label_smoothing=0.25),
            S(SCORES, SHARES, WEIGHT, label_smoothing=0.25),
        ],
        [*CLASS_ERRORS, S(SCORES, SHARES, ignore_index=1), S(SCORES, TARGET, label_smoothing=1.5)],
    ),
    loss(
        "linear_cross_entropy",
        [
            S(T((3, 2)), T((5, 2)), TARGET),
            S(T((3, 2)), T((5, 2, 2)), classes((3, 2), 1, 3), linear_bias=T((5, 2)), ignore_index=3),
        ],
        [S(T((3, 2)), T((5, 3)), TARGET), S(T((3, 2)), T((5, 2)), TARGET, linear_bias=T((1,)))],
    ),
]
