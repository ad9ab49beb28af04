"""`Tensor(...)`, `LongTensor` and its siblings, against PyTorch."""

import pickle

import numpy as np
import pytest
import torch

import lazyt

WORDS = ["BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short"]
NAMES = [f"{word}Tensor" for word in WORDS]
MAKERS = [lambda m: m.Tensor, lambda m: m.LongTensor, lambda m: m.ones(1).double().new]


def facts(x):
    return x.type().partition(".")[2], tuple(x.shape), x.stride()


@pytest.mark.parametrize("maker", MAKERS)
def test_sizes_and_data_are_told_apart(maker):
    for args in [(), (0,), (2,), (2, 3), (torch.Size([2, 3]),), (np.int64(2),), (np.array(2),)]:
        assert facts(maker(lazyt)(*args)) == facts(maker(torch)(*args))
    assert maker(lazyt)(lazyt.Size([2, 3])).shape == maker(lazyt)(size=(2, 3), device="cpu").shape == (2, 3)
    for data in [[], (2, 3), [[1.5], [2]], range(3), np.arange(3), np.ones((2, 3), "f")]:
        got, expected = maker(lazyt)(data), maker(torch)(data)
        assert (facts(got), got.tolist()) == (facts(expected), expected.tolist())
    assert maker(lazyt)(data=[1]).tolist() == [1]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda m: m.Tensor(2.0), TypeError),
        (lambda m: m.Tensor(True), TypeError),
        (lambda m: m.Tensor(None), TypeError),
        (lambda m: m.Tensor("a"), TypeError),
        (lambda m: m.Tensor([1j]), TypeError),
        (lambda m: m.Tensor([1], [2]), TypeError),
        (lambda m: m.Tensor([1], size=(2,)), TypeError),
        (lambda m: m.Tensor([1], dtype=m.long), TypeError),
        (lambda m: m.Tensor(-1), RuntimeError),
        (lambda m: m.Tensor([[1], [2, 3]]), ValueError),
        (lambda m: m.ByteTensor([300]), RuntimeError),
        (lambda m: m.LongTensor(m.ones(2)), TypeError),
    ],
)
def test_refuses_what_pytorch_refuses(call, error):
    with pytest.raises(error):
        call(torch)
    with pytest.raises(error, match=r"^\w*Tensor: "):
        call(lazyt)


@pytest.mark.parametrize("library", [lazyt, torch])
def test_a_tensor_or_a_suitable_array_is_shared(library):
    x, array = library.arange(2), np.zeros(2, np.float32)
    library.Tensor(x)[0] = 5
    library.LongTensor(x)[1] = 6
    library.Tensor(array)[0] = 7
    assert (x.tolist(), array[0], library.Tensor(x) is x) == ([5, 6], 7, False)


@pytest.mark.parametrize("name", NAMES)
def test_each_type_makes_recognises_and_converts(name):
    kind = getattr(lazyt, name)
    x = kind([1, 0])
    assert (type(x), facts(x)) == (lazyt.Tensor, facts(getattr(torch, name)([1, 0])))
    assert [each for each in NAMES if isinstance(x, getattr(lazyt, each))] == [name]
    assert not isinstance(x, getattr(lazyt.cuda, name)) and not isinstance([1], kind)
    assert lazyt.arange(2).type(kind).dtype is kind.dtype is x.dtype
    assert x.type(kind) is x
    assert repr(kind) == f"<class 'lazyt.{name}'>"
    assert pickle.loads(pickle.dumps(kind)) is kind
    assert (kind | None).__args__ == (kind, type(None))  # as in annotations


def test_the_types_choose_the_kind_of_device(on_gpu):
    x = lazyt.cuda.LongTensor([1, 2])
    assert x.is_cuda and x.new(2).is_cuda and isinstance(x, lazyt.cuda.LongTensor)
    assert not isinstance(x, lazyt.LongTensor)
    assert x.type(lazyt.LongTensor).is_cpu and lazyt.Tensor([1]).is_cpu
    assert lazyt.LongTensor([1]).type(lazyt.cuda.LongTensor).is_cuda
    with pytest.raises(lazyt.DeviceError, match="LongTensor: makes tensors on cpu"):
        lazyt.LongTensor(2, device="cuda")
