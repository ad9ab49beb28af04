"""Products of tensors of any rank: over chosen dimensions, Kronecker's, and the cross product."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any, SupportsIndex

from lazyt._core import primitives
from lazyt._core.primitives import cast, elementwise
from lazyt._core.promotion import check_size
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, views
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.forms import ONE, ZERO, contiguous_result, store, store_exactly, widen
from lazyt._ops.products import matrix_product
from lazyt._ops.ramps import ramp
from lazyt._ops.signatures import explained
from lazyt.ir import layout, ops
from lazyt.ir.errors import ShapeError
from lazyt.ir.layout import Layout, Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["cross", "inner", "kron", "tensordot"]


def _contracted(name: str, a: Tensor, b: Tensor, a_dims: Shape, b_dims: Shape) -> Tensor:
    """The sum of products over pairs of dimensions, each of one size or with one of size 1."""
    dtype = arguments.alike(name, a, b)
    a_free, b_free = ([d for d in range(x.ndim) if d not in dims] for x, dims in ((a, a_dims), (b, b_dims)))
    rows, columns = [a.shape[d] for d in a_free], [b.shape[d] for d in b_free]
    depth = [b.shape[j] if a.shape[i] == 1 else a.shape[i] for i, j in zip(a_dims, b_dims, strict=True)]
    check_size(name, (*rows, *columns))
    left = a.permute([*a_free, *a_dims]).expand([*rows, *depth]).reshape(prod(rows), prod(depth))
    right = b.permute([*b_dims, *b_free]).expand([*depth, *columns]).reshape(prod(depth), prod(columns))
    return cast(matrix_product(name, left, right), dtype).view([*rows, *columns])


def _paired_dimensions(a: Tensor, b: Tensor, dims: Any) -> tuple[Shape, Shape]:
    if isinstance(dims, TensorBase):
        given: Any = dims
        dims = given.item() if given.numel() == 1 else given.tolist()
    if not isinstance(dims, list | tuple):
        count = arguments.integer("tensordot", "dims", dims)
        if not 0 <= count <= min(a.ndim, b.ndim):
            raise ShapeError(f"tensordot: cannot contract {count} dimensions of {describe(a, b)}")
        return tuple(range(a.ndim - count, a.ndim)), tuple(range(count))
    if len(dims) != 2:
        raise ValueError(f"tensordot: dims must be a count or two lists, but has {len(dims)} entries")
    first, second = [
        arguments.dimensions("tensordot", each, x.shape) for each, x in zip(dims, (a, b), strict=True)
    ]
    if len(first) != len(second):
        raise ShapeError(
            f"tensordot: the dimensions {first} and {second} of {describe(a, b)} differ in number"
        )
    return first, second


@explained
def tensordot(a: Tensor, b: Tensor, dims: Any = 2, out: Tensor | None = None) -> Tensor:
    """The sum of products over `a`'s last and `b`'s first `dims` dimensions, or over two lists of them."""
    arguments.tensors("tensordot", a, b)
    a_dims, b_dims = _paired_dimensions(a, b, dims)
    if any(len({a.shape[i], b.shape[j]} - {1}) > 1 for i, j in zip(a_dims, b_dims, strict=True)):
        raise ShapeError(
            f"tensordot: the dimensions {a_dims} and {b_dims} of {describe(a, b)} differ in size"
        )
    return store_exactly("tensordot", out, _contracted("tensordot", a, b, a_dims, b_dims), a, b)


def inner(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The sum of products over both tensors' last dimensions, or the plain product with a 0-dim tensor."""
    arguments.same_device("inner", input, other)
    if not input.ndim or not other.ndim:
        return store("inner", out, input * other, aligned=(input, other))
    if input.shape[-1] != other.shape[-1]:
        raise ShapeError(f"inner: the last dimensions of {describe(input, other)} differ")
    result = _contracted("inner", input, other, (input.ndim - 1,), (other.ndim - 1,))
    return store_exactly("inner", out, result, input, other)


def kron(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The Kronecker product: each element of `input` becomes a block, which is its product with `other`."""
    arguments.same_device("kron", input, other)
    rank = max(input.ndim, other.ndim)
    coarse, fine = [x._access.layout.broadcast((*[1] * (rank - x.ndim), *x.shape)) for x in (input, other)]
    shape = tuple([blocks * size for blocks, size in zip(coarse.shape, fine.shape, strict=True)])
    check_size("kron", shape)
    split = sum(zip(coarse.shape, fine.shape, strict=True), ())
    left = primitives.view(
        input, Layout(split, sum([(step, 0) for step in coarse.strides], ()), coarse.offset)
    )
    right = primitives.view(other, Layout(split, sum([(0, step) for step in fine.strides], ()), fine.offset))
    blocks = elementwise(ops.MUL, left, right, name="kron")
    result = primitives.view(contiguous_result(blocks, blocks.dtype), layout.contiguous(shape))
    return store("kron", out, result, input, other)


def cross(
    input: Tensor, other: Tensor, dim: SupportsIndex | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The cross products of the 3-vectors along `dim`, which is the first of size 3 by default."""
    shape, dtype = layout_of("cross", input).shape, arguments.alike("cross", input, other)
    dim = (shape.index(3) if 3 in shape else 0) if dim is None else arguments.dimension("cross", dim, shape)
    if not shape or other.ndim != len(shape) or not shape[dim] == other.shape[dim] == 3:
        raise ShapeError(
            f"cross: expected equal ranks and 3-vectors along dimension {dim}: got {describe(input, other)}"
        )
    arguments.not_bool("cross", input, other)
    layout.broadcast_shapes("cross", shape, other._access.layout.shape)
    a, b = [[widen(views.part(x, dim, axis, 1)) for axis in range(3)] for x in (input, other)]
    x, y, z = [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    # Selecting the components, unlike joining them, is one kernel that fuses with its readers.
    axes = ramp(3, len(shape) - dim - 1, input.device)
    result = elementwise(ops.WHERE, axes == ZERO, x, elementwise(ops.WHERE, axes == ONE, y, z))
    return store_exactly("cross", out, contiguous_result(result, dtype), input, other)
