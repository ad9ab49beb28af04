"""Functions of pairs of vectors: similarity, distance and bilinear forms."""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsIndex

from lazyt._core import primitives
from lazyt._core.primitives import cast, elementwise
from lazyt._core.promotion import check_size, default_float
from lazyt._ops import arguments, distances
from lazyt._ops.arguments import describe, layout_of
from lazyt._ops.folds import checked_fold
from lazyt._ops.forms import ONE, contiguous_result, widen
from lazyt._ops.products import matrix_product
from lazyt._ops.signatures import explained
from lazyt._ops.statistics import guarded, vector_norm
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.device import Device
from lazyt.ir.errors import DTypeError, LazytError, ShapeError
from lazyt.ir.graph import literal
from lazyt.ir.layout import Layout

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["bilinear", "cosine_similarity", "pairwise_distance", "pdist"]


@explained
def cosine_similarity(x1: Tensor, x2: Tensor, dim: SupportsIndex = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between the vectors along `dim`. A length counts as at least `eps`."""
    name = "cosine_similarity"
    arguments.same_device(name, x1, x2)
    dtype = primitives.result_type(x1, x2)
    if not dtype.is_floating_point:
        raise DTypeError(f"{name}: expected a floating-point dtype, but got {describe(x1, x2)}")
    if not (eps := float(arguments.number(name, "eps", eps))) >= 0:
        raise LazytError(f"{name}: eps must be at least 0, not {eps}")
    shape = layout.broadcast_shapes(name, x1._access.layout.shape, x2._access.layout.shape)
    dim = arguments.dimension(name, dim, shape)

    def direction(x: Tensor) -> Tensor:
        # Broadcast along `dim` alone, so that each length is computed once.
        own = (*[1] * (len(shape) - x.ndim), *x.shape)
        x = cast(x, dtypes.widened(dtype)).expand([*own[:dim], *shape[dim : dim + 1], *own[dim + 1 :]])
        length = vector_norm(checked_fold(name, x, dim, True, {}), x, 2)
        return x / guarded(length, eps)

    return cast((direction(x1) * direction(x2)).sum(dim), dtype)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dimension."""
    name = "pairwise_distance"
    gaps, dtype = distances.difference(name, x1, x2)
    arguments.real_valued(name, gaps)
    gaps = gaps + float(arguments.number(name, "eps", eps))
    result = vector_norm(
        checked_fold(name, gaps, -1, keepdim, {}), widen(gaps), arguments.number(name, "p", p)
    )
    return cast(result, dtype if dtype.is_floating_point else default_float())


def _ordered_pairs(count: int, device: Device) -> tuple[Tensor, Tensor]:
    """Each i < j below `count`, in row-major order. Seen from the end, row r starts at r * (r + 1) / 2."""
    pairs = count * (count - 1) // 2
    from_end = (pairs - 1) - primitives.iota(pairs, device)
    row = cast((cast(from_end * literal(8) + ONE, dtypes.float64).sqrt() - ONE) * literal(0.5), dtypes.int64)
    column = from_end - elementwise(ops.QUOTIENT, row * (row + ONE), literal(2))
    return (count - 2) - row, (count - 1) - column


def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm distance between each two rows: the upper triangle of `cdist`, row by row."""
    shape, strides, offset = layout_of("pdist", input)
    if len(shape) != 2:
        raise ShapeError(f"pdist: expected a matrix, but got {describe(input)}")
    arguments.floating("pdist", input)
    p, paired = distances.metric_order("pdist", p), (shape[0] * (shape[0] - 1) // 2, shape[1])
    check_size("pdist", paired)
    origins = primitives.view(input, Layout(paired, (0, strides[1]), offset))
    first, second = [
        primitives.gather(origins, (rows * strides[0]).unsqueeze(1).expand(paired))
        for rows in _ordered_pairs(shape[0], input.device)
    ]
    return distances.lengths("pdist", first - second, p)


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each pair of vectors and each output `k`."""
    operands = (input1, input2, weight) if bias is None else (input1, input2, weight, bias)
    dtype = arguments.alike("bilinear", *operands)
    if (
        weight.ndim != 3
        or input1.shape[:-1] != input2.shape[:-1]
        or input1.shape[-1:] + input2.shape[-1:] != weight.shape[1:]
    ):
        raise ShapeError(
            f"bilinear: the inputs do not fit each other and the weight: got {describe(*operands)}"
        )
    outputs, first, second = weight.shape
    halfway = matrix_product("bilinear", input1, weight.transpose(0, 1).reshape(first, outputs * second))
    terms = halfway.unflatten(-1, (outputs, second)) * input2.unsqueeze(-2)
    result = primitives.reduce(ops.SUM, terms, (terms.ndim - 1,))
    if bias is not None:
        if bias.shape != (outputs,):
            raise ShapeError(f"bilinear: expected a bias of shape ({outputs},), but got {describe(bias)}")
        result = result + bias
    return contiguous_result(result, dtype)
