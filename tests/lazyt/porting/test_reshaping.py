"""The methods that change a tensor's shape in place."""

import numpy as np
import pytest
import torch

import lazyt

CHANGES = {
    "unsqueeze_": lambda x: x.unsqueeze_(1),
    "squeeze_": lambda x: x.squeeze_(),
    "t_": lambda x: x.t_(),
    "transpose_": lambda x: x.transpose_(0, -1),
    "swapaxes_": lambda x: x.swapaxes_(1, 0),
    "as_strided_": lambda x: x.as_strided_((2, 2), (1, 2), 1),
    "resize_": lambda x: x.resize_(2, 2),
    "resize_as_": lambda x: x.resize_as_(x.new_zeros(3)),
}
each_change = pytest.mark.parametrize("name", CHANGES)


def facts(x):
    return tuple(x.shape), x.stride(), x.storage_offset(), x.tolist()


@each_change
def test_the_object_changes_and_its_views_and_readers_do_not(name):
    def program(library):
        base = library.arange(8)
        x = base[2:].view(1, 6)
        view, reader = x[0], x + 1
        assert CHANGES[name](x) is x
        x[-1] = -1
        return [facts(each) for each in (x, base, view, reader)]

    assert program(lazyt) == program(torch)


@pytest.mark.parametrize(
    "call",
    [
        lambda m, x: x.view(2, 3).t().resize_(3, 2),
        lambda m, x: x.view(2, 3).t().resize_(3, 2, memory_format=m.contiguous_format),
        lambda m, x: x.view(2, 3).t().resize_(6),
        lambda m, x: x.resize_(2).resize_(size=(6,)),
        lambda m, x: x.resize_(()),
        lambda m, x: x.resize_(0, 3),
        lambda m, x: x.resize_(1, 2, 1, 3, memory_format=m.channels_last),
        lambda m, x: x[x > 2].unsqueeze_(0),
    ],
)
def test_layouts_are_pytorchs(call):
    assert facts(call(lazyt, lazyt.arange(6))) == facts(call(torch, torch.arange(6)))


def test_resize_grows_the_storage_that_views_share(each_device):
    base = lazyt.arange(4)
    x = base[2:].resize_(2, 2)
    x[0, 0] = 9
    assert (x.tolist(), base.tolist()) == ([[9, 3], [0, 0]], [0, 1, 9, 3])
    assert lazyt.empty(0).resize_(2).fill_(1).tolist() == [1, 1]


def test_resize_keeps_the_bytes_of_a_partial_element():
    base = lazyt.tensor([1, 0, 2], dtype=lazyt.uint8)
    assert base[:2].view(lazyt.int16).resize_(3).tolist() == [1, 2, 0]


def test_a_refusal_changes_nothing():
    array = np.zeros((1, 1, 2))
    x = lazyt.from_numpy(array)
    with pytest.raises(lazyt.ShapeError, match=r"resize_: .* is shared with an array"):
        x.resize_(3)
    for call in (x.t_, lambda: x.unsqueeze_(9), lambda: x.as_strided_((3,), (1,)), lambda: x.resize_(-1)):
        with pytest.raises((lazyt.ShapeError, IndexError)):
            call()
    assert x.shape == (1, 1, 2)


@each_change
def test_jit_replays_a_change_to_the_functions_own_tensors(name):
    captured = lazyt.arange(6)

    def function(x):
        return [CHANGES[name](each) for each in (x + 1, x.view(1, 6), captured.view(1, 6))]

    jitted = lazyt.jit(function)
    for shift in range(3):
        x = lazyt.arange(6).view(1, 6) + shift
        assert list(map(facts, jitted(x))) == list(map(facts, function(x)))


@each_change
def test_jit_refuses_a_change_to_an_argument_or_a_captured_tensor(name):
    for x in (lazyt.zeros(1, 6), lazyt.zeros(6).view(1, 6)):
        for call in (lazyt.jit(CHANGES[name]), lambda x: lazyt.jit(lambda: CHANGES[name](x))()):
            with pytest.raises(lazyt.LazytError, match=f"{name}: under jit"):
                call(x)
        assert x.shape == (1, 6)


def test_jit_refuses_to_grow_outside_memory():
    with pytest.raises(lazyt.ShapeError, match="outside jit"):
        lazyt.jit(lambda x: x[:].resize_(9))(lazyt.zeros(2))


@each_change
def test_jit_sees_a_captured_tensor_change_between_calls(name):
    captured = lazyt.arange(6).view(1, 6)
    jitted = lazyt.jit(lambda: captured + 1)
    jitted()
    CHANGES[name](captured)
    assert jitted().tolist() == (captured + 1).tolist()
