"""`set_default_dtype`, `finfo` and `iinfo`, against PyTorch."""

import pytest
import torch

import lazyt


@pytest.fixture
def default():
    """Gives a function that sets the default dtype of both libraries by its name."""

    def choose(name):
        for library in (lazyt, torch):
            library.set_default_dtype(getattr(library, name))

    yield choose
    choose("float32")


def dtype_name(dtype):
    return str(dtype).partition(".")[2]


CALLS = [
    lambda m: m.zeros(2),
    lambda m: m.ones(2),
    lambda m: m.empty(2),
    lambda m: m.eye(2),
    lambda m: m.rand(2),
    lambda m: m.randn(2),
    lambda m: m.full((2,), 0.1),
    lambda m: m.full((2,), 1j),
    lambda m: m.arange(2.0),
    lambda m: m.linspace(0, 1, 3),
    lambda m: m.tensor([]),
    lambda m: m.tensor([0.1, 1]),
    lambda m: m.Tensor([1]),
    lambda m: m.arange(3).type(m.Tensor),
    lambda m: m.arange(3) * 0.1,
    lambda m: m.arange(3) / m.arange(3),
    lambda m: m.arange(3).exp(),
    lambda m: m.arange(3).rsqrt(),
    lambda m: m.arange(3).logsumexp(0),
    lambda m: m.where(m.arange(3) > 1, 1.0, 0.0),
    lambda m: m.ones(2, dtype=m.float32) * 0.1,
    lambda m: m.ones(2, dtype=m.float32) * 1j,
]


@pytest.mark.parametrize("name", ["float64", "float16", "bfloat16"])
def test_results_follow_the_default_there_and_back(name, default):
    for each in ("float32", name, "float32"):
        default(each)
        assert lazyt.get_default_dtype() is getattr(lazyt, each)
        for call in CALLS:
            assert dtype_name(call(lazyt).dtype) == dtype_name(call(torch).dtype), (each, CALLS.index(call))


def test_a_float64_default_keeps_every_digit_and_prints_plainly(default):
    default("float64")
    for call in (
        lambda m: m.tensor([0.1]),
        lambda m: m.tensor([0.1j]),
        lambda m: m.arange(3) * 0.1,
        lambda m: m.arange(3) * 0.1j,
        lambda m: m.ones(1, dtype=m.float32),
        lambda m: m.ones(1, dtype=m.complex64),
        lambda m: m.tensor([2**24 + 1]) == 2.0**24,
    ):
        assert call(lazyt).tolist() == call(torch).tolist()
        assert repr(call(lazyt)) == repr(call(torch)).replace("torch.", "lazyt.")


def test_complex_numbers_beside_a_half_default_are_complex64(default):
    default("float16")
    assert lazyt.tensor(1j).dtype is lazyt.complex64


def test_pending_work_keeps_the_default_of_its_call(default):
    third = lazyt.arange(2) / 3
    default("float64")
    assert third.tolist() == (torch.arange(2).float() / 3).tolist()


def test_jit_has_a_trace_for_each_default(default):
    halve = lazyt.jit(lambda x: x / 2)
    for name in ("float32", "float64", "float32", "float64"):
        default(name)
        assert halve(lazyt.arange(3)).dtype is getattr(lazyt, name)
    assert "the default dtype changed from lazyt.float32 to lazyt.float64" in str(lazyt.explain(halve))


@pytest.mark.parametrize("bad", [lazyt.int64, lazyt.complex64, float, None, "float64"])
def test_only_a_floating_point_dtype_can_be_the_default(bad):
    with pytest.raises(TypeError, match="set_default_dtype: expected a floating-point dtype"):
        lazyt.set_default_dtype(bad)
    assert lazyt.get_default_dtype() is lazyt.float32


@pytest.mark.parametrize("kind", ["finfo", "iinfo"])
@pytest.mark.parametrize("dtype", [*lazyt.ir.dtypes.ALL, float, int, complex, "float32"], ids=str)
def test_limits_are_pytorchs(kind, dtype):
    try:
        expected = getattr(torch, kind)(getattr(torch, dtype.name) if hasattr(dtype, "name") else dtype)
    except TypeError:
        with pytest.raises(TypeError, match=f"^{kind}: "):
            getattr(lazyt, kind)(dtype)
        return
    fields = {name: getattr(expected, name) for name in dir(expected) if not name.startswith("_")}
    assert vars(getattr(lazyt, kind)(dtype)) == fields


def test_finfo_is_of_the_default_dtype(default):
    default("float16")
    assert lazyt.finfo() == lazyt.finfo(lazyt.float16) != lazyt.finfo(lazyt.float32)
