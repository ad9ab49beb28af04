"""The tensors that a module registers when they are assigned to it."""

from __future__ import annotations

import copy
from typing import Any, Self, TypeVar

from lazyt._core.recording import thread
from lazyt._ops import arguments, creation
from lazyt._ops.signatures import explained
from lazyt._tensor import Tensor

Kind = TypeVar("Kind", bound=Tensor)


def _alias_as(kind: type[Kind], data: Tensor | None) -> Kind:
    data = creation.empty(0) if data is None else data
    arguments.tensors(kind.__name__, data)
    tensor = object.__new__(kind)
    tensor._storage, tensor._access, tensor._base, tensor._step = data._storage, data._access, data, None
    if thread.trace is not None:
        thread.trace.note(tensor)  # while it has a base, or its storage would count as new
    tensor._base = None
    return tensor


class _Marked(Tensor):
    """A tensor that takes attributes, and keeps them and its class in a copy or a pickle."""

    def __copy__(self) -> Self:
        twin = _rebuilt(type(self), self.detach(), self.requires_grad)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = _rebuilt(type(self), self.detach().clone(), self.requires_grad)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self.detach(), self.requires_grad), vars(self) or None


def _rebuilt(kind: type[Kind], data: Tensor, requires_grad: bool) -> Kind:
    tensor = _alias_as(kind, data)
    tensor.requires_grad = requires_grad
    return tensor


class Parameter(_Marked):
    """A leaf on the memory of `data`, which a module lists among its `parameters()`."""

    __module__ = "lazyt.nn.parameter"

    @explained
    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        return _rebuilt(cls, data, requires_grad)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(_Marked):
    """A module's state that is not trained. Only a `persistent` one is in the `state_dict`."""

    __module__ = "lazyt.nn.parameter"
    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        persistent = arguments.truth(cls.__name__, "persistent", persistent)
        buffer = _alias_as(cls, data)
        buffer.persistent, buffer.requires_grad = persistent, data is not None and data.requires_grad
        return buffer
