"""The derivatives of pooling. Each element of the input asks the few windows that may cover it.

That is a map, where handing out each window's gradient would be an indexed write, which runs serially.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

from lazyt._core import primitives
from lazyt._core.primitives import elementwise
from lazyt._core.tape import derivative
from lazyt._ops.forms import ZERO, conform, widen
from lazyt._ops.nn.images import masked, picked
from lazyt.ir import layout, ops
from lazyt.ir.graph import Access, literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

_NO_INDEX = literal(-1)


class Cover(NamedTuple):
    """Along one dimension, the windows that may reach over each position of the input.

    The tensors broadcast to (*depths, *lengths), in which a depth counts the windows of one position.
    """

    positions: Tensor
    windows: Tensor
    is_real: Tensor  # whether the position lies between that window's ends


def _of_maxima(g: Tensor, like: Access, indices: Tensor, covers: Sequence[Cover]) -> Tensor:
    rank, target = len(covers), layout.preserved(like.layout)
    g = conform(g, indices._access.layout, g.dtype)  # so that both are read at the same offsets
    steps, strides = layout.contiguous(target.shape[-rank:]).strides, indices.stride()[-rank:]
    offsets = reduce(
        operator.add, [each.windows * stride for each, stride in zip(covers, strides, strict=True)]
    )
    positions = reduce(
        operator.add, [each.positions * step for each, step in zip(covers, steps, strict=True)]
    )
    is_real = reduce(operator.and_, [each.is_real for each in covers])
    positions = primitives.cast(elementwise(ops.WHERE, is_real, positions, _NO_INDEX), indices.dtype)
    terms = []
    for corner in itertools.product(*map(range, offsets.shape[:rank])):
        is_chosen = picked(indices, rank, offsets[corner], target) == positions[corner]
        terms.append(masked(widen(picked(g, rank, offsets[corner], target)), is_chosen, ZERO))
    return reduce(operator.add, terms)


@derivative(input=_of_maxima)
def as_maxima(input: Tensor, values: Tensor, indices: Tensor, covers: Sequence[Cover]) -> Tensor:
    """The `values`, which lie at the `indices` of each channel of `input`."""
    return primitives.copy(values)


def _of_sums(g: Tensor, like: Access, covers: Sequence[Cover]) -> Tensor:
    """One dimension at a time. The last has the dearest gathers, and goes while there are few elements."""
    order = layout.preserved(like.layout).memory_order()
    for dim in reversed(range(g.ndim - len(covers), g.ndim)):
        shape, strides, offset = g._access.layout
        target = layout.dense((*shape[:dim], *like.layout.shape[dim:]), order)
        origins = primitives.view(
            g, layout.Layout(target.shape, (*strides[:dim], 0, *strides[dim + 1 :]), offset)
        )
        _, windows, is_real = covers[dim - g.ndim]
        tables = [
            each.view(len(each), -1, *[1] * (g.ndim - 1 - dim)) for each in (windows * strides[dim], is_real)
        ]
        terms = [
            masked(primitives.gather(origins, offsets.expand(target.shape), target), is_kept, ZERO)
            for offsets, is_kept in zip(*tables, strict=True)
        ]
        g = reduce(operator.add, terms)
    return g


@derivative(input=_of_sums)
def as_sums(input: Tensor, values: Tensor, covers: Sequence[Cover]) -> Tensor:
    """The `values`, which are the sums of the windows of `input`."""
    return primitives.copy(values)
