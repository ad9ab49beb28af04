"""How tensors on a GPU behave as Python objects, and how they get there and back."""

import copy
import operator
import pickle

import numpy as np
import pytest
import torch

import lazyt
from engine import f32, same
from samples_check import geometry
from samples_kit import ALL_DTYPES, LAYOUTS, T

pytestmark = pytest.mark.usefixtures("gpu")

GPU = lazyt.device("cuda:0")


def test_says_where_it_is():
    x, home = lazyt.ones(1, device="cuda"), lazyt.ones(1)
    assert (x.device, x.is_cuda, x.is_cpu, x.get_device()) == (GPU, True, False, 0)
    assert (home.is_cuda, home.is_cpu, home.get_device()) == (False, True, -1)


def test_repr_names_the_device_first():
    assert repr(lazyt.tensor([1.5, 2], device="cuda")) == "tensor([1.5000, 2.0000], device='cuda:0')"
    assert repr(lazyt.tensor(3, dtype=lazyt.int8).cuda()) == "tensor(3, device='cuda:0', dtype=lazyt.int8)"
    empty = lazyt.zeros(0, 2, dtype=lazyt.long, device="cuda")
    assert repr(empty) == "tensor([], device='cuda:0', size=(0, 2), dtype=lazyt.int64)"
    summary = "tensor([   0,    1,    2,  ..., 1997, 1998, 1999], device='cuda:0')"
    assert f"{lazyt.arange(2000, device='cuda')}" == summary


def test_converts_to_python_values():
    x = lazyt.tensor([[2.75, 0], [1, 3]], device="cuda")
    assert (float(x[0, 0]), int(x[0, 0]), bool(x[0, 1]), x[1, 1].item()) == (2.75, 2, False, 3)
    assert (operator.index(x.long()[1, 0]), f"{x[0, 0]:.1f}", 3 in x, 4 in x) == (1, "2.8", True, False)
    assert [(row.device, row.tolist()) for row in x.t()] == [(GPU, [2.75, 1]), (GPU, [0, 3])]
    assert x[:, :0].tolist() == [[], []]


@pytest.mark.parametrize(
    "convert", [lazyt.Tensor.numpy, np.asarray, np.array, lambda x: np.asarray(x, float)]
)
def test_numpy_needs_an_explicit_copy(convert):
    for size in (2, 0):
        with pytest.raises(TypeError, match=r"cuda:0.*\.cpu\(\)"):
            convert(lazyt.ones(size, device="cuda"))


def test_numpy_with_force_copies():
    x = lazyt.ones(2, device="cuda")
    array = x.numpy(force=True)
    array[0] = 5
    assert (array.tolist(), x.tolist()) == ([5, 1], [1, 1])


def test_a_type_s_name_holds_the_kind_of_device():
    x = lazyt.ones(1).type("torch.cuda.LongTensor")
    assert (x.type(), x.device) == ("lazyt.cuda.LongTensor", GPU)
    assert x.type(x.type()) is x and x.type(lazyt.half).type() == "lazyt.cuda.HalfTensor"
    assert x.type("lazyt.IntTensor").type() == "lazyt.IntTensor"


@pytest.mark.parametrize("dtype", [lazyt.int8, lazyt.bfloat16], ids=str)
def test_copies_and_pickles_keep_the_device(dtype, each_device):
    for device in (lazyt.device("cpu"), GPU):
        x = lazyt.arange(6, device=device).to(dtype).view(2, 3).t()
        for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
            assert (twin.device, twin.dtype, twin.stride()) == (device, dtype, (1, 3))
            assert twin.tolist() == x.tolist()


def test_a_pickle_without_a_device_loads_on_the_cpu(on_gpu):
    class Deviceless:
        def __reduce__(self):
            return lazyt.ones(1).__reduce__()[0], (f32([1, 2]), lazyt.float32)

    loaded = pickle.loads(pickle.dumps(Deviceless()))
    assert (loaded.is_cpu, loaded.tolist()) == (True, [1, 2])


def test_every_way_to_ask_for_a_gpu():
    x, model = lazyt.tensor([1.0, 2.0]), lazyt.ones((), device="cuda")
    for move in (
        lambda x: x.to("cuda"),
        lambda x: x.to(0),
        lambda x: x.to(GPU, None, True),
        lambda x: x.to(device="cuda:0", non_blocking=True),
        lambda x: x.to(model),
        lambda x: x.type_as(model),
        lambda x: x.cuda(),
        lambda x: x.cuda(0, non_blocking=True),
        lambda x: lazyt.as_tensor(x, device="cuda"),
    ):
        there = move(x)
        assert there.device == GPU and move(there) is there
        same(there, f32([1, 2]))
    assert x.to("cuda", lazyt.half).type() == x.to(model.half()).type() == "lazyt.cuda.HalfTensor"
    assert model.to(lazyt.int32).is_cuda and model.to("cuda", copy=True) is not model
    with pytest.raises(lazyt.DeviceError, match=r"^cuda: expected a GPU"):
        x.cuda("cpu")


def test_a_move_is_a_copy_made_at_the_call():
    x = lazyt.ones(2)
    there = x.cuda()
    back = there.cpu()
    x += 1
    there += 2
    assert (x.tolist(), there.tolist(), back.tolist()) == ([2, 2], [3, 3], [1, 1])


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_a_round_trip_changes_no_bit(dtype):
    x = T((33,), values="special").build(lazyt, dtype, 0)
    same(x.cuda().cpu().view(lazyt.uint8), x.view(lazyt.uint8).numpy())


@pytest.mark.parametrize("memory_format", ["preserve_format", "contiguous_format", "channels_last"])
@pytest.mark.parametrize("layout", [*LAYOUTS, "channels_last"])
def test_a_move_has_the_strides_of_pytorch_s_copy(layout, memory_format):
    spec = T((2, 3, 4, 5), layout)
    expected = spec.build(torch, "float32", 0).to(copy=True, memory_format=getattr(torch, memory_format))
    for source, target in (("cpu", "cuda"), ("cuda", "cpu")):
        x = spec.build(lazyt, "float32", 0, source).to(target, memory_format=getattr(lazyt, memory_format))
        assert (x.device.type, geometry(x, True)) == (target, geometry(expected, True))
        same(x, expected.numpy())
