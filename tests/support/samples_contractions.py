"""Rows for convolutions and attention. `test_contractions.py` has the sizes that stress their kernels."""

from samples_kit import INTEGERS, Composite, Sample, T

F = "nn.functional."
SIZES = {1: (9,), 2: (6, 7), 3: (4, 3, 5)}
SUMMED = {"ulps": 16, "floor": 16, "half_ulps": 4, "signed_zeros": False}


def floats(shape, layout="contiguous"):
    return T(shape, layout, dtype="float32")


def convolution_rows(rank):
    sizes, taps = SIZES[rank], (3, 2, 2)[:rank]
    x, weight, bias = (floats(shape) for shape in ((2, 4, *sizes), (4, 2, *taps), (4,)))
    last = floats((2, 4, *sizes), "channels_last" if rank == 2 else "stepped")
    shared = [
        Sample(x, weight, bias, stride=2, padding=1, groups=2),
        Sample(last, weight, dilation=2, padding=2, groups=2),
        Sample(floats((4, *sizes)), floats((4, 1, *taps)), groups=4),
        Sample(floats((0, 4, *sizes)), weight, groups=2),
        Sample(T((1, 4, *sizes), dtype="int64"), T((4, 4, *taps), dtype="int64")),
    ]
    errors = [
        Sample(x, weight, groups=3),
        Sample(x, weight, floats((3,)), groups=2),
        Sample(x, weight, stride=0, groups=2),
        Sample(x, weight, padding=-1, groups=2),
        Sample(x, T((4, 2, *taps), dtype="float64"), groups=2),
        Sample(floats((4,)), weight),
        Sample(floats((2, 5, *sizes)), weight, groups=2),
    ]
    too_small = Sample(x, weight, dilation=9, groups=2)
    same = Sample(x, weight, padding="same", groups=2)
    spaced = Sample(x, weight, stride=3, dilation=2, output_padding=2, groups=2)
    for prefix in ("", F):
        name = f"{prefix}conv{rank}d"
        yield Composite(name, [*shared, same], [*errors, too_small], **SUMMED)
        name, overhang = f"{prefix}conv_transpose{rank}d", Sample(x, weight, output_padding=1, groups=2)
        yield Composite(name, [*shared[:4], spaced], [*errors, overhang], **SUMMED)


def attention_row():
    query, key, value = T((2, 4, 5, 8)), T((2, 4, 7, 8)), T((2, 4, 7, 8), "stepped")
    samples = [
        Sample(query, key, key, is_causal=True),
        Sample(query, key, value, T((5, 7), dtype="bool"), scale=0.25),
        Sample(query, T((2, 2, 7, 8)), T((2, 2, 7, 8)), T((2, 1, 5, 7)), enable_gqa=True),
        Sample(T((4, 1, 8)), T((7, 8)), T((3, 1, 7, 2))),
        Sample(query, T((2, 4, 0, 8)), T((2, 4, 0, 8))),
    ]
    errors = [
        Sample(query, T((2, 4, 7, 9)), value),
        Sample(query, T((2, 3, 7, 8)), value),
        Sample(query, key, value, T((5, 7), dtype="int64")),
        Sample(query, key, value, T((6, 7), dtype="bool")),
        Sample(query, key, value, dropout_p=2.0),
    ]
    options = SUMMED | {"floor": 4, "refuses": (*INTEGERS, "bool"), "lacks_complex": True}
    return Composite(f"{F}scaled_dot_product_attention", samples, errors, **options)


GENERAL = floats((2, 4, 6, 7)), floats((4, 2, 3, 2)), None, (2, 1), (1,), (1,)
CONTRACTIONS = [
    *[row for rank in SIZES for row in convolution_rows(rank)],
    Composite(
        "convolution",
        [Sample(*GENERAL, False, (0,), 2), Sample(*GENERAL, True, (1, 0), 2)],
        [Sample(*GENERAL, False, (0,), 1)],
        **SUMMED,
    ),
    attention_row(),
]
