"""Rows of the sample table for the losses."""

import math
from dataclasses import replace

from samples_kit import Composite, T
from samples_kit import Sample as S


def loss(name, samples, errors=(), **options):
    options = {"ulps": 16, "half_ulps": 4, "floor": 2, "lacks_complex": True, **options}
    return Composite(f"nn.functional.{name}", samples, errors, **options)


def classes(shape, *values):
    return T(shape, values=values, dtype="int64")


SCORES, TARGET, WEIGHT = T((3, 5)), classes((3,), 4, 0, 2), T((5,), values=[0.5, 1, 2, 3, 0.25])
FULL_SCORES = T((3, 5), dtype="float32")  # for the losses that PyTorch lacks for halves on a CPU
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

GUESS, TRUTH, TURNED = T((3, 4)), T((3, 4)), T((3, 4), "transposed")
CHANCES, POSITIVE = T((3, 4), values=[0, 0.25, 1, 0.875, 0.5]), T((3, 4), values=[0.5, 3, 1, 0, 2])
SIGNS, UNFIT = T((3, 4), values=[1, -1, -1]), T((5,))


def compared(guess=GUESS, truth=TRUTH):
    return [S(guess, truth), S(guess, truth, reduction="none"), S(T((0, 2)), T((0, 2)))]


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
    loss(
        "mse_loss",
        [
            *compared(TURNED),
            S(GUESS, T((4,)), reduce=False),
            S(GUESS, T((3, 4), dtype="float32"), weight=T((3, 4), values=[1, 2], dtype="float32")),
        ],
        [S(GUESS, UNFIT), S(GUESS, TRUTH, weight=T((4,)))],
    ),
    loss("l1_loss", [*compared(), S(T(()), T(()), reduction="sum")], [S(GUESS, UNFIT)]),
    loss(
        "smooth_l1_loss", [S(GUESS, TRUTH, beta=2.0), S(GUESS, TRUTH, beta=0)], [S(GUESS, TRUTH, beta=-1.0)]
    ),
    loss(
        "huber_loss",
        [S(GUESS, TRUTH, delta=2.0), S(GUESS, TRUTH, weight=POSITIVE)],
        [S(GUESS, TRUTH, delta=0.0)],
    ),
    loss(
        "binary_cross_entropy",
        [*compared(CHANCES, T((3, 4), values=[1, 0, 0.5])), S(CHANCES, CHANCES, T((4,)))],
        [
            S(POSITIVE, CHANCES),
            S(CHANCES, POSITIVE),
            S(T((1,), values=[math.nan]), T((1,), values=[1])),
            S(CHANCES, UNFIT),
        ],
    ),
    loss(
        "binary_cross_entropy_with_logits",
        [
            *compared(T((3, 4), values=[-200, 0, 200, 1.5]), CHANCES),
            S(TURNED, CHANCES, T((3, 1)), reduction="none", pos_weight=T((4,))),
        ],
        [S(GUESS, UNFIT), S(GUESS, CHANCES, T((2, 3, 4)))],
    ),
    loss("soft_margin_loss", compared(TURNED, SIGNS), [S(GUESS, UNFIT)]),
    loss(
        "multilabel_soft_margin_loss",
        [S(GUESS, CHANCES), S(GUESS, CHANCES, T((4,)), reduction="none")],
        [S(GUESS, UNFIT)],
    ),
    loss(
        "kl_div",
        [S(GUESS, CHANCES, reduction="batchmean"), S(GUESS, CHANCES, reduction="none", log_target=True)],
        [S(GUESS, UNFIT)],
    ),
    loss(
        "poisson_nll_loss",
        [S(GUESS, POSITIVE), S(T((4,), values=[1, 2.5]), POSITIVE, False, True, reduction="none")],
        [S(GUESS, UNFIT)],
    ),
    loss(
        "gaussian_nll_loss",
        [
            S(GUESS, TRUTH, POSITIVE, eps=0.25),
            S(GUESS, TRUTH, T((3,), values=[1, 2]), True),
            S(GUESS, TRUTH, 2.0),
        ],
        [S(GUESS, TRUTH, SIGNS), S(GUESS, TRUTH, T((4,), values=[1])), S(GUESS, TRUTH, -1.0)],
    ),
    loss(
        "hinge_embedding_loss",
        [*compared(GUESS, SIGNS), S(GUESS, SIGNS, 2.5, reduction="sum")],
        [S(GUESS, UNFIT)],
    ),
    loss("margin_ranking_loss", [S(GUESS, TRUTH, SIGNS, 0.5)], [S(GUESS, TRUTH, T((4,)))]),
    loss(
        "cosine_embedding_loss",
        [S(GUESS, TRUTH, classes((3,), 1, -1), -0.5), S(T((4,), values=[0]), T((4,)), classes((), 1))],
        [S(GUESS, TRUTH, SIGNS), S(GUESS, TRUTH, classes((2,), 1))],
    ),
    loss(
        "multi_margin_loss",
        [
            S(FULL_SCORES, TARGET),
            S(FULL_SCORES, TARGET, 2, 0.5, replace(WEIGHT, dtype="float32"), reduction="none"),
            S(T((5,), dtype="float64"), classes((1,), 2), reduction="none"),
            S(T((5,), dtype="float32"), classes((), 2), reduction="none"),
        ],
        [S(SCORES, classes((3,), 5)), S(SCORES, TARGET, 3), S(SCORES, classes((2,), 0))],
    ),
    loss(
        "multilabel_margin_loss",
        [
            S(T((3, 4), dtype="float32"), classes((3, 4), 3, 3, -1, 1, 0)),
            S(T((4,), dtype="float64"), classes((4,), 2, -1), reduction="none"),
        ],
        [S(GUESS, classes((3, 4), 4)), S(GUESS, classes((3, 4), -2)), S(GUESS, TARGET)],
    ),
    loss(
        "triplet_margin_loss",
        [S(GUESS, TRUTH, TURNED), S(GUESS, TRUTH, TURNED, 2.0, 1, swap=True, reduction="none")],
        [S(GUESS, TRUTH, T((4,))), S(GUESS, TRUTH, TURNED, 0)],
        floor=8,
    ),
    loss(
        "triplet_margin_with_distance_loss",
        [S(GUESS, TRUTH, TURNED), S(GUESS, TRUTH, TURNED, distance_function=lambda a, b: a * b, swap=True)],
        [S(GUESS, TRUTH, T((4,)))],
        floor=8,
    ),
]
