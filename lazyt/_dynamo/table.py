"""Finds the lazyt function for an ATen operator, and turns a graph's node into a call of it.

An operator is lowered by its adapter if it has one. Otherwise it is lowered by the lazyt function of its
name, provided that this takes all the arguments of its schema, by their names.
"""

from __future__ import annotations

import inspect
import operator
import os
import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from types import FunctionType
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload
from torch.fx import Node, map_arg
from torch.fx.node import map_aggregate

import lazyt
from lazyt._core import primitives
from lazyt._dynamo import bags, blocks, gradients, layers, lists, operators
from lazyt._dynamo.examples import DTYPES, Placement, example, is_tensor
from lazyt.ir.errors import InternalError

_ADAPTERS: dict[str, Callable[..., Any]] = {
    name: adapter
    for module in (bags, blocks, gradients, layers, lists, operators)
    for name, adapter in module.ADAPTERS.items()
}
_MODULES = (("special_", lazyt.special), ("linalg_", lazyt.linalg), ("", lazyt), ("", lazyt.nn.functional))
# Graphs are on the CPU, and get their random numbers from one seed.
_DROPPED = frozenset({"device", "generator", "layout", "non_blocking", "pin_memory"})
_REDUCTIONS = ("none", "mean", "sum")  # ATen numbers them
_FRAME = re.compile(r'File "(.+)", line (\d+)')


class Lowering(NamedTuple):
    function: Callable[..., Any]
    keywords: list[str | None]  # for each argument of the schema, or None to pass it by position


@cache
def lowering(op: Any) -> Lowering | None:
    if not isinstance(op, OpOverload):
        return None
    name, arguments = op.overloadpacket.__name__, op._schema.arguments
    if any(each.is_out for each in arguments):
        return None
    prefix = "" if op.namespace == "aten" else f"{op.namespace}."
    if adapter := _ADAPTERS.get(prefix + op.__name__) or _ADAPTERS.get(prefix + name):
        return Lowering(adapter, [each.name if each.kwarg_only else None for each in arguments])
    if prefix or op._schema.is_mutable:
        return None
    keywords = ["input" if each.name == "self" else each.name for each in arguments]
    for start, module in _MODULES:
        function = vars(module).get(name.removeprefix(start)) if name.startswith(start) else None
        if inspect.isfunction(function) and _accepts(function, set(keywords) - _DROPPED):
            return Lowering(function, [*keywords])
    return None


def _accepts(function: Callable[..., Any], keywords: set[str]) -> bool:
    try:
        given = inspect.signature(function).bind(**dict.fromkeys(keywords)).kwargs
    except TypeError:
        return False
    # A `**` parameter binds any name, but stands for these alone.
    return given.keys() <= {*inspect.signature(function).parameters, "dtype", "memory_format"}


class Call:
    """One node as a call on lazyt's tensors. What no run can change is converted once."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._dtype = DTYPES[example(node).dtype] if is_tensor(node) else None
        self._caller = _caller_at(node.meta.get("stack_trace") or "")
        found = lowering(node.target)
        is_static = found and self._dtype and all(type(size) is int for size in example(node).shape)
        self._shape = tuple(example(node).shape) if is_static else None
        self._args: list[Any]
        self._kwargs: dict[str, Any]
        if found is not None:
            self._function = found.function
            self._args, self._kwargs = _bind(node, found)
        else:  # arithmetic on sizes, or the choice of one result
            self._function = _result if node.target is operator.getitem else node.target
            self._args, self._kwargs = [*node.args], {**node.kwargs}
        self._open_args = [place for place, value in enumerate(self._args) if _has_nodes(value)]
        self._open_kwargs = [name for name, value in self._kwargs.items() if _has_nodes(value)]
        # It addresses its operand's storage, which must therefore be laid out as in PyTorch.
        is_strided = node.target is torch.ops.aten.as_strided_scatter.default
        self._placement = Placement(example(node.args[0])) if is_strided else None

    def __call__(self, values: Mapping[Node, Any]) -> Any:
        args, kwargs = self._args.copy(), self._kwargs.copy()
        for place in self._open_args:
            args[place] = _filled(args[place], values)
        for name in self._open_kwargs:
            kwargs[name] = _filled(kwargs[name], values)
        if self._placement:
            args[0] = self._placement.stored(args[0])
        result = self._caller(self._function, args, kwargs)
        if self._dtype is None:
            return result
        # An operator that is lowered by its name alone might mean something else.
        if self._shape not in (None, result._access.layout.shape):
            raise InternalError(f"{self.node.target} gave shape {tuple(result.shape)}, and not {self._shape}")
        return primitives.cast(result, self._dtype)


def named_arguments(node: Node) -> dict[str, Any]:
    """All of an operator's arguments, defaults included, in the order of its schema."""
    return {
        each.name: node.args[place]
        if place < len(node.args)
        else node.kwargs.get(each.name, each.default_value)
        for place, each in enumerate(node.target._schema.arguments)
    }


def _bind(node: Node, found: Lowering) -> tuple[list[Any], dict[str, Any]]:
    given = named_arguments(node)
    if "layout" in given and "dtype" in given:  # a new tensor's dtype may be PyTorch's default
        given["dtype"] = example(node).dtype
    if type(given.get("reduction")) is int:
        given["reduction"] = _REDUCTIONS[given["reduction"]]
    args, kwargs = [], {}
    for keyword, (name, value) in zip(found.keywords, given.items(), strict=True):
        if name in _DROPPED or (name == "memory_format" and not isinstance(value, torch.memory_format)):
            continue
        if keyword is None:
            args.append(map_aggregate(value, _converted))
        else:
            kwargs[keyword] = map_aggregate(value, _converted)
    return args, kwargs


def _converted(value: Any) -> Any:
    if isinstance(value, torch.memory_format):  # only a hint here, since results are laid out at the end
        return getattr(lazyt.memory_format, str(value).removeprefix("torch."), lazyt.contiguous_format)
    return DTYPES[value] if isinstance(value, torch.dtype) else value


def _has_nodes(value: Any) -> bool:
    return isinstance(value, Node) or (isinstance(value, list | tuple) and any(map(_has_nodes, value)))


def _filled(value: Any, values: Mapping[Node, Any]) -> Any:
    if type(value) is Node:
        return values[value]
    return [values[each] if type(each) is Node else map_arg(each, values.__getitem__) for each in value]


def _result(results: Any, position: int) -> Any:
    """An adapter gives a function in place of a result that is seldom used."""
    if not isinstance(results, tuple | list):
        raise NotImplementedError("lazyt's function of that name has one result")
    return results[position]() if inspect.isfunction(results[position]) else results[position]


def _call(function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


@lru_cache(maxsize=1 << 12)
def _caller_at(stack: str) -> Callable[..., Any]:
    """`_call` as if it stood at the model's line, which data errors and `lazyt.profile` then name."""
    frames = [each for each in _FRAME.findall(stack) if not each[0].startswith(torch.__path__[0] + os.sep)]
    path, line = frames[-1] if frames else ("<graph>", 1)
    return FunctionType(_call.__code__.replace(co_filename=path, co_firstlineno=int(line) - 1), {})
