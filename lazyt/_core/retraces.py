"""Why a jitted function was traced again. None of this runs on a call that replays."""

from __future__ import annotations

import inspect
import reprlib
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from lazyt._core.nesting import Outline, put_together
from lazyt._core.sites import SourceLine, line_of, printable, user_frame, user_site
from lazyt._core.tensor_base import Storage, TensorBase

REMEMBERED = 32  # traces
RESTLESS_TRACES, RESTLESS_CALLS = 8, 32  # so many traces in so many calls earn a warning
_LISTED = 3  # changes in a reason

_PLACEMENT = ("offset", "storage size")  # these count only if the function writes to the tensor
_ADVICE = {
    "value": "Pass a number that changes as a tensor, and any other object as the same or an equal one.",
    "shape": "Pad to a few fixed sizes, or call the function without jit, where a new size compiles nothing.",
    "strides": "Pass the tensor with the same layout each time, for instance through .contiguous().",
    "offset": "Pass the whole tensor and a tensor index in place of a view that moves.",
    "kept": "Write state in place, as in self.state.copy_(...), or return it.",
}

Facts = dict[tuple[str, str], Any]  # by an argument's name and a property of it


class Retrace(NamedTuple):
    """One trace of a jitted function."""

    call: int  # counted from 1
    line: SourceLine  # of that call
    reason: str


class _Value(NamedTuple):
    """Compares as a signature does, and prints as the user's value."""

    outline: Outline

    def __str__(self) -> str:
        return printable(reprlib.repr(put_together(self.outline, iter(()))))


class History:
    """A jitted function's latest traces."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._has_warned = function, False
        self.name = printable(getattr(function, "__qualname__", type(function).__name__)).rpartition(">.")[2]
        self.count = 0
        self.traces: deque[Retrace] = deque(maxlen=REMEMBERED)
        self._facts: deque[Facts] = deque(maxlen=REMEMBERED)
        self.loss: str | None = None  # why the last trace was not kept

    def note(
        self, call: int, outline: Outline, tensors: list[TensorBase], settings: dict[str, object]
    ) -> None:
        """Before a trace. `outline` is that of the positional and the keyword arguments."""
        facts = _Describer(self._function, tensors).facts(outline)
        facts |= {("the setting", name): value for name, value in settings.items()}
        reason, cause = self._reason(facts)
        self.count += 1
        self.loss = None
        self._facts.append(facts)
        self.traces.append(Retrace(call, line_of(user_site()), reason))
        is_restless = (
            self.count >= RESTLESS_TRACES and call - self.traces[-RESTLESS_TRACES].call < RESTLESS_CALLS
        )
        if is_restless and not self._has_warned:
            self._has_warned = True
            advice = _ADVICE.get(cause, "Keep that the same from call to call.")
            warnings.warn(
                f"jit: {self.name} has been traced {self.count} times in {call} calls, this time because "
                f"{reason}. {advice} lazyt.explain of the function lists its traces.",
                stacklevel=user_frame()[1],
            )

    def _reason(self, facts: Facts) -> tuple[str, str]:
        """In words, and the property to give advice on."""
        if not self._facts:
            return "it is the first call", ""
        if self.loss:
            return f"the last trace could not be kept: {self.loss}", "kept"
        earlier = min(reversed(self._facts), key=lambda known: len(_changes(known, facts)))
        changes = _changes(earlier, facts) or _changes(earlier, facts, _PLACEMENT)
        if not changes:
            return "a tensor that it captures was resized or passed as an argument", ""
        # A new shape brings new strides, and a new length brings new items.
        told = list({name: (name, field) for name, field in reversed(changes)}.values())[::-1]
        words = [
            _change(name, field, earlier.get((name, field)), facts.get((name, field))) for name, field in told
        ]
        more = f", and {len(words) - _LISTED} more changed" * (len(words) > _LISTED)
        return "; ".join(words[:_LISTED]) + more, changes[0][1]


def _changes(old: Facts, new: Facts, fields: tuple[str, ...] = ()) -> list[tuple[str, str]]:
    """Among `fields`, or else among those of the signature."""
    differing = [key for key in new | old if old.get(key) != new.get(key)]
    return [key for key in differing if (key[1] in fields if fields else key[1] not in _PLACEMENT)]


def _change(name: str, field: str, old: object, new: object) -> str:
    if name == "the setting":
        return f"{field} changed from {old} to {new}"
    if old is None or new is None:
        return f"{name} is {'new' if old is None else 'missing'}"
    if str(old) == str(new):
        return f"{name} is another object, though it prints the same"
    return f"the {field} of {name} changed from {old} to {new}"


class _Describer:
    def __init__(self, function: Callable[..., Any], tensors: list[TensorBase]) -> None:
        self._function, self._tensors = function, iter(tensors)
        self._owners: dict[Storage, tuple[str, TensorBase]] = {}

    def facts(self, outline: Any) -> Facts:
        (_, positional, _), (_, by_keyword, keywords) = outline[1]
        names = [*self._names(len(positional)), *keywords]
        facts: Facts = {}
        for name, child in zip(names, positional + by_keyword, strict=True):
            facts.update(self._walk(printable(name), child))
        return facts | {("the call", "keywords"): keywords}

    def _names(self, count: int) -> list[str]:
        try:
            parameters = list(inspect.signature(self._function).parameters.values())
        except ValueError:  # a builtin
            parameters = []
        named = [each.name for each in parameters if each.kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD]
        return [*named[:count], *[f"args[{number}]" for number in range(len(named), count)]]

    def _walk(self, name: str, outline: Any) -> Iterator[tuple[tuple[str, str], object]]:
        yield (name, "type"), "Tensor" if outline is None else outline[0].__name__
        if outline is None:
            yield from (((name, field), fact) for field, fact in self._tensor(name).items())
        elif len(outline) == 2:
            yield (name, "value"), _Value(outline)
        else:
            kind, children, keys = outline
            yield (name, "length" if keys is None else "keys"), len(children) if keys is None else keys
            fields = [f".{field}" for field in getattr(kind, "_fields", ())]
            steps = fields or [printable(f"[{key!r}]") for key in keys or range(len(children))]
            for step, child in zip(steps, children, strict=True):
                yield from self._walk(name + step, child)

    def _tensor(self, name: str) -> dict[str, object]:
        tensor = next(self._tensors)
        (shape, strides, offset), dtype = tensor._access
        owner, first = self._owners.setdefault(tensor._storage, (name, tensor))
        distance = offset * dtype.itemsize - first.storage_offset() * first.element_size()
        relation = f"being {owner}" if tensor is first else f"starting {distance} bytes after {owner}"
        return {
            "shape": shape,
            "dtype": dtype.name,
            "device": tensor.device,
            "strides": strides,
            "aliasing": "none" if owner == name else relation,
            "offset modulo 16 bytes": offset * dtype.itemsize % 16 * tensor.is_cuda,
            "offset": offset,
            "storage size": tensor._storage.node.spec.nbytes,
        }
