"""Twice a float's precision, as an unevaluated sum of two floats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lazyt.backends.emit import Operand, Value
from lazyt.backends.math.floats import fraction_bits


class Pair(NamedTuple):
    """`high + low`, where `low` is much the smaller."""

    high: Value
    low: Value

    def rounded(self) -> Value:
        return self.high + self.low

    def plus(self, small: Value) -> Pair:
        return Pair(self.high, self.low + small)

    def times(self, other: Sequence[Operand]) -> Pair:
        """The product with a pair, or with a constant's first two pieces."""
        fma = self.high.emit.fma
        high, low = exact_product(self.high, other[0])
        return Pair(high, fma(self.high, other[1], fma(self.low, other[0], low)))

    def over(self, divisor: Pair) -> Pair:
        reciprocal = 1.0 / divisor.high
        high = self.high * reciprocal
        remainder = minus_product(self.high, high, divisor.high) + (self.low - high * divisor.low)
        return Pair(high, remainder * reciprocal)


def exact_sum(a: Value, b: Operand) -> Pair:
    total = a + b
    b_part = total - a
    return Pair(total, (a - (total - b_part)) + (b - b_part))


def ordered_sum(large: Operand, small: Value) -> Pair:
    """A cheaper `exact_sum`, for when `large` is zero or has at least the exponent of `small`."""
    total = small + large
    return Pair(total, small - (total - large))


def exact_product(a: Value, b: Operand) -> Pair:
    """Exact unless it comes near to overflow or underflow."""
    a, b = a.emit.unify(a, b)
    product = a * b
    if a.emit.features.fma:
        return Pair(product, a.emit.fma(a, b, -product))
    (a_high, a_low), (b_high, b_low) = _halve(a), _halve(b)
    return Pair(product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low)


def minus_product(x: Value, a: Value, b: Operand) -> Value:
    """`x - a * b`, which is exact where the two nearly cancel, with or without FMA."""
    if x.emit.features.fma:
        return x.emit.fma(-a, b, x)
    high, low = exact_product(a, b)
    return x - high - low


def _halve(x: Value) -> Pair:
    """Veltkamp's split: each part has half the bits, so the product of any two is exact."""
    spread = x * (2.0 ** (fraction_bits(x) // 2 + 1) + 1)
    high = spread - (spread - x)
    return Pair(high, x - high)
