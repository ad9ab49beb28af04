"""Emits one elementwise operation, for every back end and any number of lanes.

A lane's result never depends on its neighbours or on how many there are, and no input traps or gives poison.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from lazyt.backends.emit import BOOL, F32, F64, I8, I16, I32, I64, U8, U16, Function, Type, Value, Variable
from lazyt.backends.math import complexes, floats, halves, rounding
from lazyt.backends.math.routines import ROUTINES
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import InternalError
from lazyt.ir.ops import Op

# Halves are carried as their bits: nothing computes with them, and few targets have registers for them.
_REGISTER_TYPES = {
    dtypes.bool: BOOL,
    dtypes.uint8: U8,
    dtypes.int8: I8,
    dtypes.int16: I16,
    dtypes.int32: I32,
    dtypes.int64: I64,
    dtypes.float16: U16,
    dtypes.bfloat16: U16,
    dtypes.float32: F32,
    dtypes.float64: F64,
    dtypes.complex64: Type("complex", 64),
    dtypes.complex128: Type("complex", 128),
}


def register_type(dtype: DType) -> Type:
    return _REGISTER_TYPES[dtype]


def memory_type(dtype: DType) -> Type:
    return U8 if dtype is dtypes.bool else register_type(dtype)


def from_memory(value: Value, dtype: DType) -> Value:
    return value.ne(0) if dtype is dtypes.bool else value


def to_memory(value: Value, dtype: DType) -> Value:
    return value.to(U8) if dtype is dtypes.bool else value


def constant(emit: Function, dtype: DType, number: complex) -> Value:
    """One lane of `dtype`. Integers wrap and floats round, as in `cast`."""
    if dtype.is_complex:
        return complexes.join(
            *[constant(emit, dtypes.real_of(dtype), part) for part in (number.real, number.imag)]
        )
    if dtype in dtypes.HALVES:
        return emit.constant(U16, halves.bits_of(number.real, dtype))
    return emit.constant(register_type(dtype), number != 0 if dtype is dtypes.bool else number.real)


def cast(value: Value, source: DType, target: DType) -> Value:
    """Convert as PyTorch does on x86, where every cast to or from a half goes through float32."""
    if source is target:
        return value
    if source.is_complex:
        part = dtypes.real_of(source)
        real, imaginary = (cast(each, part, dtypes.real_of(target)) for each in complexes.split(value))
        if target is dtypes.bool:
            return real | imaginary
        return complexes.join(real, imaginary) if target.is_complex else real
    if target.is_complex:
        real = cast(value, source, dtypes.real_of(target))
        return complexes.join(real, real.emit.constant(real.type, 0))
    if source in dtypes.HALVES:
        return cast(halves.widen(value, source), dtypes.float32, target)
    if target in dtypes.HALVES:
        return halves.narrow(cast(value, source, dtypes.float32), target)
    if target is dtypes.bool:
        return value.ne(0)
    if source.is_floating_point and not target.is_floating_point:
        # PyTorch wraps to uint8 from int64. For float32 that equals the cheaper way through int32.
        is_wide = target is dtypes.int64 or (source is dtypes.float64 and target is dtypes.uint8)
        value = _truncate(value, I64 if is_wide else I32)
    return value.to(register_type(target))


def apply(op: Op, operands: Sequence[Value]) -> Value:
    """Emit any map but a cast. The operands have equal lanes."""
    by_kind = {"float": _FLOAT, "complex": complexes.ROUTINES}.get(operands[-1].type.kind, _INTEGER)
    emitter = by_kind.get(op) or _COMMON.get(op)
    if emitter is None:
        raise InternalError(f"no emitter for {op} on {operands[-1].type}")
    return emitter(*operands)


def combine(op: Op, a: Value, b: Value, dtype: DType) -> Value:
    """A map of two operands that is rounded to `dtype`, even if that is a half."""
    wide = dtypes.widened(dtype)
    return cast(apply(op, [cast(each, dtype, wide) for each in (a, b)]), wide, dtype)


def _truncate(x: Value, integer: Type) -> Value:
    """Round towards zero. What does not fit becomes the least integer, on every target."""
    limit = 1 << integer.bits - 1
    return x.emit.select(abs(x) < limit, x.to(integer), -limit)


def _ordinal(x: Value) -> Value:
    emit, integer = x.emit, Type("int", x.type.bits)
    magnitude = abs(x).bitcast(integer)
    return emit.select(x.is_nan(), (1 << integer.bits - 1) - 1, emit.select(x < 0, -magnitude, magnitude))


def _shift_left(a: Value, count: Value) -> Value:
    return a.emit.select(_is_within_width(count), a << _low_bits(count), 0)


def _shift_right(a: Value, count: Value) -> Value:
    emptied = a >> a.type.bits - 1 if a.type.kind == "int" else 0
    return a.emit.select(_is_within_width(count), a >> _low_bits(count), emptied)


def _low_bits(count: Value) -> Value:
    """Without this, LLVM drops the test of the width for a GPU, whose shifts see only 32 bits of a count."""
    return count & count.type.bits - 1


def _is_within_width(count: Value) -> Value:
    return count.to(Type("uint", count.type.bits)) < count.type.bits


def _quotient(a: Value, b: Value) -> Value:
    emit = a.emit
    if a.type.kind == "uint":
        return _divide(a, emit.max(b, 1))
    # Dividing by 0 traps, and so does the least integer by -1. Multiplying serves for both.
    may_trap = b.eq(0) | b.eq(-1)
    return emit.select(may_trap, a * b, _divide(a, emit.select(may_trap, 1, b)))


def _divide(a: Value, b: Value) -> Value:
    if a.type.bits == 64:
        return a // b
    # CPUs divide vectors of floats only. With these spare bits, rounding cannot reach the next integer.
    real = F64 if a.type.bits == 32 else F32
    return (a.to(real) / b.to(real)).to(I32).to(a.type)


def _gcd(a: Value, b: Value) -> Value:
    """Euclid's algorithm on the magnitudes, which are unsigned so that the least integer has one."""
    emit, unsigned = a.emit, Type("uint", a.type.bits)
    larger, smaller = (Variable(abs(each).to(unsigned)) for each in (a, b))
    with emit.forever() as leave:
        dividend, divisor = larger.get(), smaller.get()
        leave.unless(divisor.ne(0).any())
        larger.set(emit.select(divisor.eq(0), dividend, divisor))
        smaller.set(dividend % emit.max(divisor, 1))
    return larger.get().to(a.type)


def _integer_power(base: Value, exponent: Value) -> Value:
    emit = base.emit
    # To a negative power, 1 and -1 go by the exponent's parity and everything else gives 0.
    is_negative = exponent < 0
    product = Variable(emit.select(is_negative & abs(base).ne(1), 0, emit.constant(base.type, 1)))
    square = Variable(base)
    remaining = Variable(emit.select(is_negative, exponent & 1, exponent))
    with emit.forever() as leave:
        bits, factor = remaining.get(), square.get()
        leave.unless(bits.ne(0).any())
        product.set(product.get() * emit.select((bits & 1).ne(0), factor, 1))
        square.set(factor * factor)
        remaining.set(bits >> 1)
    return product.get()


_COMMON: dict[Op, Callable[..., Value]] = {
    ops.COPY: lambda a: a,
    ops.WHERE: lambda condition, a, b: a.emit.select(condition, a, b),
    ops.NEG: operator.neg,
    ops.ABS: abs,
    ops.ADD: lambda a, b: a | b if a.type.kind == "bool" else a + b,
    ops.SUB: operator.sub,
    ops.MUL: lambda a, b: a & b if a.type.kind == "bool" else a * b,
    ops.EQ: Value.eq,
    ops.NE: Value.ne,
    ops.LT: operator.lt,
    ops.LE: operator.le,
    ops.GT: operator.gt,
    ops.GE: operator.ge,
}

_INTEGER: dict[Op, Callable[..., Value]] = {
    ops.MINIMUM: lambda a, b: a.emit.min(a, b),
    ops.MAXIMUM: lambda a, b: a.emit.max(a, b),
    ops.QUOTIENT: _quotient,
    ops.FMOD: lambda a, b: a - _quotient(a, b) * b,
    ops.GCD: _gcd,
    ops.POW: _integer_power,
    ops.NOT: operator.invert,
    ops.AND: operator.and_,
    ops.OR: operator.or_,
    ops.XOR: operator.xor,
    ops.SHIFT_LEFT: _shift_left,
    ops.SHIFT_RIGHT: _shift_right,
}

_FLOAT: dict[Op, Callable[..., Value]] = {
    ops.DIV: operator.truediv,
    ops.MINIMUM: lambda a, b: a.emit.select(a.is_nan(), a, a.emit.min(a, b)),
    ops.MAXIMUM: lambda a, b: a.emit.select(a.is_nan(), a, a.emit.max(a, b)),
    ops.FLOOR: rounding.floor,
    ops.CEIL: rounding.ceil,
    ops.TRUNC: rounding.trunc,
    ops.ROUND: rounding.nearest,
    ops.COPYSIGN: floats.copysign,
    ops.SQRT: lambda a: a.emit.intrinsic("sqrt", a),
    ops.ORDINAL: _ordinal,
    ops.COMPLEX: complexes.join,
    **ROUTINES,
}
