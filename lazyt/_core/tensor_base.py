"""What a tensor is, apart from what can be done with it: a view of a storage."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any, SupportsIndex, overload

from lazyt._core import foreign
from lazyt._core.steps import Step
from lazyt.ir import ops
from lazyt.ir.device import Device
from lazyt.ir.dtypes import DType
from lazyt.ir.graph import Access, Node

MAX_RANK = 64
MAX_ELEMENTS = 1 << 56  # keeps every byte offset within an int64

# `Tensor` and its subclass for pending counts. Their methods import this package, so they are filled in.
tensor_type: Any = None
counted_type: Any = None


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def numel(self) -> int:
        return prod(self)

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> int: ...
    @overload
    def __getitem__(self, index: slice, /) -> Size: ...
    def __getitem__(self, index: SupportsIndex | slice, /) -> int | Size:
        item = tuple.__getitem__(self, index)
        return Size(item) if isinstance(item, tuple) else item

    def __add__(self, other: tuple[Any, ...], /) -> Size:
        return Size(tuple.__add__(self, other))

    def __repr__(self) -> str:
        return f"lazyt.Size({list(self)})"


class Storage:
    """The memory that a tensor and its views share. A write points it at a new node."""

    __slots__ = ("__weakref__", "device", "is_tracked", "node", "outside", "resizes", "write_refusal")

    def __init__(self, node: Node) -> None:
        self.node = node
        self.device = node.device
        # Gives an object that lives as long as outside code has the memory, and from then on None.
        self.outside: Callable[[], object] | None = None
        self.resizes = 0  # by `out=`, which a replay that captured it must notice
        self.write_refusal: str | None = None
        self.is_tracked = False  # some tensor on it may have a step

    @property
    def standing(self) -> tuple[int, bool]:
        """What a replay that captured the storage takes for granted."""
        return self.resizes, self.is_tracked

    @property
    def is_shared(self) -> bool:
        """Whether code outside lazyt can read and write the buffer."""
        return self.outside is not None and self.outside() is not None


class TensorBase:
    """A storage, a layout and a dtype. `Tensor` adds the operations."""

    __slots__ = ("__weakref__", "_access", "_base", "_step", "_storage")

    _storage: Storage
    _access: Access
    _base: TensorBase | None  # of a view, the tensor that owns the storage
    _step: Step | None  # read it with `tape.step_of`

    @property
    def _parts(self) -> tuple[TensorBase, ...]:
        """The tensors that hold this one's pending work."""
        return (self,)

    def _history(self) -> object:
        """Changes whenever operations on the tensor would be recorded in another way."""
        step, base = self._step, self._base
        if step is None:
            return None if base is None else base._step
        return step, step.requires_grad, step.hook_keys(), None if base is None else base._step

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._access.dtype

    @property
    def device(self) -> Device:
        """Where the elements are."""
        return self._storage.device

    @property
    def is_cuda(self) -> bool:
        """Whether the tensor is on a GPU."""
        return self.device.type == "cuda"

    @property
    def is_cpu(self) -> bool:
        """Whether the tensor is on the CPU."""
        return self.device.type == "cpu"

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return Size(self._access.layout.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._access.layout.shape)

    @property
    def is_realized(self) -> bool:
        """Whether the values are in memory, with no work pending."""
        return self._storage.node.spec.op is ops.BUFFER

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: SupportsIndex) -> int: ...
    def size(self, dim: SupportsIndex | None = None) -> Size | int:
        """The shape, or the size of one dimension."""
        return self.shape if dim is None else self._access.layout.shape[self._dimension("size", dim)]

    @overload
    def stride(self, dim: None = None) -> tuple[int, ...]: ...
    @overload
    def stride(self, dim: SupportsIndex) -> int: ...
    def stride(self, dim: SupportsIndex | None = None) -> tuple[int, ...] | int:
        """The step in elements along every dimension, or along one."""
        strides = self._access.layout.strides
        return strides if dim is None else strides[self._dimension("stride", dim)]

    def storage_offset(self) -> int:
        return self._access.layout.offset

    def dim(self) -> int:
        """The number of dimensions."""
        return self.ndim

    def numel(self) -> int:
        """The number of elements."""
        return self._access.layout.size

    def element_size(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    def is_floating_point(self) -> bool:
        """Whether the elements are floating-point numbers."""
        return self.dtype.is_floating_point

    def is_complex(self) -> bool:
        """Whether the elements are complex numbers."""
        return self.dtype.is_complex

    def _dimension(self, name: str, dim: SupportsIndex) -> int:
        if not -self.ndim <= (dim := foreign.index(name, "dim", dim)) < self.ndim:
            raise IndexError(f"{name}: dimension {dim} is out of range for shape {tuple(self.shape)}")
        return dim


def owner_of(tensor: TensorBase) -> TensorBase:
    return tensor if tensor._base is None else tensor._base
