"""Elementwise sums, products and signs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._core import primitives, tape, writes
from lazyt._core.primitives import Operand, as_operand, elementwise
from lazyt._core.promotion import PYTHON_DTYPES
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, complexes, forms
from lazyt._ops.forms import ONE, ZERO, apply, apply_to_tensors, composite
from lazyt._ops.logic import where
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import Category
from lazyt.ir.errors import DTypeError
from lazyt.ir.graph import literal
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "abs",
    "absolute",
    "add",
    "addcdiv",
    "addcmul",
    "copysign",
    "lerp",
    "mul",
    "multiply",
    "neg",
    "negative",
    "positive",
    "rsub",
    "sign",
    "sub",
    "subtract",
]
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


absolute = abs
multiply = mul
negative = neg
subtract = sub
