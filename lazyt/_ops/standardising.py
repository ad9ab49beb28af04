"""What all normalisations share: the statistics, the map that applies them, and its derivative.

Only the input and two sums are saved. Fusion stores any value that several kernels read, so each gradient
derives its own statistics from the sums, and centres the input again in registers.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from lazyt._core import primitives, tape
from lazyt._core.primitives import elementwise
from lazyt._ops.folds import Fold
from lazyt._ops.forms import ZERO, widen
from lazyt._ops.powers import reciprocal
from lazyt.ir import ops
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


def inverse_root(square: Tensor, eps: float) -> Tensor:
    """The factor that undoes a mean `square`."""
    return reciprocal(elementwise(ops.SQRT, square + eps))


class Statistics(NamedTuple):
    """They are wide, and keep the folded dimensions."""

    mean: Tensor
    variance: Tensor
    scale: Tensor


class Norm(NamedTuple):
    """How a normalisation measures its input."""

    fold: Fold
    eps: float
    shared: Shape | None = None  # if there are parameters by channel, the folded dimensions that share one
    centres: bool = True
    zeroes_constants: bool = False  # in place of dividing by a deviation of 0

    def mean(self, total: Tensor) -> Tensor:
        return total / self.fold.length if self.centres and self.fold.length else total

    def centred(self, input: Tensor, mean: Tensor) -> Tensor:
        return widen(input) - mean if self.centres else widen(input)

    def statistics(self, mean: Tensor, squares: Tensor) -> Statistics:
        variance = squares / self.fold.length
        scale = inverse_root(variance, self.eps)
        if self.zeroes_constants:
            scale = scale.masked_fill(variance == ZERO, 0)
        return Statistics(mean, variance, scale)

    def measure(self, input: Tensor) -> tuple[Statistics, Tensor, Tensor]:
        """Also the sum of the elements, and that of the squares of the centred ones."""
        x = widen(input)
        total = self.fold(ops.SUM, x) if self.centres else x.new_zeros(())
        x = self.centred(x, mean := self.mean(total))
        squares = self.fold(ops.SUM, x * x)
        return self.statistics(mean, squares), total, squares

    def apply(self, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> tuple[Tensor, Statistics]:
        """The wide result, and statistics without a history. The parameters broadcast to the input."""
        statistics, total, squares = self.measure(input.detach())
        return normalised(input, weight, bias, self, statistics, total, squares), statistics

    def over_shared(self, x: Tensor) -> Tensor:
        return primitives.reduce(ops.SUM, x, self.shared, keepdim=True) if self.shared else x

    def mean_of_sums(self, sums: Tensor, weight: Tensor | None) -> Tensor:
        """The mean over the whole fold, of what has been summed `over_shared` and is to be weighted."""
        sums = sums if weight is None else sums * weight
        rest = [d for d in self.fold.dims if d not in (self.shared or ())]
        return (primitives.reduce(ops.SUM, sums, rest, keepdim=True) if rest else sums) / self.fold.length


def by_channel(x: Tensor, mean: Tensor, scale: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    """A map that can join the kernel which makes `x`. The weight joins the scale first, once a channel."""
    result = (x - mean) * (scale if weight is None else scale * widen(weight))
    return result if bias is None else result + widen(bias)


def _again(input: Tensor, total: Tensor, squares: Tensor, norm: Norm) -> tuple[Tensor, Tensor]:
    """The centred input and its scale. Under `create_graph` the sums need a history, and are taken anew."""
    is_anew = tape.mode.is_enabled
    mean, _, scale = norm.measure(input)[0] if is_anew else norm.statistics(norm.mean(total), squares)
    return norm.centred(input, mean), scale


def _of_weight(g: Tensor, input: Tensor, total: Tensor, squares: Tensor, norm: Norm) -> Tensor:
    centred, scale = _again(input, total, squares, norm)
    return norm.over_shared(g * centred) * scale


def _of_input(
    g: Tensor, input: Tensor, total: Tensor, squares: Tensor, weight: Tensor | None, norm: Norm
) -> Tensor:
    centred, scale = _again(input, total, squares, norm)
    weighted = g if weight is None else g * weight

    def mean(x: Tensor) -> Tensor:
        return norm.mean_of_sums(norm.over_shared(x), weight)

    result = weighted - centred * scale * (mean(g * centred) * scale)
    return (result - mean(g) if norm.centres else result) * scale


@tape.derivative(input=_of_input, weight=_of_weight, bias=lambda g, norm: norm.over_shared(g))
def normalised(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    norm: Norm,
    statistics: Statistics,
    total: Tensor,
    squares: Tensor,
) -> Tensor:
    """The wide result, from what `norm` measured of the detached input."""
    mean, _, scale = statistics
    if norm.shared is not None:
        return by_channel(widen(input), mean, scale, weight, bias)
    result = norm.centred(input, mean) * scale
    result = result if weight is None else result * weight
    return result if bias is None else result + bias
