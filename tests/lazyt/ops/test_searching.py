"""Searches, distinct elements and histograms, at sizes past the sample table's, and what they cost."""

import numpy as np
import pytest

import lazyt
from engine import counting, kernels, normal, same


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_search_takes_enough_steps_for_any_length(side):
    for length in (1, 2, 15, 16, 255, 256, 4095):
        sequence, values = np.arange(length) // 2 * 2, np.arange(-1, length + 2)
        found = lazyt.searchsorted(lazyt.tensor(sequence), lazyt.tensor(values), side=side)
        same(found, np.searchsorted(sequence, values, side))


def test_a_search_is_one_kernel_that_serves_many_lengths():
    def run(length):
        return kernels(
            lazyt.bucketize(lazyt.tensor(normal(9, 11)) * 2, lazyt.tensor(np.sort(normal(length)))) + 1
        )

    assert run(20) == 1
    with counting() as grown:
        for length in (16, 70, 255):
            run(length)
    assert (grown.kernels_compiled, grown.disk_hits) == (0, 0)


def test_isin_finds_both_zeros_and_no_nan_in_a_sorted_set():
    members = np.array([np.nan] * 60 + [-0.0, *range(1, 40, 2)], np.float32)
    values = np.array([np.nan, np.inf, *range(-2, 42)], np.float32)
    same(lazyt.isin(lazyt.tensor(values), lazyt.tensor(members)), np.isin(values, members))


@pytest.mark.parametrize("dim", [None, 0])
def test_unique_of_many_elements_or_wide_slices(dim):
    x = (normal(700, 11) > 1).astype(np.int64) << 40
    expected = np.unique(x, return_inverse=True, return_counts=True, axis=dim)
    for ours, theirs in zip(lazyt.tensor(x).unique(True, True, True, dim), expected, strict=True):
        same(ours, theirs)


def test_the_number_of_distinct_elements_stays_pending():
    @lazyt.jit
    def total(x):
        values, counts = x.unique(return_counts=True)
        return (values * counts).sum()

    for row in ([3, 1, 3, 3, 7], [2, 2, 2, 2, 2]):
        assert total(lazyt.tensor(row)).item() == sum(row)


def test_a_histogram_agrees_with_its_own_edges():
    x = np.arange(1001, dtype=np.float32) / 1000
    hist, edges = lazyt.tensor(x).histogram(100)
    same(hist, np.histogram(x, edges.numpy())[0].astype(np.float32))


def test_counts_do_not_stall_at_the_precision_of_a_half():
    assert lazyt.ones(4096, dtype=lazyt.bfloat16).histc(1).tolist() == [4096]


@pytest.mark.parametrize("name", ["histc", "histogram"])
def test_a_range_that_is_not_finite_raises_at_every_read(name):
    result = getattr(lazyt, name)(lazyt.tensor([1, np.inf]), 3)
    for _ in range(2):
        with pytest.raises(lazyt.LazytError, match=f"{name}: the range"):
            result[0].tolist()


def test_bins_may_span_more_than_the_largest_float():
    x = lazyt.tensor([-3e38, 1e38, 3e38])
    assert x.histc(4).tolist() == x.histogram(4).hist.tolist() == [1, 0, 1, 1]


def test_equal_elements_of_any_size_fall_in_the_middle_bin():
    assert lazyt.full((3,), 1e10).histc(3).tolist() == [0, 3, 0]
