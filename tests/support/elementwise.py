"""Compiles elementwise emitters into loops over NumPy arrays, without the rest of the compiler."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from lazyt.backends import scalar
from lazyt.backends.cpu.target import NAMED, host
from lazyt.backends.cpu.toolchain import Library, compile_object
from lazyt.backends.emit import I64, POINTER, Module
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import DType

MOST_LANES = 64

# A target without FMA, float16 casts or rounding that the host can run. Elsewhere than on x86, only routines
# are told that the features are missing.
PLAIN = NAMED["x86-64"] if host().is_x86 else host()
TARGETS = {"host": (host(), host().features), "plain": (PLAIN, NAMED["x86-64"].features)}


class Map(NamedTuple):
    """An elementwise function of `Value`s, with its operands' dtypes and its result's."""

    emitter: Callable
    operands: tuple[DType, ...]
    result: DType


@cache
def map_of(op, dtype):
    operands = (dtypes.bool, dtype, dtype) if op is ops.WHERE else (dtype,) * op.arity
    result = dtypes.bool if op.promotion is ops.Promotion.COMPARE else dtype
    return Map(lambda *values: scalar.apply(op, values), operands, result)


@cache
def cast_of(source, target):
    return Map(lambda value: scalar.cast(value, source, target), (source,), target)


def numpy_type(dtype):
    """Halves are their bits, as they are in registers."""
    return np.dtype("int16" if dtype in dtypes.HALVES else dtype.name)


def source_of(maps: Sequence[Map], lanes, features):
    """A module with a loop named map0, map1, ... for each map."""
    module = Module(features)
    for number, (emitter, operands, result) in enumerate(maps):
        inputs = {f"input{position}": POINTER for position in range(len(operands))}
        emit = module.function(f"map{number}", count=I64, output=POINTER, **inputs)
        count, output, *pointers = emit.parameters
        with emit.loop(0, count, lanes) as index:
            values = []
            for pointer, dtype in zip(pointers, operands, strict=True):
                element = scalar.memory_type(dtype)
                values.append(
                    scalar.from_memory(pointer.at(element, index).load(element.times(lanes)), dtype)
                )
            output.at(scalar.memory_type(result), index).store(scalar.to_memory(emitter(*values), result))
    return str(module)


@cache
def _load(map, lanes, target):
    cpu, features = TARGETS[target]
    return Library(compile_object(source_of([map], lanes, features), cpu), ["map0"])


def run(map, *arrays, lanes=8, target="host"):
    """Apply `map` to one-dimensional arrays of equal size. `lanes` is a power of two."""
    size = len(arrays[0])
    padded = size + -size % MOST_LANES
    inputs = [np.resize(array, padded) for array in arrays]
    output = np.empty(padded, numpy_type(map.result))
    signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * (1 + len(inputs)))
    signature(_load(map, lanes, target).address("map0"))(padded, *(a.ctypes.data for a in [output, *inputs]))
    return output[:size]


def assert_same_bits(actual, expected, *inputs):
    """Zeros must agree in sign. One NaN is as good as another."""
    assert actual.dtype == expected.dtype
    bits = f"u{actual.itemsize}"
    wrong = (actual.view(bits) != expected.view(bits)) & ~((actual != actual) & (expected != expected))
    cases = list(zip(*(array[wrong][:5].tolist() for array in (*inputs, actual, expected)), strict=True))
    assert not cases, f"{wrong.sum()} differ; (*inputs, actual, expected) = {cases}"
