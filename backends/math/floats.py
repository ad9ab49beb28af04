"""The steps that the math routines share: a float's fields, polynomials, and paths for rare inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf

from lazyt.backends.emit import Operand, Type, Value, Variable


def fraction_bits(x: Value) -> int:
    return {32: 23, 64: 52}[x.type.bits]


def exponent_bias(x: Value) -> int:
    return {32: 127, 64: 1023}[x.type.bits]


def least_normal(x: Value) -> float:
    return 2.0 ** (1 - exponent_bias(x))


def as_bits(x: Value) -> Value:
    return x.bitcast(Type("int", x.type.bits))


def as_float(bits: Value) -> Value:
    return bits.bitcast(Type("float", bits.type.bits))


def is_finite(x: Value) -> Value:
    return abs(x) < inf


def copysign(magnitude: Operand, sign: Value) -> Value:
    """By bits: LLVM moves its own across casts, and may then call its library to round float64 to float16."""
    size, _ = sign.emit.unify(magnitude, sign)
    return as_float(as_bits(abs(size)) | (as_bits(sign) & 1 << sign.type.bits - 1))


def flip_sign(x: Value, bits: Value) -> Value:
    """`x`, negated where the top bit of `bits` is set."""
    return as_float(as_bits(x) ^ (bits & 1 << x.type.bits - 1))


def sqrt(x: Value) -> Value:
    return x.emit.intrinsic("sqrt", x)


def clamp(x: Value, low: float, high: float) -> Value:
    """`x` within the bounds. NaN stays."""
    return x.emit.min(high, x.emit.max(low, x))


def nearest_integer(x: Value, factor: float, offset: int = 0) -> tuple[Value, Value]:
    """`x * factor` rounded to an integer n: as a float, and as a word whose low bits hold n + `offset`."""
    # Floats are 1 apart at this size, so the addition rounds, and no conversion is needed.
    shifter = 1.5 * 2.0 ** fraction_bits(x) + offset
    shifted = x.emit.fma(x, factor, shifter)
    return shifted - shifter, as_bits(shifted)


def power_of_two(biased_exponent: Value) -> Value:
    """The float with this exponent field. Higher bits of the word are ignored."""
    return as_float(biased_exponent << fraction_bits(biased_exponent))


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's rule. The lowest power comes first."""
    total = x.emit.coerce(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        total = x.emit.fma(total, x, coefficient)
    return total


def patch(mask: Value, usual: Sequence[Value], rare: Callable[[], Sequence[Value]]) -> list[Value]:
    """The `usual` values with `rare()` in the lanes of `mask`. `rare` runs only if there is such a lane."""
    emit = mask.emit
    results = [Variable(value) for value in usual]
    with emit.when(mask.any(), rarely=True):
        for result, value, replacement in zip(results, usual, rare(), strict=True):
            result.set(emit.select(mask, replacement, value))
    return [result.get() for result in results]
