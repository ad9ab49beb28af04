"""Elementwise arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from lazyt._core import primitives, tape, writes
from lazyt._core.counted import bounded
from lazyt._core.primitives import Operand, as_operand, elementwise
from lazyt._core.promotion import PYTHON_DTYPES, Rule
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, complexes, forms
from lazyt._ops.forms import ONE, ZERO, apply, apply_to_tensors, composite
from lazyt._ops.logic import where
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import Category
from lazyt.ir.errors import DTypeError, LazytError
from lazyt.ir.graph import Literal, literal
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "abs",
    "absolute",
    "add",
    "addcdiv",
    "addcmul",
    "clamp",
    "clamp_max",
    "clamp_min",
    "clip",
    "copysign",
    "div",
    "divide",
    "floor_divide",
    "fmod",
    "lerp",
    "maximum",
    "minimum",
    "mul",
    "multiply",
    "neg",
    "negative",
    "positive",
    "pow",
    "reciprocal",
    "remainder",
    "rsqrt",
    "rsub",
    "sign",
    "square",
    "sub",
    "subtract",
    "true_divide",
]

_ROUNDED_DIVISION = Rule(ops.REAL_NUMBERS, has_wide_scalar=True)
_HALF = literal(0.5)


def add(input: Operand, other: Operand, *, alpha: complex = 1, out: Tensor | None = None) -> Tensor:
    """`input + alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return apply("add", ops.ADD, input, other, out=out)
    return _scaled("add", ops.ADD, input, other, alpha, out)


def sub(input: Operand, other: Operand, *, alpha: complex = 1, out: Tensor | None = None) -> Tensor:
    """`input - alpha * other`."""
    if _is_bool(input) or _is_bool(other):
        raise DTypeError("sub: not defined for bool: use ~ to invert a mask, or ^ to compare two")
    if type(alpha) is int and alpha == 1:
        return apply("sub", ops.SUB, input, other, out=out)
    return _scaled("sub", ops.SUB, input, other, alpha, out)


def _is_bool(operand: Operand) -> bool:
    return operand.dtype is dtypes.bool if isinstance(operand, TensorBase) else type(operand) is bool


def _scaled(name: str, op: Op, input: Operand, other: Operand, alpha: complex, out: Tensor | None) -> Tensor:
    alpha = arguments.scalar(name, "alpha", alpha)
    dtype = primitives.result_type(as_operand(name, input), as_operand(name, other))
    category = PYTHON_DTYPES[type(alpha)].category
    if (type(alpha) is bool and dtype is not dtypes.bool) or category > max(dtype.category, Category.INTEGER):
        raise DTypeError(f"{name}: alpha={alpha} does not suit operands that promote to {dtype.name}")
    factor = arguments.fitting(name, alpha, dtype)

    def formula(a: Tensor, b: Tensor) -> Tensor:
        return elementwise(op, a, elementwise(ops.MUL, b, factor, dtype=b.dtype))

    return composite(name, forms.ANY_DTYPE, formula, input, other, out=out)


def rsub(input: Tensor, other: Operand, *, alpha: complex = 1) -> Tensor:
    """`other - alpha * input`."""
    return sub(other, input, alpha=alpha)


def mul(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * other`."""
    return apply("mul", ops.MUL, input, other, out=out)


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


_SIMPLE_POWERS: dict[float, Callable[[Tensor], Tensor]] = {
    -2: lambda x: reciprocal(mul(x, x)),
    -1: lambda x: reciprocal(x),
    -0.5: lambda x: rsqrt(x),
    0.5: lambda x: elementwise(ops.SQRT, x),
    2: lambda x: mul(x, x),
    3: lambda x: mul(mul(x, x), x),
}


def _simple_power_slope(x: Tensor, exponent: float) -> Tensor:
    return (x if exponent == 2 else _power_of_number(x, exponent - 1)).conj() * literal(exponent)


@tape.derivative(x=lambda g, x, exponent: g * _simple_power_slope(x, exponent))
def _simple_power(x: Tensor, exponent: float) -> Tensor:
    return _SIMPLE_POWERS[exponent](x)


def pow(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input` to the power of `exponent`."""
    input, exponent = as_operand("pow", input), as_operand("pow", exponent)
    if not isinstance(input, TensorBase):
        arguments.tensors("pow", exponent)  # type: ignore[arg-type]
        result = apply("pow", ops.POW, input, exponent)
        result = forms.contiguous_result(result, result.dtype)
    elif isinstance(exponent, int | float):
        result = _power_of_number(input, exponent)
    else:
        result = apply("pow", ops.POW, input, exponent)
    return writes.store_out("pow", out, result, (input, exponent))


def _power_of_number(base: Tensor, exponent: float) -> Tensor:
    dtype = primitives.result_type(base, exponent)
    if dtype is dtypes.bool:
        return base | (not exponent)
    if dtype.is_complex and math.isfinite(exponent) and exponent == int(exponent):
        count = arguments.integer("pow", "the exponent", int(exponent))
        power = _SIMPLE_POWERS.get(count) or (lambda z: complexes.integer_power(z, count))
        return composite("pow", forms.NUMBERS, power, base)
    if exponent < 0 and dtype.category is Category.INTEGER:
        raise DTypeError(f"pow: {arguments.describe(base)} cannot take the negative integer power {exponent}")
    if dtype.category is Category.INTEGER:
        arguments.fitting("pow", exponent, dtype)
    # PyTorch takes no root in float16, which shows at -inf and -0.0.
    is_half_root = dtype is dtypes.float16 and exponent in (-0.5, 0.5)
    if is_half_root or exponent not in _SIMPLE_POWERS or dtype.is_complex:
        return apply("pow", ops.POW, base, exponent)
    return composite("pow", forms.NUMBERS, lambda x: _simple_power(x, exponent), primitives.cast(base, dtype))


def neg(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`-input`."""
    return apply_to_tensors("neg", ops.NEG, input, out=out)


def positive(input: Tensor) -> Tensor:
    """`input` itself."""
    arguments.tensors("positive", input)
    arguments.not_bool("positive", input)
    return input


def abs(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The magnitude of each element."""
    if isinstance(input, TensorBase) and input.dtype.is_complex:
        return writes.store_out("abs", out, complexes.magnitude(input), (input,))
    return apply_to_tensors("abs", ops.ABS, input, out=out)


def sign(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """-1, 0 or 1 by the sign of each element, and 0 for NaN."""
    return composite("sign", forms.ORDERED, _sign, input, out=out)


@tape.derivative(x=forms.flat)
def _sign(x: Tensor) -> Tensor:
    is_positive = primitives.cast(x > ZERO, x.dtype)
    return where(x < ZERO, literal(-1), is_positive) if x.dtype.is_signed else is_positive


def copysign(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The magnitude of `input` with the sign of `other`."""
    return apply("copysign", ops.COPYSIGN, input, other, out=out)


def square(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input * input`."""
    arguments.tensors("square", input)
    return writes.store_out("square", out, _power_of_number(input, 2), (input,))


def reciprocal(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`1 / input`."""
    arguments.tensors("reciprocal", input)
    return apply("reciprocal", ops.DIV, ONE, input, out=out)


def rsqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`1 / sqrt(input)`."""
    return composite("rsqrt", forms.TO_FLOAT, _rsqrt, input, out=out)


@tape.derivative(x=lambda g, y: g * literal(-0.5) * (y * y * y))
def _rsqrt(x: Tensor) -> Tensor:
    return reciprocal(elementwise(ops.SQRT, x))


def minimum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The lesser of each pair, or NaN if either is."""
    return apply_to_tensors("minimum", ops.MINIMUM, input, other, out=out)


def maximum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The greater of each pair, or NaN if either is."""
    return apply_to_tensors("maximum", ops.MAXIMUM, input, other, out=out)


def clamp(
    input: Tensor, min: Operand | None = None, max: Operand | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Each element raised to `min`, then lowered to `max`."""
    return _clamp("clamp", input, min, max, out)


def _clamp(name: str, input: Tensor, min: Operand | None, max: Operand | None, out: Tensor | None) -> Tensor:
    arguments.tensors(name, input)
    bounds = [as_operand(name, bound) for bound in (min, max) if bound is not None]
    if not bounds:
        raise LazytError(f"{name}: give at least one of min and max")
    dtype = primitives.result_type(input, *bounds)
    formula = _lowered if min is None else _raised if max is None else _confined
    limits = [arguments.fitting(name, bound, dtype) for bound in bounds]
    # Of bools, PyTorch takes only what is `minimum` or `maximum`.
    rule = forms.ORDERED if len(limits) == 1 and isinstance(limits[0], TensorBase) else forms.REAL_NUMBERS
    return composite(name, rule, formula, input, *limits, out=out)


# At a limit the element takes the whole gradient, where `maximum` and `minimum` would share it.
@tape.derivative(x=lambda g, x, low: where(x >= low, g, ZERO), low=lambda g, x, low: where(x < low, g, ZERO))
def _raised(x: Tensor, low: Tensor) -> Tensor:
    return elementwise(ops.MAXIMUM, x, low)


@tape.derivative(
    x=lambda g, x, high: where(x <= high, g, ZERO), high=lambda g, x, high: where(x > high, g, ZERO)
)
def _lowered(x: Tensor, high: Tensor) -> Tensor:
    return elementwise(ops.MINIMUM, x, high)


@tape.derivative(
    x=lambda g, x, low, high: where((x >= low) & (x <= high), g, ZERO),
    low=lambda g, x, low, high: where((x < low) & (low < high), g, ZERO),
    high=lambda g, x, low, high: where((x > high) | (high < low), g, ZERO),
)
def _confined(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return _lowered(_raised(x, low), high)


def clamp_min(input: Tensor, min: Operand, *, out: Tensor | None = None) -> Tensor:
    """Each element raised to `min`."""
    return _clamp("clamp_min", input, min, None, out)


def clamp_max(input: Tensor, max: Operand, *, out: Tensor | None = None) -> Tensor:
    """Each element lowered to `max`."""
    return _clamp("clamp_max", input, None, max, out)


def lerp(input: Tensor, end: Tensor, weight: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input + weight * (end - input)`, exact at the weights 0 and 1."""
    weight = as_operand("lerp", weight)
    weights = [weight] if isinstance(weight, TensorBase) and weight.ndim else []
    arguments.same_dtype("lerp", input, end, *weights)
    arguments.floating("lerp", input)
    if primitives.result_type(input, weight).is_complex:
        raise NotImplementedError("lerp: a complex weight is not supported")

    def formula(a: Tensor, b: Tensor, share: Tensor) -> Tensor:
        is_near_start = abs(share) < _HALF
        return where(is_near_start, a, b) + where(is_near_start, share, share - ONE) * (b - a)

    if isinstance(weight, TensorBase):
        return composite("lerp", forms.FLOATS, formula, input, end, weight, out=out)
    share = forms.as_dtype(
        "lerp", weight, dtypes.widened(input.dtype), primitives.common_device("lerp", input, end)
    )
    return composite("lerp", forms.FLOATS, lambda a, b: formula(a, b, share), input, end, out=out)


def addcmul(
    input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: complex = 1, out: Tensor | None = None
) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    return _add_term("addcmul", ops.MUL, (input, tensor1, tensor2), value, out)


def addcdiv(
    input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: complex = 1, out: Tensor | None = None
) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
    arguments.tensors("addcdiv", tensor1, tensor2)
    if max(tensor1.dtype.category, tensor2.dtype.category) <= Category.INTEGER:
        raise DTypeError(f"addcdiv: cannot divide integers: got {arguments.describe(tensor1, tensor2)}")
    return _add_term("addcdiv", ops.DIV, (input, tensor1, tensor2), value, out)


def _add_term(name: str, op: Op, inputs: tuple[Tensor, ...], value: complex, out: Tensor | None) -> Tensor:
    arguments.tensors(name, *inputs)

    def formula(base: Tensor, a: Tensor, b: Tensor) -> Tensor:
        factor = arguments.fitting(name, arguments.scalar(name, "value", value), a.dtype)
        return base + elementwise(op, elementwise(ops.MUL, a, factor, dtype=a.dtype), b)

    return composite(name, forms.NUMBERS, formula, *inputs, out=out)


clip = clamp
absolute = abs
divide = div
multiply = mul
negative = neg
subtract = sub
