"""What `jit` takes for granted about a module, kept so that a replay checks it in one short call."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any, TypeVar

from lazyt._core import state
from lazyt._core.recording import thread

Member = TypeVar("Member")


class Standing:
    """It refers to no tensor, so a guard keeps none alive."""

    __slots__ = ("birth", "changes", "hooks", "training")

    def __init__(self) -> None:
        self.training, self.changes = True, 0
        self.hooks: dict[object, Any] = {}  # those of a call and its backward pass
        self.birth = None if thread.trace is None else weakref.ref(thread.trace)

    def __call__(self) -> object:
        return self.training, self.changes, *self.hooks

    def guard(self) -> None:
        if self._is_captured():
            state.guard(self)

    def set_training(self, mode: bool) -> None:
        self.guard()
        if mode != self.training and self._is_captured():
            state.change(self, lambda: setattr(self, "training", mode))
        else:
            self.training = mode

    def _is_captured(self) -> bool:
        """A module that the traced function makes is not the one that a later call would make."""
        trace = thread.trace
        return trace is not None and (self.birth is None or self.birth() is not trace)


class Registry(dict[str, Member]):
    """A module's members of one kind. It counts its changes, since programs also edit it directly."""

    __slots__ = ("_standing",)

    def __init__(self, standing: Standing) -> None:
        self._standing = standing

    def __setitem__(self, name: str, member: Member) -> None:
        if name not in self or self[name] is not member:  # `module.buffer += 1` changes no member
            self._standing.changes += 1
            super().__setitem__(name, member)

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        self._standing.changes += 1

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    def pop(self, name: str, *default: Any) -> Any:
        self._standing.changes += name in self
        return super().pop(name, *default)

    def popitem(self) -> tuple[str, Member]:
        self._standing.changes += 1
        return super().popitem()

    def clear(self) -> None:
        self._standing.changes += 1
        super().clear()

    def update(self, *others: Any, **named: Member) -> None:
        for name, member in dict(*others, **named).items():
            self[name] = member

    def replace(self, members: Iterable[tuple[str, Member]]) -> None:
        kept = list(members)
        self.clear()
        self.update(kept)
