"""Shares CPU memory with other libraries through DLPack.

NumPy makes and consumes the capsules, so their lifetimes rest on its C code: a deleter written in Python
could be called after the interpreter has gone. It has no bfloat16, which therefore passes as int16, and one
byte in the capsule is changed on the way.
"""

from __future__ import annotations

import ctypes
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lazyt._core import primitives, sharing
from lazyt._core.tensor_base import MAX_ELEMENTS, MAX_RANK, TensorBase
from lazyt.backends.devices import available
from lazyt.ir import dtypes, layout
from lazyt.ir.device import CPU, Device
from lazyt.ir.dtypes import DType

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

MAJOR_VERSION = 1
HOST, CUDA = 1, 2  # of dlpack.h's DLDeviceType
_IN_HOST_MEMORY = (HOST, 3, 11)  # the others are pinned, by CUDA and by ROCm
INT, BFLOAT = 0, 4  # of its DLDataTypeCode
_TYPE_NAMES = {INT: "int", 1: "uint", 2: "float", BFLOAT: "bfloat", 5: "complex", 6: "bool"}
_VERSIONED_PREFIX_BYTES = 32  # a version, a context, a deleter and flags precede the DLTensor

_has_name = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Header(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


class _NoProtocolError(TypeError, AttributeError):
    """The array API prescribes the second, and a wrong argument is the first everywhere else in lazyt."""


class _Producer(NamedTuple):
    """Offers NumPy a capsule that exists already."""

    capsule: object

    def __dlpack__(self, **options: object) -> object:
        return self.capsule


def dlpack_device(tensor: TensorBase) -> tuple[int, int]:
    return (HOST, 0) if tensor.device.index is None else (CUDA, tensor.device.index)


def to_dlpack(
    tensor: Tensor,
    *,
    stream: object = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A capsule on the tensor's memory, or on a copy if `copy` asks for one or the consumer needs one."""
    if tensor.device is not CPU and (dl_device != (HOST, 0) or copy is False):
        raise BufferError(
            f"__dlpack__: only CPU tensors are shared: copy the one on {tensor.device} with .cpu()"
        )
    if dl_device not in (None, (HOST, 0)):
        raise BufferError(f"__dlpack__: can export only to the CPU, but dl_device is {dl_device}")
    if stream not in (None, -1):
        raise ValueError(f"__dlpack__: the CPU has no streams, but stream is {stream!r}")
    is_bfloat = tensor.dtype is dtypes.bfloat16
    bits = primitives.view(tensor, tensor._access.layout, dtypes.int16) if is_bfloat else tensor
    is_copied = bool(copy) or tensor.device is not CPU
    array = sharing.peek(bits) if is_copied else sharing.to_numpy(bits)
    if copy is None and not array.flags.writeable and (max_version is None or max_version[0] < 1):
        is_copied = True  # a capsule from before version 1 cannot say that it is read-only
    capsule = array.__dlpack__(max_version=max_version, copy=is_copied)
    if is_bfloat:
        _header(capsule).code = BFLOAT
    if not array.size:
        _header(capsule).data = None  # as dlpack.h asks
    return capsule


def from_dlpack(
    ext_tensor: Any, *, device: str | int | Device | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor on the memory of any CPU array that supports DLPack, or of a capsule.

    `copy=True` always copies and `copy=False` never does. By default only what cannot be shared is copied.
    An array on a GPU needs a `device`, and is copied through the host.
    """
    if not isinstance(copy, int | np.bool_ | None):
        raise TypeError(f"from_dlpack: copy must be a bool or None, not {type(copy).__name__}")
    copy = None if copy is None else bool(copy)
    if isinstance(ext_tensor, TensorBase):
        source = primitives.view(ext_tensor, ext_tensor._access.layout)  # type: ignore[arg-type]
    else:
        source = _imported(_capsule_of(ext_tensor, device is not None, copy), copy)
    target = source.device if device is None else available(device)
    if target is source.device:
        return primitives.copy(source) if copy else source
    if copy is False:
        raise ValueError(f"from_dlpack: moving from {source.device} to {target} is a copy, but copy=False")
    return primitives.moved(source, target)


def _capsule_of(producer: Any, may_move: bool, copy: bool | None) -> object:
    if type(producer).__name__ == "PyCapsule":
        return producer
    if not hasattr(producer, "__dlpack__"):
        raise _NoProtocolError(
            f"from_dlpack: expected an object with __dlpack__ or a capsule, but got {type(producer).__name__}"
        )
    place = producer.__dlpack_device__()[0] if hasattr(producer, "__dlpack_device__") else HOST
    options: dict[str, object] = {"copy": False} if copy is False else {}  # or the producer may copy
    if may_move and place not in _IN_HOST_MEMORY:
        if copy is False:
            raise ValueError("from_dlpack: taking an array from another device is a copy, but copy=False")
        options["dl_device"] = HOST, 0
    else:
        _require_host(place)
    try:
        return producer.__dlpack__(max_version=(MAJOR_VERSION, 0), **options)
    except TypeError:  # a producer from before version 1, which never copies
        _require_host(place)
        return producer.__dlpack__()


def _imported(capsule: object, copy: bool | None) -> Tensor:
    header = _header(capsule)
    _require_host(header.device_type)
    dtype, code = _dtype_of(header), header.code
    _check_extent(header)
    if dtype is dtypes.bfloat16:
        header.code = INT
    # NumPy takes a capsule without a version as read-only. JAX's are such, and must never be written.
    array = np.from_dlpack(_Producer(capsule))  # type: ignore[arg-type]
    header.code = code  # the struct is the producer's, which may use it again
    obstacle = sharing.obstacle(array)
    if obstacle is None:
        return sharing.borrowed(array, dtype)
    if copy is False:
        raise BufferError(f"from_dlpack: cannot share an array with {obstacle}, but copy=False")
    return primitives.view(primitives.from_array(array, CPU), layout.contiguous(array.shape), dtype)


def _header(capsule: object) -> _Header:
    if _has_name(capsule, b"dltensor"):
        return _Header.from_address(_pointer(capsule, b"dltensor"))
    if not _has_name(capsule, b"dltensor_versioned"):
        raise ValueError("from_dlpack: this is no DLPack capsule, or it has been consumed already")
    address = _pointer(capsule, b"dltensor_versioned")
    if (major := ctypes.c_uint32.from_address(address).value) != MAJOR_VERSION:
        raise BufferError(f"from_dlpack: lazyt reads DLPack {MAJOR_VERSION}, but got version {major}")
    return _Header.from_address(address + _VERSIONED_PREFIX_BYTES)


def _require_host(device_type: int) -> None:
    if device_type not in _IN_HOST_MEMORY:
        place = "a GPU" if device_type == CUDA else f"DLPack's device type {int(device_type)}"
        raise BufferError(
            f"from_dlpack: only CPU memory is shared, but the array is on {place}: "
            "pass device= to have it copied, or copy it to the CPU first"
        )


def _check_extent(header: _Header) -> None:
    if not 0 <= header.ndim <= MAX_RANK:
        raise BufferError(f"from_dlpack: the array has {header.ndim} dimensions, and at most {MAX_RANK} fit")
    shape = tuple(header.shape[: header.ndim]) if header.ndim else ()
    if min(shape, default=0) < 0 or prod(filter(None, shape)) > MAX_ELEMENTS:
        raise BufferError(f"from_dlpack: no tensor can have the shape {shape}")
    if prod(shape) and not header.data:  # NumPy would give uninitialised memory of its own
        raise BufferError(f"from_dlpack: the array of shape {shape} has no memory, like a fake tensor")


def _dtype_of(header: _Header) -> DType:
    kind = _TYPE_NAMES.get(header.code)
    name = f"{kind}{header.bits}" if kind else f"type code {header.code} of {header.bits} bits"
    name += "" if header.lanes == 1 else f" in {header.lanes} lanes"
    dtype = dtypes.bool if name == "bool8" else dtypes.BY_NAME.get(name)
    if dtype is None:
        raise TypeError(f"from_dlpack: lazyt has no dtype for DLPack's {name}: convert the array first")
    return dtype
