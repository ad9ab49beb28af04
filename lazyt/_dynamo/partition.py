"""Cuts an ATen graph into segments for lazyt, and joins them in an outer graph on PyTorch's tensors.

Most graphs are one segment. A view is never handed from one place to another: each place that needs it
takes it anew from its base. So results alias one another and the inputs exactly as they do in PyTorch.
"""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import fx
from torch.fx import Node

from lazyt._dynamo import control, places
from lazyt._dynamo.places import Place, is_view
from lazyt._dynamo.segments import Immediate, Misplaced, Segment

aten = torch.ops.aten


class Program:
    """A graph, ready to run."""

    def __init__(self, module: fx.GraphModule, may_fall_back: bool) -> None:
        self._module, self._may_fall_back = module, may_fall_back
        control.add_examples(module.graph)
        places.require_cpu(module.graph)
        self._places = {node: places.place_of(node) for node in module.graph.nodes}
        self._report([places.lack(node) for node, at in self._places.items() if at is Place.MISSING])
        self._run = _Partition(module, self._places, may_fall_back).function()

    def __call__(self, *inputs: Any) -> Any:
        while True:
            try:
                return self._run(*inputs)
            except Misplaced as error:  # inputs are written last, so the graph can start again
                if self._places[error.node] is error.place:  # moving it did not help
                    raise error.__cause__ or error from None
                if error.place is Place.MISSING:
                    self._report([f"{places.name_of(error.node)} with these arguments ({error.__cause__})"])
                self._places[error.node] = error.place
                self._run = _Partition(self._module, self._places, self._may_fall_back).function()

    def _report(self, missing: Sequence[str | None]) -> None:
        names = ", ".join(sorted({name for name in missing if name}))
        if names and not self._may_fall_back:
            raise NotImplementedError(
                f"torch.compile: lazyt lacks {names}. "
                "Pass options={'fallback': True} to let PyTorch run such operators."
            )
        if names:
            warnings.warn(f"torch.compile: PyTorch runs what lazyt lacks: {names}", stacklevel=2)


class _Partition:
    def __init__(self, module: fx.GraphModule, where: Mapping[Node, Place], may_fall_back: bool) -> None:
        self._module, self._may_fall_back = module, may_fall_back
        self._graph = fx.Graph()
        self._outer: dict[Node, Node] = {}  # each node's value in the outer graph
        self._pending: dict[Node, None] = {}  # the next segment
        self._writes: list[Node] = []  # to inputs, after it
        for node in module.graph.nodes:
            place = where[node]
            if place is Place.VIEW or place is Place.NOWHERE or node in self._pending or node in self._outer:
                continue
            is_waiting = any(map(self._is_pending, node.all_input_nodes))
            if place is Place.WRITE:
                self._writes.append(node)
            elif place is Place.SEGMENT or (place is Place.ANYWHERE and is_waiting):
                choices = [user for user in node.users if user.target is operator.getitem]
                self._pending |= dict.fromkeys([node, *choices])
            else:
                if is_waiting or place is Place.MISSING or node.op == "output":
                    self._end_segment()
                self._outer[node] = self._outer_call(node, place)

    def function(self) -> Callable[..., Any]:
        forward: Callable[..., Any] = fx.GraphModule(self._module, self._graph).forward
        return forward

    def _is_pending(self, node: Node) -> bool:
        if is_view(node):
            return any(map(self._is_pending, node.all_input_nodes))
        return node in self._pending or node in self._writes

    def _value(self, node: Node) -> Node:
        if node not in self._outer:  # a view
            self._outer[node] = self._graph.node_copy(node, self._value)
        return self._outer[node]

    def _outer_call(self, node: Node, place: Place) -> Node:
        if place is Place.IMMEDIATE:
            return self._call(Immediate(node).run, *map(self._value, node.all_input_nodes))
        if place is Place.CONTROL:
            graphs, operands = control.bodies_and_operands(self._module, node)
            run = partial(
                control.RUNNERS[node.target], *[Program(each, self._may_fall_back) for each in graphs]
            )
            return self._call(run, *fx.map_arg(operands, self._value))
        return self._graph.node_copy(node, self._value)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Node:
        def step(*values: Any) -> Any:  # FX names a target by its module and name
            return function(*values)

        step.__name__ = step.__qualname__ = f"step_{len(self._graph.nodes)}"
        return self._graph.call_function(step, arguments)

    def _end_segment(self) -> None:
        updates = {write: write.args[0] for write in self._writes}
        inputs, nodes = self._with_views([*self._pending, *self._writes])
        outputs = [node for node in self._pending if self._is_needed_outside(node)] + self._writes
        if outputs:
            segment = Segment(inputs, nodes, outputs, updates)
            operands = [list(map(self._value, each)) for each in (segment.tensors, segment.numbers)]
            results = self._call(segment.run, *operands)
            for number, node in enumerate(outputs):
                self._outer[node] = self._graph.call_function(operator.getitem, (results, number))
        for write, target in updates.items():  # nothing is copied if the plan wrote in place
            self._outer[write] = self._graph.call_function(
                aten.copy_.default, (self._value(target), self._outer[write])
            )
        self._pending, self._writes = {}, []

    def _with_views(self, members: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        """A segment's inputs, and its nodes with the views that they read."""
        inputs: dict[Node, None] = {}
        nodes: dict[Node, None] = {}

        def include(node: Node) -> None:
            for source in node.all_input_nodes:
                if source not in nodes and is_view(source):
                    include(source)
                elif source not in nodes:
                    inputs[source] = None
            nodes[node] = None

        for member in members:
            include(member)
        return list(inputs), list(nodes)

    def _is_needed_outside(self, node: Node) -> bool:
        return any(
            self._is_needed_outside(user)
            if is_view(user)
            else user not in self._pending and user not in self._writes and not places.is_hint(user)
            for user in node.users
        )
