"""Matrices built around their diagonals, and the positions of their triangles."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import TYPE_CHECKING, SupportsIndex, Unpack

from lazyt._core import primitives, scans, writes
from lazyt._core.primitives import cast, elementwise, iota
from lazyt._core.promotion import default_float
from lazyt._ops import arguments, forms, joining, splitting, views
from lazyt._ops.arguments import describe, integer, layout_of
from lazyt._ops.creation import Options, chosen_device, chosen_dtype
from lazyt._ops.forms import ONE, ZERO
from lazyt._ops.places import rearranged
from lazyt._ops.repeating import owners
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.device import Device
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError, ShapeError
from lazyt.ir.layout import Layout

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["block_diag", "diag", "diag_embed", "diagflat", "tril_indices", "triu_indices"]


def _zeros(name: str, shape: Sequence[int], dtype: DType, device: Device) -> Tensor:
    return primitives.full(layout.contiguous(tuple(shape)), ZERO, dtype, device, name)


def diag_embed(
    input: Tensor, offset: SupportsIndex = 0, dim1: SupportsIndex = -2, dim2: SupportsIndex = -1
) -> Tensor:
    """Zeros with the last dimension of `input` on a diagonal of the new dimensions `dim1` and `dim2`."""
    name = "diag_embed"
    _, length = views.along(name, input, -1, IndexError)
    shape, side = list(input.shape[:-1]), length + abs(integer(name, "offset", offset))
    dims = [arguments.dimension(name, dim, tuple(input.shape), added=1) for dim in (dim1, dim2)]
    if dims[0] == dims[1]:
        raise ShapeError(f"{name}: dim1 and dim2 are both dimension {dims[0]}, for {describe(input)}")
    for dim in sorted(dims):
        shape.insert(dim, side)
    result = _zeros(name, shape, input.dtype, input.device)
    return joining.assembled(name, result, [(views.diagonal(result, offset, *dims), input)])


@explained
def diagflat(input: Tensor, offset: SupportsIndex = 0) -> Tensor:
    """A matrix of zeros with all elements of `input` on a diagonal."""
    arguments.tensors("diagflat", input)
    return diag_embed(views.flatten(input), offset)


def diag(input: Tensor, diagonal: SupportsIndex = 0, *, out: Tensor | None = None) -> Tensor:
    """A matrix with a vector on its diagonal, or a copy of a matrix's diagonal."""
    if len(layout_of("diag", input).shape) not in (1, 2):
        raise ShapeError(f"diag: expected a vector or a matrix, but got {describe(input)}")
    shift = integer("diag", "diagonal", diagonal)
    result = diag_embed(input, shift) if input.ndim == 1 else primitives.copy(views.diagonal(input, shift))
    return forms.store("diag", out, result, input)


def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix of zeros with the matrices one after another along its diagonal. A vector is a row."""
    name = "block_diag"
    if not tensors:
        return _zeros(name, (1, 0), default_float(), arguments.device(name, None))
    device = arguments.same_device(name, *tensors)
    if any(each.ndim > 2 for each in tensors):
        raise ShapeError(f"{name}: expected at most 2 dimensions, but got {describe(*tensors)}")
    heights, widths = zip(*[(1, 1, *each.shape)[-2:] for each in tensors], strict=True)
    dtype = reduce(dtypes.promote, [each.dtype for each in tensors])
    result = _zeros(name, (sum(heights), sum(widths)), dtype, device)
    bands = zip(splitting.split(result, heights), accumulate(widths, initial=0), widths, strict=False)
    blocks = [views.part(band, 1, start, width) for band, start, width in bands]
    return joining.assembled(name, result, list(zip(blocks, tensors, strict=True)))


def fill_diagonal_(input: Tensor, fill_value: complex, wrap: bool = False) -> Tensor:
    """Overwrite the main diagonal. With `wrap`, it starts again in a tall matrix, after skipping a row."""
    name = "fill_diagonal_"
    shape, strides, offset = layout_of(name, input)
    if len(shape) < 2 or (len(shape) > 2 and len(set(shape)) > 1):
        raise ShapeError(f"{name}: expected a matrix, or equal dimensions, but got {describe(input)}")
    value = arguments.fitting(name, arguments.scalar(name, "fill_value", fill_value), input.dtype)
    writes.check_destination(name, input)
    period = shape[1] + 1
    laps, rest = divmod(shape[0], period) if arguments.flag(name, "wrap", wrap) else (0, min(shape))
    lap, step = period * strides[0], sum(strides)
    for region in (
        Layout((laps, shape[1]), (lap, step), offset),
        Layout((rest,), (step,), offset + laps * lap),
    ):
        writes.fill(name, primitives.view(input, region), value)
    return input


def _lower_count(rows: int, columns: int, offset: int) -> int:
    """How many elements lie on and below a diagonal: a triangle without its corners outside the matrix."""
    a, b, c, d = (max(side, 0) for side in (rows + offset, offset, rows + offset - columns, offset - columns))
    return (a * (a + 1) - b * (b + 1) - c * (c + 1) + d * (d + 1)) // 2


def _triangle_indices(
    name: str, row: SupportsIndex, col: SupportsIndex, offset: SupportsIndex, options: Options
) -> Tensor:
    dtype, device = chosen_dtype(name, options, dtypes.int64), chosen_device(name, options)
    if dtype not in (dtypes.int64, dtypes.int32):
        raise DTypeError(f"{name}: dtype must be int64 or int32, not {dtype.name}")
    (rows,), (columns,) = (arguments.sizes(name, integer(name, "a size", size)) for size in (row, col))
    shift = max(-rows - 1, min(integer(name, "offset", offset), columns + 1))
    is_lower = name == "tril_indices"
    count = (
        _lower_count(rows, columns, shift)
        if is_lower
        else rows * columns - _lower_count(rows, columns, shift - 1)
    )
    if not count:
        return _zeros(name, (2, 0), dtype, device)
    # Only rows that hold elements take part, so the work follows the result's size.
    top, bottom = (max(-shift, 0), rows) if is_lower else (0, min(rows, columns - shift))
    crossings = iota(bottom - top, device) + (top + shift)
    if is_lower:
        stops = elementwise(ops.MINIMUM, crossings + ONE, columns)
        lengths = stops
    else:
        stops = forms.as_dtype(name, columns, dtypes.int64, device)
        lengths = stops - elementwise(ops.MAXIMUM, crossings, ZERO)
    ends = scans.scan(ops.CUMSUM, lengths, 0)
    owner = owners(ends, count)
    column = iota(count, device) + rearranged(stops - ends, {0: owner}, layout.contiguous((count,)))
    return joining.stack([cast(owner + top, dtype), cast(column, dtype)])


@explained
def tril_indices(
    row: SupportsIndex, col: SupportsIndex, offset: SupportsIndex = 0, **options: Unpack[Options]
) -> Tensor:
    """The rows and the columns of the elements that `tril` keeps, as a matrix of two rows."""
    return _triangle_indices("tril_indices", row, col, offset, options)


@explained
def triu_indices(
    row: SupportsIndex, col: SupportsIndex, offset: SupportsIndex = 0, **options: Unpack[Options]
) -> Tensor:
    """The rows and the columns of the elements that `triu` keeps, as a matrix of two rows."""
    return _triangle_indices("triu_indices", row, col, offset, options)
