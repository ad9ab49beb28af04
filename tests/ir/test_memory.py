"""What a realize allocates, copies and keeps."""

import numpy as np

import lazyt
from engine import counting, f32, kernels, normal, same
from lazyt.ir.memory import Block, _pack_arena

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


def test_only_one_of_two_results_takes_a_dead_inputs_buffer():
    x = lazyt.tensor(f32([1, 2, 3]))
    more, double = x + 1, x * 2
    del x
    assert kernels(more, double) == 1
    assert (more.tolist(), double.tolist()) == ([2, 3, 4], [2, 4, 6])


def test_a_write_that_starts_at_the_last_element_of_its_source_reads_that_first():
    x = lazyt.arange(200).realize()
    x[100:] = x[1:101]
    assert x[100:].tolist() == list(range(1, 101))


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


def test_a_products_epilogue_reuses_what_it_updates_but_never_a_factor(each_device):
    a, b = (
        np.float32(np.arange(70 * 5).reshape(70, 5) % 7),
        np.float32(np.arange(70 * 70).reshape(70, 70) % 3),
    )
    x, weight = lazyt.tensor(a), lazyt.tensor(b)
    weight -= x @ x.t()
    with counting() as grown:
        weight.realize()
    assert grown.peak_bytes == 0
    weight += weight @ weight
    same(weight, (b - a @ a.T) + (b - a @ a.T) @ (b - a @ a.T))


def test_a_result_takes_the_old_buffer_and_not_a_temporarys():
    x, y = large(), large()
    old = x._storage.node.data.address
    x.copy_(y @ y[:256] + y @ y[256:512] + x)  # one of the products is stored
    assert x.realize()._storage.node.data.address == old


def test_a_reduction_does_not_wait_for_its_reader_while_it_holds_larger_operands():
    x, weight, totals = large(), lazyt.eye(256).realize(), []
    for _ in range(8):
        x = x @ weight
        totals.append(x.sum(0))
    results = [total + 1 for total in totals]
    del totals, x
    with counting() as grown:
        lazyt.realize(*results)
    assert grown.peak_bytes < 3 * MEGABYTE  # two of the eight


def test_small_temporaries_share_the_place_of_a_large_one():
    blocks = [Block(4096, 0, 1), Block(64, 1, 5), *[Block(1024, 2 + n, 5) for n in range(4)]]
    assert _pack_arena(blocks) == 4096 + 64


def test_temporaries_that_live_together_never_meet():
    random = np.random.default_rng(0)
    starts = random.integers(0, 60, 400).tolist()
    blocks = [
        Block(int(random.integers(1, 9000)), start, start + int(random.integers(40))) for start in starts
    ]
    total = _pack_arena(blocks)
    for step in range(100):
        spans = sorted((b.offset, b.offset + b.nbytes) for b in blocks if b.first_step <= step <= b.last_step)
        edges = [0, *[edge for span in spans for edge in span], total]
        assert edges == sorted(edges)
