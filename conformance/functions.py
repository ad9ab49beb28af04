"""From the function that an OpInfo calls to the same function of another library."""

from collections.abc import Callable
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any

import torch

Function = Callable[..., Any]


def counterpart(library: ModuleType, name: str, function: Function) -> Function:
    """What `function`, the `op` of the OpInfo called `name`, is in `library`.

    A name that the library lacks raises AttributeError: here, or at the call of a wrapper.
    """
    if is_wrapper(function):
        return rebound(library, function)
    path = f"Tensor.{name}" if function is getattr(torch.Tensor, name, None) else name
    found: Function = attrgetter(path)(library)
    return found


def is_wrapper(function: object) -> bool:
    """Whether OpInfo wrote this itself, to reorder arguments, call a method or set a seed."""
    return isinstance(function, FunctionType) and function.__module__.startswith("torch.testing.")


def rebound(library: ModuleType, wrapper: Any) -> Function:
    """The wrapper's code with `library` as its `torch`. It has no other global that could lead to PyTorch."""
    if wrapper.__closure__:
        raise NotImplementedError(f"{wrapper.__qualname__} is a closure, which may hold PyTorch's functions")
    names = {"torch": library, "wrapper_set_seed": _unseeded}
    function = FunctionType(wrapper.__code__, names, argdefs=wrapper.__defaults__)
    function.__kwdefaults__ = wrapper.__kwdefaults__
    return function


def _unseeded(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """OpInfo's own wrapper restores the generator, which would hide that a sample drew from it."""
    return function(*args, **kwargs)
