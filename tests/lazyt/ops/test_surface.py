"""How tensors behave as Python objects."""

import copy
import importlib.metadata
import operator
import pickle
import subprocess
import sys

import numpy as np
import pytest

import lazyt


def test_converts_to_python_numbers():
    x = lazyt.tensor([[2.75]])
    assert (float(x), int(x), bool(x), x.item()) == (2.75, 2, True, 2.75)
    assert [10, 20, 30][lazyt.tensor(1)] == 20
    assert type(lazyt.tensor(True).item()) is bool
    assert f"{x[0, 0]:.1f} {lazyt.tensor(7):03d} {lazyt.tensor(7)}" == "2.8 007 7"


@pytest.mark.parametrize(
    ("convert", "error"),
    [
        (int, ValueError),
        (float, ValueError),
        (bool, RuntimeError),
        (operator.index, TypeError),
        ("{:.2f}".format, TypeError),
    ],
)
def test_several_elements_are_no_number(convert, error):
    with pytest.raises(error, match=r"int64 \(2,\)"):
        convert(lazyt.arange(2))


def test_a_float_is_no_index():
    with pytest.raises(TypeError, match="only a tensor of integers"):
        operator.index(lazyt.tensor(1.0))


def test_is_a_sequence_of_views():
    x = lazyt.arange(6).view(3, 2)
    assert len(x) == 3 and 5 in x and 6 not in x
    for row in x:
        row += 1
    assert [row.tolist() for row in reversed(x)] == [[5, 6], [3, 4], [1, 2]]
    for use in (len, iter):
        with pytest.raises(TypeError, match="0-dim"):
            use(x[0, 0])


def test_hashes_by_identity():
    a, b = lazyt.ones(2), lazyt.ones(2)
    assert {a: 1, b: 2}[b] == 2


def test_repr_shows_what_the_values_do_not():
    assert repr(lazyt.arange(4).view(2, 2)) == "tensor([[0, 1],\n        [2, 3]])"
    assert repr(lazyt.tensor(1.5, dtype=lazyt.bfloat16)) == "tensor(1.5000, dtype=lazyt.bfloat16)"
    assert repr(lazyt.zeros(0, 2, dtype=lazyt.long)) == "tensor([], size=(0, 2), dtype=lazyt.int64)"
    assert f"{lazyt.tensor([True])}" == str(lazyt.tensor([True])) == "tensor([True])"


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lt", "eq"]
)
def test_numpy_operands_on_either_side_give_tensors(name):
    function, array = getattr(operator, name), np.array([[1.0, 2.0], [4.0, 2.0]])
    operands = [array] if name == "matmul" else [array, np.float64(2), np.int32(2)]
    x = lazyt.tensor(array)
    for other in operands:
        for got, expected in (
            (function(x, other), function(array, other)),
            (function(other, x), function(other, array)),
        ):
            assert isinstance(got, lazyt.Tensor)
            assert got.tolist() == expected.tolist()


def test_an_array_operand_is_copied_at_the_call():
    array = np.ones(3, np.float32)
    result = lazyt.ones(3) + array
    array[:] = 7
    assert result.tolist() == [2, 2, 2]


def test_a_foreign_operand_gets_its_turn():
    class Foreign:
        def __radd__(self, other):
            return "radd"

    x = lazyt.ones(2)
    assert x + Foreign() == "radd"
    assert operator.eq(x, None) is False and (x != "text") is True
    with pytest.raises(TypeError, match="unsupported operand"):
        x - "text"


def test_array_protocol_shares_unless_it_must_copy():
    x = lazyt.zeros(3)
    np.array(x)[0] = np.asarray(x, np.float64)[0] = 1
    assert x.tolist() == [0, 0, 0]
    np.asarray(x)[0] = 2
    assert x.tolist() == [2, 0, 0]
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, np.float64, copy=False)
    with pytest.raises(TypeError, match="bfloat16"):
        x.bfloat16().numpy()


def test_tensor_takes_arrays_as_users_have_them():
    block = np.arange(12, dtype=np.int32).reshape(3, 4)
    unaligned = np.frombuffer(b"\0" + block.tobytes(), np.int32, offset=1)
    field = np.array([(1, 2), (3, 4)], "i1,i4")["f1"]
    for array in (
        block[::-1, ::-2],
        block.astype(">i4"),
        unaligned,
        field,
        np.broadcast_to(block[0], (2, 4)),
    ):
        for make in (lazyt.tensor, lazyt.as_tensor):
            assert (make(array).dtype, (make(array) + 0).tolist()) == (lazyt.int32, array.tolist())


def test_as_tensor_shares_an_array_that_suits():
    array = np.zeros(2, np.float32)
    shared, converted = lazyt.as_tensor(array), lazyt.as_tensor(array, lazyt.float64)
    array[0] = 1
    assert (shared.tolist(), converted.tolist()) == ([1, 0], [0, 0])


@pytest.mark.parametrize("dtype", [lazyt.int8, lazyt.bfloat16])
def test_copies_and_pickles(dtype):
    x = lazyt.arange(6).to(dtype).view(2, 3).t()
    shallow, deep, loaded = copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))
    before = x.tolist()
    x.zero_()
    assert deep.tolist() == loaded.tolist() == before and not shallow.any()
    assert deep.dtype is loaded.dtype is dtype


def test_named_results():
    result = lazyt.tensor([[1, 5], [7, 2]]).max(dim=1)
    assert (result.values.tolist(), result.indices.tolist()) == ([5, 7], [1, 0])


def test_augmented_assignment_through_an_index():
    x = lazyt.zeros(3, 2)
    x[1] += 1
    x[:, 0] -= lazyt.arange(3)
    x[lazyt.tensor(2), 1] += 5
    assert x.tolist() == [[0, 0], [0, 1], [-2, 5]]


def test_a_0_dim_index_is_a_run_time_value_under_jit():
    x = lazyt.arange(24).view(2, 3, 4)
    pick = lazyt.jit(lambda x, i: x[i, :, [3, 0]])
    for i in (0, -1):
        assert pick(x, lazyt.tensor(i)).tolist() == x[i, :, [3, 0]].tolist()


def test_type_names_and_aliases():
    assert lazyt.ones(1).type() == "lazyt.FloatTensor"
    assert lazyt.ones(1).type("lazyt.LongTensor").dtype is lazyt.long is lazyt.int64
    assert [lazyt.zeros(1, dtype=kind).dtype for kind in (bool, int, float)] == [
        lazyt.bool,
        lazyt.long,
        lazyt.double,
    ]


def test_realize_returns_the_tensor():
    x = lazyt.ones(2) + 1
    assert not x.is_realized and x.realize() is x and x.is_realized


def test_version_is_the_distribution_s():
    assert lazyt.__version__ == importlib.metadata.version("lazyt")


def test_import_loads_no_heavy_library():
    program = "import sys, lazyt; lazyt.nn.functional.relu; print({'networkx', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_views_that_name_a_place_in_the_storage_are_right_for_each_offset_under_jit():
    x = lazyt.arange(12, dtype=lazyt.int32).realize()
    for view in (lambda part: part.as_strided((2,), (1,), 1), lambda part: part.view(lazyt.int64)):
        traced = lazyt.jit(lambda part, view=view: view(part) + 1)
        for start in (2, 4, 8):
            part = x[start : start + 4]
            assert traced(part).tolist() == (view(part) + 1).tolist()


def test_reversed_flips_the_first_dimension_and_del_is_refused():
    x = lazyt.tensor([[1, 2], [3, 4]])
    assert (reversed(x) + 1).tolist() == [[4, 5], [2, 3]]
    with pytest.raises(TypeError, match="cannot be deleted"):
        del x[0]
