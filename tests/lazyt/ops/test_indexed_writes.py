"""Writes at positions: their order, their checks, overlap, and run-time indices under jit."""

import numpy as np
import pytest

import lazyt
from engine import counting, f32, normal, same
from lazyt import OverlapError
from samples_gpu import is_sparing

pytestmark = pytest.mark.usefixtures("each_device")

# Each puts `v[k]` at `x[i[k]]`.
STORES = {
    "setitem": lambda x, i, v: x.__setitem__(i, v),
    "index_put_": lambda x, i, v: x.index_put_((i,), v),
    "scatter_": lambda x, i, v: x.scatter_(0, i, v),
    "index_copy_": lambda x, i, v: x.index_copy_(0, i, v),
    "put_": lambda x, i, v: x.put_(i, v),
}
ADDS = {
    "accumulate": lambda x, i, v: x.index_put_((i,), v, accumulate=True),
    "scatter_add_": lambda x, i, v: x.scatter_add_(0, i, v),
    "index_add_": lambda x, i, v: x.index_add_(0, i, v),
}
WRITES = {
    **STORES,
    **ADDS,
    "index_fill_": lambda x, i, v: x.index_fill_(0, i, v[0]),
    "scatter_reduce_": lambda x, i, v: x.scatter_reduce_(0, i, v, "amax"),
    "index_reduce_": lambda x, i, v: x.index_reduce_(0, i, v, "mean", include_self=False),
}


@pytest.mark.parametrize("name", [*STORES, *ADDS])
def test_repeated_positions_go_in_order(name, thread_count):
    thread_count(3)
    count = 1500 if is_sparing() else 300_000
    positions, values = np.random.default_rng(0).integers(50, size=count), normal(count)
    x, expected = lazyt.zeros(50), np.zeros(50, np.float32)
    WRITES[name](x, lazyt.tensor(positions), lazyt.tensor(values))
    if name in ADDS:
        np.add.at(expected, positions, values)
    else:
        expected[positions] = values
    same(x, expected)


@pytest.mark.parametrize("shape", [(300,), (9, 35)], ids=["elements", "rows"])
@pytest.mark.parametrize(
    ("reduce", "combine", "dtype"),
    [
        ("prod", np.multiply, "float32"),
        ("prod", np.multiply, "int8"),
        ("amax", np.maximum, "float16"),
        ("amax", np.maximum, "uint8"),
        ("amin", np.minimum, "float64"),
        ("amin", np.minimum, "int64"),
    ],
)
def test_values_that_meet_are_combined_in_order(reduce, combine, dtype, shape):
    positions = np.random.default_rng(0).integers(7, size=shape[0])
    start, values = (normal(*each) for each in ((8, *shape[1:]), shape))
    if "int" in dtype:  # odd factors never wrap around to 0
        start, values = ((each * 40).astype(np.int64) | 1 for each in (start, values))
    else:
        values.flat[5] = np.nan
    expected, values = start.astype(dtype), values.astype(dtype)
    x = lazyt.tensor(expected).index_reduce_(0, lazyt.tensor(positions), lazyt.tensor(values), reduce)
    with np.errstate(invalid="ignore"):
        combine.at(expected, positions, values)
    same(x, expected)


def test_scatter_multiplies_by_a_tensor_or_a_number():
    x, positions = lazyt.tensor([1, 2, 3]), lazyt.tensor([2, 0, 2])
    assert x.scatter(0, positions, x + 1, reduce="multiply").tolist() == [3, 2, 24]
    assert x.scatter_(0, positions, -2, reduce="multiply").tolist() == [-2, 2, 12]


@pytest.mark.parametrize("bad", [3, -4, 2**63 - 1])
@pytest.mark.parametrize("name", WRITES)
def test_a_bad_position_raises_once_and_writes_nothing(name, bad):
    x = lazyt.tensor([1.0, 2.0, 3.0])
    WRITES[name](x, lazyt.tensor([0, bad]), lazyt.ones(2) * 9)
    x[1] = 5
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds.*test_indexed_writes.py"):
        x.tolist()
    assert x.tolist() == [1, 5, 3]


@pytest.mark.parametrize(
    "make",
    [
        lambda x, bad: x.index_put((bad,), x[:1]),
        lambda x, bad: x.scatter(0, bad, 1),
        lambda x, bad: x.index_add(0, bad * 0, x[bad]),
        lambda x, bad: lazyt.cat([x, x[bad]]),
    ],
)
def test_a_new_tensor_that_failed_raises_at_every_read(make):
    x = lazyt.ones(3)
    result = make(x, lazyt.tensor([3]))
    for _ in range(3):
        with pytest.raises(IndexError):
            result.tolist()
    assert x.tolist() == [1, 1, 1]


def test_a_piece_with_a_check_is_joined_without_reading_the_new_memory():
    x = lazyt.arange(3)
    assert lazyt.cat([x, x[lazyt.tensor([2, 0])]]).tolist() == [0, 1, 2, 2, 0]


@pytest.mark.parametrize("name", WRITES)
def test_overlap(name):
    x, positions = lazyt.tensor([1, 2, 0]), lazyt.tensor([1, 2])
    with pytest.raises(OverlapError, match="several elements"):
        WRITES[name](x[:1].expand(3), positions, positions)
    if name not in ("setitem", "index_fill_"):  # which read their value first
        with pytest.raises(OverlapError, match="with its input"):
            WRITES[name](x, positions, x[:2])
    expected = x.clone()
    WRITES[name](expected, x.clone(), x * 10)
    WRITES[name](x, x, x * 10)  # positions are read first
    assert x.tolist() == expected.tolist()


def test_assignment_reads_its_value_first():
    x = lazyt.arange(4)
    x[[1, 2, 3]] = x[:3]
    assert x.tolist() == [0, 0, 1, 2]
    x[x > 0] = x[1:3]
    assert x.tolist() == [0, 0, 0, 1]


def test_a_write_through_a_view_reaches_its_base_and_spares_earlier_readers():
    base = lazyt.arange(6.0)
    before = base * 1
    base.view(2, 3).t()[[2, 2, 0], 1] += 10
    same(base, f32([0, 1, 2, 13, 4, 15]))
    same(before, f32(range(6)))


def test_an_out_that_overlaps_is_refused():
    x, positions = lazyt.arange(3.0), lazyt.tensor([2, 0, 1])
    for read in (lazyt.index_select, lazyt.gather):
        for out in (lazyt.zeros(1).expand(3), x):
            with pytest.raises(OverlapError):
                read(x, 0, positions, out=out)
    with pytest.raises(OverlapError):
        x.unfold(0, 2, 1).cumsum_(0)
    with pytest.raises(OverlapError):
        lazyt.cumsum(x[1:], 0, out=x[:-1])
    assert x.cumsum_(0).tolist() == [0, 1, 3]


def test_a_running_float32_sum_is_float64_inside():
    data = np.full(300_000, 0.7, np.float32)
    same(lazyt.tensor(data).cumsum(0), data.cumsum(dtype=np.float64).astype(np.float32))


def test_under_jit_a_0_dim_index_can_be_assigned_to():
    @lazyt.jit
    def store(x, i, row):
        x[i, 1:] = row

    x = lazyt.zeros(3, 3)
    store(x, lazyt.tensor(0), lazyt.tensor([1, 2]))
    with counting() as grown:
        store(x, lazyt.tensor(-1), lazyt.tensor([3, 4]))
    assert (grown.plans_built, grown.host_syncs) == (0, 0)
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        store(x, lazyt.tensor(3), lazyt.tensor([5, 6]))
        x.tolist()
    assert x.tolist() == [[0, 1, 2], [0, 0, 0], [0, 3, 4]]


@pytest.mark.parametrize("write", [lambda row: row.add_(1), lambda row: row[:1].zero_()])
def test_under_jit_what_a_0_dim_index_gives_cannot_be_written(write):
    with pytest.raises(lazyt.LazytError, match="under jit, indexing with a 0-dim tensor gives a copy"):
        lazyt.jit(lambda x, i: write(x[i]))(lazyt.zeros(2, 2), lazyt.tensor(0))


def test_under_jit_a_0_dim_index_leaves_the_count_of_a_mask_pending():
    def double(x, i, mask):
        x[mask, i] = x[mask, i] * 2

    x, expected, marks = lazyt.tensor(normal(3, 4, 5)), normal(3, 4, 5), np.array([True, False, True])
    jitted = lazyt.jit(double)
    for i in (1, -1):
        jitted(x, lazyt.tensor(i), lazyt.tensor(marks))
        double(expected, i, marks)
    same(x, expected)


@pytest.mark.parametrize("dtype", [lazyt.float16, lazyt.bfloat16])
def test_halves_that_meet_in_a_scatter_are_added_in_float32(dtype):
    index, ones = lazyt.zeros(3072, dtype=lazyt.int64), lazyt.ones(3072, dtype=dtype)
    base = lazyt.zeros(5, dtype=dtype)
    assert base[:2].scatter_reduce(0, index, ones, "sum").tolist() == [3072, 0]
    base[1::2].scatter_add_(0, index, ones)
    assert base.tolist() == [0, 3072, 0, 0, 0]
