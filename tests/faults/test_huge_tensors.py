"""Sizes, strides and positions past 2**31, through each kind of kernel.

Zeros from NumPy take no memory until they are written, so most of these need little. Those that store a
whole result need 5 GB, and run with LAZYT_TEST_SAMPLES=all.
"""

import numpy as np
import pytest

import lazyt
from engine import normal, same
from samples_gpu import TAKES_EVERY_SAMPLE

ROWS, COLUMNS = 2**16 + 2, 2**15 + 3
SIZE = ROWS * COLUMNS
MARKS = {5: 3, 2**31 + 7: 9, SIZE - 1: 4}


@pytest.fixture
def x():
    """2**31 + 262,150 bytes, all zero but for the marks."""
    array = np.zeros(SIZE, np.uint8)
    array[list(MARKS)] = list(MARKS.values())
    return lazyt.from_numpy(array)


def test_reductions(x):
    assert x.amax().item() == 9
    assert x.argmax().item() == 2**31 + 7
    assert (x == 0).sum().item() == SIZE - 3
    for dim in (0, 1):
        expected = np.zeros((COLUMNS, ROWS)[dim], np.uint8)
        expected[np.unravel_index(list(MARKS), (ROWS, COLUMNS))[1 - dim]] = list(MARKS.values())
        same(x.view(ROWS, COLUMNS).amax(dim), expected)


def test_reads_and_writes_at_positions(x):
    places = lazyt.tensor([2**31 + 7, -1, 2**31 + 8])
    assert x[places].tolist() == [9, 4, 0]
    x[places] += 1
    x[-3:-1] = 7
    assert x[2**31 + 6 : 2**31 + 9].tolist() == [0, 10, 1]
    assert x[-4:].flip(0).tolist() == [5, 7, 7, 0]
    with pytest.raises(IndexError, match=f"index {SIZE} is out of bounds"):
        x[lazyt.tensor([SIZE])].realize()


def test_values_that_are_never_stored():
    assert (lazyt.arange(SIZE) >= 2**31).sum().item() == SIZE - 2**31


def test_rows_that_lie_far_apart():
    a = np.round(normal(40, 33) * 3)
    spread = np.zeros((40, 2**26), np.float32)[:, :33]
    spread[:] = a
    x = lazyt.from_numpy(spread)
    same(x.t() + lazyt.tensor(a.T.copy()), 2 * a.T)
    same(x @ x.t(), a @ a.T)
    same(x.t() @ x, a.T @ a)
    for dim in (0, 1):
        same(x.sum(dim), a.sum(dim))
        same(x.cumsum(dim), a.cumsum(dim))
        same(x.sort(dim).values, np.sort(a, dim))
    same(x.t()[x.t() > 0], a.T[a.T > 0])
    lazyt.matmul(lazyt.tensor(a), lazyt.eye(33) * 2, out=x)
    same(x, 2 * a)


def stored_map(x):
    return (x + 1)[[5, 6, 2**31 + 7, -1]], [4, 1, 10, 5]


def stored_transpose(x):
    return x.view(ROWS, COLUMNS).t().contiguous()[[5, -1, -1], [0, -1, -2]], [3, 4, 0]


def stored_scan(x):
    return x.cumsum(0, dtype=lazyt.uint8)[[4, 2**31 + 6, 2**31 + 7, -1]], [0, 3, 12, 16]


def stored_selection(x):
    return x[x != 3][2**31 + 5 : 2**31 + 8], [0, 9, 0]


def stored_expansion(x):
    return x.masked_scatter(x != 3, x)[2**31 + 6 : 2**31 + 9], [0, 0, 9]


def stored_join(x):
    return lazyt.cat([x[8:], x[:8]])[[2**31 - 1, -3]], [9, 3]


def stored_draws(x):
    draws = lazyt.randint(256, (SIZE,), dtype=lazyt.uint8)
    return (draws[:100_000] == draws[2**31 :][:100_000]).sum() < 600, True


STORED = [
    stored_map,
    stored_transpose,
    stored_scan,
    stored_selection,
    stored_expansion,
    stored_join,
    stored_draws,
]


@pytest.mark.parametrize("case", STORED if TAKES_EVERY_SAMPLE else STORED[:1])
def test_whole_results(x, case):
    result, expected = case(x)
    assert result.tolist() == expected
