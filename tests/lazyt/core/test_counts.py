"""When two pending counts are known to be equal, and when a count is read."""

import pytest

import lazyt
from engine import counting


def test_a_mask_written_twice_has_one_count():
    x = lazyt.tensor([1.0, -2.0, 3.0])
    with counting() as grown:
        total = (x[x > 0] * x[~(x <= 0) | False].sum() * x[x > 0]).sum()
    assert (grown.kernels_launched, total.item()) == (0, 40)


def test_one_mask_has_one_count_before_and_after_it_is_realized():
    x = lazyt.tensor([1, -2, 3])
    mask = x > 0
    first = x[mask]
    mask.realize()
    with counting() as grown:
        total = (first + x[mask]).sum()
    assert (grown.kernels_launched, total.item()) == (0, 8)


def test_masks_that_differ_in_a_scalar_or_through_numpy_do_not_share_a_count():
    x, mask = lazyt.arange(4.0), lazyt.tensor([True, True, True, False])
    before = x[mask].realize()
    mask.numpy()[2] = False
    for a, b in [(x[x > 0], x[x > 1]), (before, x[mask])]:
        with pytest.raises(lazyt.ShapeError, match=r"\(3,\) and \(2,\)"):
            a + b


def test_a_large_broadcast_reads_the_count_rather_than_multiply_the_bound():
    x = lazyt.arange(1_000_000)
    assert (x[x < 3] * lazyt.ones(100_000, 1)).realize().shape == (100_000, 3)


def test_a_trace_that_needs_a_count_says_so():
    with pytest.raises(lazyt.LazytError, match="needs the size of a mask's selection"):
        lazyt.jit(lambda x: x[x > 0].flip(0))(lazyt.ones(3))
