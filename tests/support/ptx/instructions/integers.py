"""Integer arithmetic and comparison."""

import numpy as np

from ptx.instructions.table import BITS, INTEGER, opcodes, pure
from ptx.program import CARRY, Operation
from ptx.values import PRED, SIGNED, TYPES, U64, UNSIGNED, bits_type, poison

LOGIC = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
RELATIONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED_RELATIONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


@opcodes(f"(add|sub).({INTEGER})")
def _add(name, type):
    return pure(np.add if name == "add" else np.subtract, bits_type(type), bits_type(type))


@opcodes("(neg|abs).(s16|s32|s64)")
def _sign(name, type):
    return pure(np.negative if name == "neg" else np.abs, TYPES[type])


@opcodes(f"(min|max).({INTEGER})")
def _extreme(name, type):
    return pure(np.minimum if name == "min" else np.maximum, TYPES[type], TYPES[type])


@opcodes("(min|max).relu.s32")
def _extreme_or_zero(name):
    choose = np.minimum if name == "min" else np.maximum
    return pure(lambda a, b: np.maximum(choose(a, b), 0), TYPES["s32"], TYPES["s32"], since=90)


@opcodes("(add|min|max).([su]16)x2")
def _packed(name, type):
    compute = {"add": np.add, "min": np.minimum, "max": np.maximum}[name]

    def on_halves(a, b):
        return compute(*(np.ascontiguousarray(each).view(TYPES[type]) for each in (a, b))).view(a.dtype)

    return pure(on_halves, TYPES["b32"], TYPES["b32"], since=90)


def _wide_product(a, b):
    wide = (SIGNED if a.dtype.kind == "i" else UNSIGNED)[2 * a.itemsize]
    return np.multiply(a, b, dtype=wide).view(UNSIGNED[wide.itemsize])


def _high_product(a, b):
    if a.itemsize < 8:
        return (_wide_product(a, b) >> 8 * a.itemsize).astype(UNSIGNED[a.itemsize])
    x, y = a.view(U64), b.view(U64)
    x_low, x_high, y_low, y_high = x & 0xFFFFFFFF, x >> 32, y & 0xFFFFFFFF, y >> 32
    middle = x_high * y_low + (x_low * y_low >> 32)
    high = x_high * y_high + (middle >> 32) + ((x_low * y_high + (middle & 0xFFFFFFFF)) >> 32)
    return high - y * (a < 0) - x * (b < 0)


_PRODUCTS = {"lo": np.multiply, "hi": _high_product, "wide": _wide_product}


@opcodes(f"(mul|mad).(lo|hi|wide).({INTEGER})")
def _multiply(name, part, type):
    product, dtype = _PRODUCTS[part], bits_type(type) if part == "lo" else TYPES[type]
    addend = UNSIGNED.get(dtype.itemsize * (2 if part == "wide" else 1))
    if addend is None:
        return None
    if name == "mul":
        return pure(product, dtype, dtype)
    return pure(lambda a, b, c: product(a, b) + c, dtype, dtype, addend)


@opcodes(f"(div|rem).({INTEGER})")
def _divide(name, type):
    def compute(a, b):
        result = np.fmod(a, b)
        if name == "div":
            result = (a - result) // b
        # Division by zero does not trap, but its result is unspecified.
        return result if np.count_nonzero(b) == len(b) else np.where(b == 0, poison(a.dtype, len(a)), result)

    return pure(compute, TYPES[type], TYPES[type])


@opcodes("(add|sub|mad)(c)?(?:.(lo|hi))?(.cc)?.([su](?:32|64))")
def _with_carry(name, takes_carry, part, gives_carry, type):
    if (name == "mad") != bool(part):
        return None
    dtype = bits_type(type)

    def run(threads, instruction):
        target, *sources = instruction.operands
        b = threads.read(sources[-1], dtype)
        if part:
            a = _PRODUCTS[part](*(threads.read(each, TYPES[type]) for each in sources[:2])).view(dtype)
        else:
            a = threads.read(sources[0], dtype)
        carry = threads.read(CARRY if takes_carry else "0", PRED)
        threads.registers[target] = result = a - b - carry if name == "sub" else a + b + carry
        if gives_carry:
            low, high = (a, b) if name == "sub" else (result, a)
            threads.registers[CARRY] = (low < high) | (carry & (low == high))

    return Operation(run, "dsss" if part else "dss")


def comparison(compare, dtype, logic: str | None, **traits) -> Operation:
    """setp: `p` or `p|q` gets the outcome and its negation, each joined to a predicate by `logic`."""

    def run(threads, instruction):
        target, a, b, *other = instruction.operands
        outcome = compare(threads.read(a, dtype), threads.read(b, dtype))
        outcomes = {target: outcome} if type(target) is str else {target[0]: outcome, target[1]: ~outcome}
        for name, value in outcomes.items():
            outcomes[name] = LOGIC[logic](value, threads.read(other[0], PRED)) if logic else value
        threads.registers.update(outcomes)

    return Operation(run, "dsss|Dsss" if logic else "dss|Dss", **traits)


@opcodes(f"setp.(eq|ne|lt|le|gt|ge|lo|ls|hi|hs)(?:.(and|or|xor))?.({INTEGER}|{BITS})")
def _compare(relation, logic, type):
    if relation in ("eq", "ne"):
        return comparison(RELATIONS[relation], bits_type(type), logic)
    if type[0] == "b" or (relation in _UNSIGNED_RELATIONS and type[0] == "s"):
        return None
    return comparison(RELATIONS[_UNSIGNED_RELATIONS.get(relation, relation)], TYPES[type], logic)
