"""Turns tensors into a file's entries and back, keeping their strides and which of them share a storage.

An entry holds one tensor's elements in row-major order. A storage is rebuilt by writing its entries through
their tensors' layouts, so a tensor that lies within another needs no entry.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from lazyt._checkpoints import MapLocation
from lazyt._checkpoints.files import Entries, Kind, Reader
from lazyt._core import primitives, sharing
from lazyt._core.realize import realize
from lazyt._core.recording import new_tensor
from lazyt._core.sharing import Array
from lazyt._core.tensor_base import MAX_ELEMENTS, MAX_RANK, Storage, TensorBase
from lazyt.backends.cpu.memory import as_array
from lazyt.backends.devices import available, backends
from lazyt.backends.memory import Memory
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.device import CPU, Device
from lazyt.ir.errors import DeviceError
from lazyt.ir.graph import Access, Node, spec
from lazyt.ir.layout import Layout

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

MAX_SPARSITY = 1024  # a storage's bytes for each byte of its entries, which bounds what a file can allocate

# Takes a storage's elements on the CPU and the device from which they were saved, and moves them.
Placement: TypeAlias = "Callable[[Tensor, str], Tensor]"


class View(NamedTuple):
    """A tensor in a stored storage, and the entry that holds its elements, if any does."""

    access: Access
    entry: str | None = None

    @property
    def nbytes(self) -> int:
        return self.access.layout.size * self.access.dtype.itemsize

    @property
    def span(self) -> tuple[int, int]:
        """Its first byte, and the one after its last."""
        place, dtype = self.access
        low, high = place.extent() if place.size else (0, -1)
        return low * dtype.itemsize, (high + 1) * dtype.itemsize

    def fills(self, nbytes: int) -> bool:
        return self.access.layout.is_contiguous() and self.span == (0, nbytes)

    def within(self, memory: Array) -> Array:
        """Its elements, as opaque items, in a storage's bytes."""
        (shape, strides, offset), width = self.access.layout, self.access.dtype.itemsize
        return np.ndarray(shape, f"V{width}", memory, offset * width, [step * width for step in strides])

    def to_json(self) -> dict[str, Any]:
        return {"dtype": self.access.dtype.name, **self.access.layout._asdict(), "entry": self.entry}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> View:
        place = Layout(tuple(record["shape"]), tuple(record["strides"]), record["offset"])
        return cls(Access(checked(place), dtypes.BY_NAME[record["dtype"]]), record["entry"])


def checked(place: Layout) -> Layout:
    shape, strides, offset = place
    if not (
        len(strides) == len(shape) <= MAX_RANK
        and all(type(number) is int and 0 <= number <= MAX_ELEMENTS for number in (*shape, *strides, offset))
        and (offset == 0 or 0 not in shape)
        and layout.contiguous((1, *shape)).strides[0] <= MAX_ELEMENTS  # the size, with each 0 taken as 1
    ):
        raise ValueError(f"no tensor can have shape {shape}, strides {strides} and offset {offset}")
    return place


def pack(
    tensors: list[tuple[str, Tensor]], entries: Entries, is_each_stored: bool
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Add the entries for named tensors, and describe their storages and their places in them."""
    realize(*[tensor for _, tensor in tensors])
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for position, (_, tensor) in enumerate(tensors):
        groups[tensor._storage if tensor.numel() else position].append(position)
    storages = []
    places: dict[int, dict[str, int]] = {}
    for number, positions in enumerate(groups.values()):
        members = [tensors[position] for position in positions]
        views = _packed_storage(members, entries, is_each_stored)
        storages.append({"device": str(members[0][1].device), "views": [view.to_json() for view in views]})
        places |= {position: {"storage": number, "view": index} for index, position in enumerate(positions)}
    return storages, [places[position] for position in range(len(tensors))]


def _packed_storage(members: list[tuple[str, Tensor]], entries: Entries, is_each_stored: bool) -> list[View]:
    """A view for each member, and one more for the raw bytes if the members' own entries will not do."""
    memory, views = _used_part([tensor for _, tensor in members])
    whole = [index for index, view in enumerate(views) if view.fills(memory.size)]
    stored = list(range(len(views))) if is_each_stored else whole[:1]
    names = [name for name, _ in members]
    if memory.size > MAX_SPARSITY * sum(views[index].nbytes for index in stored):
        stored.append(len(views))
        names.append(f"{names[0]}#storage")
        views.append(View(Access(layout.contiguous(memory.shape), dtypes.uint8)))
    for index in stored:
        view = views[index]
        entry = entries.add(names[index], view.access.dtype.name, view.within(memory))
        views[index] = view._replace(entry=entry)
    return views


def _used_part(tensors: list[Tensor]) -> tuple[Array, list[View]]:
    """The bytes of a storage from these tensors' first to their last, and the tensors' places in them."""
    starts, ends = zip(*[View(tensor._access).span for tensor in tensors], strict=True)
    start = min(starts) - min(starts) % max(tensor.dtype.itemsize for tensor in tensors)
    memory = sharing.peek(
        primitives.view(tensors[0], Layout((max(ends) - start,), (1,), start), dtypes.uint8)
    )
    views = []
    for place, dtype in [tensor._access for tensor in tensors]:
        offset = place.offset - start // dtype.itemsize if place.size else 0
        views.append(View(Access(place._replace(offset=offset), dtype)))
    return memory, views


def claim(reader: Reader, views: list[View]) -> list[View]:
    """Check a storage's views against the file, before anything is allocated for them."""
    stored = {view: view.entry for view in views if view.entry is not None}
    for view, entry in stored.items():
        reader.claim(entry, Kind.holding(view.access.dtype.name, view.access.layout.shape))
    nbytes = max(view.span[1] for view in stored)
    if nbytes > MAX_SPARSITY * sum(view.nbytes for view in stored):
        raise ValueError(f"a few elements are spread over a storage of {nbytes} bytes")
    for view in views:
        if view.span[1] > nbytes:
            raise ValueError(f"{view.access.layout} is out of bounds for a storage of {nbytes} bytes")
    return views


def unpack(reader: Reader, views: list[View], device: str, place: Placement) -> list[Tensor]:
    """The tensors of one storage."""
    nbytes = max(view.span[1] for view in views)
    dtype = dtypes.uint8 if nbytes % views[0].access.dtype.itemsize else views[0].access.dtype
    shape = (nbytes // dtype.itemsize,)
    node = Node(spec(ops.BUFFER, dtype, shape), (), _memory(reader, views, nbytes))
    whole = place(new_tensor(Storage(node), Access(layout.contiguous(shape), dtype)), device)
    return [new_tensor(whole._storage, view.access) for view in views]


def _memory(reader: Reader, views: list[View], nbytes: int) -> Memory:
    sources = {view.entry: view for view in views if view.entry is not None and view.nbytes}
    whole = next((entry for entry, view in sources.items() if view.fills(nbytes)), None)
    if whole is not None:
        mapped = reader.mapped(whole, max(view.access.dtype.itemsize for view in views))
        if mapped is not None:
            return Memory(mapped.ctypes.data, mapped)
        sources = {whole: sources[whole]}
    buffer = backends[CPU].allocate(nbytes)
    memory = as_array(buffer, layout.contiguous((nbytes,)), np.dtype(np.uint8))
    if whole is None:
        memory[:] = 0  # the gaps between the views
    for entry, view in sources.items():
        reader.read_into(entry, view.within(memory))
    return buffer


def placement(map_location: MapLocation) -> Placement:
    """What `load`'s `map_location` does to a storage."""
    if isinstance(map_location, str | Device):
        device = available(map_location)
        return lambda whole, saved: primitives.moved(whole, device)
    if map_location is None or isinstance(map_location, Mapping):
        renamed = map_location or {}
        return lambda whole, saved: _restored(whole, renamed.get(saved, saved))
    if not callable(map_location):
        raise TypeError(
            f"load: map_location must be a device, a dict or a function, not {type(map_location).__name__}"
        )

    def ask(whole: Tensor, saved: str) -> Tensor:
        answer = map_location(whole, saved)
        if answer is not None and not (isinstance(answer, TensorBase) and answer._access == whole._access):
            raise TypeError("load: map_location must return None or its first argument, on any device")
        return _restored(whole, saved) if answer is None else answer

    return ask


def _restored(whole: Tensor, device: str) -> Tensor:
    try:
        return primitives.moved(whole, available(device))
    except DeviceError as error:
        raise DeviceError(
            f"load: cannot put a tensor on {device}: pass map_location='cpu'. {error}"
        ) from None
