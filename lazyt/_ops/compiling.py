"""`torch.compile` for programs that call it. lazyt fuses and compiles in any case."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypedDict, TypeVar, Unpack, overload

from lazyt._ops import arguments

__all__ = ["compile"]

Model = TypeVar("Model", bound=Callable[..., Any])


class Hints(TypedDict, total=False):
    """PyTorch's keywords. They steer its compiler, and change no result."""

    fullgraph: bool
    dynamic: bool | None
    backend: str | Callable[..., Any] | None
    mode: str | None
    options: dict[str, Any] | None
    name: str | None
    disable: bool
    recompile_limit: int | None
    isolate_recompiles: bool
    shapes_spec: Any


@overload
def compile(model: Model, **hints: Unpack[Hints]) -> Model: ...
@overload
def compile(model: None = None, **hints: Unpack[Hints]) -> Callable[[Model], Model]: ...
def compile(model: Callable[..., Any] | None = None, **hints: Unpack[Hints]) -> Callable[..., Any]:
    """`model` itself, or without one a decorator that changes nothing.

    It is not `jit`, which refuses the reads of values and freezes the Python state that PyTorch's allows.
    """
    arguments.known_keywords("compile", hints, *Hints.__annotations__)
    if model is None:
        return compile
    if not callable(model):
        raise TypeError(f"compile: expected a model or a function, but got {arguments.type_name(model)}")
    return model
