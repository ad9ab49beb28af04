"""PTX's types as NumPy's, and the values that need no thread to compute: literals and poison."""

import re
from functools import lru_cache

import numpy as np

PRED = np.dtype(bool)
U8, U16, U32, U64 = (np.dtype(f"u{size}") for size in (1, 2, 4, 8))
S8, S16, S32, S64 = (np.dtype(f"i{size}") for size in (1, 2, 4, 8))
F16, F32, F64 = (np.dtype(f"f{size}") for size in (2, 4, 8))
UNSIGNED = {dtype.itemsize: dtype for dtype in (U8, U16, U32, U64)}
SIGNED = {dtype.itemsize: dtype for dtype in (S8, S16, S32, S64)}

# The floats that NumPy does not compute in are carried as their bits.
TYPES = {
    "pred": PRED,
    **{f"{letter}{8 * size}": dtype for letter in "bu" for size, dtype in UNSIGNED.items()},
    **{f"s{8 * size}": dtype for size, dtype in SIGNED.items()},
    **dict.fromkeys(("f16", "bf16"), U16),
    **dict.fromkeys(("f16x2", "bf16x2", "tf32"), U32),
    "f32": F32,
    "f64": F64,
}

# Repeated to any width, this is a NaN in every float type and an implausible index.
POISON = b"\xfa\x7f"

MOST_THREADS = 1 << 14  # that run at once; more would push the registers out of the CPU's cache

INTEGER = r"-?(?:0[xX][0-9a-fA-F]+|[1-9]\d*|0)U?"
LITERAL = re.compile(rf"{INTEGER}|0[fF][0-9a-fA-F]{{8}}|0[dD][0-9a-fA-F]{{16}}|-?\d+\.\d*(?:[eE][-+]?\d+)?")


def bits_type(name: str) -> np.dtype:
    """The unsigned type of the same size, for operations that do not care what the bits mean."""
    return PRED if name == "pred" else UNSIGNED[TYPES[name].itemsize]


def reinterpret(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The low bits of `values` as `dtype`: st and cvt take registers wider than their type."""
    if values.itemsize != dtype.itemsize:
        values = values.view(UNSIGNED[values.itemsize]).astype(UNSIGNED[dtype.itemsize])
    return values.view(dtype)


def widen(values: np.ndarray, size: int) -> np.ndarray:
    """Fill a register of `size` bytes, with the sign if the type has one: what ld and cvt do."""
    if values.itemsize == size:
        return values
    if values.dtype.kind == "i":
        return values.astype(SIGNED[size])
    return values.view(UNSIGNED[values.itemsize]).astype(UNSIGNED[size])


def side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """A contiguous array with a row for each thread."""
    rows = np.empty((len(columns[0]), len(columns)), columns[0].dtype)
    for place, column in enumerate(columns):
        rows[:, place] = column
    return rows


def encode_literal(text: str, dtype: np.dtype) -> bytes:
    if text[:2] in ("0f", "0F", "0d", "0D"):
        bits = bytes.fromhex(text[2:])[::-1]
        number = np.frombuffer(bits, f"f{len(bits)}")
        return bits if len(bits) == dtype.itemsize else number.astype(f"f{dtype.itemsize}").tobytes()
    if "." in text:
        return np.array(float(text), f"f{dtype.itemsize}").tobytes()
    number = int(text.removesuffix("U"), 0)
    if dtype == PRED:
        return bytes([number != 0])
    return (number % (1 << 8 * dtype.itemsize)).to_bytes(dtype.itemsize, "little")


def uniform(data: bytes, dtype: np.dtype, count: int = MOST_THREADS) -> np.ndarray:
    """One value for every thread, in no more memory than one takes."""
    return np.ndarray(count, dtype, data, strides=(0,))


@lru_cache(maxsize=1 << 14)
def literal(text: str, dtype: np.dtype) -> np.ndarray:
    return uniform(encode_literal(text, dtype), dtype)


def poison(dtype: np.dtype, count: int) -> np.ndarray:
    return uniform(b"\x01" if dtype == PRED else POISON * 4, dtype, count)
