"""Cuts a tensor into several views along one dimension."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, SupportsIndex

from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments
from lazyt._ops.arguments import MAX_PARTS, Ints, at_most, describe, integer, integers, layout_of, shown
from lazyt._ops.views import along, part, select
from lazyt.ir import dtypes
from lazyt.ir.errors import ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "chunk",
    "dsplit",
    "hsplit",
    "split",
    "split_with_sizes",
    "tensor_split",
    "unbind",
    "unsafe_chunk",
    "unsafe_split",
    "unsafe_split_with_sizes",
    "vsplit",
]


def unbind(input: Tensor, dim: SupportsIndex = 0) -> tuple[Tensor, ...]:
    """A view of every position along `dim`."""
    dim, size = along("unbind", input, dim, IndexError)
    at_most("unbind", size, "parts", MAX_PARTS)
    return tuple([select(input, dim, index) for index in range(size)])


def split(tensor: Tensor, split_size_or_sections: Ints, dim: SupportsIndex = 0) -> tuple[Tensor, ...]:
    """Views along `dim` of the given lengths, or of one length with a shorter rest."""
    dim, size = along("split", tensor, dim)
    if isinstance(split_size_or_sections, tuple | list):
        lengths = integers("split", "a length", split_size_or_sections)
    elif (each := integer("split", "the length", split_size_or_sections)) > 0:
        at_most("split", -(-size // each), "parts", MAX_PARTS)
        lengths = tuple([min(each, size - start) for start in range(0, size or 1, each)])
    else:
        lengths = (each,)
    if sum(lengths) != size or min(lengths, default=0) < 0:
        raise ShapeError(
            f"split: the lengths {shown(lengths)} do not make up dimension {dim} of {describe(tensor)}"
        )
    parts, start = [], 0
    for length in lengths:
        parts.append(part(tensor, dim, start, length))
        start += length
    return tuple(parts)


def split_method(input: Tensor, split_size: Ints, dim: SupportsIndex = 0) -> tuple[Tensor, ...]:
    """Views along `dim` of the given lengths, or of one length with a shorter rest."""
    return split(input, split_size, dim)


def chunk(input: Tensor, chunks: SupportsIndex, dim: SupportsIndex = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views along `dim`, of one length but for the last."""
    dim, size = along("chunk", input, dim)
    chunks = integer("chunk", "chunks", chunks)
    if chunks <= 0:
        raise ShapeError(f"chunk: cannot cut {describe(input)} into {chunks} chunks")
    length = -(-size // chunks)
    at_most("chunk", -(-size // length) if size else chunks, "parts", MAX_PARTS)
    return split(input, length or [0] * chunks, dim)


def split_with_sizes(
    input: Tensor, split_sizes: Sequence[SupportsIndex], dim: SupportsIndex = 0
) -> tuple[Tensor, ...]:
    """Views along `dim` of the given lengths."""
    if not isinstance(split_sizes, tuple | list):
        raise TypeError(
            f"split_with_sizes: expected a list of lengths, but got {arguments.type_name(split_sizes)}"
        )
    return split(input, split_sizes, dim)


# These differ only in the checks that PyTorch's autograd makes.
unsafe_chunk = chunk
unsafe_split = split_method
unsafe_split_with_sizes = split_with_sizes


def _cut(name: str, input: Tensor, cuts: Ints, dim: SupportsIndex) -> tuple[Tensor, ...]:
    dim, size = along(name, input, dim)
    edges: Sequence[int]
    if isinstance(cuts, tuple | list):
        edges = (0, *integers(name, "an index", cuts), size)
    elif (count := integer(name, "the number of sections", cuts)) > 0:
        at_most(name, count, "parts", MAX_PARTS)
        edges = [k * (size // count) + min(k, size % count) for k in range(count + 1)]
    else:
        raise ShapeError(f"{name}: cannot cut {describe(input)} into {count} sections")
    spans = [range(size)[start:end] for start, end in pairwise(edges)]
    return tuple([part(input, dim, span.start, len(span)) for span in spans])


def _given(name: str, *choices: Ints | None) -> Ints:
    found = [each for each in choices if each is not None]
    if len(found) != 1:
        raise TypeError(f"{name}: give either a number of sections or indices")
    return found[0]


def tensor_split(
    input: Tensor,
    indices_or_sections: Ints | None = None,
    dim: SupportsIndex = 0,
    *,
    sections: SupportsIndex | None = None,
    indices: Ints | None = None,
) -> tuple[Tensor, ...]:
    """Views along `dim`: a number of nearly equal sections, or those between the given indices."""
    cuts: Any = _given("tensor_split", indices_or_sections, sections, indices)
    if isinstance(cuts, TensorBase):
        if cuts.dtype is not dtypes.int64 or cuts.ndim > 1:
            raise ShapeError(f"tensor_split: expected an int64 number or vector, but got {describe(cuts)}")
        at_most("tensor_split", cuts.numel() + 1, "parts", MAX_PARTS)
        cuts = cuts.tolist()  # type: ignore[attr-defined]
    return _cut("tensor_split", input, cuts, dim)


def _cut_evenly(name: str, input: Tensor, dim: int, *choices: Ints | None) -> tuple[Tensor, ...]:
    cuts, shape = _given(name, *choices), layout_of(name, input).shape
    rank = {"hsplit": 1, "vsplit": 2, "dsplit": 3}[name]
    if len(shape) < rank:
        raise ShapeError(f"{name}: expected at least {rank} dimensions, but got {describe(input)}")
    dim = min(dim, len(shape) - 1)
    parts = _cut(name, input, cuts, dim)
    if not isinstance(cuts, tuple | list) and shape[dim] % len(parts):
        raise ShapeError(f"{name}: dimension {dim} of {describe(input)} has no {len(parts)} equal sections")
    return parts


def hsplit(input: Tensor, sections: Ints | None = None, *, indices: Ints | None = None) -> tuple[Tensor, ...]:
    """`tensor_split` of the columns, or of a vector's elements. Sections must be equal."""
    return _cut_evenly("hsplit", input, 1, sections, indices)


def vsplit(input: Tensor, sections: Ints | None = None, *, indices: Ints | None = None) -> tuple[Tensor, ...]:
    """`tensor_split` of the rows. Sections must be equal."""
    return _cut_evenly("vsplit", input, 0, sections, indices)


def dsplit(input: Tensor, sections: Ints | None = None, *, indices: Ints | None = None) -> tuple[Tensor, ...]:
    """`tensor_split` of the third dimension. Sections must be equal."""
    return _cut_evenly("dsplit", input, 2, sections, indices)
