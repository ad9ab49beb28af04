"""Moves between registers: mov with its packing and unpacking, selp, and cvta."""

import numpy as np

from ptx.instructions.table import BITS, INTEGER, opcodes, pure
from ptx.program import Operation
from ptx.spaces import WINDOWS
from ptx.values import PRED, TYPES, U64, UNSIGNED, side_by_side


@opcodes(f"mov.(pred|{INTEGER}|f32|f64)")
def _move(type):
    return pure(lambda a: a, TYPES[type])


@opcodes(f"mov.({BITS})")
def _move_bits(name):
    dtype = TYPES[name]

    def run(threads, instruction):
        target, source = instruction.operands
        if type(source) is tuple:
            part = UNSIGNED[dtype.itemsize // len(source)]
            values = side_by_side([threads.read(each, part) for each in source]).view(dtype).ravel()
        else:
            values = threads.read(source, dtype)
        if type(target) is tuple:
            parts = np.ascontiguousarray(values).view(UNSIGNED[dtype.itemsize // len(target)])
            threads.registers.update(zip(target, parts.reshape(-1, len(target)).T, strict=True))
        else:
            threads.registers[target] = values

    return Operation(run, "ds|dS|Ds")


@opcodes(f"selp.({BITS}|{INTEGER}|f32|f64)")
def _select(type):
    return pure(lambda a, b, condition: np.where(condition, a, b), TYPES[type], TYPES[type], PRED)


@opcodes("cvta(.to)?.(global|const|shared|local).u64")
def _convert_address(from_generic, space):
    window = WINDOWS.get(space, 0)
    return pure(lambda a: a - window if from_generic else a + window, U64)
