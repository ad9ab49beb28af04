"""cvt between every pair of types, in every rounding mode."""

import numpy as np

from ptx import rounding
from ptx.instructions.table import opcodes, pure
from ptx.program import Operation
from ptx.values import F32, F64, TYPES, U32

_INTEGER = "[su](?:8|16|32|64)"
_FLOAT = "b?f16|f32|f64"
_MODE = "rn|rz|rm|rp"


def _conversion(convert, source: str, since: int = 0) -> Operation:
    dtype = TYPES[source]

    def run(threads, instruction):
        target, operand = instruction.operands
        threads.write_widened(target, convert(threads.read(operand, dtype)))

    return Operation(run, "ds", since)


def _since(*types: str) -> int:
    return 90 if "bf16" in types else 0


@opcodes(f"cvt(.sat)?.({_INTEGER}).({_INTEGER})")
def _integer_to_integer(saturates, target, source):
    dtype = TYPES[target]
    if not saturates:
        return _conversion(lambda a: a.astype(dtype), source)
    ranges = np.iinfo(dtype), np.iinfo(TYPES[source])
    low, high = max(each.min for each in ranges), min(each.max for each in ranges)
    if (low, high) == (ranges[1].min, ranges[1].max):  # nothing could saturate
        return None
    return _conversion(lambda a: a.clip(low, high).astype(dtype), source)


@opcodes(f"cvt.({_MODE})i.({_INTEGER}).({_FLOAT})")
def _float_to_integer(mode, target, source):
    if source == "bf16" and TYPES[target].itemsize == 1:
        return None
    dtype, limits = TYPES[target], np.iinfo(TYPES[target])
    has_64_bits = source == "f64" or dtype.itemsize == 8
    from_nan = np.array(1 << (limits.bits - 1) if has_64_bits else 0, np.uint64).astype(dtype)

    def convert(a):
        whole = rounding.TO_INTEGER[mode](rounding.decode(a, source).astype(F64))
        result = np.maximum(whole, float(limits.min)).astype(dtype)
        result[whole >= float(limits.max + 1)] = limits.max
        result[np.isnan(whole)] = from_nan
        return result

    return _conversion(convert, source, _since(source))


@opcodes(f"cvt.({_MODE}).({_FLOAT}).({_INTEGER})")
def _integer_to_float(mode, target, source):
    if target == "bf16" and TYPES[source].itemsize == 1:
        return None

    def convert(a):
        if a.itemsize < 8:
            return rounding.encode(a.astype(F64), target, mode)
        high, low = (a >> 32).astype(F64) * 2.0**32, (a & 0xFFFFFFFF).astype(F64)
        if target != "f64":
            return rounding.encode(rounding.sum_to_odd(high, low), target, mode)
        nearest, error = rounding.two_sum(high, low)
        direction = {"rn": 0, "rz": -np.sign(nearest), "rm": -1, "rp": 1}[mode]
        return np.where(error * direction > 0, np.nextafter(nearest, direction * np.inf), nearest)

    return _conversion(convert, source, _since(target))


def _saturated(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, np.minimum(values, 1), 0)


@opcodes(f"cvt(?:.({_MODE})(i)?)?(.sat)?.({_FLOAT}).({_FLOAT})")
def _float_to_float(mode, to_whole, saturates, target, source):
    narrows = TYPES[target].itemsize < TYPES[source].itemsize or {target, source} == {"f16", "bf16"}
    is_well_formed = target == source if to_whole else narrows == bool(mode)
    if not is_well_formed or (saturates and "bf16" in (target, source)):
        return None

    def convert(a):
        values = rounding.decode(a, source)
        if to_whole:
            values = rounding.TO_INTEGER[mode](values)
        return rounding.encode(_saturated(values) if saturates else values, target, mode or "rn")

    is_in_ampere = {target, source} == {"bf16", "f32"} and mode in (None, "rn", "rz")
    return _conversion(convert, source, 80 if is_in_ampere else _since(target, source))


def _narrowed(values: np.ndarray, type: str, mode: str, modifiers: str) -> np.ndarray:
    if "relu" in modifiers:
        values = np.where(values <= 0, 0, values)
    if "satfinite" in modifiers:
        values = values.clip(-rounding.FORMATS[type].largest, rounding.FORMATS[type].largest)
    return rounding.encode(values, type, mode)


@opcodes("cvt.(rn|rz)((?:.relu)?(?:.satfinite)?).(b?f16)(x2)?.f32")
def _float32_to_halves(mode, modifiers, type, is_pair):
    def half(a):
        return _narrowed(a, type, mode, modifiers)

    if is_pair:
        return pure(lambda high, low: half(high).astype(U32) << 16 | half(low), F32, F32, since=80)
    return pure(half, F32, since=80)


@opcodes("cvt.(rna|rn|rz)((?<=rna).satfinite|(?<!rna).relu|).tf32.f32")
def _float32_to_tf32(mode, modifiers):
    return pure(lambda a: _narrowed(a, "tf32", mode, modifiers), F32, since=80 if mode == "rna" else 90)
