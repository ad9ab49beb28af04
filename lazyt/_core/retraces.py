"""Why a jitted function was traced again. None of this runs on a call that replays.

It calls no `repr` or `==` of the user's, which could raise, or read tensors and so use up their errors.
"""

from __future__ import annotations

import enum
import functools
import inspect
import reprlib
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from lazyt._core.nesting import Outline, put_together
from lazyt._core.sites import SourceLine, line_of, printable, user_frame, user_site
from lazyt._core.tape import step_of
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt.ir.device import Device
from lazyt.ir.dtypes import DType

REMEMBERED = 32  # traces
MAX_REMEMBERED_ITEMS = 1 << 15  # among their arguments
RESTLESS_TRACES, RESTLESS_CALLS = 8, 32  # so many traces in so many calls earn a warning
MANY_OBJECTS = 256  # fewer may just be the layers of a model, each of which is traced once
_LISTED = 3  # changes in a reason

_PLAIN = (type(None), int, float, complex, str, bytes, np.generic, enum.Enum, DType, Device)
_ADVICE = {
    "value": "Pass a number that changes as a tensor.",
    "object": "Pass the same object each time, or one that is equal to it.",
    "shape": "Pad to a few fixed sizes, or call the function without jit, where a new size compiles nothing.",
    "strides": "Pass the tensor with the same layout each time, for instance through .contiguous().",
    "offset": "Pass the whole tensor and a tensor index in place of a view that moves.",
    "kept": "Write state in place, as in self.state.copy_(...), or return it.",
}

Facts = dict[str, tuple[tuple[str, object], ...]]  # for each argument or item of one, its properties


class Retrace(NamedTuple):
    """One trace of a jitted function."""

    call: int  # counted from 1
    line: SourceLine  # of that call
    reason: str


class _Token(NamedTuple):
    """Stands for a value, and does not keep it alive."""

    text: str
    hash: int

    def __str__(self) -> str:
        return self.text


def _token(value: object) -> _Token:
    is_printable = isinstance(value, _PLAIN) and not (isinstance(value, int) and value.bit_length() > 1000)
    text = printable(reprlib.repr(value) if is_printable else f"<{type(value).__name__}>")
    return _Token(text, hash(value) if not isinstance(value, float | complex | np.inexact) else 0)


class _Call(NamedTuple):
    number: int
    signature: Facts
    placement: Facts  # which counts only for tensors that the function writes to


class History:
    """A jitted function's latest traces."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._has_warned = function, False
        named = function.func if isinstance(function, functools.partial) else function
        self.name = printable(getattr(named, "__qualname__", type(named).__name__)).rpartition(">.")[2]
        self.count = 0
        self.traces: deque[Retrace] = deque(maxlen=REMEMBERED)
        self._calls: deque[_Call] = deque(maxlen=REMEMBERED)
        self.loss: str | None = None  # why the last trace was not kept

    def note(
        self, call: int, outline: Outline, tensors: list[TensorBase], settings: dict[str, object]
    ) -> None:
        """Before a trace. `outline` is that of the positional and the keyword arguments."""
        present = _Describer(self._function, tensors).describe(call, outline)
        present.signature[""] = tuple(settings.items())
        reason, cause = self._reason(present)
        self.count += 1
        self.loss = None
        while self._calls and len(self._calls) * len(present.signature) > MAX_REMEMBERED_ITEMS:
            self._calls.popleft()
        self._calls.append(present)
        self.traces.append(Retrace(call, line_of(user_site()), reason))
        if not self._has_warned and self._is_restless(call, cause):
            self._has_warned = True
            advice = _ADVICE.get(cause, "Keep that the same from call to call.")
            warnings.warn(
                f"jit: {self.name} has been traced {self.count} times in {call} calls, this time because "
                f"{reason}. {advice} lazyt.explain of the function lists its traces.",
                stacklevel=user_frame()[1],
            )

    def _is_restless(self, call: int, cause: str) -> bool:
        if self.count < (MANY_OBJECTS if cause == "object" else RESTLESS_TRACES):
            return False
        return call - self.traces[-RESTLESS_TRACES].call < RESTLESS_CALLS

    def _reason(self, present: _Call) -> tuple[str, str]:
        """In words, and the property to give advice on."""
        if not self._calls:
            return "it is the first call", ""
        if self.loss:
            return f"the last trace could not be kept: {self.loss}", "kept"
        nearest = min(
            reversed(self._calls), key=lambda each: len(present.signature.items() ^ each.signature.items())
        )
        changes = [*_changes(nearest.signature, present.signature)]
        changes = changes or [*_changes(nearest.placement, present.placement)]
        if not changes:
            return (
                "its replay no longer fits: a captured tensor, its .grad or a module has changed",
                "",
            )
        more = f", and {len(changes) - _LISTED} more changed" * (len(changes) > _LISTED)
        since = f" since call {nearest.number}" * (nearest is not self._calls[-1])
        return "; ".join(words for words, _ in changes[:_LISTED]) + more + since, changes[0][1]


def _changes(old: Facts, new: Facts) -> Iterator[tuple[str, str]]:
    """For each item that differs, the first such property, since a new shape also brings new strides."""
    for name in new | old:
        if name not in old or name not in new:
            yield f"{name} is {'missing' if name in old else 'new'}", ""
        elif old[name] != new[name]:
            (field, before), (_, after) = next(
                (a, b) for a, b in zip(old[name], new[name], strict=False) if a != b
            )
            if field == "object":
                yield f"{name} is another {str(after).strip('<>')} object", field
            elif str(before) == str(after):
                yield f"the {field} of {name} changed", field
            else:
                yield f"{f'the {field} of {name}' if name else field} changed from {before} to {after}", field


class _Describer:
    def __init__(self, function: Callable[..., Any], tensors: list[TensorBase]) -> None:
        self._function, self._tensors = function, iter(tensors)
        self._owners: dict[Storage, tuple[str, TensorBase]] = {}
        self._signature: Facts = {}
        self._placement: Facts = {}

    def describe(self, number: int, outline: Any) -> _Call:
        (_, positional, _), (_, by_keyword, keywords) = outline[1]
        for name, child in zip(
            [*self._names(len(positional)), *keywords], positional + by_keyword, strict=True
        ):
            self._walk(printable(name), child)
        self._signature["the call"] = (("keywords", _token(", ".join(keywords))),)
        return _Call(number, self._signature, self._placement)

    def _names(self, count: int) -> list[str]:
        try:
            parameters = list(inspect.signature(self._function).parameters.values())
        except ValueError:  # a builtin
            parameters = []
        named = [each.name for each in parameters if each.kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD]
        return [*named[:count], *[f"args[{number}]" for number in range(len(named), count)]]

    def _walk(self, name: str, outline: Any) -> None:
        if outline is None:
            self._tensor(name)
        elif len(outline) == 2:
            value = put_together(outline, iter(()))
            field = "value" if isinstance(value, _PLAIN) else "object"
            self._signature[name] = ("type", outline[0].__name__), (field, _token(value))
        else:
            kind, children, keys = outline
            fields = ("start", "stop", "step") if kind is slice else getattr(kind, "_fields", ())
            steps = [f".{field}" for field in fields] or [
                f"[{_token(key)}]" for key in keys or range(len(children))
            ]
            order = _Token("", hash(keys))
            self._signature[name] = ("type", kind.__name__), ("length", len(children)), ("keys", order)
            for step, child in zip(steps, children, strict=True):
                self._walk(name + step, child)

    def _tensor(self, name: str) -> None:
        tensor = next(self._tensors)
        (shape, strides, offset), dtype = tensor._access
        owner, first = self._owners.setdefault(tensor._storage, (name, tensor))
        distance = offset * dtype.itemsize - first.storage_offset() * first.element_size()
        relation = f"being {owner}" if tensor is first else f"starting {distance} bytes after {owner}"
        self._signature[name] = (
            ("type", "Tensor"),
            ("shape", shape),
            ("dtype", dtype.name),
            ("device", tensor.device),
            ("strides", strides),
            ("requires_grad", step_of(tensor) is not None),
            ("aliasing", "none" if owner == name else relation),
            ("offset modulo 16 bytes", offset * dtype.itemsize % 16 * tensor.is_cuda),
        )
        self._placement[name] = ("offset", offset), ("storage size", tensor._storage.node.spec.nbytes)
