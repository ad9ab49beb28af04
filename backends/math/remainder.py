"""The exact remainder of floats. LLVM's own is a libm call on the CPU, and inexact on the GPU."""

from __future__ import annotations

from math import inf, nan

from lazyt.backends.emit import Value, Variable
from lazyt.backends.math import rounding
from lazyt.backends.math.floats import as_bits, as_float, copysign, exponent_bias, fraction_bits, least_normal


def fmod(x: Value, y: Value) -> Value:
    """Long division with digits of many bits. Quotients of ordinary size take a single step."""
    emit, bits = x.emit, fraction_bits(x)
    divisor = abs(y)
    digit_bits = bits - 1 if emit.features.fma else bits // 2 - 1
    normal = emit.select(divisor < least_normal(x), divisor * 2.0**bits, divisor)
    significand = as_float((as_bits(normal) & (1 << bits) - 1) | exponent_bias(x) << bits)

    remainder = Variable(emit.select((abs(x) < inf) & (divisor > 0), abs(x), nan))
    with emit.forever() as leave:
        rest = remainder.get()
        is_unfinished = rest >= divisor
        leave.unless(is_unfinished.any())
        # The divisor times a power of two, such that the quotient is one digit.
        shifted = emit.max(_clear_low_bits(rest, bits) * 2.0**-digit_bits * significand, divisor)
        rest_after = _subtract_multiple(rest, rounding.trunc(rest / shifted), shifted)
        rest_after = emit.select(rest_after < 0, rest_after + shifted, rest_after)  # the division rounded up
        remainder.set(emit.select(is_unfinished, rest_after, rest))
    return copysign(remainder.get(), x)


def _subtract_multiple(rest: Value, digit: Value, divisor: Value) -> Value:
    if rest.emit.features.fma:
        return rest.emit.fma(-digit, divisor, rest)
    # A digit times half the divisor's bits is exact. Masking, unlike `pairs.exact_product`, cannot overflow.
    high = _clear_low_bits(divisor, fraction_bits(divisor) // 2 + 1)
    return rest - digit * high - digit * (divisor - high)


def _clear_low_bits(x: Value, count: int) -> Value:
    return as_float(as_bits(x) & -(1 << count))
