"""Hands values to NumPy and takes memory from it."""

from __future__ import annotations

import ctypes
import weakref
from sys import getrefcount
from typing import TYPE_CHECKING, Any

import numpy as np

from lazyt._core import evaluation, primitives, transfers
from lazyt._core.foreign import type_name
from lazyt._core.promotion import check_size
from lazyt._core.recording import new_tensor
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt.backends.cpu.memory import as_array
from lazyt.backends.memory import Memory
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.device import CPU
from lazyt.ir.dtypes import DType
from lazyt.ir.graph import Access, Node, next_serial, spec

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

Array = np.ndarray[Any, Any]

_C_TYPES: dict[DType, Any] = {
    dtypes.float32: ctypes.c_float,
    dtypes.float64: ctypes.c_double,
    dtypes.int64: ctypes.c_int64,
}
_NUMPY_DTYPES = {dtype: np.dtype(dtype.name) for dtype in dtypes.ALL if dtype is not dtypes.bfloat16}


class _Loan:
    """Lives as long as any NumPy view of a storage."""


class _Lender:
    """Holds an array's memory for a tensor, and tells whether anyone else can still reach it."""

    def __init__(self, array: Array) -> None:
        self._owner = array.base if isinstance(array.base, np.ndarray) else array

    def __call__(self) -> object:
        # The two references are this object's and the call's own. Every view adds one.
        return None if self._owner.flags.owndata and getrefcount(self._owner) <= 2 else self._owner


def peek(tensor: Tensor) -> Array:
    """The values, to be consumed at once. bfloat16 comes as float32."""
    if tensor.dtype is dtypes.bfloat16:
        tensor = primitives.cast(tensor, dtypes.float32)
    transfers.refuse_tracing()
    is_copy = tensor.device is not CPU and tensor.numel()
    if is_copy:
        tensor = primitives.moved(tensor, CPU)
    with evaluation.lock:
        if not is_copy:
            transfers.wait_for(tensor)
        node = tensor._storage.node  # while the array holds it, no write takes its buffer
        array: Array = as_array(node.data, tensor._access.layout, _NUMPY_DTYPES[tensor.dtype], node)
    array.flags.writeable = False
    return array


def peek_number(tensor: Tensor) -> Any:
    """The value of a tensor of one element."""
    (_, _, offset), dtype = tensor._access
    if dtype not in _C_TYPES or tensor._storage.device is not CPU:
        return peek(tensor).item()
    with evaluation.lock:
        transfers.wait_for(tensor)
        return _C_TYPES[dtype].from_address(tensor._storage.node.data.address + offset * dtype.itemsize).value


def to_numpy(tensor: TensorBase) -> Array:
    """An array on the tensor's memory, which stays shared until the array and its views are gone."""
    if tensor.device is not CPU:
        raise TypeError(
            f"numpy: NumPy cannot share memory on {tensor.device}: copy the tensor with .cpu() first"
        )
    if tensor.dtype is dtypes.bfloat16:
        raise TypeError("numpy: NumPy has no bfloat16: convert the tensor with .float() first")
    storage = tensor._storage
    with evaluation.lock:
        transfers.wait_for(tensor)
        token = storage.outside and storage.outside()
        if token is None:
            if getrefcount(storage.node) > 2:  # a pending node or another storage has the value too
                storage.node = private_copy(storage.node)
            # Its bytes may change from now on, so it is no longer the value that it was. The memory is
            # lazyt's own by now, even if it began as a read-only array's.
            storage.node.serial, storage.node.data.is_writable = next_serial(), True
            token = _Loan()
            storage.outside = weakref.ref(token)
        array: Array = as_array(storage.node.data, tensor._access.layout, _NUMPY_DTYPES[tensor.dtype], token)
    return array


def private_copy(node: Node) -> Node:
    """A computed node with the same bytes in another buffer."""
    if not node.spec.size:
        return node
    twin = Node(node.spec.copy, (node,))
    evaluation.compute([twin])
    twin.checks = node.checks
    return twin


def from_numpy(ndarray: Array, /) -> Tensor:
    """A tensor on the array's own memory: a write to either shows in both."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, but got {type_name(ndarray)}")
    dtype = primitives.dtype_of_array(ndarray)
    if fault := obstacle(ndarray):
        raise ValueError(f"from_numpy: cannot share an array with {fault}: copy it with lazyt.tensor")
    return borrowed(ndarray, dtype)


def obstacle(array: Array) -> str | None:
    """What keeps a tensor from using the array's memory, if anything does."""
    faults = {
        "negative strides": any(stride < 0 for stride in array.strides),
        "a byte order that is not the machine's": not array.dtype.isnative,
        "misaligned elements": not array.flags.aligned or any(s % array.itemsize for s in array.strides),
    }
    return next((fault for fault, is_present in faults.items() if is_present and array.size), None)


def borrowed(ndarray: Array, dtype: DType) -> Tensor:
    """The memory of an array without an `obstacle`, read as a dtype of the same width."""
    if not ndarray.size:
        return primitives.uninitialised(layout.contiguous(ndarray.shape), dtype, CPU)
    view = layout.Layout(ndarray.shape, tuple([stride // dtype.itemsize for stride in ndarray.strides]))
    check_size("from_numpy", view.shape)
    lender = _Lender(ndarray)
    memory = Memory(ndarray.ctypes.data, lender, ndarray.flags.writeable)
    shape = view.shape if view.is_contiguous() else (view.extent()[1] + 1,)
    storage = Storage(Node(spec(ops.BUFFER, dtype, shape), (), memory))
    storage.outside = lender
    return new_tensor(storage, Access(view, dtype))
