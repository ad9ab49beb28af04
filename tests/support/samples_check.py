"""Compares what a sample does in lazyt with what it does in PyTorch."""

import numpy as np
import pytest
import torch

import lazyt
from samples_gpu import finish, is_brief, is_on_gpu
from samples_kit import COMPLEX_PARTS, EPSILON

FAMILIES = (IndexError, TypeError, ValueError, OverflowError, RuntimeError)


def over(rows):
    return pytest.mark.parametrize("row", rows, ids=[row.name for row in rows])


def on_devices(rows):
    """As `over`, with the `each_device` fixture. Composites share their forms' code, so the CPU is enough."""
    cases = [pytest.param(row, "cpu", id=f"cpu-{row.name}") for row in rows]
    cases += [
        pytest.param(row, "cuda", id=f"cuda-{row.name}", marks=pytest.mark.gpu)
        for row in rows
        if not is_brief(row)
    ]
    return pytest.mark.parametrize(("row", "each_device"), cases, indirect=["each_device"])


def is_tensor(value):
    return isinstance(value, lazyt.Tensor | torch.Tensor)


def short(dtype):
    return str(dtype).split(".")[-1]


def values_of(tensor):
    dtype = short(tensor.dtype)
    return np.array(tensor.tolist(), "float64" if dtype in EPSILON else dtype).reshape(tuple(tensor.shape))


def assert_values(row, got, expected, dtype):
    if dtype in COMPLEX_PARTS:  # a part may cancel, so the error is relative to the magnitude
        relative = row.complex_ulps * EPSILON[COMPLEX_PARTS[dtype]]
        np.testing.assert_allclose(got, expected, relative, relative * row.floor)
        return
    if dtype not in EPSILON:
        np.testing.assert_array_equal(got, expected)
        return
    ulps = row.ulps and (row.ulps if dtype in ("float32", "float64") else row.half_ulps)
    relative = ulps * EPSILON[dtype]
    least_normal = float(torch.finfo(getattr(torch, dtype)).tiny)
    np.testing.assert_allclose(got, expected, relative, relative * max(row.floor, least_normal))
    if row.signed_zeros and not row.floor:
        zeros = (got == 0) & (expected == 0)
        np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(expected[zeros]), "signs of zeros")


def geometry(tensor, is_view):
    """A stride is arbitrary along a dimension that is never walked, except that views derive it."""
    if is_view:
        return tensor.stride(), tensor.storage_offset()
    return [
        stride
        for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
        if size > 1 and tensor.numel()
    ]


def assert_same(row, got, expected, with_values):
    if isinstance(expected, tuple):
        assert isinstance(got, tuple) and len(got) == len(expected)
        for pair in zip(got, expected, strict=True):
            assert_same(row, *pair, with_values)
    elif is_tensor(expected):
        assert (short(got.dtype), tuple(got.shape)) == (short(expected.dtype), tuple(expected.shape))
        assert geometry(got, row.is_view) == geometry(expected, row.is_view)
        if with_values and row.has_values:
            assert_values(row, values_of(got), values_of(expected), short(expected.dtype))
    elif isinstance(expected, torch.dtype):
        assert short(got) == short(expected)
    else:
        assert repr(got) == repr(expected)


def compare(row, sample, dtype, call, with_values=True):
    """Check that `call(library, args, kwargs)` does the same in both libraries. Returns lazyt's error."""
    ours, theirs = sample.build(lazyt, dtype), sample.build(torch, dtype)
    try:
        try:
            expected = call(torch, *theirs)
        except FAMILIES as error:
            with pytest.raises(next(family for family in FAMILIES if isinstance(error, family))) as caught:
                result = call(lazyt, *ours)
                finish(*[each for each in (result, *ours[0]) if is_tensor(each)])
            assert not isinstance(caught.value, lazyt.ir.errors.InternalError)
            return caught.value
        got = call(lazyt, *ours)
        if is_on_gpu() and isinstance(next(iter(sample.args), None), np.ndarray) and is_tensor(expected):
            expected = expected.clone()  # a GPU cannot share the array, and so closes its gaps
        assert_same(row, got, expected, with_values)
        for mine, other in zip(ours[0], theirs[0], strict=True):
            if is_tensor(other):  # an argument comes back, is written to or is left alone alike
                assert_same(row, mine, other, with_values)
                if is_tensor(got) and got.device != mine.device:
                    continue  # only lazyt's result had a device to leave
                assert (got is mine) == (expected is other)
                if is_tensor(expected) and other.numel() and expected.numel():
                    is_shared = expected.untyped_storage().data_ptr() == other.untyped_storage().data_ptr()
                    assert (got._storage is mine._storage) == is_shared
    except BaseException as error:
        error.add_note(f"in {row.name} for {dtype}: {sample}")
        raise
    return None


def plainly(row):
    return lambda library, args, kwargs: row.function(library)(*args, **kwargs)
