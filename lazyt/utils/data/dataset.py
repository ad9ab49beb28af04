"""Data sets, and the ways to join and to split them."""

from __future__ import annotations

import math
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, runtime_checkable

from lazyt._core.realize import require_tensors
from lazyt._core.sites import user_frame
from lazyt._ops import annotated
from lazyt._ops.arguments import integers, shown
from lazyt._ops.signatures import explained, typed
from lazyt.utils.data.sampler import permutation

if TYPE_CHECKING:
    from lazyt._ops.generators import Generator
    from lazyt._tensor import Tensor

__all__ = [
    "ChainDataset",
    "ConcatDataset",
    "Dataset",
    "IterableDataset",
    "Subset",
    "TensorDataset",
    "random_split",
]
__dir__ = __all__.copy  # not the imports

T_co = TypeVar("T_co", covariant=True)


@runtime_checkable
class Samples(Protocol[T_co]):
    """A `Dataset`, or anything else that gives a sample for a key, such as a list."""

    def __getitem__(self, index: Any, /) -> T_co: ...


class Dataset(Generic[T_co]):
    """Samples by key. A subclass defines `__getitem__` and, for most samplers, `__len__`.

    If it defines `__getitems__`, a loader asks that for the list of a batch's samples.
    """

    def __getitem__(self, index: Any) -> T_co:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __add__(self, other: Dataset[T_co]) -> Dataset[T_co]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[T_co], Iterable[T_co]):
    """A stream of samples. A subclass defines `__iter__`."""

    def __add__(self, other: Dataset[T_co]) -> Dataset[T_co]:
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple["Tensor", ...]]):
    """Sample `i` is row `i` of each tensor."""

    @typed
    def __init__(self, *tensors: Tensor) -> None:
        require_tensors("TensorDataset", tensors)
        if not (tensors and all(tensor.ndim for tensor in tensors)):
            raise IndexError("TensorDataset: expected one or more tensors, each with a dimension of samples")
        if len({tensor.size(0) for tensor in tensors}) > 1:
            shapes = ", ".join(str(tuple(tensor.shape)) for tensor in tensors)
            raise AssertionError(f"TensorDataset: Size mismatch between tensors of the shapes {shapes}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return self.tensors[0].size(0)


class Subset(Dataset[T_co]):
    """The samples of `dataset` at `indices`."""

    @typed
    def __init__(self, dataset: Samples[T_co], indices: Sequence[Any]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> T_co:
        return self.dataset[
            [self.indices[i] for i in index] if isinstance(index, list) else self.indices[index]
        ]

    def __getitems__(self, indices: list[int]) -> list[T_co]:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[index] for index in indices]
        return samples_at(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[T_co]):
    """Several data sets, one after another."""

    @typed
    def __init__(self, datasets: Iterable[Samples[T_co]]) -> None:
        self.datasets: list[Any] = list(datasets)
        if not self.datasets:
            raise AssertionError("ConcatDataset: expected at least one data set")
        if any(isinstance(each, IterableDataset) for each in self.datasets):
            raise AssertionError("ConcatDataset: an IterableDataset has no indices: use ChainDataset")
        for each in self.datasets:
            annotated.require("ConcatDataset", "each data set", each, Sized)
        self.cumulative_sizes = list(accumulate(map(len, self.datasets)))

    @explained
    def __getitem__(self, index: int) -> T_co:
        size = len(self)
        if not -size <= index < size:
            error = ValueError if index < 0 else IndexError
            raise error(f"ConcatDataset: index {index} is out of range for {size} samples")
        index %= size
        part = bisect_right(self.cumulative_sizes, index)
        sample: T_co = self.datasets[part][index - (self.cumulative_sizes[part - 1] if part else 0)]
        return sample

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Several streams, one after another."""

    @typed
    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets: list[Any] = list(datasets)
        if not all(isinstance(each, IterableDataset) for each in self.datasets):
            raise AssertionError("ChainDataset: each part must be an IterableDataset: use ConcatDataset")

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


def samples_at(dataset: Any, indices: Any) -> list[Any]:
    fetch: Callable[[Any], list[Any]] | None = getattr(dataset, "__getitems__", None)
    return fetch(indices) if fetch else [dataset[index] for index in indices]


@typed
def random_split(
    dataset: Samples[T_co], lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[T_co]]:
    """Deal the samples into subsets of these lengths, or of these fractions if they add up to 1."""
    annotated.require("random_split", "dataset", dataset, Sized)
    size = len(dataset)  # type: ignore[arg-type]
    if not all(0 <= length < math.inf for length in lengths):
        raise ValueError(f"random_split: a length must be finite and at least 0, but got {shown(lengths)}")
    if math.isclose(sum(lengths), 1):
        floors = [math.floor(size * fraction) for fraction in lengths]
        each, extra = divmod(size - sum(floors), len(floors))
        lengths = [floor + each + (number < extra) for number, floor in enumerate(floors)]
        if 0 in lengths:
            warnings.warn(f"random_split: a subset is empty: {lengths}", stacklevel=user_frame()[1])
    if sum(lengths) != size:
        raise ValueError(f"random_split: the lengths {list(lengths)} add up to neither 1 nor {size}")
    counts = integers("random_split", "a length", list(lengths))
    order, parts = permutation(size, generator), zip(accumulate(counts), counts, strict=True)
    return [Subset(dataset, order[end - length : end]) for end, length in parts]
