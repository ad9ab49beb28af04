"""Sorts at the lengths where their kernels change method, and what they cost."""

import numpy as np
import pytest

import lazyt
from engine import counting, kernels, normal, same


def tied(*shape, dtype):
    """With ties, both ends of the range, and keys that differ in every byte."""
    random = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "f":
        pool = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-44, *random.normal(0, 100, shape[-1] // 2)]
    else:
        limits = np.iinfo(dtype)
        pool = [limits.min, limits.max, 0, -1, *random.integers(limits.min, limits.max, shape[-1] // 2)]
    return random.choice(np.array(pool, dtype), shape)


def stable_order(array, axis=-1):
    return np.argsort(array, axis, kind="stable")


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_rows_of_any_length_are_sorted_stably(dtype):
    for length in (2, 3, 8, 9, 17, 48, 49, 96, 97, 192, 193, 384, 385, 5000):
        x = tied(5, length, dtype=dtype)
        same(lazyt.tensor(x).argsort(), stable_order(x))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_gpu_sorts_shared_tiles_and_merges_any_number_of_runs(gpu, dtype):
    for shape in [(300, 3), (2, 1024), (2, 1025), (2, 4100)]:
        x = tied(*shape, dtype=dtype)
        same(lazyt.tensor(x).cuda().argsort(), stable_order(x))


def test_keys_that_agree_in_some_or_all_bytes():
    for x in (np.zeros(999, np.int64), np.arange(999) % 7 - 3, np.arange(999)[::-1] % 300 << 24):
        same(lazyt.tensor(x).argsort(), stable_order(x))


def test_keys_are_computed_in_the_sort_through_any_view(each_device):
    x = normal(4, 6, 10)
    order = (lazyt.tensor(x).transpose(1, 2) * 2).reshape(4, 60).argsort()
    assert kernels(order) == 1
    same(order, stable_order(x.transpose(0, 2, 1).reshape(4, 60)))


def test_a_sort_stores_a_value_that_a_later_kernel_reads(each_device):
    x = normal(3, 37)
    waves = lazyt.tensor(x).sin()
    values = waves.sort().values
    assert kernels(values) == 2
    same(values, np.sort(waves.cpu().numpy()))


def test_keys_that_do_not_change_along_the_row(each_device):
    same(lazyt.tensor([[2.0], [1.0]]).expand(2, 5).argsort(), np.tile(np.arange(5), (2, 1)))


@pytest.mark.parametrize("count", [1, 3])
def test_threads_share_the_rows(thread_count, count):
    thread_count(count)
    x = tied(301, 500, dtype="float32")
    same(lazyt.tensor(x).argsort(), stable_order(x))


@pytest.mark.parametrize(("length", "k"), [(512, 1), (1000, 7), (1024, 4), (5003, 50)])
def test_a_sifted_topk_is_the_start_of_the_stable_sort(length, k):
    for x in (tied(3, length, dtype="float32"), np.floor(normal(3, length)), np.sort(normal(3, length))):
        for largest in (True, False):
            expected = lazyt.tensor(x).argsort(descending=largest)[:, :k]
            same(lazyt.tensor(x).topk(k, largest=largest).indices, expected.numpy())


def test_new_sizes_compile_nothing():
    def run(rows, length):
        lazyt.realize(*lazyt.tensor(normal(rows, length)).sort())

    run(3, 7)
    with counting() as grown:
        for shape in [(2, 2), (9, 300), (4, 9000)]:
            run(*shape)
    assert (grown.kernels_compiled, grown.disk_hits) == (0, 0)


def test_ties_give_the_positions_of_a_stable_sort():
    x = lazyt.tensor([2, 1, 2, 1, 0] * 8)
    assert x.topk(3).indices.tolist() == [0, 2, 5]
    assert (x.kthvalue(10).indices.item(), x.mode().indices.item()) == (3, 38)


def test_sorting_a_view_with_gaps_keeps_its_dimension_order():
    assert [each.stride() for each in lazyt.zeros(4, 5).t()[::2].sort(0)] == [(1, 3), (1, 3)]
