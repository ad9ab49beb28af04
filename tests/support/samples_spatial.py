"""Rows for pooling, resampling and the other operations on signals, images and volumes."""

import math
from dataclasses import replace

from samples_kit import Composite, Sample, T

F = "nn.functional."
SIZES = {1: (7,), 2: (5, 7), 3: (4, 3, 5)}
ROUNDED = {"ulps": 8, "floor": 1, "signed_zeros": False}


def batch(rank, *options, count=2, **named):
    return T((count, 3, *SIZES[rank]), *options, **named)


def in_float32(samples):
    return [Sample(replace(each.args[0], dtype="float32"), *each.args[1:], **each.kwargs) for each in samples]


def pooling_rows(rank):
    x, ties, single = batch(rank), batch(rank, values="sprinkled"), T((2, *SIZES[rank]), "stepped")
    across, empty = (
        batch(rank, "channels_last" if rank == 2 else "transposed"),
        batch(rank, count=0, dtype="float32"),
    )
    misfits = [Sample(T((2,) * 6), 2), Sample(x, -1), Sample(T((2, 3, *[0] * rank)), 2)]
    bad_windows = [*misfits, Sample(x, 9), Sample(x, (1,) * 4), Sample(x, 2, 0), Sample(x, 2, 1, 2)]
    windows = [Sample(ties, 3, 2, 1), Sample(across, 2, ceil_mode=True), Sample(empty, 2)]
    maxima = [*windows, Sample(single, 2, 1, 1, 2)]
    averages = [*windows, Sample(single, 3, 2, 1, True, False)]
    averages += [Sample(x, 2, divisor_override=-3)] * (rank > 1)
    shares = [Sample(ties, 3), Sample(across, 1), Sample(empty, 2)]
    shares += [Sample(single, (None, 9))] * (rank == 2)
    for suffix in ("", "_with_indices"):
        options = {"signed_zeros": False, "blames": ("max_pool", "adaptive_max_pool")}
        yield Composite(f"{F}max_pool{rank}d{suffix}", maxima, bad_windows, **options)
        yield Composite(f"{F}adaptive_max_pool{rank}d{suffix}", shares, misfits, **options)
    powers = [
        Sample(x, 2, 2),
        Sample(across, 2, 3, 2, True),
        Sample(batch(rank, dtype="float32"), -math.inf, 2),
    ]
    if rank == 3:  # PyTorch has no halves for these on a CPU
        averages, powers = in_float32(averages), in_float32(powers)
    yield Composite(f"{F}avg_pool{rank}d", averages, bad_windows, half_ulps=4, **ROUNDED)
    yield Composite(f"{F}adaptive_avg_pool{rank}d", shares, misfits, half_ulps=4, **ROUNDED)
    yield Composite(f"{F}lp_pool{rank}d", powers, [Sample(x, 2, 9)], half_ulps=4, **ROUNDED)


SPATIAL = [row for rank in SIZES for row in pooling_rows(rank)]
