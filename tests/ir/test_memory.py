"""What a realize allocates, copies and keeps."""

import numpy as np

import lazyt
from engine import counting, f32, kernels, normal, same

MEGABYTE = 1 << 20


def large():
    return lazyt.zeros(1024, 256).realize()  # one megabyte


def test_writing_a_row_costs_one_row():
    x = large()
    x[5] = 1
    x[6] += x[5] * 2
    with counting() as grown:
        x.realize()
    assert (grown.kernels_launched, grown.peak_bytes) == (2, 0)
    assert x.sum(1)[4:8].tolist() == [0, 256, 512, 0]


def test_a_small_reader_of_the_old_value_runs_before_the_write():
    x = large()
    row, total = x[5] + 3, x.sum()
    x[5] = 1
    with counting() as grown:
        x.realize()
    assert grown.peak_bytes < MEGABYTE / 100
    assert (row.tolist(), total.item(), x.sum().item()) == ([3] * 256, 0, 256)


def test_a_read_is_not_fused_past_a_write():
    x = large()
    before = x[5] + 3
    x[5] = 1
    result = before * x[5]
    del before
    with counting() as grown:
        result.realize()
    assert grown.peak_bytes < MEGABYTE / 100
    assert result.tolist() == [3] * 256


def test_a_write_copies_when_the_old_value_is_still_needed():
    x = large()
    doubled, twin = x * 2, x.clone()
    x[5] = 1
    assert kernels(x) == 2
    assert (x.sum().item(), doubled.sum().item(), twin.sum().item()) == (256, 0, 0)


def test_a_map_reuses_the_buffer_of_a_dead_input():
    x = large()
    x += 1
    with counting() as grown:
        x.realize()
    assert grown.peak_bytes == 0
    same(x, np.ones((1024, 256), np.float32))


def test_temporaries_share_memory():
    x, weight = large() + 1, lazyt.eye(256).realize()
    for _ in range(20):
        x = x @ weight
    with counting() as grown:
        x.realize()
    assert grown.kernels_launched == 21
    assert grown.peak_bytes <= 3.2 * MEGABYTE
    assert x.mean().item() == 1


def test_stored_values_are_kept_and_fused_ones_stay_pending():
    a = normal(8, 8)
    product = lazyt.tensor(a) @ lazyt.tensor(a)
    doubled = product * 2
    doubled.softmax(1).realize()
    assert (product.is_realized, doubled.is_realized) == (True, False)
    assert kernels(doubled) == 1
    np.testing.assert_allclose(doubled.numpy(), a @ a * 2, rtol=1e-5, atol=1e-5)


def test_state_that_is_only_read_through_a_summary_does_not_grow():
    state = lazyt.ones(100).realize()
    for step in range(50):
        with counting() as grown:
            state = state * 0.5 + 0.5
            assert state.sum().item() == 100
        assert step < 4 or grown.plans_built == 0
    same(state, f32([1] * 100))
