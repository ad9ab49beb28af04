"""A finished trace, which runs again on other tensors without the function that made it."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum, auto
from functools import partial
from sys import getrefcount
from typing import Any, NamedTuple

from lazyt._core import evaluation
from lazyt._core.checks import Check, Merged, raise_first, wait_for_checks
from lazyt._core.recipes import Part, Recipe
from lazyt._core.recording import BEING_WRITTEN, new_tensor
from lazyt._core.tensor_base import Storage, TensorBase, owner_of
from lazyt._core.trace import Trace, writes_behind_alias
from lazyt._core.watching import Snapshot
from lazyt.backends.devices import backends
from lazyt.backends.memory import Memory
from lazyt.ir import ops
from lazyt.ir.device import CPU
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import NO_CHECKS, Access, Node, next_serial

_cpu = backends[CPU]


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
    base: int | TensorBase | Access | None  # of a view: likewise its owner, or the layout of a new one


class _Reuse(IntEnum):
    """What a replay may put in the buffer of a storage that it writes to."""

    NONE = auto()  # something else still needs the old values
    OWN_RESULT = auto()  # outside code shares it
    ANY = auto()


class Replay:
    """Storages are numbered: the arguments', then the captured ones, then those that the function makes.

    The outputs are the values written, then those made, then those that go to a GPU. The CPU runs first.
    """

    def __init__(self, trace: Trace, call: Call, results: Sequence[Result]) -> None:
        self.captured = [storage for storage in trace.captured if storage not in call.storages]
        inputs = {storage: number for number, storage in enumerate(call.storages + self.captured)}
        self.standings = [(storage, *standing) for storage, standing in trace.captured.items()]
        self._is_captured = trace.captured.__contains__
        self.effects, self._has_run = trace.effects, False
        self.identities = [storage if storage in trace.captured else None for storage in call.storages]
        # An argument that is only read can lie anywhere in any storage: its address moves with it.
        self.starts = call.starts
        self._fixed_sizes = [
            (number, storage.node.spec.nbytes)
            for number, storage in enumerate(call.storages)
            if storage in trace.written or storage in trace.captured or trace.has_pinned_offsets
        ]

        made = list(dict.fromkeys(result.storage for result in results if trace.is_own(result.storage)))
        numbers = inputs | {storage: len(inputs) + number for number, storage in enumerate(made)}
        self.results = [(numbers[result.storage], *result[1:]) for result in results]
        self.write_refusals = [storage.write_refusal for storage in made]
        self.written = [inputs[storage] for storage in trace.written]
        self._outputs = [*trace.written.values(), *[storage.node for storage in made]]
        self.uploads = list(trace.uploads)
        placeholders = {node: inputs[storage] for storage, node in trace.placeholders.items()}
        placeholders |= {node: number for number, node in enumerate(trace.uploads, len(inputs))}
        outputs = self._outputs + list(trace.uploads.values())
        self._empty = [(number, node) for number, node in enumerate(outputs) if not node.spec.size]
        checks = _run_checks(outputs)
        devices = dict.fromkeys(node.device for node in evaluation.with_facts(outputs, checks))
        self._parts = [
            Part(device, outputs, checks, placeholders)
            for device in sorted(devices, key=lambda device: device is not CPU)
        ]
        self._recipes: dict[object, list[Recipe]] = {}
        self.latest: list[Recipe] = []

    def snapshots(self) -> list[Snapshot]:
        """Of the plans that ran last."""
        return [recipe.snapshot for recipe in self.latest]

    def suits(self, call: Call) -> bool:
        """Whether arguments with this replay's signature also lie where it needs them."""
        if self.standings:
            if [each if self._is_captured(each) else None for each in call.storages] != self.identities:
                return False
            for storage, resizes, is_tracked in self.standings:
                if storage.resizes != resizes or storage.is_tracked is not is_tracked:
                    return False
        for number, nbytes in self._fixed_sizes:
            if call.starts[number] != self.starts[number] or call.storages[number].node.spec.nbytes != nbytes:
                return False
        return True

    def run(self, call: Call) -> list[TensorBase] | None:
        """The function's results, or None if it would write to outside memory that it reads by an alias."""
        storages = call.storages + self.captured
        with evaluation.lock:
            evaluation.finish_commit()
            unread = NO_CHECKS
            for storage in storages:
                if storage.node.spec.op is not ops.BUFFER or storage.node.checks:
                    unread = self._settle_inputs(storages)
                    break
            if writes_behind_alias([storages[number] for number in self.written], storages):
                return None
            if self._has_run:  # the trace has had the first run's
                for effect in self.effects:
                    effect()
            self._has_run = True
            memories = [storage.node.data for storage in storages]
            claimed: list[tuple[Storage, Node]] = []
            try:
                key = tuple([_claim(storages[number], claimed) for number in self.written])
                recipes = self.latest = self._recipes.get((key, _cpu.setting)) or self._plan(key)
                nodes, doubts = self._launch(recipes, call, storages, memories)
            finally:
                evaluation.finish_commit()
                for storage, node in claimed:
                    if storage.node is BEING_WRITTEN:
                        storage.node = node
            if doubts or unread:
                self.report(doubts, unread, nodes)
        for node, refusal in zip(nodes[len(self.written) :], self.write_refusals, strict=False):
            storages.append(Storage(node))
            storages[-1].write_refusal = refusal
        owners: dict[int, TensorBase] = {}
        return [self._result(call, storages, owners, *result) for result in self.results]

    def _plan(self, reuses: tuple[_Reuse, ...]) -> list[Recipe]:
        recipes = self._recipes[reuses, _cpu.setting] = [self._recipe(part, reuses) for part in self._parts]
        return recipes

    def _recipe(self, part: Part, reuses: tuple[_Reuse, ...]) -> Recipe:
        """Outside memory may be written in place, but must not end up holding any other result."""
        uses = list(zip(self.written, reuses, strict=True))
        recipe = part.recipe({number for number, reuse in uses if reuse is not _Reuse.NONE})
        own = {number: place for place, number in recipe.inputs}
        places = [place for place, _, _ in recipe.outputs]
        if any(
            reuses[output] is _Reuse.OWN_RESULT
            and (own.get(self.written[output]) != place or places.count(place) > 1)
            for place, output, _ in recipe.outputs
            if output < len(reuses)
        ):
            return part.recipe({number for number, reuse in uses if reuse is _Reuse.ANY})
        return recipe

    def _launch(
        self, recipes: list[Recipe], call: Call, storages: list[Storage], inputs: list[Memory]
    ) -> tuple[list[Node], dict[Check, list[Node]]]:
        """The outputs, and the facts of the checks that may have failed."""
        if call.starts != self.starts:
            for number in range(len(call.starts)):
                inputs[number] = Memory(inputs[number].address + self._shift(call, number), inputs[number])
        for placeholder in self.uploads:
            inputs.append(backends[placeholder.device].allocate(placeholder.spec.nbytes))
        nodes: list[Any] = [None] * (len(self._outputs) + len(self.uploads))
        for number, node in self._empty:
            nodes[number] = Node(node.spec.stored, (), backends[node.device].allocate(0), node.device)
        doubts: dict[Check, list[Node]] = {}
        for recipe, (launch, buffers) in [(recipe, recipe.prepare(inputs, nodes)) for recipe in recipes]:
            for n, placeholder in enumerate(self.uploads):
                if placeholder.device is recipe.device:
                    target, source = inputs[len(storages) + n], nodes[len(self._outputs) + n].data
                    recipe.backend.upload(target.address, source.address, placeholder.spec.nbytes)
            evaluation.run(launch, partial(self._commit, recipe, storages, nodes), recipe.snapshot)
            if recipe.checks:
                doubts |= recipe.doubts(buffers)
        return nodes, doubts

    def _settle_inputs(self, storages: list[Storage]) -> frozenset[Check]:
        """Compute the inputs, and return their checks that a GPU has yet to answer."""
        doubts = evaluation.compute([storage.node for storage in storages])
        # The trace could not guard its writes against an input that turns out to have failed.
        if self.written and not all(check.raises_once for check in doubts):
            doubts = wait_for_checks(doubts)
        raise_first(doubts)
        return frozenset(doubts)

    def report(self, doubts: dict[Check, list[Node]], unread: frozenset[Check], nodes: list[Node]) -> None:
        """Raise what the CPU found. A GPU's failure spoils all results, and is left once in each write."""
        own = [check.about(facts) for check, facts in doubts.items()]
        for check in own:
            check.serial, check.has_failed, check.raises_once = next_serial(), check.device is CPU, False
        lasting = frozenset([check for check in (*own, *unread) if not check.raises_once])
        once = unread.union([check.once() for check in own])
        for device in {node.device for node in nodes} - {CPU}:
            kept = [
                frozenset([check for check in each if check.device is device]) for each in (once, lasting)
            ]
            for number, node in enumerate(nodes):
                if node.device is device:
                    node.checks = kept[number >= len(self.written)]
        raise_first(once.union(own))

    def _commit(self, recipe: Recipe, storages: list[Storage], nodes: list[Node]) -> None:
        for number, node in zip(self.written, nodes, strict=False):
            storage = storages[number]
            if storage.device is not recipe.device:
                continue
            if storage.node is BEING_WRITTEN:
                storage.node = node
            elif storage.node.data is not node.data:
                _cpu.upload(storage.node.data.address, node.data.address, node.spec.nbytes)

    def _shift(self, call: Call, number: int) -> int:
        """How many bytes further on in its storage an argument lies than it did in the trace."""
        return call.starts[number] - self.starts[number] if number < len(self.starts) else 0

    def _result(
        self,
        call: Call,
        storages: list[Storage],
        owners: dict[int, TensorBase],
        number: int,
        access: Access,
        given: Any,
        base: Any,
    ) -> TensorBase:
        if given is not None:
            return call.tensors[given] if isinstance(given, int) else given
        if shift := self._shift(call, number):
            moved = access.layout._replace(offset=access.layout.offset + shift // access.dtype.itemsize)
            access = Access(moved, access.dtype)
        if type(base) is Access:
            if number not in owners:
                owners[number] = new_tensor(storages[number], base)
            return owners[number] if access == base else new_tensor(storages[number], access, owners[number])
        if type(base) is int:
            base = owner_of(call.tensors[base])
        return new_tensor(storages[number], access, base)


def _run_checks(outputs: list[Node]) -> list[Check]:
    """The CPU's checks in order, and one for each GPU."""
    checks = evaluation.checks_behind(outputs)
    gpus = dict.fromkeys(check.device for check in checks if check.device is not CPU)
    merged = [Merged([check for check in checks if check.device is gpu]) for gpu in gpus]
    return [check for check in checks if check.device is CPU] + merged


def _claim(storage: Storage, claimed: list[tuple[Storage, Node]]) -> _Reuse:
    """Keep other threads from taking the storage's value, and then see whether anything has it already."""
    if storage.outside and storage.is_shared:
        if not storage.node.data.is_writable:
            raise LazytError("jit: the function writes to a tensor that shares a read-only array")
        return _Reuse.OWN_RESULT
    if storage.node.readers:
        evaluation.attempt(storage.node.pending_readers())
    claimed.append((storage, storage.node))
    storage.node = BEING_WRITTEN
    return _Reuse.ANY if getrefcount(claimed[-1][1]) <= 2 else _Reuse.NONE  # `claimed`'s and the call's own
