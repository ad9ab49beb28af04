"""Comparisons and logical operations in all their forms, from any dtype to any other."""

import operator

import numpy as np
import pytest

import lazyt
from engine import counting, kernels
from samples_gpu import share
from samples_kit import ALL_DTYPES, COMPLEX_PARTS, FLOATS

pytestmark = pytest.mark.usefixtures("each_device")


def awkward(dtype):
    """Values whose truth a cast could lose, in lazyt and NumPy."""
    values = [0, 1, 2, 0, 100]
    if dtype in (*FLOATS, *COMPLEX_PARTS):
        values += [np.nan, -0.0, 0.5, -np.inf]
    if dtype in COMPLEX_PARTS:
        values += [0.5j, complex(0, np.nan), complex(-0.0, -0.0)]
    data = np.array(values).astype("float32" if dtype == "bfloat16" else dtype)
    return lazyt.tensor(data).to(getattr(lazyt, dtype)).realize(), data


def sevens(shape, dtype):
    return lazyt.full(shape, 7, dtype=getattr(lazyt, dtype)).realize()


@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.parametrize("name", ["logical_not", "logical_and", "logical_or", "logical_xor"])
def test_a_logical_operation_stores_any_dtype_in_one_kernel(name, dtype):
    ours, theirs = ([x] if name == "logical_not" else [x[:, None], x] for x in awkward(dtype))
    expected = getattr(np, name)(*theirs)
    for out_dtype in share(ALL_DTYPES, 1, (name, dtype)):
        out = sevens(expected.shape, out_dtype)
        assert kernels(getattr(lazyt, name)(*ours, out=out)) == 1
        assert (out.dtype.name, out.tolist()) == (out_dtype, expected.tolist())


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_the_operands_of_a_logical_operation_may_differ_in_dtype(dtype):
    x, data = awkward(dtype)
    for y, other in map(awkward, share(ALL_DTYPES, 1, dtype)):
        result = x[:, None].logical_xor(y)
        assert kernels(result) == 1
        assert result.tolist() == np.logical_xor(data[:, None], other).tolist()


def test_only_the_pairs_in_use_are_compiled():
    x, out = awkward("int16")[0][::2], sevens((6,), "complex128")[::2]
    with counting() as grown:
        lazyt.logical_not(x, out=out).realize()
    assert grown.kernels_compiled + grown.disk_hits <= 1


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_all_forms_of_a_comparison_agree(name):
    compare = getattr(operator, name)
    for dtype in share(ALL_DTYPES, 3, name):
        x, data = awkward(dtype)
        if dtype in COMPLEX_PARTS and name not in ("eq", "ne"):
            for form in (compare, getattr(lazyt, name), getattr(lazyt.Tensor, f"{name}_")):
                with pytest.raises(lazyt.DTypeError):
                    form(x, x)
            continue
        column, expected = x[:, None], compare(data[:, None], data).tolist()
        for result in (compare(column, x), getattr(lazyt, name)(column, x), getattr(column, name)(x)):
            assert (result.dtype, result.tolist()) == (lazyt.bool, expected)
        square = column.repeat(1, len(x)).realize()
        assert getattr(square, f"{name}_")(x) is square
        assert (square.dtype.name, square.tolist()) == (dtype, expected)

    x, data = awkward("float32")
    for out_dtype in share(ALL_DTYPES, 2, name):
        out = sevens(data.shape, out_dtype)
        assert kernels(getattr(lazyt, name)(x, 0.5, out=out)) == 1
        assert (out.dtype.name, out.tolist()) == (out_dtype, compare(data, 0.5).tolist())
