"""A finished trace, which runs again on other tensors without the function that made it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from lazyt._core import evaluation, plans
from lazyt._core.checks import raise_first
from lazyt._core.recording import new_tensor
from lazyt._core.sharing import is_read_elsewhere
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt._core.trace import Trace
from lazyt.backends.cpu.memory import Buffer, Memory
from lazyt.backends.cpu.program import Bound
from lazyt.backends.cpu.runtime import threads
from lazyt.ir import ops
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import Access, Node, linearise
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


class Replay:
    def __init__(self, trace: Trace, call: Call, results: Sequence[Result]) -> None:
        self._captured = [storage for storage in trace.captured if storage not in call.storages]
        inputs = {storage: number for number, storage in enumerate(call.storages + self._captured)}
        # An argument that is only read can lie anywhere in any storage: its address moves with it.
        self._starts = call.starts
        self._fixed_sizes = {
            number: storage.node.spec.nbytes
            for number, storage in enumerate(call.storages)
            if storage in trace.written or storage in trace.captured or trace.has_pinned_offsets
        }
        self._identities = [storage if storage in trace.captured else None for storage in call.storages]
        self._resizes = [(storage, storage.resizes) for storage in trace.captured]
        self._captured_set = frozenset(trace.captured)

        made = list(dict.fromkeys(result.storage for result in results if trace.is_own(result.storage)))
        numbers = inputs | {storage: len(inputs) + number for number, storage in enumerate(made)}
        self._results = [(numbers[result.storage], result.access, result.given) for result in results]
        outputs = [*trace.written.values(), *[storage.node for storage in made]]
        self._checks = evaluation.checks_behind(outputs)
        outputs = evaluation.with_facts(outputs, self._checks)
        # A result is never an input's or a constant's own buffer, which a later call could change.
        copies = {
            node: Node(node.spec.copy, (node,))
            for node in outputs
            if node.spec.op is ops.BUFFER and node.spec.size
        }
        outputs = [copies.get(node, node) for node in outputs]

        self._graph = graph = linearise([node for node in outputs if node.spec.size])
        # An output without elements is in no plan, and takes the memory at the end of `_data`.
        self._outputs = [(graph.positions.get(id(node), -1), node.spec.stored) for node in outputs]
        self._written = [inputs[storage] for storage in trace.written]
        self._placeholders = {
            inputs[storage]: graph.positions[id(node)]
            for storage, node in trace.placeholders.items()
            if id(node) in graph.positions
        }
        self._data = [*[node.data for node in graph.nodes], Buffer(0)]
        self._made_count = len(made)
        self._bound: dict[object, Bound] = {}

    def suits(self, call: Call) -> bool:
        """Whether arguments with this replay's signature also lie where it needs them."""
        for storage, identity in zip(call.storages, self._identities, strict=True):
            if storage is not identity and (identity is not None or storage in self._captured_set):
                return False
        if any(storage.resizes != resizes for storage, resizes in self._resizes):
            return False
        return all(
            call.starts[number] == self._starts[number] and call.storages[number].node.spec.nbytes == nbytes
            for number, nbytes in self._fixed_sizes.items()
        )

    def writes_behind_an_alias(self, call: Call) -> bool:
        """Whether it writes to outside memory that another of its storages shares, unknown to the trace."""
        storages = call.storages + self._captured
        return any(
            other is not storages[number] and other.is_shared and _meet(other.node, storages[number].node)
            for number in self._written
            if storages[number].is_shared
            for other in storages
        )

    def run(self, call: Call) -> list[TensorBase]:
        storages = call.storages + self._captured
        with evaluation.lock:
            evaluation.finish_commit()
            if any(storage.node.spec.op is not ops.BUFFER or storage.node.checks for storage in storages):
                raise_first(evaluation.compute([storage.node for storage in storages]))
            reusable = tuple([_may_overwrite(storages[number]) for number in self._written])
            data = self._data.copy()
            for number, position in self._placeholders.items():
                memory = storages[number].node.data
                shift = call.starts[number] - self._starts[number] if number < len(self._starts) else 0
                data[position] = Memory(memory.address + shift, memory) if shift else memory
            launch = self._bind(reusable).prepare(data)
            for position, memory in launch.results:
                data[position] = memory
            computed = {position: Node(stored, (), data[position]) for position, stored in self._outputs}
            outputs = [computed[position] for position, _ in self._outputs]
            evaluation.run(launch, lambda: self._commit(storages, outputs))
        end = len(self._written) + self._made_count
        if self._checks:
            self._raise_failures(outputs[end:])
        storages += map(Storage, outputs[len(self._written) : end])
        return [self._result(call, storages, *result) for result in self._results]

    def _bind(self, reusable: tuple[bool, ...]) -> Bound:
        key = reusable, threads.count
        if key not in self._bound:
            roles = [Role.HELD if node.spec.op is ops.BUFFER else Role.INNER for node in self._graph.nodes]
            for number, is_reusable in zip(self._written, reusable, strict=True):
                if is_reusable and number in self._placeholders:
                    roles[self._placeholders[number]] = Role.INNER
            for position, stored in self._outputs:
                if stored.size:
                    roles[position] = Role.WANTED
            self._bound[key] = plans.bind(self._graph, roles)
        return self._bound[key]

    def _commit(self, storages: list[Storage], outputs: list[Node]) -> None:
        for number, node in zip(self._written, outputs, strict=False):
            if storages[number].is_shared:
                storages[number].node.data.copy_from(node.data, node.spec.nbytes)
            else:
                storages[number].node = node

    def _raise_failures(self, facts: list[Node]) -> None:
        remaining = iter(facts)
        checks = [check.about([next(remaining) for _ in check.facts]) for check in self._checks]
        for check in checks:
            check.settle()
        raise_first(checks)

    def _result(
        self, call: Call, storages: list[Storage], number: int, access: Access, given: Any
    ) -> TensorBase:
        if given is not None:
            return call.tensors[given] if isinstance(given, int) else given
        if number < len(self._starts) and (shift := call.starts[number] - self._starts[number]):
            moved = access.layout._replace(offset=access.layout.offset + shift // access.dtype.itemsize)
            access = Access(moved, access.dtype)
        return new_tensor(storages[number], access)


def _may_overwrite(storage: Storage) -> bool:
    if storage.is_shared:
        if not storage.node.data.is_writable:
            raise LazytError("jit: the function writes to a tensor that shares a read-only array")
        return False
    if storage.node.readers:
        evaluation.compute(storage.node.pending_readers())
    return not is_read_elsewhere(storage)


def _meet(a: Node, b: Node) -> bool:
    return bool(
        a.data.address < b.data.address + b.spec.nbytes and b.data.address < a.data.address + a.spec.nbytes
    )
