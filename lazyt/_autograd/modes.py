"""The switches that turn recording on and off, for the calling thread."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, overload

from lazyt._core.tape import mode
from lazyt._ops.arguments import flag

__all__ = [
    "enable_grad",
    "inference_mode",
    "is_grad_enabled",
    "is_inference_mode_enabled",
    "no_grad",
    "set_grad_enabled",
]

F = TypeVar("F", bound=Callable[..., Any])


class _Switch:
    """A context manager, and a decorator with or without parentheses."""

    _is_enabled: bool
    _is_inference: bool | None = None

    @overload
    def __new__(cls, function: F, /) -> F: ...  # type: ignore[misc]
    @overload
    def __new__(cls, mode: bool = ...) -> Self: ...
    def __new__(cls, mode: Any = True) -> Any:
        if callable(mode):
            return cls()(mode)
        switch = super().__new__(cls)
        switch._choose(flag(cls.__name__, "mode", mode))
        return switch

    def _choose(self, is_on: bool) -> None:
        self._earlier: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self._earlier.append(self._set())

    def __exit__(self, *error: object) -> None:
        mode.is_enabled, mode.is_inference = self._earlier.pop()

    def _set(self) -> tuple[bool, bool]:
        earlier = mode.is_enabled, mode.is_inference
        mode.is_enabled = self._is_enabled
        mode.is_inference = mode.is_inference if self._is_inference is None else self._is_inference
        return earlier

    def _run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        earlier = self._set()
        try:
            return function(*args, **kwargs)
        finally:
            mode.is_enabled, mode.is_inference = earlier

    def __call__(self, function: F) -> F:
        def call(*args: Any, **kwargs: Any) -> Any:
            return self._run(function, *args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            inner = function(*args, **kwargs)
            resume, argument = inner.send, None
            while True:
                try:
                    item = self._run(resume, argument)
                except StopIteration as end:
                    return end.value
                try:
                    resume, argument = inner.send, (yield item)
                except BaseException as error:
                    resume, argument = inner.throw, error

        return functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call)  # type: ignore[return-value]


class no_grad(_Switch):
    """Record no history inside."""

    _is_enabled = False


class enable_grad(_Switch):
    """Record history inside, even within `no_grad`."""

    _is_enabled = True


class inference_mode(_Switch):
    """`no_grad` by another name: tensors made inside have no restrictions."""

    def _choose(self, is_on: bool) -> None:
        super()._choose(is_on)
        self._is_enabled, self._is_inference = not is_on, is_on


class set_grad_enabled(_Switch):
    """Turn recording on or off: from now on, or for a `with` block or a decorated function."""

    def _choose(self, is_on: bool) -> None:
        self._is_enabled = is_on
        self._earlier, self._is_fresh = [self._set()], True

    def __enter__(self) -> None:
        if not self._is_fresh:
            super().__enter__()
        self._is_fresh = False

    def __call__(self, function: F) -> F:
        if self._is_fresh:
            self._is_fresh = False
            self.__exit__()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Whether this thread records history."""
    return mode.is_enabled


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return mode.is_inference
