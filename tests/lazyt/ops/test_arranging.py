"""What samples do not show of the operations that arrange elements: laziness, reuse and shared memory."""

import numpy as np
import pytest
import torch

import lazyt
from engine import counting, normal, same
from lazyt.nn import functional as F

# Each takes a square matrix, and a vector with as many positions in it as it has rows.
PROGRAMS = {
    "constant": lambda x, i: F.pad(x, (len(i), 2), value=len(i)),
    "reflect": lambda x, i: F.pad(x, (len(i) - 2, 2), "reflect"),
    "roll": lambda x, i: x.roll(len(i) // 2, 1),
    "repeat_interleave": lambda x, i: x.repeat_interleave(i * 0 + 2, 0, output_size=2 * len(i)),
    "tril_indices": lambda x, i: lazyt.tril_indices(*x.shape),
    "nonzero_static": lambda x, i: x.nonzero_static(size=len(i)),
    "one_hot": lambda x, i: F.one_hot(i, len(i)),
    "take": lambda x, i: x.take(i),
    "index_reduce": lambda x, i: x.index_reduce(0, i, x, "mean", include_self=False),
    "hann_window": lambda x, i: lazyt.hann_window(len(i)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_runs_nothing_at_the_call_and_compiles_nothing_for_a_new_size(name):
    for size in (20, 23):
        x, positions = lazyt.tensor(normal(size, size)), lazyt.tensor(np.arange(size))
        with counting() as called:
            result = PROGRAMS[name](x, positions)
        assert (called.kernels_launched, called.host_syncs) == (0, 0)
        with counting() as realized:
            result.realize()
    assert realized.kernels_compiled + realized.disk_hits == 0


def test_channels_last_3d_is_as_in_pytorch():
    def observed(library):
        wanted, x = library.channels_last_3d, library.zeros(2, 3, 4, 5, 6)
        y = x.contiguous(memory_format=wanted)
        made = [
            y,
            y + 1,
            library.cat([y, y], 2),
            library.nn.functional.pad(y, (1, 1)),
            x.to(memory_format=wanted),
            library.ones_like(x, memory_format=wanted),
            library.empty(x.shape, memory_format=wanted),
            y.to(memory_format=library.contiguous_format),
        ]
        assert y.to(memory_format=wanted) is y and not y.is_contiguous(memory_format=library.channels_last)
        return [(each.stride(), each.is_contiguous(memory_format=wanted)) for each in made]

    assert observed(lazyt) == observed(torch)
    with pytest.raises(lazyt.ShapeError, match="clone: channels_last_3d needs 5 dimensions"):
        lazyt.zeros(2, 3, 4, 5).clone(memory_format=lazyt.channels_last_3d)


def test_asarray_shares_unless_it_is_told_to_copy():
    array, buffer = np.zeros(2, np.int32), bytearray(8)
    shared = [lazyt.asarray(array, copy=False), lazyt.asarray(buffer, dtype=lazyt.int32)]
    copied = [lazyt.asarray(array, copy=True), lazyt.asarray(buffer, dtype=lazyt.int32, copy=True)]
    array[1] = buffer[4] = 7
    assert [each.tolist() for each in shared + copied] == [[0, 7], [0, 7], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("ours", "numpys"), [("tril_indices", np.tril_indices), ("triu_indices", np.triu_indices)]
)
def test_triangle_indices_for_every_offset(ours, numpys):
    for rows, columns in ((3, 5), (5, 3)):
        for offset in range(-6, 7):
            same(getattr(lazyt, ours)(rows, columns, offset), np.array(numpys(rows, offset, columns)))


def test_view_copies_and_scatters_leave_their_input_alone():
    x = lazyt.arange(4)
    results = [lazyt.narrow_copy(x, 0, 1, 2), x[1:].select_scatter(x[0], 0, 2), x.roll(0, 0)]
    for each in results:
        each += 10
    assert x.tolist() == [0, 1, 2, 3]
    assert [each.tolist() for each in results] == [[11, 12], [11, 12, 10], [10, 11, 12, 13]]


def test_narrow_copy_follows_the_strides_of_out():
    memory = lazyt.zeros(4, dtype=lazyt.int64)
    lazyt.narrow_copy(lazyt.arange(4), 0, 1, 2, out=memory[::2])
    assert memory.tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize("output_size", [None, 1])
def test_repeats_whose_sum_overflows_are_refused(output_size):
    repeats = lazyt.tensor([2**63 - 1, 2**63 - 1, 3])
    with pytest.raises(RuntimeError, match="repeat_interleave: the sum of the repeats does not fit"):
        lazyt.repeat_interleave(repeats, output_size=output_size).tolist()
