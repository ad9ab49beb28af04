"""New tensors from Python and NumPy data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import chain
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from lazyt._core import dlpack, foreign, primitives, sharing
from lazyt._core.promotion import PYTHON_DTYPES, default_float
from lazyt._core.tensor_base import MAX_RANK, TensorBase
from lazyt._ops import arguments
from lazyt._ops.creation import Options, as_leaf, chosen_device, chosen_dtype
from lazyt.ir import dtypes, layout
from lazyt.ir.device import CPU, Device
from lazyt.ir.dtypes import Category, DType
from lazyt.ir.errors import DTypeError, ShapeError
from lazyt.ir.layout import Layout, Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["as_tensor", "asarray", "tensor"]


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A copy of a number, nested sequences, a NumPy array or a tensor."""
    return _leaf_copy("tensor", data, options)


def new_tensor(input: Tensor, data: Any, **options: Unpack[Options]) -> Tensor:
    """A copy of `data` in this tensor's dtype, on its device."""
    options["dtype"] = arguments.dtype_or("new_tensor", options.get("dtype"), input.dtype)
    options["device"] = chosen_device("new_tensor", options, input)
    return _leaf_copy("new_tensor", data, options)


def as_tensor(data: Any, dtype: DType | None = None, device: str | int | Device | None = None) -> Tensor:
    """As `tensor`, but a tensor or a NumPy array that already suits is shared and not copied."""
    return shared_or_copied("as_tensor", data, dtype, device)


def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: str | int | Device | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """As `as_tensor`, where `copy` demands or forbids a copy. The bytes of a buffer are read as `dtype`."""
    if requires_grad is not None:
        arguments.flag("asarray", "requires_grad", requires_grad)
        result = asarray(obj, dtype=dtype, device=device, copy=copy)
        return result.requires_grad_(requires_grad) if result.is_leaf or requires_grad else result.detach()
    wanted = chosen_dtype("asarray", Options(dtype=dtype), default_float())
    foreign.refuse_pytorch("asarray", obj)
    if not isinstance(obj, TensorBase | np.ndarray | np.generic):
        obj = _outside_memory(obj, wanted)
    if arguments.switch("asarray", "copy", copy):
        return copy_of("asarray", obj, Options(dtype=dtype, device=device))
    if isinstance(obj, np.ndarray) and _can_share(obj):
        obj, device = sharing.from_numpy(obj), arguments.device("asarray", device)
    result = shared_or_copied("asarray", obj, dtype, device)
    if copy is not None and result is not obj:
        raise ValueError(
            f"asarray: copy=False, but only a copy gives {arguments.describe(result)} on {result.device}"
        )
    return result


def _outside_memory(obj: Any, dtype: DType) -> Any:
    """A tensor on the memory that `obj` offers through DLPack or as a buffer, or else `obj` itself."""
    if hasattr(obj, "__dlpack__") or type(obj).__name__ == "PyCapsule":
        return dlpack.from_dlpack(obj)
    try:
        raw = np.frombuffer(memoryview(obj), np.uint8)
    except TypeError:
        return obj
    if not raw.size or raw.size % dtype.itemsize:
        raise ValueError(f"asarray: a buffer of {raw.size} bytes does not hold elements of {dtype.name}")
    if raw.ctypes.data % dtype.itemsize:
        raise ValueError(f"asarray: the buffer is not aligned for {dtype.name}: pass bytearray(buffer)")
    return sharing.from_numpy(raw).view(dtype)


def shared_or_copied(name: str, data: Any, dtype: DType | None, device: str | int | Device | None) -> Tensor:
    options = Options(dtype=dtype, device=device)
    options["device"] = target = chosen_device(name, options, data)
    if isinstance(data, np.ndarray) and _can_share(data) and target is CPU:
        data = sharing.from_numpy(data)
    if isinstance(data, TensorBase):
        dtype = chosen_dtype(name, options, data.dtype)
        return primitives.cast(primitives.moved(data, target), dtype)  # type: ignore[arg-type]
    return copy_of(name, data, options)


def _can_share(array: np.ndarray[Any, Any]) -> bool:
    is_plain = array.dtype.name in dtypes.BY_NAME and array.dtype.isnative and array.flags.aligned
    return is_plain and all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)


def _leaf_copy(name: str, data: Any, options: Options) -> Tensor:
    return as_leaf(copy_of(name, data.detach() if isinstance(data, TensorBase) else data, options), options)  # type: ignore[attr-defined]


def copy_of(name: str, data: Any, options: Options) -> Tensor:
    device = chosen_device(name, options, data)
    if isinstance(data, TensorBase):
        dtype = chosen_dtype(name, options, data.dtype)
        return primitives.copy(primitives.moved(data, device), dtype=dtype)  # type: ignore[arg-type]
    if isinstance(data, np.ndarray):
        dtype = chosen_dtype(name, options, _numpy_dtype(name, data.dtype))
        strides = tuple([abs(stride) // data.itemsize for stride in data.strides])
        target = layout.preserved(Layout(data.shape, strides))
        return primitives.cast(primitives.from_array(data, device, target), dtype)
    return primitives.cast(*_from_sequences(name, data, options, device))


def _numpy_dtype(name: str, dtype: np.dtype[Any]) -> DType:
    if dtype.name not in dtypes.BY_NAME:
        raise TypeError(f"{name}: lazyt has no dtype for NumPy's {dtype}: convert the data with astype first")
    return arguments.dtype_or(name, None, dtypes.BY_NAME[dtype.name])


def _is_sequence(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _first_lengths(name: str, data: Any) -> Shape:
    """The shape that the first items imply. Small data may stand for a huge one, as a range does."""
    shape: list[int] = []
    while _is_sequence(data):
        if len(shape) == MAX_RANK:
            raise ValueError(f"{name}: the data is nested deeper than the limit of {MAX_RANK} dimensions")
        try:
            shape.append(len(data))
        except OverflowError:
            raise ShapeError(f"{name}: the length of a sequence does not fit in 64 bits") from None
        data = data[0] if shape[-1] else None
    arguments.python_sized(name, shape)
    return tuple(shape)


def _flattened(name: str, data: Any) -> tuple[Shape, list[Any]]:
    """The shape of nested sequences, and their innermost items in order."""
    shape, level = _first_lengths(name, data), [data]
    for dim, length in enumerate(shape):
        for item in level:
            if not _is_sequence(item):
                raise TypeError(f"{name}: ragged data: dimension {dim} mixes sequences and numbers")
            if len(item) != length:
                raise ValueError(f"{name}: ragged data: dimension {dim} has lengths {length} and {len(item)}")
        level = list(chain.from_iterable(level))
    return shape, level


def _item(name: str, item: Any) -> tuple[Any, DType]:
    """An innermost item as a Python number, and the dtype that it asks for."""
    if isinstance(item, TensorBase):
        if item.numel() != 1:
            raise ValueError(
                f"{name}: an item is a tensor, {arguments.describe(item)}: use stack to join tensors"
            )
        return sharing.peek(item).item(), item.dtype  # type: ignore[arg-type]
    if _is_sequence(item):
        raise TypeError(f"{name}: ragged data: a dimension mixes numbers and sequences")
    if isinstance(item, np.generic | np.ndarray):
        return item.item(), _numpy_dtype(name, item.dtype)
    for kind, dtype in PYTHON_DTYPES.items():
        if isinstance(item, kind):
            return item, dtype
    foreign.refuse_pytorch(name, item)
    error = TypeError if isinstance(item, str | bytes) else DTypeError
    raise error(f"{name}: cannot make a tensor from {arguments.type_name(item)}")


def _from_sequences(name: str, data: Any, options: Options, device: Device) -> tuple[Tensor, DType]:
    """The values in a dtype that NumPy has too, and the dtype to cast them to."""
    shape, items = _flattened(name, data)
    kinds = set(map(type, items))
    if kinds <= PYTHON_DTYPES.keys():
        found = {PYTHON_DTYPES[kind] for kind in kinds}
    else:
        pairs = [_item(name, item) for item in items]
        items, found = [value for value, _ in pairs], {dtype for _, dtype in pairs}
    inferred = arguments.dtype_or(name, None, reduce(dtypes.promote, found) if found else default_float())
    dtype = chosen_dtype(name, options, inferred)
    if not dtype.is_complex and dtype is not dtypes.bool and inferred.is_complex:
        raise TypeError(f"{name}: the data holds complex numbers, which {dtype.name} cannot")
    carrier = dtypes.float32 if dtype is dtypes.bfloat16 else dtype
    try:
        with np.errstate(over="ignore"):
            if dtype.category is Category.INTEGER:
                array = _integers(name, items, dtype, inferred.is_floating_point)
            else:  # like a cast, PyTorch's way to a half leads through float32
                array = np.array(items, dtypes.widened(dtype).name)
            array = array.astype(carrier.name, copy=False)
    except OverflowError:
        raise ValueError(f"{name}: an integer in the data is too large for {dtype.name}") from None
    return primitives.from_array(array.reshape(shape), device), dtype


def _integers(name: str, items: list[Any], dtype: DType, has_floats: bool) -> np.ndarray[Any, Any]:
    for item in items if has_floats else ():
        if isinstance(item, float) and not math.isfinite(item):
            arguments.fitting(name, item, dtype)
    array = np.array(items, np.int64)
    if items and dtype is not dtypes.int64:
        for extreme in (min(items), max(items)):
            arguments.fitting(name, extreme, dtype)
    return array
