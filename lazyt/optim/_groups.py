"""Parameter groups: dicts whose reads and writes `jit` knows about."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from lazyt._core import state
from lazyt._core.recording import thread
from lazyt._core.tensor_base import TensorBase
from lazyt._core.trace import Trace

# The options that a schedule has changed so far in a trace, each with its group's id. A replay checks its
# guards before it runs the schedule, so no guard can vouch for these.
_scheduled: weakref.WeakKeyDictionary[Trace, set[tuple[int, str]]] = weakref.WeakKeyDictionary()


def fingerprint(value: Any) -> object:
    """Compares equal for as long as a replay may take `value` for granted. It reads tensors afresh."""
    if isinstance(value, dict):
        value = dict.values(value)
    elif not isinstance(value, list | tuple):
        if isinstance(value, TensorBase):
            return value._storage
        return value if isinstance(value, int | float | str | None) else _Same(value)
    return [each._storage if isinstance(each, TensorBase) else fingerprint(each) for each in value]


@dataclass(eq=False)
class _Same:
    """Compares by identity, since the `==` of an unknown object need not give a bool."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


@dataclass(frozen=True)
class _Reading:
    """A probe for one option. Equal probes share a guard."""

    identity: int
    key: str
    group: Group = field(compare=False)

    def __call__(self) -> object:
        return fingerprint(dict.get(self.group, self.key))


class Group(dict[str, Any]):
    """Under `jit`, a read guards the replay and an assignment is repeated by it."""

    __slots__ = ()

    def _watch(self, *keys: str) -> None:
        for key in keys:
            if is_scheduled(self, key):
                state.give_up(f"it reads a group's {key!r} as a number after a scheduler's step")
            state.guard(_Reading(id(self), key, self))

    def __getitem__(self, key: str) -> Any:
        if thread.trace is not None:
            self._watch(key)
        return dict.__getitem__(self, key)

    def get(self, key: str, default: Any = None) -> Any:
        self._watch(key)
        return dict.get(self, key, default)

    def __iter__(self) -> Iterator[str]:
        """With this, `**group` and `dict(group)` go through `__getitem__`."""
        return dict.__iter__(self)

    def items(self) -> Any:
        self._watch(*self)
        return dict.items(self)

    def values(self) -> Any:
        self._watch(*self)
        return dict.values(self)

    def __setitem__(self, key: str, value: Any) -> None:
        if thread.trace is None:
            return dict.__setitem__(self, key, value)
        if any(isinstance(each, TensorBase) for each in (value if type(value) in (list, tuple) else [value])):
            state.give_up(f"it sets a group's {key!r} to a tensor")
        return state.repeat(lambda: dict.__setitem__(self, key, value))

    def update(self, *other: Any, **options: Any) -> None:
        for key, value in dict(*other, **options).items():
            self[key] = value

    def setdefault(self, key: str, default: Any = None) -> Any:
        self._watch(key)
        return dict.setdefault(self, key, default)


def is_scheduled(group: dict[str, Any], key: str) -> bool:
    return thread.trace is not None and (id(group), key) in _scheduled.get(thread.trace, ())


def schedule(groups: Sequence[dict[str, Any]], effect: Callable[[], object]) -> None:
    """Run a scheduler's step, now and at every replay."""
    earlier = [dict(dict.items(group)) for group in groups]
    if any(isinstance(value, TensorBase) for options in earlier for value in options.values()):
        state.give_up("it steps a scheduler whose optimiser has a tensor as an option")
    state.repeat(effect)
    if thread.trace is not None:
        _scheduled.setdefault(thread.trace, set()).update(
            (id(group), key)
            for group, options in zip(groups, earlier, strict=True)
            for key, value in dict.items(group)
            if key == "lr" or value is not options.get(key)
        )
