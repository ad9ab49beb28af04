"""Takes tensors out of nested tuples, lists and dicts, and puts others in their places."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from lazyt._core.counted import Bounded, Counted, bounded
from lazyt._core.recording import is_tracing
from lazyt._core.tensor_base import Size, TensorBase

# None for a tensor, (type, children, keys) for a container, and (type, value) for anything else.
Outline = tuple[Any, ...] | None
MAX_NESTING = 64  # containers


def _is_container(kind: type) -> bool:
    return kind in (tuple, list, dict, Size) or (issubclass(kind, tuple) and hasattr(kind, "_make"))


def take_apart(nested: Any, tensors: list[Any], room: int = MAX_NESTING + 2) -> Outline:
    """Append the tensors to `tensors`, and return the rest. Outlines are equal if the rest is."""
    kind = type(nested)
    if isinstance(nested, TensorBase):
        if (
            isinstance(nested, Counted) and is_tracing() and (parts := bounded(nested))
        ):  # a traced function's result keeps its count pending
            tensors += parts.padded, parts.length
            return Bounded, (None, None), parts.axis
        tensors.append(nested)
        return None
    if not room and (kind is slice or _is_container(kind)):  # the call's own tuples take two levels
        raise ValueError(f"jit: an argument or result is nested deeper than the limit of {MAX_NESTING}")
    if kind is dict:
        return kind, tuple([take_apart(item, tensors, room - 1) for item in nested.values()]), tuple(nested)
    if _is_container(kind):
        return kind, tuple([take_apart(item, tensors, room - 1) for item in nested]), None
    if kind is slice:
        return (
            kind,
            tuple([take_apart(item, tensors, room - 1) for item in (nested.start, nested.stop, nested.step)]),
            None,
        )
    return kind, _Float(nested) if isinstance(nested, float | complex | np.inexact) else nested


class _Float:
    """Compares by text: 0.0 differs from -0.0, and NaN equals itself."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Float) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))


def plain_values(outline: Outline) -> Iterator[Any]:
    """Whatever is neither a tensor nor a container."""
    if outline is not None and len(outline) == 2:
        yield put_together(outline, iter(()))
    elif outline is not None:
        for child in outline[1]:
            yield from plain_values(child)


def put_together(outline: Outline, tensors: Iterator[Any]) -> Any:
    if outline is None:
        return next(tensors)
    if len(outline) == 2:
        return outline[1].value if isinstance(outline[1], _Float) else outline[1]
    kind, children, keys = outline
    items = [put_together(child, tensors) for child in children]
    if kind is Bounded:
        return Bounded(items[0], keys, items[1], object()).tensor()
    if kind is slice:
        return slice(*items)
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    return kind._make(items) if hasattr(kind, "_make") else kind(items)
