"""Rows of the sample table for the normalisations by channel, and the forms that return statistics."""

from functools import partial

from samples_kit import INTEGERS, Composite, Named, T
from samples_kit import Sample as S

Norm = partial(Composite, ulps=16, half_ulps=4, floor=4, lacks_complex=True, refuses=(*INTEGERS, "bool"))

BATCH, IMAGE = T((2, 4, 5)), T((2, 4, 3, 2), "channels_last")
CHANNELS, VARIANCES = T((4,)), T((4,), values=[0.5, 1, 2, 7])
WIDE, WIDE_VARIANCES = T((4,), dtype="float32"), T((4,), values=[0.5, 1, 2, 7], dtype="float32")
AFFINE, RUNNING = (CHANNELS, CHANNELS), (CHANNELS, VARIANCES)

NORMS = [
    Norm(
        "nn.functional.batch_norm",
        [
            S(BATCH, *RUNNING, *AFFINE),
            S(BATCH, *RUNNING, *AFFINE, training=True, momentum=0.3),
            S(IMAGE, None, None, training=True),
            S(T((3, 4), "transposed"), WIDE, WIDE_VARIANCES, eps=0.0),
            S(T((0, 4, 2)), *RUNNING, training=True),
            S(T((0,)), None, None, training=True),
        ],
        [
            S(BATCH, None, None),
            S(BATCH, CHANNELS, None, training=True),
            S(BATCH, *RUNNING, T((5,))),
            S(BATCH, *RUNNING, eps=-1.0),
            S(T((1, 4)), None, None, training=True),
            S(T((4,)), *RUNNING),
        ],
    ),
    Norm("batch_norm", [S(BATCH, *AFFINE, *RUNNING, False, 0.1, 1e-5, False)]),
    Norm(
        "native_batch_norm",
        [S(BATCH, *AFFINE, *RUNNING, False, 0.1, 1e-5), S(BATCH, *AFFINE, *RUNNING, True, 0.3, 1e-5)],
        [S(T((0, 4)), None, None, None, None, True, 0.1, 1e-5)],
    ),
    Norm(
        "nn.functional.instance_norm",
        [S(BATCH), S(IMAGE, *RUNNING, *AFFINE), S(BATCH, *RUNNING, *AFFINE, use_input_stats=False)],
        [S(T((2, 4, 1))), S(BATCH, use_input_stats=False), S(BATCH, weight=T((3,)))],
    ),
    Norm("instance_norm", [S(BATCH, None, None, None, None, True, 0.1, 1e-5, False)]),
    Norm(
        "nn.functional.group_norm",
        [S(BATCH, 2, *AFFINE), S(IMAGE, 4, bias=CHANNELS), S(T((3, 4), "stepped"), 1), S(T((0, 4, 2)), 2)],
        [S(BATCH, 3), S(BATCH, -2), S(CHANNELS, 2), S(BATCH, 2, T((2, 2))), S(T((1, 4)), 4)],
    ),
    Norm("group_norm", [S(BATCH, 2, *AFFINE)]),
    Norm(
        "native_group_norm",
        [S(BATCH, *AFFINE, 2, 4, 5, 2, 1e-5), S(BATCH, WIDE, None, 2, 4, 5, 1, 0.1)],
        [S(BATCH, None, None, 2, 4, 6, 2, 1e-5)],
    ),
    Norm(
        "native_layer_norm",
        [S(BATCH, (5,), T((5,)), None, 1e-5), S(T((3, 4), "transposed"), (4,), WIDE, WIDE, 0.1)],
        [S(BATCH, (4,), None, None, 1e-5)],
    ),
    Norm(
        "nn.functional.local_response_norm",
        [S(BATCH, 2, alpha=0.5), S(T((2, 4, 3, 2), dtype="float32"), 7, 1.0, 0.5, 2.0)],
        [S(T((2, 4)), 2), S(BATCH, 0)],
    ),
    Norm(
        "nn.functional.softmin",
        [S(T((3, 5)), 1), S(T(()), 0), S(BATCH, -1, dtype=Named("float64"))],
        [S(BATCH, 3)],
    ),
]
