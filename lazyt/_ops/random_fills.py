"""The methods that overwrite a tensor with random numbers."""

from __future__ import annotations

import math
from types import EllipsisType
from typing import TYPE_CHECKING, Any, SupportsIndex

from lazyt._core import primitives, writes
from lazyt._core.primitives import cast
from lazyt._ops import arguments, variates
from lazyt._ops.arguments import number
from lazyt._ops.generators import Generator, Words, drawing
from lazyt._ops.logic import where
from lazyt._ops.random import Distribution, coins, gaussian, inexact
from lazyt.ir import dtypes
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


def _fill(name: str, input: Tensor, distribution: Distribution, generator: Generator | None) -> Tensor:
    with drawing(name, generator, arguments.layout_of(name, input).shape, input.device) as words:
        return writes.update(name, input, cast(distribution(words, input.dtype), input.dtype))


def _start(name: str, given: Any, keywords: dict[str, Any]) -> Any:
    """PyTorch calls the lower bound `from`, which no Python parameter can be called."""
    arguments.known_keywords(name, keywords, "from")
    return keywords.get("from", given)


def _positive(name: str, role: str, value: float) -> float:
    given = number(name, role, value)
    if not given > 0:
        raise LazytError(f"{name}: {role} must be positive, but got {given}")
    return given


def uniform_(
    input: Tensor, from_: float = 0, to: float = 1, *, generator: Generator | None = None, **keywords: float
) -> Tensor:
    """Fill with random numbers, uniform from `from_` up to but not including `to`."""
    name = "uniform_"
    low, high = float(number(name, "from", _start(name, from_, keywords))), float(number(name, "to", to))

    def scaled(words: Tensor, dtype: DType) -> Tensor:
        if not (low <= high and max(-low, high, high - low) <= arguments.LARGEST_FLOAT[dtype]):
            raise LazytError(f"{name}: from {low} to {high} is no range that {dtype.name} can span")
        values = cast(variates.fraction(words, dtypes.widened(dtype)) * (high - low) + low, dtype)
        return where(values < high, values, low)  # rounding may reach the end

    def distribution(words: Words, dtype: DType) -> Tensor:
        real = scaled(words.first(), dtypes.real_of(dtype))
        return primitives.from_parts(real, scaled(words.second(), real.dtype)) if dtype.is_complex else real

    return _fill(name, input, inexact(name, distribution), generator)


def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with normal random numbers."""
    name = "normal_"
    return _fill(name, input, gaussian(name, number(name, "mean", mean), number(name, "std", std)), generator)


def log_normal_(
    input: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None
) -> Tensor:
    """Fill with random numbers whose logarithms are normal, with this `mean` and `std`."""
    name = "log_normal_"
    arguments.floating(name, input)
    logarithms = gaussian(name, number(name, "mean", mean), _positive(name, "std", std))
    return _fill(name, input, lambda words, dtype: logarithms(words, dtype).exp(), generator)


def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with exponential random numbers, whose mean is `1 / lambd`."""
    name, rate = "exponential_", _positive("exponential_", "lambd", lambd)
    arguments.floating(name, input)
    return _fill(name, input, lambda words, dtype: variates.exponential(words, dtype) / rate, generator)


def cauchy_(
    input: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with Cauchy random numbers, half of which lie within `sigma` of the `median`."""
    name = "cauchy_"
    arguments.floating(name, input)
    centre, spread = number(name, "median", median), _positive(name, "sigma", sigma)

    def distribution(words: Words, dtype: DType) -> Tensor:
        angle = (variates.inner_fraction(words, dtype) - literal(0.5)) * literal(math.pi)
        return angle.tan() * spread + centre

    return _fill(name, input, distribution, generator)


def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to the first success, each of which has the probability `p`."""
    name, share = "geometric_", number("geometric_", "p", p)
    arguments.real_valued(name, input)
    if not 0 < share < 1:
        raise LazytError(f"{name}: p must lie strictly between 0 and 1, but got {share}")
    rate = -math.log1p(-share)
    return _fill(
        name, input, lambda words, _: (variates.exponential(words, dtypes.float64) / rate).ceil(), generator
    )


def bernoulli_(input: Tensor, p: Tensor | float = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with 1 with the probability `p`, a number or a tensor, and else with 0."""
    arguments.real_valued("bernoulli_", input)
    return _fill("bernoulli_", input, coins("bernoulli_", p), generator)


def random_(
    input: Tensor,
    from_: SupportsIndex | None = None,
    to: SupportsIndex | EllipsisType | None = ...,
    *,
    generator: Generator | None = None,
    **keywords: SupportsIndex,
) -> Tensor:
    """Fill with random integers from `from_` up to but not including `to`. A single bound is `to`.

    Without `to`, or with None, they reach as far as the dtype holds every integer.
    """
    name, start = "random_", _start("random_", from_, keywords)
    arguments.tensors(name, input)
    if to is ...:
        start, to = None, start
    digits = variates.SIGNIFICAND_BITS.get(input.dtype)
    greatest = 1 << digits if digits else variates.limits(input.dtype)[1]
    low = 0 if start is None else arguments.integer(name, "from", start)
    high = greatest + 1 if to is None else arguments.integer(name, "to", to)
    return _fill(
        name, input, lambda words, dtype: variates.integers(name, words, low, high, dtype), generator
    )
