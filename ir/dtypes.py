"""Element types and PyTorch's rules for combining them."""

from __future__ import annotations

import builtins
from enum import IntEnum


class Category(IntEnum):
    """Kinds of dtype, in the order in which they win a promotion."""

    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


class DType:
    """An element type. There is one object per type, so they compare by identity."""

    __slots__ = ("category", "is_complex", "is_floating_point", "is_signed", "itemsize", "name")

    def __init__(self, name: str, category: Category, itemsize: int) -> None:
        self.name = name
        self.category = category
        self.itemsize = itemsize
        self.is_floating_point = category is Category.FLOAT
        self.is_complex = category is Category.COMPLEX
        self.is_signed = name not in ("bool", "uint8")

    def __repr__(self) -> str:
        return f"lazyt.{self.name}"

    def __reduce__(self) -> str:
        return self.name  # pickles and copies as a reference to this module's object


bool = DType("bool", Category.BOOL, 1)
uint8 = DType("uint8", Category.INTEGER, 1)
int8 = DType("int8", Category.INTEGER, 1)
int16 = DType("int16", Category.INTEGER, 2)
int32 = DType("int32", Category.INTEGER, 4)
int64 = DType("int64", Category.INTEGER, 8)
float16 = DType("float16", Category.FLOAT, 2)
bfloat16 = DType("bfloat16", Category.FLOAT, 2)
float32 = DType("float32", Category.FLOAT, 4)
float64 = DType("float64", Category.FLOAT, 8)
complex64 = DType("complex64", Category.COMPLEX, 8)
complex128 = DType("complex128", Category.COMPLEX, 16)

REAL = (bool, uint8, int8, int16, int32, int64, float16, bfloat16, float32, float64)
ALL = (*REAL, complex64, complex128)
HALVES = (float16, bfloat16)
BY_NAME = {dtype.name: dtype for dtype in ALL}

Number = builtins.bool | int | float | complex


def promote(a: DType, b: DType) -> DType:
    """The smallest dtype that holds both, as `torch.promote_types` has it."""
    if a is b:
        return a
    if (a.category, a.itemsize) < (b.category, b.itemsize):
        a, b = b, a
    if a is complex64 and b is float64:
        return complex128
    if a.category is b.category and a.itemsize == b.itemsize:
        return float32 if a.is_floating_point else int16  # float16 with bfloat16, or int8 with uint8
    return a


def promote_tiers(strong: DType | None, weak: DType | None) -> DType | None:
    """Combine two promotion tiers: the weaker one counts only if it is of a higher category."""
    if strong is None or weak is None:
        return strong or weak
    if weak.category <= strong.category:
        return strong
    if weak.is_complex and strong.is_floating_point:
        return complex_of(strong)
    return weak


def can_cast(source: DType, target: DType) -> builtins.bool:
    """Whether an in-place or `out=` operation may store `source` results as `target`."""
    return source.category <= target.category


def is_lossless(source: DType, target: DType) -> builtins.bool:
    """Whether every `source` value survives the trip to `target` and back."""
    return source is bool or (source.category is target.category and promote(source, target) is target)


def widened(dtype: DType) -> DType:
    """The dtype that arithmetic on `dtype` is done in: no kernel computes in half precision."""
    return float32 if dtype in HALVES else dtype


def complex_of(dtype: DType) -> DType:
    """The complex dtype whose parts hold the floating-point `dtype`."""
    return complex128 if dtype is float64 else complex64


def real_of(dtype: DType) -> DType:
    """The dtype of a complex dtype's parts; any other dtype is its own."""
    return float32 if dtype is complex64 else float64 if dtype is complex128 else dtype


def integer_range(dtype: DType) -> tuple[int, int]:
    """The least and the greatest value of an integer or bool dtype."""
    if dtype is bool:
        return 0, 1
    bits = 8 * dtype.itemsize
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if dtype.is_signed else (0, (1 << bits) - 1)


def convert(number: Number, dtype: DType) -> Number:
    """`number` as the kind of Python number that `dtype` holds. Integers wrap; kernels do the rounding."""
    if dtype.category is Category.INTEGER:
        low, high = integer_range(dtype)
        return (int(number.real) - low) % (high - low + 1) + low
    if dtype.category is Category.FLOAT:
        return float(number.real)
    return complex(number) if dtype.is_complex else builtins.bool(number)
