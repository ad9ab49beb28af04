"""Whether lazyt's results are PyTorch's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch.testing._comparison import default_tolerances

import lazyt
from conformance.operands import Operands, short_name, to_torch

Aspect = Literal["type", "shape", "dtype", "device", "values", "strides", "aliasing", "history"]


@dataclass(frozen=True)
class Tolerance:
    """What an OpInfo declares. It can widen torch.testing's default, and only for inexact dtypes."""

    relative: float = 0
    absolute: float = 0


@dataclass(frozen=True)
class Mismatch:
    place: str
    aspect: Aspect
    text: str

    def __str__(self) -> str:
        return f"{self.aspect} of {self.place}: {self.text}"


@dataclass(frozen=True)
class Comparison:
    """Compares what one call left behind."""

    operands: Operands
    tolerance: Tolerance
    layouts: bool

    def of_inputs(self) -> Iterator[Mismatch]:
        """Whole storages too, to see a write that strays outside its view."""
        for number, (theirs, ours) in enumerate(self.operands.tensors.values()):
            yield from self._of_tensors(f"input {number}", ours, theirs)
        for number, (theirs, ours) in enumerate(self.operands.storages.values()):
            yield from self._of_tensors(f"input storage {number}", ours, theirs)

    def of_results(self, ours: Any, theirs: Any, place: str = "result") -> Iterator[Mismatch]:
        if _kind(ours) != _kind(theirs):
            yield Mismatch(place, "type", f"{_kind(ours)}, not {_kind(theirs)}")
        elif isinstance(theirs, list | tuple):
            for number, pair in enumerate(zip(ours, theirs, strict=True)):
                yield from self.of_results(*pair, f"{place}[{number}]")
        elif isinstance(theirs, torch.Tensor) and isinstance(ours, lazyt.Tensor):
            yield from self._of_tensors(place, ours, theirs)
            if self.layouts:
                yield from self._of_layouts(place, ours, theirs)
        elif isinstance(theirs, torch.Tensor):
            yield Mismatch(place, "type", "a tensor of PyTorch's")
        elif repr(ours) != repr(theirs):  # which holds for NaN too
            yield Mismatch(place, "values", f"{ours!r}, not {theirs!r}")

    def _of_tensors(self, place: str, ours: lazyt.Tensor, theirs: torch.Tensor) -> Iterator[Mismatch]:
        if tuple(ours.shape) != tuple(theirs.shape):
            yield Mismatch(place, "shape", f"{tuple(ours.shape)}, not {tuple(theirs.shape)}")
        elif short_name(ours.dtype) != short_name(theirs.dtype):
            yield Mismatch(place, "dtype", f"{short_name(ours.dtype)}, not {short_name(theirs.dtype)}")
        elif ours.device.type != self.operands.device:
            yield Mismatch(place, "device", f"{ours.device}, not {self.operands.device}")
        else:
            yield from self._of_values(place, to_torch(ours), theirs.detach())

    def _of_values(self, place: str, ours: torch.Tensor, theirs: torch.Tensor) -> Iterator[Mismatch]:
        rtol, atol = default_tolerances(theirs)
        if theirs.is_floating_point() or theirs.is_complex():
            rtol, atol = max(rtol, self.tolerance.relative), max(atol, self.tolerance.absolute)
        try:
            torch.testing.assert_close(ours, theirs, rtol=rtol, atol=atol, equal_nan=True)
        except AssertionError as error:
            yield Mismatch(place, "values", "; ".join(str(error).splitlines()[2:]))

    def _of_layouts(self, place: str, ours: lazyt.Tensor, theirs: torch.Tensor) -> Iterator[Mismatch]:
        if theirs.numel() == 0:
            return
        if _walked_strides(ours) != _walked_strides(theirs):
            yield Mismatch(place, "strides", f"{ours.stride()}, not {theirs.stride()}")
        for their_input, our_input in self.operands.storages.values():
            is_view = theirs.untyped_storage() is their_input.untyped_storage()
            if (ours._storage is our_input._storage) != is_view:
                yield Mismatch(place, "aliasing", "a copy, not a view" if is_view else "a view, not a copy")


def _kind(value: object) -> str:
    if isinstance(value, torch.Tensor | lazyt.Tensor):
        return "a tensor"
    if isinstance(value, list | tuple):
        fields = getattr(value, "__match_args__", ())  # of named tuples, in both libraries
        return f"a sequence of {', '.join(fields) or len(value)}"
    return type(value).__name__


def _walked_strides(tensor: torch.Tensor | lazyt.Tensor) -> list[int]:
    """No element's place depends on the stride of a dimension of size 1."""
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
