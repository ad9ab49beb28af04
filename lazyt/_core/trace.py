"""Watches one call of a jitted function: which storages it reads and writes, and which tensors it makes.

Every storage from outside is read through a placeholder, and writes to it are kept aside, so a trace changes
nothing by itself. Arguments come in on stand-in storages, which tells them from captured tensors.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection, Iterable
from typing import Any

from lazyt._core import evaluation
from lazyt._core.checks import raise_first, wait_for_checks
from lazyt._core.recording import new_tensor
from lazyt._core.sharing import private_copy
from lazyt._core.steps import Leaf, Step
from lazyt._core.tensor_base import Storage, TensorBase, owner_of
from lazyt.backends.devices import backends
from lazyt.ir.device import CPU, Device
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import Node, Spec, next_serial


class Trace:
    def __init__(self) -> None:
        self.placeholders: dict[Storage, Node] = {}
        self.written: dict[Storage, Node] = {}
        self.uploads: dict[Node, Node] = {}  # a placeholder on a GPU, and the CPU's value that fills it
        self.captured: dict[Storage, tuple[int, bool]] = {}  # in the order of first use, with their standing
        self.borrowed: set[Storage] = set()  # made in the trace, on an array's memory
        self.has_pinned_offsets = False
        # lazyt's own Python state: see `state.py`.
        self.guards: dict[Callable[[], object], object] = {}
        self.outcomes: dict[Callable[[], object], object] = {}  # what the effects make of some guards
        self.effects: list[Callable[[], object]] = []
        self.gradients: dict[Step, Any] = {}  # the `.grad` of outside tensors, as the function has left it
        self.found: dict[Step, TensorBase | None] = {}  # and as it was, where that was read
        self.twins: dict[int, TensorBase] = {}  # by the id of an argument, or of such a gradient
        self.refusal: str | None = None  # why it gave up
        self._start = next_serial()
        self._originals: dict[Storage, Storage] = {}  # by stand-in
        self._stand_ins: dict[Storage, Storage] = {}
        self._twinned: dict[int, TensorBase] = {}  # by the id of the twin
        self._own: set[Storage] = set()
        self._tensors: dict[int, weakref.ref[TensorBase]] = {}

    def stand_in(self, storage: Storage) -> Storage:
        twin = Storage(self._placeholder(storage))
        self._originals[twin], twin.is_tracked = storage, storage.is_tracked
        return twin

    def twin(self, tensor: TensorBase) -> TensorBase:
        """What the function sees of a tensor that a replay will be given another for."""
        if id(tensor) not in self.twins:
            if tensor._storage not in self._stand_ins:
                self._stand_ins[tensor._storage] = self.stand_in(tensor._storage)
            owner = owner_of(tensor)
            twin = self.twins[id(tensor)] = new_tensor(
                self._stand_ins[tensor._storage], tensor._access, owner
            )
            twin._step, self._twinned[id(twin)] = tensor._step, tensor
        return self.twins[id(tensor)]

    def note(self, tensor: TensorBase) -> None:
        self._tensors[id(tensor)] = weakref.ref(tensor)
        storage = tensor._storage
        if tensor._base is None and storage not in self._originals:
            (self.borrowed if storage.is_shared else self._own).add(storage)

    def is_own(self, storage: Storage) -> bool:
        return storage in self._own

    def is_stand_in(self, storage: Storage) -> bool:
        return storage in self._originals

    def is_younger(self, step: Step) -> bool:
        return step.serial > self._start

    def has_made(self, tensor: TensorBase) -> bool:
        """Whether the object is new, and stands for none from outside."""
        known = self._tensors.get(id(tensor))
        return (
            known is not None
            and known() is tensor
            and not any(tensor is each for each in self.twins.values())
        )

    def guard_history(self, tensor: TensorBase) -> None:
        if (known := self._tensors.get(id(tensor))) is None or known() is not tensor:
            self.guards.setdefault(tensor._history, tensor._history())

    def gradient_of(self, step: Step) -> Any:
        if step not in self.gradients:
            found = self.found[step] = step.grad
            self.gradients[step] = None if found is None else self.twin(found)
        return self.gradients[step]

    def is_as_found(self) -> bool:
        """Whether the function has left the state that a replay cannot restore as it was."""
        standings = all(storage.standing == standing for storage, standing in self.captured.items())
        answers = self.guards | self.outcomes
        return standings and all(probe() == answer for probe, answer in answers.items())

    def resolve(self, storage: Storage) -> Storage:
        """The storage for which this one stands, or itself."""
        if storage not in self._own and storage not in self._originals:
            self.captured.setdefault(storage, storage.standing)
        return self._originals.get(storage, storage)

    def read(self, storage: Storage) -> Node:
        storage = self.resolve(storage)
        if storage in self._own:
            return storage.node
        return self.written.get(storage) or self._placeholder(storage)

    def peek(self, storage: Storage) -> Node:
        """As `read`, but it makes the storage no input of the replay."""
        storage = self._originals.get(storage, storage)
        return self.written.get(storage) or self.placeholders.get(storage) or storage.node

    def write(self, storage: Storage, node: Node) -> None:
        storage = self.resolve(storage)
        if storage in self._own:
            storage.node = node
        else:
            self.written[storage] = node

    def upload(self, source: Node, stored: Spec, device: Device) -> Node:
        placeholder = Node(stored, device=device)
        placeholder.checks = source.checks
        self.uploads[placeholder] = source
        return placeholder

    def _placeholder(self, storage: Storage) -> Node:
        if storage not in self.placeholders:
            with evaluation.lock:
                raise_first(wait_for_checks(evaluation.compute([storage.node])))
                self.placeholders[storage] = Node(storage.node.spec, device=storage.device)
        return self.placeholders[storage]

    def survivors(self) -> list[TensorBase]:
        return [tensor for known in self._tensors.values() if (tensor := known()) is not None]

    def give_up(self, reason: str) -> None:
        if writes_behind_alias(self.written, self.placeholders):
            raise LazytError(
                f"jit: the function writes to an array that it also reads by an alias, and {reason}"
            )
        self.refusal = reason
        self.dissolve()
        for twin in self.twins.values():
            self.hand_back(twin)

    def hand_back(self, twin: TensorBase) -> None:
        """Once the trace has given up, pass on the new memory or leaf that a twin was given."""
        if (original := self._twinned.get(id(twin))) is None:
            return
        if twin._base is None:
            original._storage, original._access, original._base = twin._storage, twin._access, None
        if twin._base is None or self.has_new_leaf(twin):
            original._step = twin._step

    def has_new_leaf(self, twin: TensorBase) -> bool:
        return type(twin._step) is Leaf and self.is_younger(twin._step)

    def dissolve(self) -> None:
        """Turn what was traced into ordinary pending work, as if there had been no trace."""
        with evaluation.lock:
            for storage, placeholder in self.placeholders.items():
                actual = private_copy(storage.node) if storage.is_shared else storage.node
                if actual.spec.size:
                    placeholder.spec, placeholder.inputs = actual.spec.copy, (actual,)
                else:
                    placeholder.data = actual.data
            for placeholder, source in self.uploads.items():
                evaluation.compute([source])
                placeholder.data = evaluation.uploaded(source, placeholder.spec, placeholder.device).data
            for storage, node in self.written.items():
                if storage.is_shared:
                    evaluation.compute([node])
                    backends[CPU].upload(storage.node.data.address, node.data.address, node.spec.nbytes)
                    storage.node.checks = node.checks
                else:
                    storage.node = node
        for tensor in self.survivors():
            original = self._originals.get(tensor._storage, tensor._storage)
            original.is_tracked |= tensor._storage.is_tracked
            tensor._storage = original
        for step, gradient in self.gradients.items():
            found = self.found.get(step)
            is_same = found is not None and gradient is self.twins.get(id(found))
            step.grad = found if is_same else gradient


def writes_behind_alias(written: Iterable[Storage], storages: Collection[Storage]) -> bool:
    """Whether a written storage shares outside memory with another, which a trace cannot know."""
    for storage in written:
        if storage.outside and storage.is_shared:
            others = [other for other in storages if other is not storage and other.is_shared]
            if any(_meet(storage.node, other.node) for other in others):
                return True
    return False


def _meet(a: Node, b: Node) -> bool:
    return bool(
        a.data.address < b.data.address + b.spec.nbytes and b.data.address < a.data.address + a.spec.nbytes
    )
