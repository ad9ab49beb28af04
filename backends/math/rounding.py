"""Rounds floats to whole numbers. Where the target has no such instruction, LLVM's own are libm calls."""

from __future__ import annotations

from lazyt.backends.emit import Value
from lazyt.backends.math.floats import copysign, fraction_bits


def nearest(x: Value) -> Value:
    """Ties go to even."""
    if x.emit.features.rounding:
        return x.emit.intrinsic("roundeven", x)
    a, whole = abs(x), 2.0 ** fraction_bits(x)  # floats are 1 apart at this size, so the addition rounds
    return copysign(x.emit.select(a < whole, a + whole - whole, a), x)


def floor(x: Value) -> Value:
    if x.emit.features.rounding:
        return x.emit.intrinsic("floor", x)
    n = nearest(x)
    return x.emit.select(n > x, n - 1.0, n)


def ceil(x: Value) -> Value:
    return x.emit.intrinsic("ceil", x) if x.emit.features.rounding else -floor(-x)


def trunc(x: Value) -> Value:
    return x.emit.intrinsic("trunc", x) if x.emit.features.rounding else copysign(floor(abs(x)), x)
