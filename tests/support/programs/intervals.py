"""Where the elements of a step's result must lie, and how a run is brought back to common values there."""

import math
from typing import NamedTuple

import torch

import lazyt


def real_parts(x):
    return torch.view_as_real(x) if x.is_complex() else x


class Interval(NamedTuple):
    """Both ends have the result's dtype, or that of its parts. An element is open if `low` is NaN."""

    low: torch.Tensor
    high: torch.Tensor

    @staticmethod
    def around(centre, limit, dtype):
        """Rounding keeps order, so what was within `limit` before it is between the rounded ends after it."""
        if centre.is_complex():
            return Interval.around(real_parts(centre), limit.unsqueeze(-1), dtype.to_real())
        low, high = ((centre.double() + sign * limit).to(dtype) for sign in (-1, 1))
        is_nan, is_open = centre.isnan(), limit == math.inf
        return Interval(
            low.masked_fill(is_nan, math.inf).masked_fill(is_open, math.nan),
            high.masked_fill(is_nan, -math.inf),
        )

    def holds(self, x):
        """The empty interval stands for NaN."""
        return (x >= self.low) & (x <= self.high) | self.low.isnan() | (x.isnan() & (self.low > self.high))

    def or_else(self, other, x):
        return Interval(
            *[mine.where(self.holds(x), theirs) for mine, theirs in zip(self, other, strict=True)]
        )


class Guide(NamedTuple):
    """What the unfused run got from a step that folds, and the interval in which any right answer lies."""

    value: torch.Tensor
    interval: Interval
    strides: tuple[int, ...]

    def tensors(self, is_followed):
        """For `follow`. An interval that holds nothing lets the run keep its own values."""
        low, high = self.interval
        if not is_followed:
            low, high = torch.full_like(low, math.inf), torch.full_like(high, -math.inf)
        strides = [*self.strides, 0][: self.value.ndim]
        order = sorted(range(len(strides)), key=lambda d: -strides[d])
        back = sorted(range(len(order)), key=order.__getitem__)
        return [_in_lazyt(x.permute(order)).permute(back) for x in (self.value, low, high)]


def _in_lazyt(x):
    if x.dtype is torch.bfloat16:
        return _in_lazyt(x.view(torch.int16)).view(lazyt.bfloat16)
    return lazyt.tensor(x.contiguous().numpy()).view(x.shape)


def follow(x, value, low, high):
    """`value` where `x` is in the interval, and `x` elsewhere.

    This is one more map, which fuses with the step and with its readers. So a right answer leaves all that
    follows comparable bit for bit, and a wrong one spoils it.
    """
    if x.is_complex():
        return lazyt.view_as_complex(follow(lazyt.view_as_real(x), value, low, high))
    if x.requires_grad:
        value = value - (x.detach() - x).nan_to_num()
    return lazyt.where((x >= low) & (x <= high) | (low != low), value, x)
