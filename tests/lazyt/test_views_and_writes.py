"""Views, and writes through them, where lazy and fusing engines tend to go wrong.

Results are read as late as possible: an early read would force evaluation and hide the fault.
"""

import numpy as np
import pytest

import lazyt
from engine import same

pytestmark = pytest.mark.usefixtures("each_device")


def test_result_defined_before_a_write_keeps_the_old_values():
    for read_base_first in (True, False):
        stock = lazyt.tensor([[5, 6, 7], [8, 9, 10]])
        doubled = stock * 2
        total = stock.sum()
        stock[:, 1].sub_(100)
        if read_base_first:
            assert stock.tolist() == [[5, -94, 7], [8, -91, 10]]
        assert doubled.tolist() == [[10, 12, 14], [16, 18, 20]]
        assert total.item() == 45
        assert stock.tolist() == [[5, -94, 7], [8, -91, 10]]


def test_views_stay_linked_to_their_base_after_being_read():
    base = lazyt.arange(6) * 10
    grid = base.view(2, 3)
    last_column = grid.t()[2]
    assert last_column.tolist() == [20, 50]
    assert grid.tolist() == [[0, 10, 20], [30, 40, 50]]
    last_column.add_(1)
    assert base.tolist() == [0, 10, 21, 30, 40, 51]
    base[5] = -1
    assert last_column.tolist() == [21, -1]
    assert grid.tolist() == [[0, 10, 21], [30, 40, -1]]


def test_in_place_update_from_own_transpose_or_mirror_reads_old_values():
    for n in (3, 300):  # the larger size reaches vector and threaded loops
        start = np.arange(n * n, dtype=np.float32).reshape(n, n)
        a = lazyt.tensor(start)
        a += a.t() * 2
        b = lazyt.tensor(start)
        b.sub_(b.flip(1))
        same(a, start + start.T * 2)
        same(b, start - start[:, ::-1])


def test_sliding_a_cache_through_a_clone_does_not_smear_rows():
    expected = np.arange(5 * 40, dtype=np.float32).reshape(5, 40)
    cache = lazyt.tensor(expected)
    sums, expected_sums = [], []
    for step in range(4):
        cache[1:] = cache[:-1].clone()
        cache[0] = -step
        sums.append(cache.sum(0))
        expected = np.vstack([np.full((1, 40), -step, np.float32), expected[:-1]])
        expected_sums.append(expected.sum(0))
    same(cache, expected)
    same(lazyt.stack(sums), np.stack(expected_sums))


def test_augmented_assignment_with_repeated_indices_applies_once():
    rows = lazyt.tensor([2, 0, 2, 2])
    table = lazyt.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    table[rows] += table[rows] * 10
    assert table.tolist() == [[11, 22], [3, 4], [55, 66]]
    tally = lazyt.zeros(3)
    tally.index_put_((rows,), lazyt.ones(4), accumulate=True)
    assert tally.tolist() == [1, 0, 3]


def test_masked_scatter_fills_a_broadcast_mask_in_logical_order():
    base = lazyt.zeros(3, 2, dtype=lazyt.int64)
    columns = lazyt.tensor([True, False, True])
    base.t().masked_scatter_(columns, lazyt.arange(1, 10))  # spare source values are ignored
    assert base.tolist() == [[1, 3], [0, 0], [2, 4]]
    rows = lazyt.tensor([[False], [True], [True]])
    filled = base.masked_scatter(rows, lazyt.tensor([[10, 20], [30, 40]]).t())
    assert filled.tolist() == [[1, 3], [10, 30], [20, 40]]
    assert base.tolist() == [[1, 3], [0, 0], [2, 4]]


def test_numpy_input_is_read_by_its_strides():
    block = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    layouts = [
        block.transpose(2, 0, 1),
        np.asfortranarray(block),
        block[1:, ::2, 1::3],
        block[:, 2, 4],
        np.broadcast_to(block[0, 0], (3, 5)),
    ]
    for data in layouts:
        x = lazyt.tensor(data)
        same(x.reshape(-1) + 1, data.reshape(-1) + 1)
        same(x.flip(0), data[::-1])
        assert x.tolist() == data.tolist()


def test_masked_scatter_of_one_element_from_the_same_storage():
    pair = lazyt.tensor([1.0, 2.0])
    pair[1:].masked_scatter_(pair[1:] > 0, pair[:1])
    assert pair.tolist() == [1, 1]
