"""Binary searches, unrolled into maps and gathers so that they fuse with their neighbours."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt._core import primitives
from lazyt._core.primitives import elementwise
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, forms
from lazyt._ops.arguments import describe, flag
from lazyt._ops.forms import ONE, ZERO
from lazyt._ops.logic import where
from lazyt._ops.signatures import explained
from lazyt._ops.sorting import keys_of, order_of, taken
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.errors import DTypeError, LazytError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["bucketize", "isin", "searchsorted"]

_STEP_MULTIPLE = 4  # so that a few kernels serve every length
_COMPARED_ONE_BY_ONE = 64  # `isin` sorts no set that is this small


def search(rows: Tensor, values: Tensor, right: bool) -> Tensor:
    """How many elements of the ascending `rows` are less than each value, or with `right` not greater.

    Both have one dtype, and a single row serves values of any shape. The probes are PyTorch's, so the
    answers agree even for NaN and for rows that are not in order.
    """
    length, target = rows.shape[-1], layout.contiguous(values._access.layout.shape)
    low = primitives.full(target, ZERO, dtypes.int64, rows.device)
    high = primitives.full(target, length, dtypes.int64, rows.device)
    # Once a search has ended, a further step repeats an earlier probe and changes nothing.
    for _ in range(length.bit_length() + -length.bit_length() % _STEP_MULTIPLE):
        middle = elementwise(ops.MINIMUM, (low + high) >> ONE, length - 1)
        probe = taken(rows, middle.reshape(-1)).view(target.shape) if rows.ndim == 1 else taken(rows, middle)
        is_past = probe > values if right else probe >= values
        low, high = where(is_past, low, middle + ONE), where(is_past, middle, high)
    return low


def _promoted(name: str, first: Tensor | float, second: Tensor | float) -> tuple[Tensor, Tensor]:
    """Two operands, of which one may be a number, as tensors of their common dtype."""
    given = [each for each in (first, second) if isinstance(each, TensorBase)]
    if not given:
        raise TypeError(f"{name}: at least one operand must be a lazyt tensor")
    first, second = (
        each if isinstance(each, TensorBase) else arguments.number(name, "an operand", each)
        for each in (first, second)
    )
    device, dtype = arguments.same_device(name, *given), primitives.result_type(first, second)
    return forms.as_dtype(name, first, dtype, device), forms.as_dtype(name, second, dtype, device)


def _sorted_by(name: str, rows: Tensor, sorter: Tensor) -> Tensor:
    arguments.same_device(name, rows, sorter)
    if sorter.dtype is not dtypes.int64:
        raise DTypeError(f"{name}: sorter must be int64, but got {describe(sorter)}")
    if sorter.shape != rows.shape:
        raise ShapeError(f"{name}: sorter, {describe(sorter)}, must have the shape {tuple(rows.shape)}")
    length = rows.shape[-1]
    safe, message = sorter.clamp(0, max(length - 1, 0)), f"{name}: a position in sorter is not below {length}"
    return primitives.checked(taken(rows, safe), (safe != sorter).any(), lambda: LazytError(message))


def _places(
    name: str, sequence: Tensor, input: Tensor | float, out_int32: bool, right: bool, sorter: Tensor | None
) -> Tensor:
    arguments.tensors(name, sequence)
    rows, values = _promoted(name, sequence, input)
    if not rows.ndim or (rows.ndim > 1 and rows.shape[:-1] != values.shape[:-1]):
        raise ShapeError(
            f"{name}: the sequence must be a vector, or agree with the values in all but the last dimension: "
            f"got {describe(rows, values)}"
        )
    arguments.ordered(name, rows)
    dtype = dtypes.int32 if flag(name, "out_int32", out_int32) else dtypes.int64
    if rows.shape[-1] > dtypes.integer_range(dtype)[1]:
        raise DTypeError(f"{name}: the positions in {describe(rows)} do not fit in {dtype.name}")
    found = search(rows if sorter is None else _sorted_by(name, rows, sorter), values, right)
    return forms.contiguous_result(found, dtype)


def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The first place, or with `right` the last, at which each value keeps its row sorted."""
    name = "searchsorted"
    arguments.choice(name, "side", side, None, "left", "right")
    if flag(name, "right", right) and side == "left":
        raise LazytError(f"{name}: side='left' contradicts right=True")
    found = _places(name, sorted_sequence, input, out_int32, right or side == "right", sorter)
    return forms.store_exactly(name, out, found, sorted_sequence, input)


def bucketize(
    input: Tensor | float,
    boundaries: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """How many of the ascending `boundaries` are less than each element, or with `right` not greater."""
    name = "bucketize"
    if len(arguments.layout_of(name, boundaries).shape) != 1:
        raise ShapeError(f"{name}: the boundaries must be a vector, but got {describe(boundaries)}")
    found = _places(name, boundaries, input, out_int32, flag(name, "right", right), None)
    return forms.store_exactly(name, out, found, boundaries, input)


@explained
def isin(
    elements: Tensor | float,
    test_elements: Tensor | float,
    *,
    assume_unique: bool = False,
    invert: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Whether each of `elements` equals one of `test_elements`, or with `invert` none."""
    name = "isin"
    values, members = _promoted(name, elements, test_elements)
    arguments.ordered(name, *[each for each in (elements, test_elements) if isinstance(each, TensorBase)])
    flag(name, "assume_unique", assume_unique)
    members = members.reshape(-1)
    if members.numel() <= _COMPARED_ONE_BY_ONE:
        found = (values.unsqueeze(-1) == members).any(-1)
    else:  # by keys, since a NaN would mislead the search
        ascending = taken(members, order_of(keys_of(members)))
        places = search(keys_of(ascending)[:-1], keys_of(values), right=False)
        found = taken(ascending, places.reshape(-1)).view(values.shape) == values
    result = forms.contiguous_result(~found if flag(name, "invert", invert) else found, dtypes.bool)
    return forms.store_exactly(name, out, result, elements, test_elements)
