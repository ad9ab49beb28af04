"""The trace and the powers of matrices, and matrices of powers."""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core import primitives
from lazyt._core.primitives import cast, elementwise
from lazyt._core.promotion import check_size
from lazyt._ops import arguments
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.forms import ONE, ZERO, derived_from, store_exactly, widen
from lazyt._ops.products import matrix_product
from lazyt._ops.ramps import on_diagonal
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["matrix_power", "trace", "vander"]


def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if len(layout_of("trace", input).shape) != 2:
        raise ShapeError(f"trace: expected a matrix, but got {describe(input)}")
    arguments.not_bool("trace", input)
    return input.diagonal().sum()


def _check_square(name: str, input: Tensor) -> None:
    shape = layout_of(name, input).shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ShapeError(f"{name}: expected square matrices, but got {describe(input)}")


def matrix_power(input: Tensor, n: SupportsIndex, *, out: Tensor | None = None) -> Tensor:
    """Each square matrix multiplied by itself to the power `n`, which cannot be negative."""
    _check_square("matrix_power", input)
    shape, exponent = input._access.layout.shape, arguments.integer("matrix_power", "n", n)
    if exponent < 0:
        raise NotImplementedError("matrix_power: a negative power needs an inverse, which is not supported")
    power = input if exponent else on_diagonal(input.shape[-1], input.device).expand(input.shape)
    for bit in f"{exponent:b}"[1:]:
        power = matrix_product("matrix_power", power, power)
        if bit == "1":
            power = matrix_product("matrix_power", power, widen(input))
    result = primitives.copy(power, layout.contiguous(shape), input.dtype)
    return store_exactly("matrix_power", out, result if exponent else derived_from(result, input), input)


def rising_powers(name: str, x: Tensor, count: int) -> Tensor:
    """The powers of each element from 0 to `count - 1`, along a new last dimension."""
    check_size(name, (*x.shape, count))
    is_first = primitives.iota(count, x.device) == ZERO
    base = cast(x, dtypes.promote(x.dtype, dtypes.int64)).unsqueeze(-1)
    return elementwise(ops.WHERE, is_first, ONE, base).cumprod(-1)


def vander(x: Tensor, N: SupportsIndex | None = None, increasing: bool = False) -> Tensor:
    """The Vandermonde matrix of a vector: each row has `N` powers of one element, falling by default."""
    if len(layout_of("vander", x).shape) != 1:
        raise ShapeError(f"vander: expected a vector, but got {describe(x)}")
    count = len(x) if N is None else arguments.integer("vander", "N", N)
    if count < 0:
        raise ShapeError(f"vander: N cannot be negative, but is {count}")
    powers = rising_powers("vander", x, count)
    return powers if arguments.flag("vander", "increasing", increasing) else powers.flip(1)
