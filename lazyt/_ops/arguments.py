"""Checks arguments at the call. Primitives trust what passes, so these keep every layout in bounds.

Each function takes the operation's `name` first, because every message starts with it.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np

from lazyt._core import primitives, promotion
from lazyt._core.primitives import Operand
from lazyt._core.tensor_base import TensorBase
from lazyt.backends import device as devices
from lazyt.ir import dtypes, layout
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DeviceError, DTypeError, LazytError, ShapeError
from lazyt.ir.graph import Literal
from lazyt.ir.layout import Layout, Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

LARGEST_FLOAT = {
    dtypes.float16: 65504.0,
    dtypes.bfloat16: (2 - 2.0**-7) * 2.0**127,
    dtypes.float32: (2 - 2.0**-23) * 2.0**127,
    dtypes.float64: (2 - 2.0**-52) * 2.0**1023,
}


class MemoryFormat(Enum):
    """The order in which a new tensor's dimensions lie in memory."""

    contiguous_format = 0
    preserve_format = 1
    channels_last = 2

    def __repr__(self) -> str:
        return f"lazyt.{self.name}"

    __str__ = __repr__


def type_name(value: object) -> str:
    if isinstance(value, TensorBase):
        return f"a tensor, {describe(value)}"
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


def describe(*tensors: TensorBase) -> str:
    """The dtypes and shapes of `tensors`, for a message."""
    return " and ".join([promotion.describe(each._access) for each in tensors])


def layout_of(name: str, tensor: Tensor) -> Layout:
    """The layout of an argument that must be a tensor."""
    if not isinstance(tensor, TensorBase):
        raise TypeError(f"{name}: expected a lazyt tensor, but got {type_name(tensor)}")
    return tensor._access.layout


def tensors(name: str, *values: Tensor) -> None:
    """Refuse anything but tensors."""
    for value in values:
        layout_of(name, value)


def same_dtype(name: str, first: Tensor, *others: Tensor) -> DType:
    """The dtype of tensors that are not promoted and so must agree."""
    tensors(name, first, *others)
    for other in others:
        if other.dtype is not first.dtype:
            raise DTypeError(f"{name}: expected one dtype, but got {describe(first, *others)}")
    return first.dtype


def floating(name: str, tensor: Tensor) -> DType:
    """The dtype of a tensor that must hold floating-point numbers."""
    layout_of(name, tensor)
    if not tensor.dtype.is_floating_point:
        raise DTypeError(f"{name}: expected a floating-point dtype, but got {describe(tensor)}")
    return tensor.dtype


def mask(name: str, tensor: Tensor) -> Tensor:
    """A tensor that must be bool."""
    layout_of(name, tensor)
    if tensor.dtype is not dtypes.bool:
        raise DTypeError(f"{name}: the mask must be bool, but got {describe(tensor)}")
    return tensor


def flag(name: str, role: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name}: {role} must be a bool, not {type_name(value)}")
    return bool(value)


def integer(name: str, role: str, value: Any) -> int:
    """A Python or NumPy integer, or a tensor of one, that fits in 64 bits."""
    if type(value) is not int:
        try:
            if isinstance(value, bool):
                raise TypeError
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name}: {role} must be an integer, not {type_name(value)}") from None
    if not -(1 << 63) <= value < 1 << 63:
        raise OverflowError(f"{name}: {role}, {value}, does not fit in 64 bits")
    return value  # type: ignore[no-any-return]


def integers(name: str, role: str, *values: Any) -> Shape:
    """Integers given one by one or as one sequence."""
    if len(values) == 1 and isinstance(values[0], tuple | list):
        values = tuple(values[0])
    return tuple([integer(name, role, value) for value in values])


def sizes(name: str, *values: Any) -> Shape:
    """The shape of a new tensor, given size by size or as one sequence."""
    shape = integers(name, "a size", *values)
    if shape and min(shape) < 0:
        raise ShapeError(f"{name}: shape {shape} has a negative size")
    promotion.check_size(name, shape)
    return shape


def varargs(name: str, keyword: str, positional: tuple[Any, ...], named: object) -> tuple[Any, ...]:
    """The values of a parameter such as `*size`, which may also come by its `keyword`."""
    if bool(positional) == (named is not None):
        raise TypeError(f"{name}: give {keyword} once, by position or by keyword")
    return positional or (named,)


def number(name: str, role: str, value: Any) -> float:
    """A real Python number, from a NumPy scalar or a 0-dim tensor too."""
    if type(value) not in (float, int, bool):
        if isinstance(value, np.number | np.bool_ | np.ndarray | TensorBase) and not value.ndim:
            value = value.item()  # type: ignore[union-attr]
        if isinstance(value, complex):
            raise NotImplementedError(f"{name}: complex numbers are not supported")
        if not isinstance(value, int | float):
            raise TypeError(f"{name}: {role} must be a number, not {type_name(value)}")
        value = primitives.as_operand(name, value)
    if type(value) is int and not -(1 << 63) <= value < 1 << 64:
        raise OverflowError(f"{name}: {role}, {value}, does not fit in 64 bits")
    return value  # type: ignore[no-any-return]


def fitting(name: str, value: Any, dtype: DType) -> Operand:
    """`value`, unless it is a number past `dtype`'s range. As in PyTorch, uint8 lets -255 to -1 wrap."""
    if isinstance(value, TensorBase | Literal):
        return value  # type: ignore[return-value]
    real = number(name, "the value", value)
    if dtype.is_floating_point:
        fits = not LARGEST_FLOAT[dtype] < abs(real) < math.inf
    else:
        low, high = dtypes.integer_range(dtype)
        fits = dtype is dtypes.bool or (low or -high * isinstance(real, int)) <= real <= high
    if not fits:
        raise DTypeError(f"{name}: the value {real} cannot be converted to {dtype.name} without overflow")
    return real


def single_value(name: str, value: Any, dtype: DType) -> Operand:
    """A 0-dim tensor, or a number that fits `dtype`."""
    if isinstance(value, TensorBase) and value.ndim:
        raise ShapeError(f"{name}: the value must be a number or a 0-dim tensor, not {describe(value)}")
    return fitting(name, value, dtype)


def dimension(name: str, dim: Any, shape: Shape, added: int = 0) -> int:
    """`dim` counted from the front, among those of `shape` and `added` more. A 0-dim tensor has one."""
    rank = len(shape) + added or 1
    index = dim if type(dim) is int else integer(name, "dim", dim)
    if not -rank <= index < rank:
        raise IndexError(
            f"{name}: dimension {index} is out of range for shape {shape}: expected {-rank} to {rank - 1}"
        )
    return index % rank


def dimensions(name: str, dims: Any, shape: Shape) -> Shape:
    """One `dimension` or a sequence of distinct ones."""
    given = dims if isinstance(dims, tuple | list) else (dims,)
    found = tuple([dimension(name, dim, shape) for dim in given])
    if len(set(found)) != len(found):
        raise ShapeError(f"{name}: the dimensions {tuple(given)} of shape {shape} repeat")
    return found if shape else ()


def dtype_or(name: str, dtype: Any, default: DType) -> DType:
    """What a `dtype=` argument asks for. Python's `bool`, `int` and `float` stand for their own precision."""
    if dtype is None:
        dtype = default
    elif isinstance(dtype, type) and dtype in promotion.PYTHON_DTYPES:
        dtype = dtypes.float64 if dtype is float else promotion.PYTHON_DTYPES[dtype]
    if not isinstance(dtype, DType):
        raise TypeError(f"{name}: dtype must be a lazyt dtype such as lazyt.float32, not {dtype!r}")
    if dtype.is_complex:
        raise NotImplementedError(f"{name}: complex numbers are not supported")
    return dtype


def device(name: str, value: Any) -> None:
    """Refuse a `device=` argument at which no tensor can live."""
    try:
        devices.available(value)
    except (DeviceError, TypeError) as error:
        raise type(error)(f"{name}: {str(error).removeprefix('device: ')}") from None


def formatted(name: str, source: Layout, memory_format: MemoryFormat | None) -> Layout:
    """The layout of a copy of `source` in `memory_format`, which is to preserve by default."""
    if memory_format is None or memory_format is MemoryFormat.preserve_format:
        return layout.preserved(source)
    if memory_format is MemoryFormat.contiguous_format:
        return layout.contiguous(source.shape)
    if memory_format is not MemoryFormat.channels_last:
        raise TypeError(f"{name}: memory_format must be a lazyt memory format, not {memory_format!r}")
    if len(source.shape) != 4:
        raise ShapeError(f"{name}: channels_last needs 4 dimensions, but the shape is {source.shape}")
    return layout.dense(source.shape, layout.channels_last(4))


def choice(name: str, role: str, value: object, *allowed: str | None) -> None:
    """Refuse a `value` that is none of the `allowed` words."""
    if not isinstance(value, str | None) or value not in allowed:
        raise LazytError(f"{name}: {role} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def known_keywords(name: str, given: Any, *allowed: str) -> None:
    """Refuse what a `**options` parameter should not have caught."""
    for keyword in given:
        if keyword not in allowed:
            raise TypeError(f"{name}: unexpected keyword argument {keyword!r}")
