"""The lookup of vectors in a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from lazyt._core import primitives, tape
from lazyt._ops import arguments
from lazyt._ops.forms import ZERO
from lazyt._ops.gathers import slices_at
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["embedding"]


def check_table(name: str, weight: Tensor) -> int:
    """The number of rows of `weight`, which must be a matrix."""
    shape = arguments.layout_of(name, weight).shape
    if len(shape) != 2:
        raise ShapeError(f"{name}: the weight must be a matrix, but got {arguments.describe(weight)}")
    return shape[0]


def _corrected(g: Tensor, indices: Tensor, rows: int, padding: int | None, by_frequency: bool) -> Tensor:
    if by_frequency:
        flat = indices.flatten()
        counts = flat.new_zeros(rows).index_add(0, flat, flat.new_ones(flat.shape))
        g = g / counts.index_select(0, flat).view(*indices.shape, 1)
    return g if padding is None else g.where((indices != padding).unsqueeze(-1), ZERO)


@tape.derivative(vectors=_corrected)
def _embedding(
    vectors: Tensor, indices: Tensor, rows: int, padding: int | None, by_frequency: bool
) -> Tensor:
    return primitives.copy(vectors)


class Learning(NamedTuple):
    """The arguments of a lookup that matter to the table's gradient only."""

    padding: int | None  # the row that gets none
    by_frequency: bool
    is_sparse: bool

    def check(self, name: str, weight: Tensor) -> None:
        arguments.switch(name, "scale_grad_by_freq", self.by_frequency)
        if arguments.switch(name, "sparse", self.is_sparse) and tape.is_recording(weight):
            raise NotImplementedError(f"{name}: there are no sparse gradients: pass sparse=False")

    def of(self, vectors: Tensor, indices: Tensor, rows: int) -> Tensor:
        """The `vectors` that were read at `indices` of a table of so many `rows`."""
        if (self.padding is None and not self.by_frequency) or not tape.is_recording(vectors):
            return vectors
        return _embedding(vectors, indices, rows, self.padding, self.by_frequency)


def embedding(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` at `indices`. The other arguments matter to gradients only."""
    rows, padding = (
        check_table("embedding", weight),
        arguments.integer("embedding", "padding_idx", padding_idx),
    )
    learning = Learning(padding if padding >= 0 else None, scale_grad_by_freq, sparse)
    learning.check("embedding", weight)
    return learning.of(slices_at("embedding", weight, 0, indices, IndexError).read(), indices, rows)
