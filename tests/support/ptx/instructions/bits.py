"""Logic, shifts and bit fields.

NumPy's shifts clamp their amount as PTX's do: shifting by the width or more leaves zeros, or the sign.
"""

import numpy as np

from ptx.instructions.integers import LOGIC
from ptx.instructions.table import BITS, INTEGER, opcodes, pure
from ptx.values import S8, TYPES, U8, U32, U64, bits_type, side_by_side

_NIBBLES = (0, 4, 8, 12)
_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], U8)


@opcodes(f"(and|or|xor).(pred|{BITS})")
def _logic(name, type):
    return pure(LOGIC[name], TYPES[type], TYPES[type])


@opcodes(f"not.(pred|{BITS})")
def _not(type):
    return pure(np.invert, TYPES[type])


@opcodes("lop3.b32")
def _truth_table():
    def compute(a, b, c, table):
        result = np.zeros_like(a)
        for row in range(8):
            if table[0] >> row & 1:
                result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        return result

    return pure(compute, U32, U32, U32, U32)


@opcodes(f"(shl(?=.b)|shr).({BITS}|{INTEGER})")
def _shift(name, type):
    shift, dtype = np.left_shift if name == "shl" else np.right_shift, TYPES[type]
    if dtype.itemsize == 2:  # the amount has 32 bits, which must not be cut off
        return pure(lambda a, amount: shift(a, np.minimum(amount, 16).astype(dtype)), dtype, U32)
    if dtype == U32:
        return pure(shift, dtype, U32)
    return pure(lambda a, amount: shift(a, amount.astype(dtype)), dtype, U32)


def _joined(low, high):
    return high.astype(U64) << 32 | low


@opcodes("shf.(l|r).(wrap|clamp).b32")
def _funnel_shift(direction, mode):
    def compute(low, high, amount):
        amount = amount & 31 if mode == "wrap" else np.minimum(amount, 32)
        return (_joined(low, high) >> (32 - amount if direction == "l" else amount)).astype(U32)

    return pure(compute, U32, U32, U32)


def _bit_length(values):
    for step in (1, 2, 4, 8, 16, 32):
        values = values | values >> step
    return np.bitwise_count(values).astype(U32)


@opcodes("(popc|clz|brev).(b32|b64)")
def _whole_word(name, type):
    dtype = TYPES[type]
    compute = {
        "popc": lambda a: np.bitwise_count(a).astype(U32),
        "clz": lambda a: 8 * dtype.itemsize - _bit_length(a),
        "brev": lambda a: _REVERSED_BYTES[a.byteswap().view(U8)].view(dtype),
    }[name]
    return pure(lambda a: compute(np.ascontiguousarray(a)), dtype)


@opcodes("bfind(.shiftamt)?.([su](?:32|64))")
def _find_top_bit(as_shift, type):
    def compute(a):
        length = _bit_length(np.where(a < 0, ~a, a).view(bits_type(type)))
        return np.where(length == 0, 0xFFFFFFFF, 8 * a.itemsize - length if as_shift else length - 1)

    return pure(compute, TYPES[type])


def _low_ones(length, dtype):
    return ~(~dtype.type(0) << length.astype(dtype))


@opcodes("bfe.([su](?:32|64))")
def _extract_field(type):
    dtype = TYPES[type]

    def compute(a, start, length):
        start, length = (start & 0xFF).astype(dtype), (length & 0xFF).astype(dtype)
        mask = _low_ones(length, dtype)
        field = a >> start & mask
        if dtype.kind == "u":
            return field
        is_negative = (length != 0) & (a >> (start + length - 1) & 1 == 1)
        return np.where(is_negative, field | ~mask, field)

    return pure(compute, dtype, U32, U32)


@opcodes("bfi.(b32|b64)")
def _insert_field(type):
    dtype = TYPES[type]

    def compute(field, base, start, length):
        start = (start & 0xFF).astype(dtype)
        mask = _low_ones(length & 0xFF, dtype) << start
        return base & ~mask | field << start & mask

    return pure(compute, dtype, dtype, U32, U32)


@opcodes("szext.(wrap|clamp).([su]32)")
def _extend(mode, type):
    def compute(a, length):
        unused = (32 - (length & 31 if mode == "wrap" else np.minimum(length, 32))).astype(a.dtype)
        return a << unused >> unused

    return pure(compute, TYPES[type], U32)


@opcodes("prmt.b32")
def _permute_bytes():
    def compute(low, high, selectors):
        candidates = side_by_side([low, high]).view(S8)
        candidates = np.concatenate([candidates, candidates >> 7], axis=1)  # a byte, or its sign in every bit
        if selectors.strides == (0,):  # a literal, as it nearly always is
            chosen = candidates.take([int(selectors[0]) >> shift & 15 for shift in _NIBBLES], axis=1)
        else:
            chosen = np.take_along_axis(candidates, selectors[:, None] >> _NIBBLES & 15, axis=1)
        return chosen.view(U32).ravel()

    return pure(compute, U32, U32, U32)
