"""NumPy's arrays as users have them: as data, as operands, and as what a tensor turns into."""

import copy
import operator
import pickle

import numpy as np
import pytest
import torch

import lazyt

VALUES = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


def mapped(folder):
    np.save(folder / "values.npy", VALUES)
    return np.load(folder / "values.npy", mmap_mode="r")


def in_records(folder):
    records = np.zeros((2, 3), "i1,f4")
    records["f1"] = VALUES
    return records["f1"]


ARRAYS = {
    "negative strides": lambda _: VALUES[::-1, ::-1].copy()[::-1, ::-1],
    "Fortran order": lambda _: np.asfortranarray(VALUES),
    "big-endian": lambda _: VALUES.astype(">f4"),
    "unaligned": lambda _: np.frombuffer(b"\0" + VALUES.tobytes(), np.float32, offset=1).reshape(2, 3),
    "field of records": in_records,
    "read-only": lambda _: np.broadcast_to(VALUES, (2, 3)),
    "memory-mapped": mapped,
}


@pytest.mark.parametrize("name", ARRAYS)
def test_any_array_is_data_and_an_operand(name, tmp_path):
    array, zero = ARRAYS[name](tmp_path), lazyt.zeros(2, 3)
    x = lazyt.tensor(array)
    for each in (x, lazyt.as_tensor(array), zero + array, array + zero):
        assert (type(each), each.dtype, each.tolist()) == (lazyt.Tensor, lazyt.float32, VALUES.tolist())
    assert x.stride() == ((1, 2) if name == "Fortran order" else (3, 1))
    assert not x.zero_().any() and np.array_equal(array, VALUES)


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        ([[1, 2], [3]], ValueError, "ragged data: dimension 1 has lengths 2 and 1"),
        ([np.ones(2), np.ones(3)], ValueError, "ragged data"),
        ([[1], 2], TypeError, "ragged data"),
        ([1, [2]], TypeError, "ragged data"),
        (np.ones(2, np.uint32), TypeError, "uint32"),
        ([np.uint64(1)], TypeError, "uint64"),
        (np.array([None]), TypeError, "object"),
        (np.array(["a"]), TypeError, "<U1"),
        (np.zeros(1, "M8[s]"), TypeError, "datetime64"),
    ],
)
def test_bad_data_gets_an_error_that_names_the_cause(data, error, cause):
    with pytest.raises(error, match=f"^tensor: .*{cause}"):
        lazyt.tensor(data)


@pytest.mark.parametrize("function", [operator.sub, operator.truediv, operator.lt])
@pytest.mark.parametrize("scalar", [np.float64(2), np.float16(2), np.int64(2), np.uint32(2)], ids=repr)
def test_a_scalar_on_either_side_counts_as_a_python_number(function, scalar):
    x = lazyt.tensor(VALUES)
    for got, expected in [(function(x, scalar), function(x, 2)), (function(scalar, x), function(2, x))]:
        assert (type(got), got.dtype, got.tolist()) == (lazyt.Tensor, expected.dtype, expected.tolist())


def test_numpy_s_functions_take_pending_tensors():
    x = lazyt.tensor(VALUES) * 2
    assert np.array_equal(np.concatenate([x, x[:1]]), np.concatenate([VALUES, VALUES[:1]]) * 2)
    assert np.array([x[0, 0], x[1, 1]]).tolist() == [2, 10]
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, np.float64, copy=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda obj: pickle.loads(pickle.dumps(obj))])
def test_copies_keep_ties_and_strides_and_leave_shared_memory_behind(duplicate):
    array = np.arange(24.0).reshape(2, 3, 4)
    x = lazyt.from_numpy(array).permute(2, 1, 0)
    expected = x.tolist()
    first, second = duplicate([x, x])
    array[:] = 0
    assert first is second and (first.stride(), first.tolist()) == (x.stride(), expected)


def test_deepcopy_keeps_views_on_one_storage_and_pickle_keeps_the_order_of_dimensions(each_device):
    weight = lazyt.arange(24.0).view(2, 3, 4)
    twin, view = copy.deepcopy([weight, weight[1].t()])
    view[0, 0] = -1
    assert (twin[1, 0, 0].item(), weight[1, 0, 0].item(), view.stride()) == (-1, 12, (1, 4))
    permuted = weight.permute(1, 2, 0)
    loaded = pickle.loads(pickle.dumps(permuted))
    assert (loaded.stride(), loaded.device, loaded.tolist()) == ((4, 1, 12), weight.device, permuted.tolist())


def test_a_pytorch_tensor_gets_advice_from_the_engine_too():
    theirs = torch.ones(1)
    for call in (
        lazyt.jit(lambda x: 1),
        lazyt.realize,
        lazyt.from_numpy,
        lazyt.dump,
        lambda x: lazyt.ones(1, out=x),
    ):
        with pytest.raises(TypeError, match="Convert a PyTorch tensor"):
            call(theirs)
