"""Quotients and remainders."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from lazyt._core import primitives, tape, writes
from lazyt._core.counted import bounded
from lazyt._core.primitives import Operand, as_operand, elementwise
from lazyt._core.promotion import Rule
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms
from lazyt._ops.arithmetic import mul
from lazyt._ops.forms import ONE, ZERO, apply, composite
from lazyt._ops.logic import where
from lazyt._ops.powers import reciprocal
from lazyt.ir import dtypes, ops
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import Literal, literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["div", "divide", "floor_divide", "fmod", "remainder", "true_divide"]

_ROUNDED_DIVISION = Rule(ops.REAL_NUMBERS, has_wide_scalar=True)
_HALF = literal(0.5)


def div(
    input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    """`input / other`, as a float, or rounded if `rounding_mode` is "trunc" or "floor"."""
    if rounding_mode is None:
        return apply("div", ops.DIV, input, other, out=out)
    arguments.choice("div", "rounding_mode", rounding_mode, None, "trunc", "floor")
    formula = _floored_quotient if rounding_mode == "floor" else _truncated_quotient
    input, other = as_operand("div", input), as_operand("div", other)
    has_divisors = isinstance(other, TensorBase) and arguments.bound_of("div", other).size > 1
    if rounding_mode == "trunc" and has_divisors and primitives.result_type(input, other) in dtypes.HALVES:
        # Here PyTorch rounds the quotient to a half before it truncates.
        truncated = elementwise(ops.TRUNC, elementwise(ops.DIV, input, other, name="div"))
        return writes.store_out("div", out, truncated, (input, other))
    return _division("div", _ROUNDED_DIVISION, formula, input, other, out)


def true_divide(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input / other`, as a float."""
    return apply("true_divide", ops.DIV, input, other, out=out)


def divide_into(input: Tensor, other: Operand) -> Tensor:
    """`other / input`. For a number PyTorch multiplies by the reciprocal, which rounds twice."""
    other = as_operand("div", other)
    return div(other, input) if isinstance(other, TensorBase) else mul(reciprocal(input), other)


def floor_divide(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input / other`, rounded down."""
    return _division("floor_divide", _ROUNDED_DIVISION, _floored_quotient, input, other, out)


def remainder(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """What `floor_divide` leaves, which has the sign of `other`."""

    def formula(a: Tensor, b: Tensor) -> Tensor:
        rest = _truncated_rest(a, b)
        return where(_rounded_up(rest, b), rest + b, rest)

    return _division("remainder", forms.REAL_NUMBERS, formula, input, other, out)


def fmod(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """What a division that rounds towards zero leaves, which has the sign of `input`."""
    return _division("fmod", forms.REAL_NUMBERS, _truncated_rest, input, other, out)


def _truncated_rest(a: Tensor, b: Tensor) -> Tensor:
    return elementwise(ops.FMOD, a, b)


@tape.derivative(a=forms.flat, b=forms.flat)
def _truncated_quotient(a: Tensor, b: Tensor) -> Tensor:
    return elementwise(ops.TRUNC, a / b) if a.dtype.is_floating_point else elementwise(ops.QUOTIENT, a, b)


def _rounded_up(rest: Tensor, divisor: Tensor) -> Tensor:
    """Where the truncated quotient that left `rest` lies above the true one."""
    return (rest != ZERO) & ((rest < ZERO) != (divisor < ZERO))


@tape.derivative(a=forms.flat, b=forms.flat)
def _floored_quotient(a: Tensor, b: Tensor) -> Tensor:
    if not a.dtype.is_floating_point:
        quotient = _truncated_quotient(a, b)
        return where(_rounded_up(a - quotient * b, b), quotient - ONE, quotient)
    # floor(a / b) is one too high where the division rounds up to a whole number, so go by the exact rest.
    rest, plain = _truncated_rest(a, b), a / b
    near = (a - rest) / b
    near = where(_rounded_up(rest, b), near - ONE, near)
    whole = elementwise(ops.FLOOR, near)
    whole = where(near - whole > _HALF, whole + ONE, whole)
    return where(b == ZERO, plain, where(near == ZERO, elementwise(ops.COPYSIGN, ZERO, plain), whole))


def _division(
    name: str,
    rule: Rule,
    formula: Callable[[Tensor, Tensor], Tensor],
    input: Operand,
    other: Operand,
    out: Tensor | None,
) -> Tensor:
    """A composite for which an integer divisor of zero is an error."""

    def error() -> Exception:
        return LazytError(f"{name}: ZeroDivisionError: integer division by zero")

    other = as_operand(name, other)
    result = composite(name, rule, formula, input, other)
    if not result.dtype.is_floating_point and arguments.bound_of(name, result).size:
        parts = bounded(result)
        if isinstance(other, TensorBase):
            failed = (forms.as_dtype(name, other, result.dtype, result.device) == ZERO).any()
            # An empty selection divides nothing.
            result = primitives.checked(result, failed & (parts.length > ZERO) if parts else failed, error)
        elif not isinstance(other, Literal) and not dtypes.convert(other, result.dtype):
            if not parts:
                raise error()
            result = primitives.checked(result, parts.length > ZERO, error)
    return writes.store_out(name, out, result, (input, other))


divide = div
