"""Names an argument of the wrong type, and recognises PyTorch's objects without importing PyTorch."""

from __future__ import annotations

import operator
from typing import Any

_ADVICE = {
    "Tensor": "Convert a PyTorch tensor with lazyt.from_dlpack(t.detach().cpu()).",
    "dtype": "Use lazyt's dtype of the same name in place of PyTorch's.",
    "device": "Pass str(device) in place of PyTorch's device.",
}


def _advice(value: object) -> str | None:
    names = [kind.__name__ for kind in type(value).__mro__ if kind.__module__ == "torch"]
    return next(filter(None, map(_ADVICE.get, names)), None)


def type_name(value: object) -> str:
    """The end of a message about `value`: its type and, if that is PyTorch's, how to convert it."""
    name = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
    return f"{name}. {advice}" if (advice := _advice(value)) else name


def index(name: str, role: str, value: Any) -> int:
    """`operator.index`, with a message that names the call."""
    try:
        return operator.index(value)
    except (TypeError, ValueError):
        raise TypeError(f"{name}: {role} must be an integer, not {type_name(value)}") from None


def refuse_pytorch(name: str, value: object) -> None:
    """For the places where an object of PyTorch's would slip through, or fail with a puzzling message."""
    if _advice(value):
        raise TypeError(f"{name}: lazyt and PyTorch do not mix, but got {type_name(value)}")
