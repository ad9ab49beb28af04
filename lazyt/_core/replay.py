"""A finished trace, which runs again on other tensors without the function that made it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum, auto
from functools import partial
from sys import getrefcount
from typing import Any, NamedTuple

from lazyt._core import evaluation, plans
from lazyt._core.checks import Check, raise_first
from lazyt._core.recording import BEING_WRITTEN, new_tensor
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt._core.trace import Trace
from lazyt.backends.cpu.memory import Buffer, Memory
from lazyt.backends.cpu.program import Bound, Launch
from lazyt.backends.cpu.runtime import threads
from lazyt.ir import ops
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import Access, Node, Spec, linearise
from lazyt.ir.program import Role


class Call(NamedTuple):
    """The tensors of one call. Their distinct storages are in the order of first use."""

    tensors: list[TensorBase]
    storages: list[Storage]
    starts: list[int]  # for each storage, the byte at which its first tensor begins


class Result(NamedTuple):
    """A tensor that the traced function returned."""

    storage: Storage  # the true one
    access: Access
    given: int | TensorBase | None  # an argument's number or a captured tensor, if it is that very one


class _Reuse(IntEnum):
    """What a replay may put in the buffer of a storage that it writes to."""

    NONE = auto()  # something else still needs the old values
    OWN_RESULT = auto()  # outside code shares it
    ANY = auto()


class _Recipe(NamedTuple):
    """How to fill in one plan's buffers, by their places in its table."""

    bound: Bound
    buffers: list[Any]  # with the constants and the checks' facts, which serve every run
    scalars: list[float]
    inputs: list[tuple[int, int]]  # (place, the storage's number)
    fresh: list[tuple[int, int]]  # (place, bytes)
    outputs: list[
        tuple[int | None, Spec]
    ]  # the storages written, then those made. An empty one has no place.
    checks: list[tuple[Check, list[int]]]  # and the places of their facts


class Replay:
    """Storages are numbered: the arguments', then the captured ones, then those that the function makes."""

    def __init__(self, trace: Trace, call: Call, results: Sequence[Result]) -> None:
        self._captured = [storage for storage in trace.captured if storage not in call.storages]
        inputs = {storage: number for number, storage in enumerate(call.storages + self._captured)}
        self._resizes = {storage: storage.resizes for storage in trace.captured}
        self._identities = [storage if storage in trace.captured else None for storage in call.storages]
        # An argument that is only read can lie anywhere in any storage: its address moves with it.
        self._starts = call.starts
        self._fixed_sizes = [
            (number, storage.node.spec.nbytes)
            for number, storage in enumerate(call.storages)
            if storage in trace.written or storage in trace.captured or trace.has_pinned_offsets
        ]

        made = list(dict.fromkeys(result.storage for result in results if trace.is_own(result.storage)))
        numbers = inputs | {storage: len(inputs) + number for number, storage in enumerate(made)}
        self._results = [(numbers[result.storage], result.access, result.given) for result in results]
        self._write_refusals = [storage.write_refusal for storage in made]
        self._written = [inputs[storage] for storage in trace.written]
        self._placeholders = {node: inputs[storage] for storage, node in trace.placeholders.items()}
        self._outputs = [*trace.written.values(), *[storage.node for storage in made]]
        self._checks = evaluation.checks_behind(self._outputs)
        # A result is never an input's or a constant's own buffer, which a later call could change.
        self._roots = {
            node: Node(node.spec.copy, (node,)) if node.spec.op is ops.BUFFER else node
            for node in evaluation.with_facts(self._outputs, self._checks)
            if node.spec.size
        }
        self._graph = linearise(self._roots.values())
        self._recipes: dict[object, _Recipe] = {}

    def suits(self, call: Call) -> bool:
        """Whether arguments with this replay's signature also lie where it needs them."""
        if self._resizes:
            identities = [storage if storage in self._resizes else None for storage in call.storages]
            if identities != self._identities or any(each.resizes != n for each, n in self._resizes.items()):
                return False
        for number, nbytes in self._fixed_sizes:
            if (
                call.starts[number] != self._starts[number]
                or call.storages[number].node.spec.nbytes != nbytes
            ):
                return False
        return True

    def run(self, call: Call) -> list[TensorBase] | None:
        """The function's results, or None if it would write to outside memory that it reads by an alias."""
        storages = call.storages + self._captured
        with evaluation.lock:
            evaluation.finish_commit()
            for storage in storages:
                if storage.node.spec.op is not ops.BUFFER or storage.node.checks:
                    raise_first(evaluation.compute([storage.node for storage in storages]))
                    break
            if writes_behind_alias([storages[number] for number in self._written], storages):
                return None
            memories = [storage.node.data for storage in storages]
            claimed: list[tuple[Storage, Node]] = []
            try:
                key = tuple([_claim(storages[number], claimed) for number in self._written])
                recipe = self._recipes.get((key, threads.count)) or self._plan(key)
                nodes = self._launch(recipe, call, storages, memories)
            finally:
                evaluation.finish_commit()
                for storage, node in claimed:
                    if storage.node is BEING_WRITTEN:
                        storage.node = node
        for node, refusal in zip(nodes[len(self._written) :], self._write_refusals, strict=True):
            storages.append(Storage(node))
            storages[-1].write_refusal = refusal
        return [self._result(call, storages, *result) for result in self._results]

    def _plan(self, reuses: tuple[_Reuse, ...]) -> _Recipe:
        """Outside memory may be written in place, but must not end up holding any other result."""
        uses = list(zip(self._written, reuses, strict=True))
        recipe = self._recipe({number for number, reuse in uses if reuse is not _Reuse.NONE})
        own = {number: place for place, number in recipe.inputs}
        results = [place for place, _ in recipe.outputs]
        if any(
            reuse is _Reuse.OWN_RESULT and (own.get(number) != place or results.count(place) > 1)
            for (number, reuse), place in zip(uses, results, strict=False)
        ):
            recipe = self._recipe({number for number, reuse in uses if reuse is _Reuse.ANY})
        self._recipes[reuses, threads.count] = recipe
        return recipe

    def _recipe(self, spent: set[int]) -> _Recipe:
        """The plan that may overwrite the `spent` storages' buffers."""
        graph, data = self._graph, [node.data for node in self._graph.nodes]
        roles = [
            Role.HELD
            if node.spec.op is ops.BUFFER and self._placeholders.get(node) not in spent
            else Role.INNER
            for node in graph.nodes
        ]
        for root in self._roots.values():
            roles[graph.positions[id(root)]] = Role.WANTED
        bound = plans.bind(graph, roles)
        plan, kept = bound.plan, dict(bound.plan.results)
        places = {node: kept[graph.positions[id(root)]] for node, root in self._roots.items()}

        sources = [graph.nodes[position] for position in plan.sources]
        inputs = [
            (place, self._placeholders[node])
            for place, node in enumerate(sources)
            if node in self._placeholders
        ]
        returned = {places.get(node) for node in self._outputs}
        made = list(enumerate(bound.made_bytes, len(sources)))
        buffers = [node.data for node in sources] + [
            None if p in returned else Buffer(size) for p, size in made
        ]
        return _Recipe(
            bound,
            buffers,
            [data[position] for position in plan.scalars],
            inputs,
            [(place, nbytes) for place, nbytes in made if place in returned],
            [(places.get(node), node.spec.stored) for node in self._outputs],
            [(check, [places[fact] for fact in check.facts]) for check in self._checks],
        )

    def _launch(
        self, recipe: _Recipe, call: Call, storages: list[Storage], memories: list[Memory]
    ) -> list[Node]:
        buffers = recipe.buffers.copy()
        for place, number in recipe.inputs:
            buffers[place] = memories[number]
        if call.starts != self._starts:
            for place, number in recipe.inputs:
                if shift := self._shift(call, number):
                    buffers[place] = Memory(buffers[place].address + shift, buffers[place])
        for place, nbytes in recipe.fresh:
            buffers[place] = Buffer(nbytes)
        # Outputs with one value share a node too, since no two nodes may own one buffer.
        shared = {
            place: Node(spec, (), Buffer(0) if place is None else buffers[place])
            for place, spec in recipe.outputs
        }
        nodes = [shared[place] for place, _ in recipe.outputs]
        evaluation.run(Launch(recipe.bound, buffers, recipe.scalars), partial(self._commit, storages, nodes))
        for check, places in recipe.checks:
            if buffers[places[0]].first_byte():
                facts = zip(check.facts, places, strict=True)
                raise check.about([Node(fact.spec, (), buffers[place]) for fact, place in facts]).exception()
        return nodes

    def _commit(self, storages: list[Storage], nodes: list[Node]) -> None:
        for number, node in zip(self._written, nodes, strict=False):
            storage = storages[number]
            if storage.node is BEING_WRITTEN:
                storage.node = node
            elif storage.node.data is not node.data:
                storage.node.data.copy_from(node.data, node.spec.nbytes)

    def _shift(self, call: Call, number: int) -> int:
        """How many bytes further on in its storage an argument lies than it did in the trace."""
        return call.starts[number] - self._starts[number] if number < len(self._starts) else 0

    def _result(
        self, call: Call, storages: list[Storage], number: int, access: Access, given: Any
    ) -> TensorBase:
        if given is not None:
            return call.tensors[given] if isinstance(given, int) else given
        if shift := self._shift(call, number):
            moved = access.layout._replace(offset=access.layout.offset + shift // access.dtype.itemsize)
            access = Access(moved, access.dtype)
        return new_tensor(storages[number], access)


def writes_behind_alias(written: Iterable[Storage], storages: Collection[Storage]) -> bool:
    """Whether a written storage shares outside memory with another, which a trace cannot know."""
    for storage in written:
        if storage.outside and storage.is_shared:
            others = [other for other in storages if other is not storage and other.is_shared]
            if any(_meet(storage.node, other.node) for other in others):
                return True
    return False


def _claim(storage: Storage, claimed: list[tuple[Storage, Node]]) -> _Reuse:
    """Keep other threads from taking the storage's value, and then see whether anything has it already."""
    if storage.outside and storage.is_shared:
        if not storage.node.data.is_writable:
            raise LazytError("jit: the function writes to a tensor that shares a read-only array")
        return _Reuse.OWN_RESULT
    if storage.node.readers:
        evaluation.compute(storage.node.pending_readers())
    claimed.append((storage, storage.node))
    storage.node = BEING_WRITTEN
    return _Reuse.ANY if getrefcount(claimed[-1][1]) <= 2 else _Reuse.NONE  # `claimed`'s and the call's own


def _meet(a: Node, b: Node) -> bool:
    return bool(
        a.data.address < b.data.address + b.spec.nbytes and b.data.address < a.data.address + a.spec.nbytes
    )
