import threading
from collections import namedtuple

import numpy as np
import pytest

import lazyt
from engine import counting, normal, same


def traced(function):
    """`function` under jit. Its `traces` counts how often the Python code ran."""

    def counted(*args, **kwargs):
        jitted.traces += 1
        return function(*args, **kwargs)

    jitted = lazyt.jit(counted)
    jitted.traces = 0
    return jitted


def test_a_replay_runs_kernels_but_not_the_function_and_keeps_earlier_results():
    f = traced(lambda x, y: (x * y).softmax(-1))
    pairs = [[lazyt.tensor(normal(4, 9, seed=2 * n + m)) for m in range(2)] for n in range(3)]
    with counting() as grown:
        results = [f(*pair) for pair in pairs]
    assert (f.traces, grown.kernels_launched) == (1, 3)
    for (x, y), result in zip(pairs, results, strict=True):
        assert result.is_realized
        same(result, (x * y).softmax(-1).numpy())


@pytest.mark.filterwarnings("ignore:jit.*has been traced")
def test_what_is_in_the_signature():
    f = traced(lambda x, y, scale=1: (x + y) * scale)
    x, y = lazyt.ones(2, 2), lazyt.ones(2, 2)
    calls = [
        (x, y),
        (x, x),
        (x, y.t()),
        (x, y[0]),
        (x, y.long()),
        *[(x, y, s) for s in (1, 1.0, True, 0.0, -0.0)],
    ]
    for _ in range(2):
        for call in calls:
            expected = (call[0] + call[1]) * (call[2] if call[2:] else 1)
            assert f(*call).numpy().tobytes() == expected.numpy().tobytes()
    assert f.traces == len(calls)


def test_rows_of_any_storage_share_a_trace_and_views_of_them_stay_views():
    f = traced(lambda row: (row.sum(), row[1:]))
    data = lazyt.arange(12).view(4, 3)
    for row in [*data[1:], data[0], lazyt.tensor([7, 8, 9])]:
        total, rest = f(row)
        assert (total.item(), rest.tolist()) == (sum(row.tolist()), row.tolist()[1:])
        rest.zero_()
    assert f.traces == 1
    assert data[:, 1:].sum().item() == 0


def test_as_strided_sees_the_true_storage():
    f, data = traced(lambda row: row.as_strided((2,), (1,), 0) + row), lazyt.arange(6).view(3, 2)
    assert [f(row).tolist() for row in data] == [[0, 2], [2, 4], [4, 6]]


def test_captured_tensors_are_read_afresh():
    weight = lazyt.ones(3) * 2
    twin = weight.clone()
    f = traced(lambda x: x * weight + twin)
    assert f(lazyt.ones(3)).tolist() == [4, 4, 4]
    weight[1] = 10
    assert f(lazyt.ones(3)).tolist() == [4, 12, 4]
    assert f.traces == 1


def test_writes_are_replayed_and_spare_earlier_readers():
    count = lazyt.zeros(())

    @traced
    def step(cache, row):
        count.add_(1)
        cache[1] += row * count
        return cache

    cache, snapshots = lazyt.zeros(3, 2), []
    for _ in range(3):
        assert step(cache, lazyt.ones(2)) is cache
        snapshots.append(cache * 1)
    assert [snapshot[1, 0].item() for snapshot in snapshots] == [1, 3, 6]
    assert (count.item(), step.traces) == (3, 1)


def test_a_replayed_write_to_one_row_copies_nothing():
    f, x = traced(lambda x: x[5].add_(1).sum()), lazyt.zeros(1000, 1000)
    f(x)
    with counting() as grown:
        assert f(x).item() == 2000
    assert grown.peak_bytes < 10_000


def test_an_argument_that_is_also_captured():
    state = lazyt.ones(2)

    @traced
    def f(x):
        state.add_(1)
        return x * 1

    other = lazyt.zeros(2)
    assert [f(each)[0].item() for each in (state, other, state, other)] == [2, 0, 4, 0]
    assert f.traces == 2


def test_results_own_their_memory():
    f, x = traced(lambda x: (x.clone(), lazyt.tensor([1, 2]), lazyt.zeros(0))), lazyt.tensor([5, 6])
    for _ in range(3):
        copy, constant, nothing = f(x)
        assert (copy.tolist(), constant.tolist(), nothing.tolist()) == ([5, 6], [1, 2], [])
        copy.numpy()[0] = constant.numpy()[0] = -1


def test_nested_arguments_and_results():
    Pair = namedtuple("Pair", "low high")
    f = traced(
        lambda inputs: {
            "pair": Pair(inputs["x"][0] - 1, inputs["x"][1] + 1),
            "max": inputs["x"][0].max(0),
            "n": 3,
        }
    )
    for n in range(2):
        result = f({"x": [lazyt.tensor([n]), lazyt.tensor([5])]})
        assert (result["pair"].low.item(), result["pair"].high.item(), result["n"]) == (n - 1, 6, 3)
        assert result["max"].values.item() == n
    assert f.traces == 1


def test_a_trace_that_keeps_a_new_tensor_is_not_replayed():
    class Average:
        state = None

        def __init__(self):
            self.traces = 0

        @lazyt.jit
        def rebinding(self, x):
            self.state = x if self.state is None else self.state + x
            return self.state

        @lazyt.jit
        def in_place(self, x):
            self.traces += 1
            if self.state is None:
                self.state = lazyt.zeros_like(x)
            return self.state.add_(x) * 1

    first, second = Average(), Average()
    assert [first.rebinding(lazyt.tensor(n)).item() for n in range(1, 5)] == [1, 3, 6, 10]
    assert [second.in_place(lazyt.tensor(n)).item() for n in range(1, 5)] == [1, 3, 6, 10]
    assert second.traces == 2


def test_nested_jit_is_inlined():
    inner = lazyt.jit(lambda x: x + 1)
    outer, x = lazyt.jit(lambda x: inner(x).realize() * 2), lazyt.tensor([1, 2])
    with counting() as grown:
        assert outer(x).tolist() == [4, 6]
    assert grown.kernels_launched == 1


def test_shared_memory_is_read_and_written_at_each_call():
    array = np.zeros(4, np.float32)
    f, x = traced(lambda x: x[1:].add_(x[0]).sum()), lazyt.from_numpy(array)
    for start in (1, 2):
        array[0] = start
        total = f(x)
    assert (array.tolist(), total.item(), f.traces) == ([2, 3, 3, 3], 9, 1)


def test_two_tensors_on_one_array_alias_under_jit_too():
    def write_then_read(a, b):
        a.fill_(7)
        return b * 1

    f, array = lazyt.jit(write_then_read), np.zeros(3, np.float32)
    assert f(lazyt.zeros(3), lazyt.zeros(3)).tolist() == [0, 0, 0]
    assert f(lazyt.from_numpy(array), lazyt.from_numpy(array)).tolist() == [7, 7, 7]


def test_data_errors_are_raised_by_each_replay_and_undo_its_write():
    table, out = lazyt.arange(5), lazyt.zeros(1, dtype=lazyt.int64)
    f = traced(lambda index: out.copy_(table[index]))
    f(lazyt.tensor([3]))
    for bad in (9, -8):
        with pytest.raises(IndexError, match=f"index {bad} .*test_jit.py"):
            f(lazyt.tensor([bad]))
        assert out.tolist() == [3]
    assert (f(lazyt.tensor([1])).tolist(), f.traces) == ([1], 1)


def test_an_error_in_the_trace_keeps_earlier_writes():
    x = lazyt.zeros(2)
    with pytest.raises(lazyt.ShapeError):
        lazyt.jit(lambda x: x.add_(1) + lazyt.ones(3))(x)
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize("read", [bool, float, repr, np.asarray, lambda t: t.item(), lambda t: t.numpy()])
def test_reading_a_value_in_a_trace_is_an_error(read):
    with pytest.raises(lazyt.LazytError, match="cannot be read during a trace"):
        lazyt.jit(lambda x: read(x.sum()))(lazyt.ones(2))


def test_arguments_that_cannot_be_tracked_are_refused():
    with pytest.raises(TypeError, match=r"unhashable type: 'numpy\.ndarray'"):
        lazyt.jit(lambda x: x)(np.ones(2))
    with pytest.raises(lazyt.LazytError, match="changes a list or dict"):
        lazyt.jit(lambda xs: xs.append(xs[0] + 1))([lazyt.ones(2)])
    with pytest.raises(TypeError, match="expected a function"):
        lazyt.jit(3)


def test_an_array_made_by_the_function_is_new_at_each_call():
    @lazyt.jit
    def f(x):
        total = lazyt.from_numpy(np.zeros(2, np.float32))
        total += x
        return total

    assert [each.tolist() for each in [f(lazyt.ones(2) * n) for n in (1, 2, 3)]] == [[1, 1], [2, 2], [3, 3]]


def test_a_replay_writes_a_row_of_shared_memory_in_place_and_returns_no_alias_of_it():
    array = np.zeros((1000, 1000), np.float32)
    row, whole = lazyt.jit(lambda x: x[5].add_(1).sum()), lazyt.jit(lambda x: x.add_(1).clone())
    x = lazyt.from_numpy(array)
    with counting() as grown:
        assert [row(x).item() for _ in range(2)] == [1000, 2000]
    assert grown.peak_bytes < 10_000
    snapshot = whole(x)
    array[:] = 9
    assert snapshot[4:6, 0].tolist() == [1, 3]


def test_offsets_identity_slices_and_numpy_scalars_are_not_stale():
    rows = lazyt.ones(2, 1)
    by_offset, by_identity = lazyt.jit(lambda a: a * a.storage_offset()), lazyt.jit(lambda a, b: a * (a is b))
    assert [by_offset(row).item() for row in rows] == [0, 1]
    assert [by_identity(rows, other).sum().item() for other in (rows, rows[:])] == [2, 0]
    f = lazyt.jit(lambda x, part, divisor: x[part] / divisor)
    assert f(rows, slice(1), np.float32(0)).tolist() == [[np.inf]]
    assert f(rows, slice(1), np.float32(-0.0)).tolist() == [[-np.inf]]
    assert f(rows, slice(2), np.float32(0)).shape == (2, 1)


def test_a_returned_run_time_index_refuses_a_write_that_would_be_lost():
    row = lazyt.jit(lambda x, i: x[i])(lazyt.ones(2, 2), lazyt.tensor(1))
    with pytest.raises(lazyt.LazytError, match="jit"):
        row.zero_()


def test_a_reader_in_another_thread_never_takes_a_value_that_a_replay_overwrites():
    weights, seen, done = lazyt.zeros(1 << 20).realize(), [], threading.Event()
    step = lazyt.jit(lambda: weights.add_(1))

    def read():
        while not done.is_set():
            negated = -weights
            seen.append(negated.amax().item() == negated.realize().amin().item())

    reader = threading.Thread(target=read)
    reader.start()
    for _ in range(200):
        step()
    done.set()
    reader.join()
    assert (weights.amin().item(), weights.amax().item(), set(seen)) == (200, 200, {True})
