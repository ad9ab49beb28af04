"""Products of matrices and vectors."""

from __future__ import annotations

from functools import lru_cache, partial
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from lazyt._core import primitives, writes
from lazyt._core.primitives import elementwise
from lazyt._core.promotion import check_size
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, complexes
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.forms import contiguous_result, store_exactly, widen
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import DTypeError, ShapeError
from lazyt.ir.layout import Layout

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["addmm", "bmm", "dot", "matmul", "mm", "mv", "outer"]


class _Batches(NamedTuple):
    """A matmul's operands as equal batches of matrices, and the layout of its result."""

    left: Layout
    right: Layout
    result: Layout


@lru_cache(maxsize=1 << 12)
def _batches(name: str, left: Layout, right: Layout) -> _Batches:
    mismatch = f"{name}: shapes {left.shape} and {right.shape} cannot be multiplied"
    if not left.shape or not right.shape:
        raise ShapeError(f"{mismatch}: a 0-dim tensor is neither a vector nor a matrix")
    # A vector has no rows, or no columns, to pass on to the result.
    rows, columns = left.shape[-2:-1], right.shape[1:][-1:]
    if not rows:
        left = Layout((1, *left.shape), (0, *left.strides), left.offset)
    if not columns:
        right = Layout((*right.shape, 1), (*right.strides, 0), right.offset)
    depth = left.shape[-1]
    if depth != right.shape[-2]:
        raise ShapeError(f"{mismatch}: the inner sizes are {depth} and {right.shape[-2]}")
    try:
        batch = layout.broadcast_shapes(name, left.shape[:-2], right.shape[:-2])
    except ShapeError:
        raise ShapeError(f"{mismatch}: their batch dimensions do not broadcast") from None
    check_size(name, batch + rows + columns)
    result = layout.contiguous(batch + rows + columns)
    # Against a single matrix, the batch is one tall matrix, so that the other is packed once.
    if len(right.shape) == 2 and (tall := left.reshape((prod(left.shape[:-1]), depth))):
        return _Batches(tall, right, result)
    return _Batches(
        left.broadcast(batch + left.shape[-2:]), right.broadcast(batch + right.shape[-2:]), result
    )


def _viewed(x: Tensor, target: Layout) -> Tensor:
    return x if x._access.layout == target else primitives.view(x, target)


def _product(name: str, left: Tensor, right: Tensor) -> Tensor:
    """The matrix product, left in float32 if the operands are halves."""
    dtype = arguments.alike(name, left, right)
    if dtype is dtypes.bool:
        raise DTypeError(f"{name}: not defined for bool: got {describe(left, right)}")
    if dtype.is_complex:
        (a, b), (c, d) = [(complexes.real(z), complexes.imag(z)) for z in (left, right)]
        product = partial(_product, name)
        return primitives.from_parts(product(a, c) - product(b, d), product(a, d) + product(b, c))
    batches = _batches(name, left._access.layout, right._access.layout)
    return _viewed(
        primitives.contract(_viewed(left, batches.left), _viewed(right, batches.right)), batches.result
    )


def _multiply(name: str, left: Tensor, right: Tensor, out: Tensor | None) -> Tensor:
    result = primitives.cast(_product(name, left, right), left.dtype)
    return result if out is None else store_exactly(name, out, result, left, right)


def _check_ranks(name: str, left: Tensor, right: Tensor, *ranks: int) -> None:
    if (len(layout_of(name, left).shape), len(layout_of(name, right).shape)) != ranks:
        raise ShapeError(
            f"{name}: expected {ranks[0]} and {ranks[1]} dimensions, but got {describe(left, right)}"
        )


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of vectors, matrices or batches of matrices, whose batch dimensions broadcast."""
    return _multiply("matmul", input, other, out)


def matmul_operator(input: Tensor, other: Tensor) -> Tensor:
    """`matmul`, for which the other operand may be a NumPy array."""
    return matmul(input, other if isinstance(other, TensorBase) else primitives.as_operand("matmul", other))


def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of two matrices."""
    _check_ranks("mm", input, mat2, 2, 2)
    return _multiply("mm", input, mat2, out)


def bmm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The products of two equally long batches of matrices."""
    _check_ranks("bmm", input, mat2, 3, 3)
    if len(input) != len(mat2):
        raise ShapeError(f"bmm: the batches differ in length: got {describe(input, mat2)}")
    return _multiply("bmm", input, mat2, out)


def mv(input: Tensor, vec: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of a matrix and a vector."""
    _check_ranks("mv", input, vec, 2, 1)
    return _multiply("mv", input, vec, out)


def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inner product of two vectors."""
    _check_ranks("dot", input, tensor, 1, 1)
    return _multiply("dot", input, tensor, out)


def outer(input: Tensor, vec2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The matrix of the products of each element of one vector with each of another."""
    _check_ranks("outer", input, vec2, 1, 1)
    arguments.same_device("outer", input, vec2)
    result = elementwise(ops.MUL, input.unsqueeze(1), vec2, name="outer")
    return writes.store_out("outer", out, result, (), (input, vec2))


def _check_addend(name: str, addend: Tensor, product: Tensor) -> None:
    shape = product._access.layout.shape
    if layout.broadcast_shapes(name, addend._access.layout.shape, shape) != shape:
        raise ShapeError(f"{name}: {describe(addend)} does not broadcast to the product's shape {shape}")


def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: complex = 1,
    alpha: complex = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`. With `beta=0`, even a NaN in `input` is ignored."""
    _check_ranks("addmm", mat1, mat2, 2, 2)
    dtype = arguments.alike("addmm", input, mat1, mat2)
    result = _product("addmm", mat1, mat2)
    _check_addend("addmm", input, result)

    def scaled(x: Tensor, role: str, factor: complex) -> Tensor:
        value = arguments.fitting("addmm", arguments.scalar("addmm", role, factor), x.dtype)
        return x if type(value) is int and value == 1 else elementwise(ops.MUL, x, value, dtype=x.dtype)

    result = scaled(result, "alpha", alpha)
    if arguments.scalar("addmm", "beta", beta):
        result = result + scaled(widen(input), "beta", beta)
    if isinstance(out, TensorBase):
        writes.check_inputs("addmm", out, (input,))
    return store_exactly("addmm", out, contiguous_result(result, dtype), mat1, mat2)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`, for a weight of shape (outputs, inputs)."""
    shape, weights = layout_of("linear", input).shape, layout_of("linear", weight).shape
    if len(weights) not in (1, 2) or shape[-1:] != weights[-1:]:
        raise ShapeError(f"linear: an input of shape {shape} does not fit a weight of shape {weights}")
    arguments.alike("linear", input, weight)
    result = _product("linear", input, weight.t())
    if bias is not None:
        arguments.alike("linear", input, bias)
        _check_addend("linear", bias, result)
        result = result + bias
    return contiguous_result(result, input.dtype)
