"""Float arithmetic and comparison. float32 and float64 are NumPy's own; halves go through wider floats."""

import numpy as np

from ptx import rounding
from ptx.instructions.integers import RELATIONS, comparison
from ptx.instructions.table import opcodes, pure
from ptx.program import Operation
from ptx.values import F64, TYPES, U16, U32

_FLOAT = "f32|f64|b?f16(?:x2)?"
_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
_FUNCTIONS = {
    "div": np.divide,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "ex2": np.exp2,
    "lg2": np.log2,
}
_RELATIONS = RELATIONS | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}


def _halves(values: np.ndarray, type: str) -> np.ndarray:
    """A half or a pair of halves for each thread, as one run of floats."""
    return rounding.decode(np.ascontiguousarray(values).view(U16), type.removesuffix("x2"))


def _on_floats(compute, type: str, arity: int, since: int = 0, inexact: bool = False) -> Operation:
    def on_native(*sources):
        return rounding.canonical(compute(*sources))

    def on_halves(*sources):
        # float64 has over twice their bits, so rounding to it first changes nothing.
        result = compute(*(_halves(source, type).astype(F64) for source in sources))
        return rounding.encode(result, type.removesuffix("x2")).view(TYPES[type])

    lifted = on_native if type in ("f32", "f64") else on_halves
    return pure(lifted, *[TYPES[type]] * arity, since=since, inexact=inexact)


@opcodes(f"(add|sub|mul)(.rn)?.({_FLOAT})")
def _arithmetic(name, rounded, type):
    # Without .rn, ptxas may fuse a product with a sum.
    return _on_floats(_ARITHMETIC[name], type, 2, since=90 if "bf" in type else 0, inexact=not rounded)


@opcodes(f"(?:fma|mad(?=.rn.f(?:32|64))).rn.({_FLOAT})")
def _fused_multiply_add(type):
    compute = {"f32": rounding.fma32, "f64": rounding.fma64}.get(type, rounding.fma_to_odd)
    return _on_floats(compute, type, 3, since=80 if "bf" in type else 0)


@opcodes("(div|rcp|sqrt).rn.(f32|f64)")
def _rounded_function(name, type):
    return _on_floats(_FUNCTIONS[name], type, 2 if name == "div" else 1)


@opcodes("(div|rcp|sqrt|rsqrt|ex2|lg2).(?:approx|(?<=div.)full)(?:.ftz)?.f32")
def _approximate_function(name):
    return _on_floats(_FUNCTIONS[name], "f32", 2 if name == "div" else 1, inexact=True)


@opcodes(f"(neg|abs).({_FLOAT})")
def _sign(name, type):
    return _on_floats(np.negative if name == "neg" else np.abs, type, 1, since=80 if "bf" in type else 0)


@opcodes("copysign.(f32|f64)")
def _copy_sign(type):
    return pure(lambda sign, magnitude: np.copysign(magnitude, sign), TYPES[type], TYPES[type])


@opcodes(f"(min|max)(.NaN(?!.f64))?.({_FLOAT})")
def _extreme(name, keeps_nan, type):
    beats = np.less if name == "min" else np.greater

    def compute(a, b):
        wins_tie = np.signbit(a) == (name == "min")  # -0 is below +0
        is_chosen = beats(a, b) | ((a == b) & wins_tie) | np.isnan(a if keeps_nan else b)
        return np.where(is_chosen, a, b)

    return _on_floats(compute, type, 2, since=80 if keeps_nan or "16" in type else 0)


@opcodes(f"setp.({'|'.join(_RELATIONS)})(?:.(and|or|xor))?.(f32|f64|b?f16)")
def _compare(relation, logic, type):
    def compare(a, b):
        return _RELATIONS[relation](rounding.decode(a, type), rounding.decode(b, type))

    return comparison(compare, TYPES[type], logic, since=90 if type == "bf16" else 0)


@opcodes(f"setp.({'|'.join(_RELATIONS)}).(b?f16x2)")
def _compare_pairs(relation, type):
    def run(threads, instruction):
        (low, high), *sources = instruction.operands
        outcomes = _RELATIONS[relation](*(_halves(threads.read(each, U32), type) for each in sources))
        threads.registers[low], threads.registers[high] = outcomes[::2], outcomes[1::2]

    return Operation(run, "Dss", since=90 if "bf" in type else 0)


@opcodes("testp.(finite|infinite|number|notanumber).(f32|f64)")
def _classify(property, type):
    tests = {"finite": np.isfinite, "infinite": np.isinf, "number": lambda a: a == a, "notanumber": np.isnan}
    return pure(tests[property], TYPES[type])
