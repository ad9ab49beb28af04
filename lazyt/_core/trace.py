"""Watches one call of a jitted function: which storages it reads and writes, and which tensors it makes.

Every storage from outside is read through a placeholder, and writes to it are kept aside, so a trace changes
nothing by itself. Arguments come in on stand-in storages, which tells them from captured tensors.
"""

from __future__ import annotations

import weakref

from lazyt._core import evaluation
from lazyt._core.checks import raise_first, wait_for_checks
from lazyt._core.sharing import private_copy
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt.backends.devices import backends
from lazyt.ir.device import CPU, Device
from lazyt.ir.graph import Node, Spec


class Trace:
    def __init__(self) -> None:
        self.placeholders: dict[Storage, Node] = {}
        self.written: dict[Storage, Node] = {}
        self.uploads: dict[Node, Node] = {}  # a placeholder on a GPU, and the CPU's value that fills it
        self.captured: dict[Storage, None] = {}  # in the order of first use
        self.borrowed: set[Storage] = set()  # made in the trace, on an array's memory
        self.has_pinned_offsets = False
        self._originals: dict[Storage, Storage] = {}  # by stand-in
        self._own: set[Storage] = set()
        self._tensors: list[weakref.ref[TensorBase]] = []

    def stand_in(self, storage: Storage) -> Storage:
        twin = Storage(self._placeholder(storage))
        self._originals[twin] = storage
        return twin

    def note(self, tensor: TensorBase) -> None:
        self._tensors.append(weakref.ref(tensor))
        storage = tensor._storage
        if tensor._base is None and storage not in self._originals:
            (self.borrowed if storage.is_shared else self._own).add(storage)

    def is_own(self, storage: Storage) -> bool:
        return storage in self._own

    def resolve(self, storage: Storage) -> Storage:
        """The storage for which this one stands, or itself."""
        if storage not in self._own and storage not in self._originals:
            self.captured[storage] = None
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
        return [tensor for known in self._tensors if (tensor := known()) is not None]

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
            tensor._storage = self._originals.get(tensor._storage, tensor._storage)
