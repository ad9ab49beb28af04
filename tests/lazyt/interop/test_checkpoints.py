"""What `save` writes, `load` gives back: in this release and in every later one."""

import io
import os
import pickle
import tracemalloc
from collections import Counter, OrderedDict, namedtuple
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import lazyt
from lazyt.backends.cpu.memory import pool
from lazyt.ir import dtypes

# The committed files hold `PLAIN`, `of_each_dtype` and `views`, so new cases go elsewhere.
PLAIN = {
    "nothing": None,
    "flags": [True, False],
    "ints": (0, -1, 2**63 - 1, -(2**63), 2**128 + 1),
    "floats": [
        1.0,
        -0.0,
        0.1,
        5e-324,
        float("inf"),
        float("-inf"),
        float("nan"),
        complex(-0.0, float("inf")),
    ],
    "texts": ["", "naïve \U0001f600\0", "\udc80", b"", b"\0\xff", bytearray(b"ab")],
    "keys": {0: "int", "0": "str", (1, None): "tuple", 2.5: "float", b"k": "bytes"},
    "tag": {"tensor": 0},
    "containers": [OrderedDict(b=1, a=2), Counter({30: 1}), {1}, frozenset([2]), (), [], {}],
    "lazyt": [lazyt.bfloat16, lazyt.device("cuda", 1), lazyt.device("cpu"), lazyt.Size([2, 3])],
    "scalars": [np.float32(0.1), np.float64(2), np.int64(-3), np.bool_(True), np.complex128(1j)],
    "arrays": [np.arange(6, dtype=np.uint32).reshape(2, 3).T, np.array(1.5), np.zeros((0, 2), bool)],
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.pt"


@pytest.fixture(params=["path", "mmap", "stream"])
def reloaded(request, path):
    def round_trip(obj):
        if request.param != "stream":
            lazyt.save(obj, path)
            return lazyt.load(str(path), mmap=request.param == "mmap")
        lazyt.save(obj, stream := io.BytesIO())
        return lazyt.load(io.BytesIO(stream.getvalue()))

    return round_trip


def facts(x):
    return x.dtype.name, tuple(x.shape), x.stride(), str(x.device), x.tolist()


def of_each_dtype():
    return {name: lazyt.tensor([[0, 1, 2], [3, 0, 5]], dtype=dtype) for name, dtype in dtypes.BY_NAME.items()}


def views():
    x = lazyt.tensor(np.arange(24, dtype=np.float32).reshape(2, 3, 4))
    return {
        "permuted": x.permute(2, 0, 1),
        "row": x[1, 1],
        "gaps": x[:, ::2, 1:],
        "point": x[1, 2, 3],
        "expanded": x[0, 1].expand(3, 4),
        "windows": x[0, 2].unfold(0, 2, 1),
        "empty": x[1, 3:],
        "bytes": x.view(lazyt.uint8)[0, 1, 3:6],
        "complex": x[1].view(lazyt.complex128),
    }


@pytest.mark.parametrize("wrap", [dict, lambda tensors: {"inner": tensors}], ids=["flat", "nested"])
@pytest.mark.parametrize("make", [of_each_dtype, views])
def test_tensors_keep_their_dtypes_strides_and_values(reloaded, make, wrap):
    tensors = make()
    for some in [tensors, *[{name: each} for name, each in tensors.items()]]:
        loaded = reloaded(wrap(some))
        loaded = loaded.get("inner", loaded)
        assert [(k, facts(v)) for k, v in loaded.items()] == [(k, facts(v)) for k, v in some.items()]


def test_plain_values_keep_their_types(reloaded):
    assert repr(reloaded(PLAIN)) == repr(PLAIN)
    assert [reloaded(each) for each in (None, 3, {}, -(10**5000))] == [None, 3, {}, -(10**5000)]
    assert reloaded(['\\"' + "[" * 1000]) == ['\\"' + "[" * 1000]
    assert reloaded(np.array([1, 2], ">i4")).tolist() == [1, 2]


def test_every_bit_of_a_bfloat16_survives(reloaded):
    bits = np.arange(1 << 16).astype(np.int16)
    assert np.array_equal(reloaded(lazyt.tensor(bits).view(lazyt.bfloat16)).view(lazyt.int16), bits)


@pytest.mark.parametrize("extra", [{}, {"step": 1}], ids=["flat", "nested"])
def test_tied_tensors_stay_tied_and_clones_stay_apart(reloaded, extra):
    weight = lazyt.zeros(2, 3).realize()
    got = reloaded(
        {"a": weight, "b": weight, "t": weight.t(), "row": weight[1], "own": weight.clone(), **extra}
    )
    got["row"].add_(1)
    assert got["a"] is got["b"] and got["a"].tolist() == [[0, 0, 0], [1, 1, 1]]
    assert (got["t"].tolist(), got["own"].tolist()) == ([[0, 1]] * 3, [[0, 0, 0]] * 2)


def test_a_file_holds_only_the_part_of_a_storage_in_use_and_that_once(path):
    x = lazyt.tensor(np.ones((100, 1000), np.float32))
    lazyt.save([x[5], x[5].view(10, 100).t(), x[5].expand(10**6, 1000)], path)
    assert 4000 < path.stat().st_size < 5000


def test_a_column_of_a_wide_matrix_keeps_its_stride(reloaded):
    column = lazyt.tensor(np.arange(15000).reshape(3, 5000))[:, 7]
    assert facts(reloaded({"column": column})["column"]) == facts(column)


def test_pending_work_is_run_and_its_errors_are_raised(reloaded, path):
    x = lazyt.arange(4)
    assert [each.tolist() for each in reloaded([x * 2, x[x > 1]])] == [[0, 2, 4, 6], [2, 3]]
    with pytest.raises(IndexError, match="out of bounds"):
        lazyt.save(x[lazyt.tensor([9])], path)
    with pytest.raises(lazyt.LazytError, match="during a trace"):
        lazyt.jit(lambda y: lazyt.save(y, path))(x)


def test_loaded_tensors_are_lazy_writable_and_apart_from_the_file(reloaded, path):
    x = reloaded(lazyt.ones(3))
    assert not (x + 1).is_realized
    x.add_(1).numpy()[0] = 7
    assert not path.exists() or lazyt.load(path).tolist() == [1, 1, 1]
    other = reloaded(lazyt.ones(3))
    lazyt.save([other * 5, other], path)  # over the file that `other` may be mapped from
    assert (x.tolist(), other.tolist()) == ([7, 2, 2], [1, 1, 1])


def test_names_that_collide_or_are_reserved_do_no_harm(reloaded):
    keys = ["a.b", "a", "__metadata__", "\udc80", "", 0, "0"]
    got = reloaded(
        {key: {"b": lazyt.tensor(1)} if key == "a" else lazyt.tensor(n) for n, key in enumerate(keys)}
    )
    assert [each["b"].item() if key == "a" else each.item() for key, each in got.items()] == list(range(7))


def test_others_load_a_flat_dict(path):
    tensors = of_each_dtype() | views()
    del tensors["complex128"], tensors["complex"]
    tensors["tied"] = tensors["float32"]
    lazyt.save(OrderedDict(tensors), path)
    theirs = safetensors.torch.load_file(path)
    assert {k: (str(v.dtype), v.tolist()) for k, v in theirs.items()} == {
        k: (f"torch.{v.dtype.name}", v.tolist()) for k, v in tensors.items()
    }


@pytest.mark.parametrize("mmap", [False, True])
def test_an_ordinary_file_loads(path, mmap):
    theirs = {n: torch.tensor([[0, 1, 3]]).to(getattr(torch, n)) for n in dtypes.BY_NAME if n != "complex128"}
    theirs |= {"empty": torch.zeros(0, 2), "point": torch.tensor(2.5)}
    safetensors.torch.save_file(theirs, path, {"note": "anything"})
    assert {k: facts(v) for k, v in lazyt.load(path, mmap=mmap).items()} == {
        k: (str(v.dtype).removeprefix("torch."), tuple(v.shape), v.stride(), "cpu", v.tolist())
        for k, v in theirs.items()
    }


def test_map_location_in_each_of_its_forms(gpu, path):
    x = lazyt.tensor([[1.0, 2.0], [3.0, 4.0]], device="cuda") * 2
    lazyt.save([x, x.t()[1], lazyt.tensor([5]), x[:0]], path)
    for map_location, devices in [
        (None, ["cuda:0", "cuda:0", "cpu", "cuda:0"]),
        ("cpu", ["cpu"] * 4),
        (lazyt.device("cuda"), ["cuda:0"] * 4),
        ({"cuda:0": "cpu", "cpu": "cuda:0"}, ["cpu", "cpu", "cuda:0", "cpu"]),
        (lambda storage, saved: storage, ["cpu"] * 4),
        (lambda storage, saved: storage.cuda() if saved == "cpu" else None, ["cuda:0"] * 4),
    ]:
        got = lazyt.load(path, map_location, weights_only=True, mmap=True)
        got[1].zero_()
        assert [str(each.device) for each in got] == devices
        assert [each.tolist() for each in got] == [[[2, 0], [6, 0]], [0, 0], [5], []]
    with pytest.raises(lazyt.DeviceError, match="cuda:99: pass map_location='cpu'"):
        lazyt.load(path, {"cuda:0": "cuda:99"})


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (object(), "the object at 'model.0'"),
        (namedtuple("Pair", "a b")(1, 2), "Pair at 'model.0'"),
        (np.array(["a"]), "ndarray of <U1"),
        (torch.ones(1), r"torch\.Tensor"),
        (torch.nn.ReLU(), r"save its state_dict\(\)"),
    ],
)
def test_what_needs_pickling_is_refused_by_name(path, value, message):
    with pytest.raises(TypeError, match=f"save: cannot store .*{message}"):
        lazyt.save({"model": [value]}, path)
    assert os.listdir(path.parent) == []


def test_nesting_is_bounded_alike_for_save_and_load(reloaded):
    deepest = 0
    for _ in range(100):
        deepest = {"a": deepest}
    assert reloaded(deepest) == deepest
    (cycle := []).append(cycle)
    for obj in ([deepest], cycle):
        with pytest.raises(ValueError, match="contains itself, or is nested over 100"):
            reloaded(obj)


def test_arguments_that_cannot_be_honoured_are_refused(path):
    lazyt.save(lazyt.ones(1), path, pickle, 2)
    assert lazyt.load(path, weights_only=False).tolist() == [1]
    for error, message, call in [
        (NotImplementedError, "pickle_protocol", lambda: lazyt.save(1, path, pickle_protocol=4)),
        (NotImplementedError, "zipfile", lambda: lazyt.save(1, path, _use_new_zipfile_serialization=False)),
        (NotImplementedError, "pickle_module", lambda: lazyt.load(path, pickle_module=pickle)),
        (NotImplementedError, "encoding", lambda: lazyt.load(path, encoding="latin1")),
        (ValueError, "mmap needs a path", lambda: lazyt.load(io.BytesIO(), mmap=True)),
        (TypeError, "binary mode", lambda: lazyt.save(1, io.StringIO())),
        (TypeError, "a path or a file", lambda: lazyt.save(path, lazyt.ones(1))),
        (TypeError, "a path or a file", lambda: lazyt.load(path.read_bytes())),
        (TypeError, "map_location", lambda: lazyt.load(path, 3.5)),
        (TypeError, "map_location", lambda: lazyt.load(path, lambda storage, saved: saved)),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_memory_stays_near_one_copy_of_the_data(path):
    x, nbytes = lazyt.tensor(np.ones((2048, 4096), np.float32)), 32 << 20

    def peak(call):
        pool.clear()
        tracemalloc.start()
        try:
            call()
            return tracemalloc.get_traced_memory()[1] / nbytes
        finally:
            tracemalloc.stop()

    lazyt.save(None, path)  # the imports
    assert peak(lambda: lazyt.save({"model": {"a": x.t(), "b": x[1:]}}, path)) < 0.1
    assert peak(lambda: lazyt.load(path, mmap=True)) < 0.1
    assert 1 <= peak(lambda: lazyt.load(path)) < 1.15
    with path.open("rb") as file:
        assert peak(lambda: lazyt.load(file)) < 1.15


def version_1():
    """What version-1.safetensors holds. Neither may ever change: a new version gets a file of its own."""
    weight = lazyt.tensor([[1.5, -2], [3, 4]], dtype=lazyt.bfloat16)
    tensors = [weight, weight.t(), weight[1], *of_each_dtype().values(), *views().values()]
    return {"plain": PLAIN, "tensors": tensors, "tied": weight}


def test_a_file_of_version_1_loads():
    got, expected = lazyt.load(Path(__file__).with_name("version-1.safetensors")), version_1()
    assert repr(got["plain"]) == repr(expected["plain"])
    assert list(map(facts, got["tensors"])) == list(map(facts, expected["tensors"]))
    got["tensors"][2].zero_()
    assert got["tied"] is got["tensors"][0] and got["tensors"][1].tolist() == [[1.5, 0], [-2, 0]]


def test_a_flat_file_of_version_1_loads():
    got = lazyt.load(Path(__file__).with_name("version-1-flat.safetensors"))
    assert {k: facts(v) for k, v in got.items()} == {k: facts(v) for k, v in views().items()}
    got["row"].zero_()
    assert got["permuted"][:, 1, 1].tolist() == [0] * 4


def test_parameters_and_requires_grad_are_kept(path):
    weight = lazyt.nn.Parameter(lazyt.ones(2, 3))
    frozen = lazyt.nn.Parameter(lazyt.arange(3), requires_grad=False)
    buffer = lazyt.nn.Buffer(lazyt.ones(2), persistent=False)
    saved = [weight, weight, weight.detach(), frozen, buffer, weight * 2, weight[1]]
    lazyt.save(saved, path)
    loaded = lazyt.load(path)
    assert [(type(each), each.requires_grad, each.tolist()) for each in loaded] == [
        (type(each), each.requires_grad, each.tolist()) for each in saved
    ]
    assert (loaded[0] is loaded[1], loaded[4].persistent, loaded[5].is_leaf) == (True, False, True)
    loaded[2].add_(1)
    loaded[0].square().sum().backward()
    assert loaded[0].grad.tolist() == [[4.0] * 3] * 2


def test_a_parameter_group_is_saved_as_a_dict(path):
    lazyt.save(lazyt.optim.SGD([lazyt.ones(1)], lr=0.5).param_groups[0], path)
    assert (type(group := lazyt.load(path)), group["lr"]) == (dict, 0.5)
