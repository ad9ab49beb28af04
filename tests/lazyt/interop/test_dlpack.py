"""DLPack with NumPy, PyTorch and JAX: one memory, which lives exactly as long as someone can reach it."""

import ctypes
import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch

import lazyt
from engine import counting
from lazyt._core import dlpack
from lazyt.backends.memory import usage
from lazyt.ir import dtypes

CONSUMERS = pytest.mark.parametrize("library", [np, torch, lazyt], ids=lambda each: each.__name__)


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


def read_only(values):
    return np.frombuffer(np.array(values, np.float32).tobytes(), np.float32)


class Legacy:
    """A producer from before DLPack 1, which takes no `max_version`."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Tensor(ctypes.Structure):
    """dlpack.h's DLTensor, for capsules that no library at hand makes."""

    _anonymous_ = ("start",)
    _fields_ = (("start", dlpack._Header), ("strides", ctypes.c_void_p), ("byte_offset", ctypes.c_uint64))


def fields(capsule):
    return Tensor.from_address(ctypes.addressof(dlpack._header(capsule)))


def altered(array, **changes):
    capsule = array.__dlpack__(max_version=(1, 0))
    for name, value in changes.items():
        setattr(fields(capsule), name, value)
    return capsule


class Wrapper:
    """A producer of DLPack 1 with a device of its own choosing. Whenever it may, it exports a copy."""

    def __init__(self, array, device_type=1):
        self.array, self.device_type = array, device_type

    def __dlpack__(self, *, max_version=None, dl_device=None, copy=None):
        array = self.array if copy is False else self.array.copy()
        return altered(array, device_type=dl_device[0] if dl_device else self.device_type)

    def __dlpack_device__(self):
        return self.device_type, 0


@pytest.mark.parametrize("name", dtypes.BY_NAME)
def test_every_dtype_is_shared_with_pytorch_both_ways(name):
    theirs = torch.tensor([[0, 1, 2], [3, 0, 5]]).to(getattr(torch, name)).t()[1:]
    ours = lazyt.from_dlpack(theirs)
    assert (ours.dtype.name, ours.stride(), ours.tolist()) == (name, theirs.stride(), theirs.tolist())
    back = torch.from_dlpack(ours)
    assert (back.dtype, back.stride(), back.data_ptr()) == (theirs.dtype, theirs.stride(), theirs.data_ptr())


@pytest.mark.parametrize("name", sorted(dtypes.BY_NAME.keys() - {"bfloat16"}))
def test_every_dtype_is_shared_with_numpy_both_ways(name):
    theirs = np.arange(6).reshape(2, 3).astype(name).T[1:]
    back = np.from_dlpack(lazyt.from_dlpack(theirs))
    assert back.__array_interface__ == theirs.__array_interface__


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_writes_go_both_ways_and_spare_earlier_results(name):
    theirs = torch.arange(6.0, dtype=getattr(torch, name)).view(2, 3).t()
    ours = lazyt.from_dlpack(theirs)
    doubled = ours * 2
    theirs[0] = 7
    ours[1] = -1
    assert ours.tolist() == theirs.tolist() == [[7, 7], [-1, -1], [2, 5]]
    pending = doubled + 1
    torch.from_dlpack(doubled)[2] += 1
    assert (doubled.tolist(), pending.tolist()) == ([[0, 6], [2, 8], [5, 11]], [[1, 7], [3, 9], [5, 11]])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_odd_shapes_survive_a_round_trip(dtype):
    x = torch.arange(4, dtype=dtype)
    for theirs in (x[2], x[:0], x.new_zeros(2, 0, 3), x.expand(3, 4), x.unfold(0, 2, 1)):
        back = torch.from_dlpack(lazyt.from_dlpack(theirs))
        assert back.dtype == dtype and torch.equal(back, theirs)


def test_a_pending_count_is_exported_at_its_true_size():
    x = lazyt.arange(5)
    assert np.from_dlpack(x[x > 2]).tolist() == [3, 4]


@CONSUMERS
def test_exported_memory_outlives_the_tensor_and_is_then_freed(library):
    gc.collect()
    before = usage.live
    theirs = library.from_dlpack((lazyt.arange(1000.0) + 1).realize()[10:])
    lazyt.full((1000,), -1.0).realize()  # would take the buffer if it were free
    assert theirs.tolist() == list(range(11, 1001))
    del theirs
    assert usage.live == before


@pytest.mark.parametrize("wrap", [lambda a: a, torch.from_numpy, Legacy, lambda a: a.__dlpack__()])
def test_imported_memory_outlives_the_producer_and_is_then_freed(wrap):
    array = np.arange(3.0)
    known, view = weakref.ref(array), lazyt.from_dlpack(wrap(array))[1:]
    del array
    result = view + 1
    assert known() is not None and view.tolist() == [1, 2]
    del view
    assert known() is None and result.tolist() == [2, 3]


@pytest.mark.parametrize("max_version", [None, (1, 0)])
@pytest.mark.parametrize("dtype", [lazyt.float32, lazyt.bfloat16])
def test_a_capsule_that_is_never_consumed_ends_its_loan(dtype, max_version):
    x = lazyt.ones(3, dtype=dtype)
    capsule = x.__dlpack__(max_version=max_version)
    assert (x + 1).is_realized
    del capsule
    assert not (x + 1).is_realized


def test_the_interpreter_exits_cleanly_with_loans_open():
    run(
        """
import builtins, numpy, torch, lazyt
half = lazyt.ones(3, dtype=lazyt.bfloat16)
cycle = [half.__dlpack__(), half.__dlpack__(max_version=(1, 0)), torch.from_dlpack(half)]
cycle += [numpy.from_dlpack(lazyt.ones(3)), lazyt.from_dlpack(torch.from_dlpack(half))]
cycle += [lazyt.from_dlpack(torch.ones(3)), lazyt.from_dlpack(numpy.ones(3)), cycle]
builtins.last = torch.last = cycle
"""
    )


def test_jax_shares_both_ways_and_is_never_written():
    run(
        """
import os
os.environ["JAX_PLATFORMS"] = "cpu"
import jax.numpy as jnp, numpy, pytest, lazyt
def address(x):
    return numpy.from_dlpack(x.view(lazyt.uint8)).ctypes.data
for name in ("float32", "bfloat16", "bool", "int32", "complex64"):
    theirs = jnp.asarray(numpy.array([1, 0, 1], name))
    ours = lazyt.from_dlpack(theirs)
    assert (ours.dtype.name, address(ours)) == (name, theirs.unsafe_buffer_pointer())
    with pytest.raises(lazyt.LazytError, match="read-only"):
        ours.zero_()
    assert jnp.from_dlpack(ours).tolist() == theirs.tolist() == [1, 0, 1]
    theirs.delete()
    own = ours.clone()
    back = jnp.from_dlpack(own)
    assert (back.dtype.name, back.unsafe_buffer_pointer()) == (name, address(own))
    del own
    assert back.tolist() == ours.tolist() == [1, 0, 1]
"""
    )


@pytest.mark.parametrize(
    "producer",
    [
        lambda: read_only([1, 2]),
        lambda: Legacy(np.float32([1, 2])),
        lambda: Legacy(torch.tensor([1, 2.0]).bfloat16()),
    ],
)
def test_memory_that_is_not_known_to_be_writable_is_never_written(producer):
    source = producer()
    x = lazyt.from_dlpack(source)
    with pytest.raises(lazyt.LazytError, match="read-only"):
        x.add_(1)
    assert lazyt.from_dlpack(source, copy=True).add_(1).tolist() == [2, 3]
    alone = lazyt.from_dlpack(source) * 2  # a result must not take over a dead input's memory either
    assert (alone.tolist(), x.tolist()) == ([2, 4], [1, 2])


def test_read_only_memory_is_exported_as_such_or_copied():
    array = read_only([1, 2])
    x = lazyt.from_numpy(array)
    assert not np.from_dlpack(x).flags.writeable and np.shares_memory(np.from_dlpack(x), array)
    torch.from_dlpack(x.__dlpack__()).zero_()
    assert array.tolist() == [1, 2]
    with pytest.raises(BufferError, match="readonly"):
        x.__dlpack__(copy=False)


def test_capsules_of_either_version_serve_once():
    for max_version, name in [
        (None, "dltensor"),
        ((0, 8), "dltensor"),
        ((1, 0), "dltensor_versioned"),
        ((2, 0), "dltensor_versioned"),
    ]:
        capsule = lazyt.arange(2).__dlpack__(max_version=max_version)
        assert f'"{name}"' in repr(capsule) and lazyt.from_dlpack(capsule).tolist() == [0, 1]
        with pytest.raises(ValueError, match=r"from_dlpack: .* consumed already"):
            lazyt.from_dlpack(capsule)


@CONSUMERS
def test_copy_gives_memory_of_its_own_and_leaves_the_tensor_lazy(library):
    x = lazyt.tensor([1.0, 2.0])
    twin = library.from_dlpack(x, copy=True)
    with counting() as grown:
        x + 1
    twin[0] = 9
    library.from_dlpack(x, copy=False, device="cpu")[1] = 5
    assert (x.tolist(), twin.tolist(), grown.kernels_launched) == ([1, 5], [9, 2], 0)


@pytest.mark.parametrize("array", [np.arange(3.0)[::-1], np.frombuffer(bytes(9), np.float32, offset=1)])
def test_what_cannot_be_shared_is_copied_unless_that_is_forbidden(array):
    assert lazyt.from_dlpack(array).tolist() == array.tolist()
    with pytest.raises(BufferError, match=r"from_dlpack: cannot share .*(negative|misaligned).*copy=False"):
        lazyt.from_dlpack(array, copy=False)


def test_a_producer_is_told_not_to_copy_and_pinned_memory_is_the_hosts():
    for device_type in (1, 3, 11):
        array = np.zeros(2)
        lazyt.from_dlpack(Wrapper(array, device_type), copy=False)[1] = 5
        assert array.tolist() == [0, 5]


def test_another_devices_array_is_copied_by_its_producer_if_a_device_is_named():
    theirs = Wrapper(np.arange(2), device_type=2)
    assert lazyt.from_dlpack(theirs, device="cpu").tolist() == [0, 1]
    with pytest.raises(BufferError, match="on a GPU: pass device="):
        lazyt.from_dlpack(theirs)
    with pytest.raises(ValueError, match="copy=False"):
        lazyt.from_dlpack(theirs, device="cpu", copy=False)


def test_every_way_to_describe_memory_is_understood():
    array = np.arange(7, dtype=np.int16)
    square = array[:4].reshape(2, 2).T
    assert lazyt.from_dlpack(altered(square, strides=None, byte_offset=6)).tolist() == [[3, 4], [5, 6]]
    assert lazyt.from_dlpack(altered(array[:2], byte_offset=1)).tolist() == [256, 512]
    assert lazyt.from_dlpack(altered(array[3:], ndim=0, shape=None, strides=None)).tolist() == 3
    assert lazyt.from_dlpack(altered(array[:0], data=None)).shape == (0,)
    capsule = lazyt.zeros(0, 2).__dlpack__()
    assert fields(capsule).data is None


def test_an_import_leaves_the_producers_struct_as_it_was():
    theirs = fields(capsule := altered(np.zeros(1, np.int16), code=dlpack.BFLOAT))
    ours = lazyt.from_dlpack(capsule)
    assert (ours.dtype, theirs.code) == (lazyt.bfloat16, dlpack.BFLOAT)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": None}, "has no memory"),
        ({"ndim": 65}, "65 dimensions"),
        ({"ndim": -1}, "-1 dimensions"),
        ({"shape": (ctypes.c_int64 * 1)(-2)}, r"shape \(-2,\)"),
        ({"shape": (ctypes.c_int64 * 1)(1 << 57)}, "no tensor can have"),
        ({"lanes": 4}, "float32 in 4 lanes"),
    ],
)
def test_a_capsule_that_describes_no_tensor_is_refused(changes, message):
    with pytest.raises(TypeError if "lanes" in changes else BufferError, match=f"from_dlpack: .*{message}"):
        lazyt.from_dlpack(altered(np.zeros(2, np.float32), **changes))


def test_bad_requests_are_refused():
    x = lazyt.ones(2)
    with pytest.raises(ValueError, match="no streams"):
        x.__dlpack__(stream=1)
    with pytest.raises(BufferError, match=r"dl_device is \(2, 0\)"):
        x.__dlpack__(dl_device=(2, 0))
    for kind in (TypeError, AttributeError):
        with pytest.raises(kind, match="from_dlpack: expected an object with __dlpack__"):
            lazyt.from_dlpack([1])
    with pytest.raises(TypeError, match="no dtype for DLPack's type code 10 of 8 bits"):
        lazyt.from_dlpack(torch.zeros(2, dtype=torch.float8_e4m3fn))
    capsule = np.ones(2, np.uint16).__dlpack__()
    with pytest.raises(TypeError, match="no dtype for DLPack's uint16"):
        lazyt.from_dlpack(capsule)
    assert torch.from_dlpack(capsule).dtype == torch.uint16  # still its owner's


def test_gpu_memory_is_copied_on_request_and_never_shared(gpu):
    x = lazyt.from_dlpack(np.float32([1, 2]), device="cuda")
    assert (x.__dlpack_device__(), np.from_dlpack(x, device="cpu").tolist()) == ((2, 0), [1, 2])
    for options in ({}, {"stream": 1}, {"copy": True}, {"dl_device": (1, 0), "copy": False}):
        with pytest.raises(BufferError, match=r"only CPU tensors are shared.*\.cpu\(\)"):
            x.__dlpack__(**options)
    with pytest.raises(BufferError, match=r"only CPU memory is shared.*on a GPU"):
        lazyt.from_dlpack(Legacy(x))
    with pytest.raises(ValueError, match="copy=False"):
        lazyt.from_dlpack(np.ones(2), device="cuda", copy=False)
