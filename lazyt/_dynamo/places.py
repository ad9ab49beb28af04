"""Decides where each node of a graph runs."""

from __future__ import annotations

import operator
from enum import Enum, auto

import torch
from torch import fx
from torch._ops import OperatorBase
from torch.fx import Node

from lazyt._dynamo.control import RUNNERS
from lazyt._dynamo.examples import DTYPES, Placement, example, tensors_of
from lazyt._dynamo.table import lowering, named_arguments
from lazyt.ir.errors import DeviceError

aten = torch.ops.aten


class Place(Enum):
    SEGMENT = auto()  # traced with its neighbours into one plan
    VIEW = auto()  # in every place that reads it
    ANYWHERE = auto()  # arithmetic on sizes, or one of several results: where its operands are
    WRITE = auto()  # to an input, at the graph's end
    IMMEDIATE = auto()  # in lazyt by itself, since a size depends on data
    CONTROL = auto()  # it runs other graphs
    OUTER = auto()  # in PyTorch, and computes no element
    MISSING = auto()  # in PyTorch, if the user allows that
    NOWHERE = auto()


# These read one value, or depend on where in its storage PyTorch keeps a tensor.
OUTER = frozenset(
    {
        aten._assert_async.default,
        aten._assert_async.msg,
        aten._assert_scalar.default,
        aten._local_scalar_dense.default,
        aten.as_strided.default,
        aten.resize_.default,
        aten.sym_is_contiguous.default,
        aten.sym_storage_offset.default,
        aten.sym_stride.int,
    }
)
_SIZES = frozenset({aten.sym_numel.default, aten.sym_size.int})
_HINTS = frozenset(
    {
        aten._assert_tensor_metadata.default,
        aten.sym_constrain_range.default,
        aten.sym_constrain_range_for_size.default,
    }
)


def place_of(node: Node) -> Place:
    if node.op != "call_function":
        return Place.OUTER
    if is_hint(node):
        return Place.NOWHERE
    if is_view(node):
        return Place.VIEW
    if node.target in RUNNERS:
        return Place.CONTROL
    if node.target in _SIZES or not isinstance(node.target, OperatorBase):
        return Place.ANYWHERE
    if lack(node):
        return Place.MISSING
    if node.target in OUTER:
        return Place.OUTER
    if node.target is aten.copy_.default:
        return Place.WRITE
    return Place.IMMEDIATE if _has_size_from_data(node) else Place.SEGMENT


def is_hint(node: Node) -> bool:
    return node.target in _HINTS


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    aliases = getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default
    return bool(aliases and node.target not in OUTER and not lack(node))


def lack(node: Node) -> str | None:
    """What lazyt would need to run an operator's node, if it lacks anything."""
    if node.target not in OUTER and lowering(node.target) is None:
        return name_of(node)
    for tensor in [tensor for each in (node, *node.all_input_nodes) for tensor in tensors_of(each)]:
        if tensor.dtype not in DTYPES or tensor.layout is not torch.strided:
            return f"{name_of(node)} for {tensor.layout if tensor.dtype in DTYPES else tensor.dtype}"
    if named_arguments(node).get("generator") is not None:
        return f"{name_of(node)} with a generator"
    if node.target in (aten.as_strided.default, aten.as_strided_scatter.default):
        base = node.args[0]
        while node.target is aten.as_strided.default and is_view(base):
            base = base.args[0]
        is_shared = node.target is aten.as_strided.default and (
            base.op != "call_function" or base.target in OUTER
        )
        if not is_shared and not Placement(example(base)).is_exact:
            return f"{name_of(node)} on a storage with gaps"
    return None


def name_of(node: Node) -> str:
    """With the operator that the program called, if PyTorch decomposed that into this one."""
    name, original = str(node.target), str(node.meta.get("original_aten", node.target))
    return name if original == name else f"{name} (in {original})"


def require_cpu(graph: fx.Graph) -> None:
    for node in graph.nodes:
        for tensor in tensors_of(node):
            if tensor.device.type != "cpu":
                raise DeviceError(
                    f"torch.compile: lazyt shares only CPU tensors with PyTorch, but {node.name} is on "
                    f"{tensor.device}. Move the model and its inputs with .cpu()."
                )


def _has_size_from_data(node: Node) -> bool:
    given = named_arguments(node)
    if node.target.overloadpacket in (aten.index, aten.index_put, aten._unsafe_index, aten._unsafe_index_put):
        indices = [each for each in given["indices"] if each is not None]
        has_mask = any(example(each).dtype in (torch.bool, torch.uint8) for each in indices)
        is_fill = "values" in given and len(given["indices"]) == 1 and not example(given["values"]).ndim
        return has_mask and not (is_fill and not given["accumulate"])
    if given.get("output_size") is not None:
        return False
    return not {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}.isdisjoint(node.target.tags)
