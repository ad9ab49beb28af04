"""The sign, fraction, exponent and neighbours of numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from lazyt._core import primitives, tape, writes
from lazyt._core.primitives import cast, elementwise
from lazyt._ops import arguments, arithmetic, complexes, forms, functions
from lazyt._ops.forms import ONE, ZERO, composite
from lazyt._ops.logic import isfinite, where
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import Category
from lazyt.ir.graph import literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["frac", "frexp", "ldexp", "nextafter", "sgn", "signbit"]

_INTEGER_OF_SIZE = {2: dtypes.int16, 4: dtypes.int32, 8: dtypes.int64}
_NORMAL_EXPONENTS = {dtypes.float32: 126, dtypes.float64: 1022}  # of either sign


class Decomposed(NamedTuple):
    mantissa: Tensor
    exponent: Tensor


def sgn(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`sign`, and for a complex element the number of magnitude 1 with its angle."""
    arguments.tensors("sgn", input)
    formula = complexes.direction if input.dtype.is_complex else arithmetic.sign
    return composite("sgn", forms.ANY_DTYPE, formula, input, out=out)


def signbit(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Where the sign bit is set, as it is for -0.0."""

    def formula(x: Tensor) -> Tensor:
        return (elementwise(ops.COPYSIGN, ONE, x) if x.dtype.is_floating_point else x) < ZERO

    arguments.real_valued("signbit", input)
    return forms.store_exactly(
        "signbit", out, composite("signbit", forms.TO_BOOL, formula, input), aligned=[input]
    )


def frac(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input - trunc(input)`."""
    return composite("frac", forms.FLOATS, lambda x: x - elementwise(ops.TRUNC, x), input, out=out)


def _scaled(x: Tensor, exponent: Tensor) -> Tensor:
    """`x * 2**exponent`, where the power itself may be out of range. Only the last, longest step rounds."""
    limit, steps = _NORMAL_EXPONENTS[x.dtype], []
    for _ in range(3):
        steps.append(
            elementwise(ops.MINIMUM, elementwise(ops.MAXIMUM, exponent, literal(-limit)), literal(limit))
        )
        exponent = exponent - steps[-1]
    for step in reversed(steps):
        x = x * functions.exp2(step)
    return x


def frexp(input: Tensor, *, out: tuple[Tensor, Tensor] | None = None) -> Decomposed:
    """A mantissa of magnitude in [0.5, 1) and an int32 exponent, which `ldexp` joins to give `input`."""
    dtype = arguments.floating("frexp", input)
    x = forms.widen(input)
    is_regular = isfinite(x) & (x != ZERO)
    # The logarithm can round up to a whole number, so the first guess may be one too high.
    guess = where(is_regular, functions.floor(functions.log2(abs(where(is_regular, x, ONE)))) + ONE, ZERO)
    mantissa = _scaled(x, -guess)
    is_high = is_regular & (abs(mantissa) < literal(0.5))
    results = (
        cast(where(is_high, mantissa + mantissa, mantissa), dtype),
        cast(where(is_high, guess - ONE, guess), dtypes.int32),
    )
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError(f"frexp: out must be a tuple of two tensors, not {arguments.type_name(out)}")
    pairs = zip(out or (None, None), results, strict=True)
    return Decomposed(*[forms.store_exactly("frexp", *pair, aligned=[input]) for pair in pairs])


def ldexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input * 2**other`."""
    arguments.tensors("ldexp", input, other)
    if input.dtype.is_floating_point and other.dtype.category <= Category.INTEGER:
        exponent = cast(other, dtypes.widened(input.dtype))
        result = cast(_scaled(*primitives.together("ldexp", forms.widen(input), exponent)), input.dtype)
    else:
        is_plain = input.dtype is dtypes.float32 or input.dtype.category <= Category.INTEGER
        two = (
            2.0
            if is_plain
            else forms.as_dtype("ldexp", literal(2), dtypes.real_of(input.dtype), other.device)
        )
        result = forms.apply("ldexp", ops.MUL, input, forms.apply("ldexp", ops.POW, two, other))
    return writes.store_out("ldexp", out, result, (input, other))


def nextafter(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The float that follows `input` in the direction of `other`."""
    arguments.tensors("nextafter", input, other)
    dtype = primitives.result_type(input, other)
    return composite("nextafter", forms.FLOATS, lambda a, b: _nextafter(a, b, dtype), input, other, out=out)


@tape.derivative(a=lambda g, a, b: where(a != b, g, ZERO), b=forms.flat)
def _nextafter(a: Tensor, b: Tensor, dtype: dtypes.DType) -> Tensor:
    # Floats of one sign are in the order of their bits.
    start = cast(where(a == ZERO, elementwise(ops.COPYSIGN, a, b), a), dtype)
    bits = start.view(_INTEGER_OF_SIZE[dtype.itemsize])
    moved = where((a == ZERO) | ((a < b) == (a > ZERO)), bits + ONE, bits - ONE).view(dtype)
    return where((a < b) | (a > b), forms.widen(moved), where(a != a, a, b))
