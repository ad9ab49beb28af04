"""Running extremes and log-sums along rows and columns that are long enough to be cut into chunks."""

import itertools

import numpy as np
import pytest
import torch

import lazyt
from engine import normal, same
from samples_gpu import is_sparing, share

pytestmark = pytest.mark.usefixtures("each_device")

SLOPES = {"cummin": -90, "cummax": 90}


def drifting(dim, slope):
    """Noise on a slope along `dim`, so that records and ties fall in every chunk."""
    for length, lines in [(4200, 2)] if is_sparing() else [(17, 33), (70_001, 3), (300, 700)]:
        a = np.round(normal(lines, length) * 8 + np.linspace(-slope, slope, length)).astype(np.float32)
        yield a if dim else np.ascontiguousarray(a.T)


@pytest.mark.parametrize("dim", [0, 1])
def test_extremes_and_their_latest_positions(dim):
    kinds = list(itertools.product(SLOPES, (np.float32, np.int32)))
    for name, dtype in kinds[dim + 1 : dim + 2] if is_sparing() else kinds:
        for a in drifting(dim, SLOPES[name]):
            a = a.astype(dtype)
            a.flat[a.size * 2 // 3] = np.nan if dtype is np.float32 else 0
            got, expected = [getattr(each.tensor(a), name)(dim) for each in (lazyt, torch)]
            same(got.values, expected.values.numpy())
            same(got.indices, expected.indices.numpy())


def test_log_sums_neither_overflow_nor_drift():
    for dim in share((0, 1), 1):
        for a in drifting(dim, 900):
            np.moveaxis(a, dim, 0)[:5] = -np.inf
            expected = np.logaddexp.accumulate(a.astype(np.float64), dim).astype(np.float32)
            np.testing.assert_allclose(lazyt.tensor(a).logcumsumexp(dim).cpu().numpy(), expected, 2e-7)
