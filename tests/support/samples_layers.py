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

QUERIES, KEYS, STEP = (
    T(shape, values=[0.5, -1, 0.25, 0, 0.75]) for shape in ((3, 2, 4), (5, 2, 4), (1, 1, 4))
)
STATIC = T((4, 6, 2))


def forbidding(*shape):
    return T(shape, values=[0, 0, 1, 0, 0, 0, 1], dtype="bool")


def attending(query=QUERIES, key=KEYS, value=KEYS, step=None, add_zero=False, **options):
    inward, outward = (T((rows, 4), values=[0.5, 0, -0.25, 1, 0.125, -0.5, 0.75]) for rows in (12, 4))
    return S(
        query,
        key,
        value,
        4,
        2,
        inward,
        T((12,), values="few"),
        step,
        step,
        add_zero,
        0.0,
        outward,
        T((4,)),
        **options,
    )


ATTENTION = Composite(
    "nn.functional.multi_head_attention_forward",
    [
        attending(),
        attending(
            step=STEP,
            add_zero=True,
            attn_mask=forbidding(4, 3, 5),
            key_padding_mask=forbidding(2, 5),
            need_weights=False,
        ),
        attending(
            T((3, 4)), T((5, 4)), T((5, 4)), key_padding_mask=forbidding(5), average_attn_weights=False
        ),
        attending(static_k=STATIC, static_v=STATIC, key_padding_mask=forbidding(2, 6)),
        attending(
            value=T((5, 2, 3)),
            use_separate_proj_weight=True,
            q_proj_weight=T((4, 4), values=[0.5, -0.25, 0]),
            k_proj_weight=T((4, 4), values="few"),
            v_proj_weight=T((4, 3)),
        ),
    ],
    [attending(is_causal=True), attending(attn_mask=forbidding(5, 3))],
    ulps=16,
    half_ulps=4,
    floor=8,
    lacks_complex=True,
)

LAYERS = [*ACTIVATIONS, *EMBEDDINGS, ATTENTION, *NORMS, *LOSSES]
