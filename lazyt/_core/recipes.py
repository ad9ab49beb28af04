"""What a trace computes on one device, and how each replay fills in the buffers of that plan."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from lazyt._core import evaluation, plans
from lazyt._core.checks import Check
from lazyt._core.watching import Snapshot
from lazyt.backends.devices import backends
from lazyt.backends.interface import Backend, Bound, Launch
from lazyt.backends.memory import Memory
from lazyt.ir import ops
from lazyt.ir.device import Device
from lazyt.ir.graph import Node, Spec, linearise
from lazyt.ir.program import Role


class Recipe(NamedTuple):
    """Buffers go by their places in the plan's table, and inputs and outputs by their numbers."""

    snapshot: Snapshot
    device: Device
    backend: Backend
    bound: Bound
    buffers: list[Any]  # with those that serve every run
    scalars: list[Node]  # whose numbers a replay's effects may renew
    inputs: list[tuple[int, int]]  # (place, number)
    fresh: list[tuple[int, int]]  # (place, bytes)
    outputs: list[tuple[int, int, Spec]]  # (place, number, spec)
    checks: list[tuple[Check, list[int]]]  # and the places of their facts

    def prepare(self, inputs: Sequence[Memory], outputs: list[Any]) -> tuple[Launch, list[Memory]]:
        """A launch and its buffers. Puts this device's nodes in `outputs`."""
        buffers = self.buffers.copy()
        for place, number in self.inputs:
            buffers[place] = inputs[number]
        for place, nbytes in self.fresh:
            buffers[place] = self.backend.allocate(nbytes)
        # Outputs with one value share a node too, since no two nodes may own one buffer.
        nodes: dict[int, Node] = {}
        for place, number, spec in self.outputs:
            if place not in nodes:
                nodes[place] = Node(spec, (), buffers[place], self.device)
            outputs[number] = nodes[place]
        return self.bound.launch(buffers, [node.data for node in self.scalars], True), buffers

    def doubts(self, buffers: Sequence[Memory]) -> dict[Check, list[Node]]:
        """The facts of each check that has failed in a run, or that still may."""
        return {
            check: [
                Node(fact.spec.stored, (), buffers[place], self.device)
                for fact, place in zip(check.facts, places, strict=True)
            ]
            for check, places in self.checks
            if self.backend.is_asynchronous or self.backend.read(buffers[places[0]], 1) != b"\0"
        }


class Part:
    """`placeholders` gives the number of each input."""

    def __init__(
        self,
        device: Device,
        outputs: Sequence[Node],
        checks: Sequence[Check],
        placeholders: Mapping[Node, int],
    ) -> None:
        self._device, self._placeholders = device, placeholders
        self._outputs = {
            number: node for number, node in enumerate(outputs) if node.device is device and node.spec.size
        }
        self._checks = [check for check in checks if check.device is device]
        # A result is never an input's or a constant's own buffer, which a later call could change.
        self._roots = {
            node: Node(node.spec.copy, (node,)) if node.spec.op is ops.BUFFER else node
            for node in evaluation.with_facts(self._outputs.values(), self._checks)
        }
        self._graph = linearise(self._roots.values())

    def recipe(self, spent: Collection[int]) -> Recipe:
        """The plan that may overwrite the buffers of the `spent` inputs."""
        graph, backend = self._graph, backends[self._device]
        roles = [
            Role.HELD
            if node.spec.op is ops.BUFFER and self._placeholders.get(node) not in spent
            else Role.INNER
            for node in graph.nodes
        ]
        for root in self._roots.values():
            roles[graph.positions[root]] = Role.WANTED
        facts = [self._roots[fact] for fact in evaluation.with_facts((), self._checks)]
        snapshot = Snapshot.of(graph, roles, self._device, facts)
        bound = plans.bind(graph, roles, backend, snapshot)
        plan, kept = bound.plan, dict(bound.plan.results)
        places = {node: kept[graph.positions[root]] for node, root in self._roots.items()}

        sources = [graph.nodes[position] for position in plan.sources]
        # A GPU's facts are read later, so each run needs its own.
        renewed = {
            places[node] for node in (self._roots if backend.is_asynchronous else self._outputs.values())
        }
        made = list(enumerate(bound.made_bytes, len(sources)))
        lasting = [None if place in renewed else backend.allocate(nbytes) for place, nbytes in made]
        return Recipe(
            snapshot,
            self._device,
            backend,
            bound,
            [node.data for node in sources] + lasting,
            [graph.nodes[position] for position in plan.scalars],
            [
                (place, self._placeholders[node])
                for place, node in enumerate(sources)
                if node in self._placeholders
            ],
            [(place, nbytes) for place, nbytes in made if place in renewed],
            [(places[node], number, node.spec.stored) for number, node in self._outputs.items()],
            [(check, [places[fact] for fact in check.facts]) for check in self._checks],
        )
