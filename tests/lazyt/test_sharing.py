"""Memory shared with NumPy is never stale. Results are read last, since an early read would hide a fault."""

import gc
import weakref

import numpy as np
import pytest

import lazyt
from engine import counting, f32, same


def imported(values):
    array = f32(values)
    return lazyt.from_numpy(array), array


def exported(values):
    x = lazyt.tensor(f32(values)) * 1
    return x, x.numpy()


@pytest.fixture(params=[imported, exported])
def shared(request):
    """Makes a tensor and an array on one memory."""
    return request.param


READERS = {
    "map": lambda x: x * 2,
    "sum": lambda x: x.sum(0),
    "clone": lambda x: x.clone(),
    "cast": lambda x: x.double(),
    "transposed copy": lambda x: x.t().reshape(-1),
    "flip": lambda x: x.flip(0),
    "repeat": lambda x: x.repeat(1, 1),
    "matmul": lambda x: x @ x,
    "weight": lambda x: lazyt.ones(3, 2) @ x,
    "softmax": lambda x: x.softmax(1),
    "cat": lambda x: lazyt.cat([x, x]),
    "stack of one": lambda x: lazyt.stack([x]),
    "gather": lambda x: x[[1, 0]],
    "cumsum": lambda x: x.cumsum(1),
    "selection": lambda x: x[x > 1],
    "selection by another's mask": lambda x: x.masked_select(lazyt.eye(2) > 0),
    "nonzero": lambda x: x.nonzero(),
    "0-dim operand": lambda x: lazyt.ones(2) * x[1, 1],
    "whole assignment": lambda x: lazyt.zeros(2, 2).copy_(x),
    "partial assignment": lambda x: lazyt.zeros(3, 2)[1:].copy_(x),
    "fill": lambda x: lazyt.zeros(3).fill_(x[0, 1]),
    "in-place operand": lambda x: lazyt.ones(2, 2).add_(x),
    "indexed write": lambda x: lazyt.zeros(3, 2).index_put_((lazyt.tensor([2, 0]),), x),
    "masked_scatter_ source": lambda x: lazyt.zeros(2, 2).masked_scatter_(lazyt.eye(2) > 0, x),
    "jit": lazyt.jit(lambda x: x + 1),
}


@pytest.mark.parametrize("name", READERS)
def test_refilling_a_buffer_changes_no_earlier_result(shared, name):
    batches = [f32([[0, 1], [2, 3]]) * step + step % 2 for step in range(4)]
    x, buffer = shared(batches[0])
    results = []
    for batch in batches:
        buffer[:] = batch
        results.append(READERS[name](x))
    buffer[:] = -1
    assert [each.tolist() for each in results] == [READERS[name](lazyt.tensor(b)).tolist() for b in batches]


def test_shared_indices_and_masks_are_read_at_the_call():
    positions, flags = np.array([2, 0]), np.array([True, False, True])
    index, mask = lazyt.from_numpy(positions), lazyt.from_numpy(flags)
    x, y, z = lazyt.arange(3) * 10, lazyt.zeros(3), lazyt.zeros(3)
    results = [x[index], x.gather(0, index), x[mask], x.masked_fill(mask, 7), mask.nonzero(), y, z]
    y[index] = 1
    z.masked_scatter_(mask, lazyt.tensor([4.0, 5.0]))
    positions[:], flags[:] = 99, False
    expected = [[20, 0], [20, 0], [0, 20], [7, 10, 7], [[0], [2]], [1, 0, 1], [4, 0, 5]]
    assert [each.tolist() for each in results] == expected


@pytest.mark.parametrize("is_realized", [False, True])
def test_an_export_spares_pending_readers_and_clones(is_realized):
    x = lazyt.arange(4.0) + 1
    if is_realized:
        x.realize()
    doubled, before = x * 2, x.clone()
    array = x.numpy()
    array[0] = 10
    after = x.clone()
    array[1] = 20
    before.numpy()[2] = 30
    after.numpy()[3] = 40
    same(doubled, f32([2, 4, 6, 8]))
    same(before, f32([1, 2, 30, 4]))
    same(after, f32([10, 2, 3, 40]))
    same(x, f32([10, 20, 3, 4]))


def test_equal_results_get_memory_of_their_own():
    x = lazyt.arange(3).realize()
    first, second = x + 1, x + 1
    lazyt.realize(first, second)
    first.numpy()[:] = 0
    assert second.tolist() == [1, 2, 3]


def test_writes_go_both_ways_through_views(shared):
    x, array = shared(np.zeros((2, 3)))
    column, row = x.t()[1], array[1]
    column.add_(5)
    assert row.tolist() == [0, 5, 0]  # with no read of the tensor in between
    row += 1
    assert column.tolist() == [5, 6]
    column.numpy()[0] = 7
    assert array.tolist() == x.tolist() == [[0, 7, 0], [1, 6, 1]]


WRITERS = {
    "whole": lambda x: x.mul_(2),
    "copy_": lambda x: x.copy_(lazyt.ones(4)),
    "fill_": lambda x: x.fill_(9),
    "shift": lambda x: x[1:].copy_(x[:-1]),
    "mirror": lambda x: x.sub_(x.flip(0)),
    "out": lambda x: lazyt.add(lazyt.arange(4), 1, out=x),
    "cumsum_": lambda x: x.cumsum_(0),
    "index_put_": lambda x: x.index_put_((lazyt.tensor([1, 2]),), x[:2].clone(), accumulate=True),
    "masked_scatter_": lambda x: x.masked_scatter_(x > 2, lazyt.arange(4.0)),
}


@pytest.mark.parametrize("wrap", [lambda write: write, lazyt.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_write_is_in_the_array_on_return(shared, name, wrap):
    (x, array), private, write = shared([1, 2, 3, 4]), lazyt.tensor(f32([1, 2, 3, 4])), wrap(WRITERS[name])
    earlier = x + 0
    for _ in range(2):
        write(x)
        WRITERS[name](private)
        assert array.tolist() == private.tolist()
    assert earlier.tolist() == [1, 2, 3, 4]


def test_a_write_to_a_strided_array_spares_the_gaps():
    array = np.zeros((3, 4), np.int16)
    lazyt.from_numpy(array[1:, ::3].T).add_(lazyt.tensor([1, 2], dtype=lazyt.int16))
    assert array.tolist() == [[0, 0, 0, 0], [1, 0, 0, 1], [2, 0, 0, 2]]


@pytest.mark.parametrize("name", WRITERS)
def test_a_read_only_array_is_read_but_never_written(name):
    array = np.frombuffer(f32([1, 2, 3, 4]).tobytes(), np.float32)
    x = lazyt.from_numpy(array)
    for write in (WRITERS[name], lazyt.jit(WRITERS[name])):
        with pytest.raises(lazyt.LazytError, match="read-only array"):
            write(x)
    WRITERS[name](x.clone()).realize()
    assert not x.numpy().flags.writeable
    assert array.tolist() == (x + 0).tolist() == [1, 2, 3, 4]


def test_operations_are_lazy_again_once_the_last_array_is_gone(shared):
    x, array = shared([1, 2, 3])
    tail = array[1:]
    del array
    early = x * 2
    tail[0] = 5
    del tail
    with counting() as grown:
        late = x * 2
        x.add_(1)
    assert grown.kernels_launched == 0
    assert (early.tolist(), late.tolist(), x.tolist()) == ([2, 4, 6], [2, 10, 6], [2, 6, 4])


def test_sharing_starts_again_with_the_next_export(shared):
    x = shared([1, 2])[0]
    pending = x + 1
    x.numpy()[0] = 9
    assert (pending.tolist(), x.tolist()) == ([2, 3], [9, 2])


def test_two_tensors_on_one_array_stay_linked_after_the_array_is_gone(shared):
    x, array = shared([1, 2, 3])
    tail = lazyt.from_numpy(array[1:])
    del array
    doubled = x * 2
    tail.add_(10)
    x.add_(1)
    assert (doubled.tolist(), x.tolist(), tail.tolist()) == ([2, 4, 6], [2, 13, 14], [13, 14])


def test_memory_that_an_array_only_borrows_stays_shared():
    memory = bytearray(2)
    x = lazyt.from_numpy(np.frombuffer(memory, np.uint8))
    result = x + 1
    memory[0] = 7
    x[1] = 8
    assert (result.tolist(), list(memory)) == ([1, 1], [7, 8])


def test_overlap_is_judged_by_address(shared):
    x, array = shared(range(6))
    front, back = lazyt.from_numpy(array[:-1]), lazyt.from_numpy(array[1:])
    for destination, source in [(back, front), (x[1:], front), (back, x[:-1])]:
        with pytest.raises(lazyt.OverlapError):
            destination.add_(source)
    lazyt.from_numpy(array[::2]).add_(lazyt.from_numpy(array[1::2]))
    assert array.tolist() == [1, 1, 5, 3, 9, 5]
    back.mul_(x[1:])
    assert array.tolist() == [1, 1, 25, 9, 81, 25]
    back[:] = front
    assert array.tolist() == [1, 1, 1, 25, 9, 81]
    with lazyt.overlap("copy"):
        back.add_(front)
    assert array.tolist() == [1, 2, 2, 26, 34, 90]


def test_an_array_outlives_its_tensor_and_its_memory_is_not_reused():
    array = (lazyt.arange(1000.0) + 1).numpy()[10:]
    gc.collect()
    for _ in range(10):
        lazyt.full((1000,), -1.0).realize()
    assert array.tolist() == list(range(11, 1001))


def test_a_tensor_keeps_its_array_alive_and_no_longer():
    x, array = imported([1, 2, 3])
    known, view, result = weakref.ref(array), x[1:], x + 1
    del x, array
    assert known() is not None and view.tolist() == [2, 3]
    del view
    assert known() is None and result.tolist() == [2, 3, 4]


def test_a_result_never_takes_over_the_memory_of_a_shared_input(shared):
    x, array = shared([1, 2, 3])
    result = x * 2
    del x
    assert (result.tolist(), array.tolist()) == ([2, 4, 6], [1, 2, 3])


def test_a_shared_out_cannot_grow(shared):
    x, array = shared([1, 2])
    with pytest.raises(lazyt.ShapeError, match="shares its memory"):
        lazyt.add(lazyt.ones(3), 1, out=x)
    assert x.tolist() == array.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("array", "fault"),
    [
        (np.arange(3)[::-1], "negative strides"),
        (np.arange(3, dtype=np.dtype("i4").newbyteorder()), "byte order"),
        (np.zeros(2, "i1,i4")["f1"], "misaligned"),
    ],
)
def test_an_array_that_cannot_be_shared_is_refused(array, fault):
    with pytest.raises(ValueError, match=f"from_numpy: .*{fault}.*lazyt.tensor"):
        lazyt.from_numpy(array)


def test_a_result_on_the_memory_of_a_read_only_array_that_is_gone_is_writable():
    array = np.ones(100, np.float32)
    array.flags.writeable = False
    x = lazyt.from_numpy(array)
    del array
    x = x + 1
    exported = x.numpy()
    x.add_(1)
    assert exported.tolist() == [3] * 100
