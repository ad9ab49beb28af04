"""New tensors of random numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex, Unpack

from lazyt._core import primitives
from lazyt._core.promotion import check_size, default_float
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms, variates
from lazyt._ops.arguments import Ints, MemoryFormat, describe, layout_of
from lazyt._ops.creation import Options, as_leaf, chosen_device, chosen_dtype, sized
from lazyt._ops.forms import ONE, ZERO
from lazyt._ops.generators import Generator, Words, drawing
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError, LazytError
from lazyt.ir.layout import Layout

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["bernoulli", "normal", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like"]

Distribution = Callable[[Words, DType], "Tensor"]


def _drawn(
    name: str,
    distribution: Distribution,
    target: Layout,
    like: DType | Tensor,
    generator: Generator | None,
    options: Options,
    out: Tensor | None = None,
) -> Tensor:
    dtype = chosen_dtype(name, options, like if isinstance(like, DType) else like.dtype, out)
    device = chosen_device(name, options, like if out is None else out)
    with drawing(name, generator, target.shape, device) as words:
        result = forms.store_exactly(name, out, forms.conform(distribution(words, dtype), target, dtype))
    return as_leaf(result, options)


def inexact(name: str, distribution: Distribution) -> Distribution:
    """`distribution`, refusing the dtypes that hold no fractions."""

    def checking(words: Words, dtype: DType) -> Tensor:
        if dtype.category < dtypes.Category.FLOAT:
            raise DTypeError(f"{name}: expected a floating-point or complex dtype, but got {dtype.name}")
        return distribution(words, dtype)

    return checking


def _like(name: str, input: Tensor, memory_format: MemoryFormat | None) -> Layout:
    return arguments.formatted(name, layout_of(name, input), memory_format)


def rand(
    *sizes: Ints,
    size: Ints | None = None,
    generator: Generator | None = None,
    out: Tensor | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Random numbers, uniform in [0, 1)."""
    target = sized("rand", sizes, size)
    return _drawn("rand", inexact("rand", variates.uniform), target, default_float(), generator, options, out)


def randn(
    *sizes: Ints,
    size: Ints | None = None,
    generator: Generator | None = None,
    out: Tensor | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Random numbers, normal with mean 0 and variance 1."""
    name, target = "randn", sized("randn", sizes, size)
    return _drawn(name, inexact(name, variates.normal), target, default_float(), generator, options, out)


def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """`rand` with the shape, dtype and dimension order of `input`."""
    name, target = "rand_like", _like("rand_like", input, memory_format)
    return _drawn(name, inexact(name, variates.uniform), target, input, generator, options)


def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """`randn` with the shape, dtype and dimension order of `input`."""
    name, target = "randn_like", _like("randn_like", input, memory_format)
    return _drawn(name, inexact(name, variates.normal), target, input, generator, options)


def _between(name: str, low: Any, high: Any) -> Distribution:
    """A single bound is the upper one."""
    if high is None:
        low, high = None, low
    start = 0 if low is None else arguments.integer(name, "low", low)
    stop = arguments.integer(name, "high", high)
    return lambda words, dtype: variates.integers(name, words, start, stop, dtype)


def randint(
    low: SupportsIndex | None = None,
    high: Ints | None = None,
    size: Ints | None = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Random integers from `low` up to but not including `high`. `randint(high, size)` starts at 0."""
    if size is None:
        high, size = None, high
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint: size must be a tuple of integers, not {arguments.type_name(size)}")
    distribution = _between("randint", low, high)
    return _drawn("randint", distribution, sized("randint", (), size), dtypes.int64, generator, options, out)


def randint_like(
    input: Tensor,
    low: SupportsIndex | None = None,
    high: SupportsIndex | None = None,
    *,
    generator: Generator | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """`randint` with the shape, dtype and dimension order of `input`."""
    name, target = "randint_like", _like("randint_like", input, memory_format)
    return _drawn(name, _between(name, low, high), target, input, generator, options)


def probability(name: str, p: float, error: type[Exception] = LazytError) -> float:
    """A number from 0 to 1."""
    given = arguments.number(name, "p", p)
    if not 0 <= given <= 1:
        raise error(f"{name}: the probability must be between 0 and 1, but got {given}")
    return given


def coins(name: str, p: Tensor | float) -> Distribution:
    """True with the probability `p`, which is a number or broadcasts to the draw."""
    if not isinstance(p, TensorBase):
        share = probability(name, p)
        return lambda words, _: variates.chance(words, share)
    arguments.floating(name, p)

    def tossed(words: Words, _: DType) -> Tensor:
        shares = forms.widen(p)
        heads = primitives.elementwise(
            ops.LT, variates.fraction(words.first(), shares.dtype), shares, name=name
        )
        message = f"{name}: every probability must be between 0 and 1"
        return primitives.checked(heads, ~((p >= ZERO) & (p <= ONE)).all(), lambda: LazytError(message))

    return tossed


def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None, out: Tensor | None = None
) -> Tensor:
    """1 with the probabilities in `input`, or with the probability `p`, and else 0."""
    name, target = "bernoulli", layout.contiguous(layout_of("bernoulli", input).shape)
    arguments.real_valued(name, input)
    arguments.same_device(name, input, input if out is None else out)
    return _drawn(name, coins(name, input if p is None else p), target, input, generator, {}, out)


def gaussian(name: str, mean: Tensor | float, std: Tensor | float) -> Distribution:
    """The normal distribution. Its parameters are numbers, or tensors that broadcast to the draw."""
    centre = mean if isinstance(mean, TensorBase) else arguments.number(name, "mean", mean)
    spread = std if isinstance(std, TensorBase) else arguments.number(name, "std", std)
    if isinstance(spread, TensorBase):
        arguments.real_valued(name, spread)
    elif not spread >= 0:
        raise LazytError(f"{name}: std must not be negative, but got {spread}")

    def scaled(words: Words, dtype: DType) -> Tensor:
        is_for_both_parts = dtype.is_complex and not isinstance(centre, TensorBase)
        values = variates.normal(words, dtype) * spread + (centre * (1 + 1j) if is_for_both_parts else centre)
        if not isinstance(spread, TensorBase):
            return values
        message = f"{name}: std, {describe(spread)}, has an element that is negative or NaN"
        is_bad = primitives.moved(~(spread >= ZERO).all(), values.device)
        return primitives.checked(values, is_bad, lambda: LazytError(message))

    return inexact(name, scaled)


def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Ints | None = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal random numbers, in the shape of the tensors `mean` and `std`, or for two numbers in `size`."""
    name, distribution = "normal", gaussian("normal", mean, std)
    given = [each for each in (mean, std) if isinstance(each, TensorBase)]
    if not given:
        return _drawn(name, distribution, sized(name, (), size), default_float(), generator, options, out)
    if size is not None or options:
        raise TypeError(f"{name}: size, dtype and device go only with a mean and a std that are numbers")
    shape = layout.broadcast_shapes(name, *[each._access.layout.shape for each in given])
    check_size(name, shape)
    device = primitives.common_device(name, *given, out)
    return _drawn(name, distribution, layout.contiguous(shape), given[0], generator, {"device": device}, out)
