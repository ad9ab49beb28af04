"""Rows of the sample table for the layers of neural networks."""

import math
from functools import partial

from samples_kit import Composite, T
from samples_kit import Sample as S
from samples_losses import LOSSES, classes
from samples_norms import NORMS

MATRIX = T((3, 4))
EDGES = T((11,), values=[0, 0.5, -0.5, 3, -3, 1.5, -30, 100, math.inf, -math.inf, math.nan])
Activation = partial(Composite, ulps=4, signed_zeros=False, is_elementwise=True, lacks_complex=True)


def activation(name, *others, args=(), errors=(), **options):
    samples = [S(x, *args) for x in (EDGES, T((3, 4), "transposed"), T((0, 2)))]
    return Activation(name, [*samples, *others], errors, **options)


ACTIVATIONS = [
    activation("celu", args=[0.5], errors=[S(MATRIX, 0)]),
    activation("selu"),
    activation("threshold", args=[1.5, 7], ulps=0),
    activation("hardshrink", S(MATRIX, 2), ulps=0),
    Activation(
        "prelu",
        [S(T((2, 3, 2)), T((3,))), S(EDGES, T((1,))), S(T(()), T(()))],
        [S(MATRIX, T((3,))), S(MATRIX, T((1, 1))), S(MATRIX, T((4,), dtype="int8"))],
        is_elementwise=False,
    ),
    Activation("nn.functional.celu", [S(MATRIX, 2.0, inplace=True)]),
    Activation("nn.functional.selu", [S(MATRIX, inplace=True)]),
    Activation("nn.functional.threshold", [S(MATRIX, 1, 5, inplace=True)]),
    Activation("nn.functional.elu_", [S(MATRIX, 0.5)]),
    Activation("nn.functional.hardtanh_", [S(MATRIX, 0, 2)]),
    Activation("nn.functional.leaky_relu_", [S(MATRIX, 0.5)]),
    activation("nn.functional.hardsigmoid", S(MATRIX, inplace=True)),
    activation("nn.functional.hardswish", S(MATRIX, inplace=True)),
    activation("nn.functional.logsigmoid"),
    activation("nn.functional.softshrink", errors=[S(MATRIX, -1.0)]),
    activation("nn.functional.softsign"),
    activation("nn.functional.tanhshrink", floor=1),
    Activation(
        "nn.functional.glu",
        [S(MATRIX), S(T((4, 3), "transposed"), 0), S(T((2, 0)))],
        [S(MATRIX, 0), S(T(())), S(MATRIX, 2)],
        is_elementwise=False,
    ),
]

TABLE, WORDS, OFFSETS = T((5, 3)), classes((6,), 4, 1, 1, 0, 3, 1), classes((4,), 0, 2, 2, 5)
EMBEDDINGS = [
    Composite("embedding", [S(TABLE, WORDS)], [S(TABLE, classes((1,), 5)), S(T((5,)), WORDS)]),
    Composite(
        "nn.functional.embedding_bag",
        [
            S(classes((2, 3), 4, 1, 1, 1, 1, 1), TABLE, padding_idx=1),
            S(classes((2, 3), 4, 0), TABLE, mode="max", max_norm=1.5),
            S(WORDS, TABLE, OFFSETS, mode="max", padding_idx=-4),
            S(WORDS, TABLE, classes((3,), 0, 2, 6), include_last_offset=True),
            S(WORDS, TABLE, OFFSETS, mode="sum", per_sample_weights=T((6,))),
            S(classes((0,), 0), TABLE, classes((2,), 0)),
        ],
        [
            S(WORDS, TABLE),
            S(WORDS, TABLE, classes((2,), 1, 2)),
            S(WORDS, TABLE, classes((2,), 0, 7)),
            S(classes((1, 2), 5), TABLE),
            S(WORDS, TABLE, OFFSETS, mode="min"),
        ],
        ulps=8,
        half_ulps=2,
        floor=2,
        lacks_complex=True,
    ),
]

LAYERS = [*ACTIVATIONS, *EMBEDDINGS, *NORMS, *LOSSES]
