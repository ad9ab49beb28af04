"""How far the result of one step may lie from PyTorch's, when both have the same operands.

A bound is a function of the step, its operands and its true result, all in float64, and of the precision in
which it computes. It gives each element's greatest error before the last rounding. Infinity leaves an element
open, as it is when a partial result may overflow in one order of summing and not in another.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import torch

__all__ = [
    "OWN",
    "SAME",
    "SAME_FOLD",
    "in_range",
    "means",
    "products",
    "scaled",
    "sums",
    "terms",
    "ulps",
    "updates",
]


class Bound(NamedTuple):
    limit: Callable
    follows_order: bool = False  # the step folds, so lazyt's own runs of it may round differently too
    widens: bool = True  # halves compute in float32


def is_inexact(x):
    return x.is_floating_point() or x.is_complex()


def finite_sizes(x):
    return x.abs().nan_to_num(0, 0, 0)


def greatest(x):
    return finite_sizes(x).max().item() if x.numel() else 0


def _open_where(condition, limit):
    return torch.where(torch.as_tensor(condition), math.inf, limit)


def _rounding(count, size, precision):
    """So many roundings of numbers of this size, or of subnormal ones."""
    return count * precision.eps * (size + precision.tiny)


# Only the sign of a zero is left open: PyTorch's depends on the kernel that it picks.
SAME = Bound(lambda step, operands, truth, precision: torch.zeros((), dtype=torch.float64))
SAME_FOLD = SAME._replace(follows_order=True)
# PyTorch has no say, as in random numbers.
OWN = Bound(lambda step, operands, truth, precision: torch.tensor(math.inf, dtype=torch.float64))


def in_range(low, high):
    """A float's cast to an integer is undefined outside these."""
    return Bound(lambda step, x, truth, precision: _open_where(~((x[0] >= low) & (x[0] <= high)), 0.0))


def ulps(count, floor=0):
    """A function that is accurate relative to its result, or to `floor` if that is greater."""

    def limit(step, operands, truth, precision):
        error = _rounding(count, finite_sizes(truth).clamp(min=floor), precision)
        if not any(x.is_complex() for x in (*operands, truth)):
            return error
        # The formulas for complex numbers square the parts, and their infinities follow no standard.
        sizes = [x.abs().double() for x in (*operands, truth)]
        odd = [~(size**2 < precision.max) | ((size**2 < precision.tiny) & (size != 0)) for size in sizes]
        return _open_where(reduce(torch.logical_or, odd), error)

    return Bound(limit)


def terms(count):
    """An elementwise formula whose terms may cancel. None exceeds the product of the operands."""

    def limit(step, operands, truth, precision):
        size = math.prod(finite_sizes(x.double()).clamp(min=1) for x in operands)
        error = _rounding(count, size + finite_sizes(truth), precision)
        return _open_where(size * count > precision.max, error)

    return Bound(limit)


def _of_sizes(step, operands, change=lambda size: size):
    """The step's result for the operands' magnitudes."""
    return step(*[change(finite_sizes(x)).to(x.dtype) if is_inexact(x) else x for x in operands]).abs()


def _is_odd_complex(operands, truth):
    return truth.is_complex() and not all(x.isfinite().all() for x in operands)


def sums(count, divides=False):
    """A sum of at most `count` products of operands. Any order is within `count` roundings of its terms."""

    def limit(step, operands, truth, precision):
        size = _of_sizes(step, operands) * (2 if truth.is_complex() else 1)
        error = _rounding(count + 2, size, precision)
        parts = [torch.view_as_real(x) if x.is_complex() else x for x in operands if is_inexact(x)]
        if not divides and not any((x.frac().abs() > 0).any() for x in parts):
            error = error * (size * precision.eps > 1)  # whole numbers below that add up exactly
        overflows = ~(size * (2 * count if divides else 2) < precision.max)
        return _open_where(overflows | _is_odd_complex(operands, truth), error)

    return Bound(limit, True)


def means(count):
    return sums(count, divides=True)


def updates(count):
    """A sum that is rounded to its own dtype after each term."""
    return sums(count)._replace(widens=False)


def products(count):
    """A product of at most `count` elements, which is accurate unless a part of it leaves the range."""

    def limit(step, operands, truth, precision):
        most = _of_sizes(step, operands, lambda size: size.clamp(min=1))
        least = _of_sizes(step, operands, lambda size: size.where(size != 0, 1).clamp(max=1))
        is_open = ~(2 * most < precision.max) | (least < precision.tiny) | _is_odd_complex(operands, truth)
        return _open_where(is_open, _rounding(2 * count + 2, finite_sizes(truth), precision))

    return Bound(limit, True)


def scaled(count, degree):
    """A composite that folds `count` terms, each at most the greatest operand to the power of `degree`."""

    def limit(step, operands, truth, precision):
        most = max([1.0] + [greatest(x) for x in operands if is_inexact(x)])
        if most > (precision.max / (4 * count + 16)) ** (1 / max(2, degree)):
            return OWN.limit(step, operands, truth, precision)
        error = _rounding(count + 16, most**degree + finite_sizes(truth), precision)
        return _open_where(_is_odd_complex(operands, truth), error)

    return Bound(limit, True)
