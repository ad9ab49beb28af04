"""Complex arithmetic as real arithmetic.

Everywhere else a complex number is one opaque lane with its bits as they lie in memory, so loads, selections
and compactions need not know of it. LLVM cancels the `join` of one operation against the `split` of the next.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from lazyt.backends.emit import Type, Value
from lazyt.backends.math.routines import ROUTINES as REAL_ROUTINES
from lazyt.ir import ops
from lazyt.ir.ops import Op


def split(z: Value) -> tuple[Value, Value]:
    parts = z.bitcast(Type("float", z.type.bits // 2))
    return parts.shuffle(range(0, parts.type.lanes, 2)), parts.shuffle(range(1, parts.type.lanes, 2))


def join(real: Value, imaginary: Value) -> Value:
    lanes = real.type.lanes
    if lanes == 1:
        parts = real.splat(2).with_lane(1, imaginary)
    else:
        parts = real.shuffle([lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)], imaginary)
    return parts.bitcast(Type("complex", 2 * real.type.bits))


def _by_parts(formula: Callable[..., tuple[Value, Value]]) -> Callable[..., Value]:
    return lambda *operands: join(*formula(*[part for z in operands for part in split(z)]))


def _divide(a: Value, b: Value, c: Value, d: Value) -> tuple[Value, Value]:
    """Smith's method, which scales by the divisor's greater part so that no square can overflow."""
    emit, is_real_greater = a.emit, abs(c) >= abs(d)
    greater, lesser = emit.select(is_real_greater, c, d), emit.select(is_real_greater, d, c)
    ratio = lesser / greater
    scale = 1 / (greater + lesser * ratio)
    real = emit.select(is_real_greater, a + b * ratio, a * ratio + b) * scale
    imaginary = emit.select(is_real_greater, b - a * ratio, b * ratio - a) * scale
    is_zero = greater.eq(0) & lesser.eq(0)
    return emit.select(is_zero, a * math.inf, real), emit.select(is_zero, b * math.inf, imaginary)


def _exp(a: Value, b: Value) -> tuple[Value, Value]:
    emit = a.emit
    # A large power goes in as two halves, since a sine or cosine can bring it back into range.
    is_large = a > (88 if a.type.bits == 32 else 709)
    power = REAL_ROUTINES[ops.EXP](emit.select(is_large, a * 0.5, a))
    again = emit.select(is_large, power, 1)
    real, imaginary = (power * REAL_ROUTINES[op](b) * again for op in (ops.COS, ops.SIN))
    # An infinite real part decides the result even if the angle is unknown.
    is_decided = abs(a).eq(math.inf) & ~(abs(b) < math.inf)
    imaginary = emit.select(is_decided & (a < 0), 0, imaginary)
    return emit.select(is_decided, power, real), emit.select(b.eq(0), b, imaginary)


def _equal(z: Value, w: Value) -> Value:
    (a, b), (c, d) = split(z), split(w)
    return a.eq(c) & b.eq(d)


ROUTINES: dict[Op, Callable[..., Value]] = {
    ops.REAL: lambda z: split(z)[0],
    ops.IMAG: lambda z: split(z)[1],
    ops.NEG: _by_parts(lambda a, b: (-a, -b)),
    ops.ADD: _by_parts(lambda a, b, c, d: (a + c, b + d)),
    ops.SUB: _by_parts(lambda a, b, c, d: (a - c, b - d)),
    ops.MUL: _by_parts(lambda a, b, c, d: (a * c - b * d, a * d + b * c)),
    ops.DIV: _by_parts(_divide),
    ops.EXP: _by_parts(_exp),
    ops.EQ: _equal,
    ops.NE: lambda z, w: ~_equal(z, w),
}
