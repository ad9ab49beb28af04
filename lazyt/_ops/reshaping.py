"""Methods that give a tensor object another layout. Its other views, and pending readers, keep theirs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from lazyt._core import evaluation, primitives, recording, writes
from lazyt._core.steps import Leaf, View
from lazyt._ops import arguments
from lazyt._ops.arguments import Ints, MemoryFormat, layout_of
from lazyt._ops.forms import ZERO
from lazyt.ir import dtypes, layout
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.layout import Layout, Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

Parameters = ParamSpec("Parameters")


def becoming(
    view: Callable[Concatenate[Tensor, Parameters], Tensor],
) -> Callable[Concatenate[Tensor, Parameters], Tensor]:
    """The method that turns a tensor into what the function `view` makes of it."""
    name = f"{view.__name__}_"

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        _refuse_unreplayable(name, self)
        return _become(self, view(self, *args, **kwargs))

    method.__name__, method.__qualname__ = name, f"Tensor.{name}"
    method.__doc__ = f"In place: {view.__doc__}"
    return method


def _refuse_unreplayable(name: str, tensor: Tensor) -> None:
    """A replay restores values, and never the layout of an object that was there before the call."""
    trace = recording.thread.trace
    if trace is None or trace.is_own(tensor._storage) or tensor._storage in trace.borrowed:
        return
    if not trace.has_made(tensor):
        raise LazytError(
            f"{name}: under jit, an argument or a captured tensor cannot change its shape in place: "
            f"got {arguments.describe(tensor)}. Take a view, as in x = x.unsqueeze(0), or a clone."
        )


def _become(tensor: Tensor, view: Tensor) -> Tensor:
    if view._access != tensor._access:
        if isinstance(tensor._step, Leaf):
            tensor._step.access = view._access
        elif isinstance(view._step, View):
            tensor._step = view._step
        tensor._access = view._access
        if not recording.is_tracing():
            tensor._storage.resizes += 1  # a replay that captured the tensor holds its old layout
    return tensor


def resize_(
    input: Tensor, *sizes: Ints, size: Ints | None = None, memory_format: MemoryFormat | None = None
) -> Tensor:
    """Lay a new shape over the storage from the tensor's offset on. A short storage grows by zeros."""
    shape = arguments.sizes("resize_", *arguments.varargs("resize_", "size", sizes, size))
    return _resize("resize_", input, shape, memory_format)


def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """`resize_` to the shape of another tensor."""
    return _resize("resize_as_", input, layout_of("resize_as_", the_template).shape, memory_format)


def _resize(name: str, input: Tensor, shape: Shape, memory_format: MemoryFormat | None) -> Tensor:
    _refuse_unreplayable(name, input)
    source = input._access.layout
    if memory_format is None and shape == source.shape:
        return input
    if memory_format is MemoryFormat.preserve_format:
        raise NotImplementedError(f"{name}: preserve_format is not supported")
    target = arguments.formatted(name, layout.contiguous(shape), memory_format)
    recording.pin_offsets()
    with evaluation.lock:
        if target.size:
            _make_room(name, input, (source.offset + target.size) * input.dtype.itemsize)
        return _become(input, primitives.view(input, target._replace(offset=source.offset)))


def _make_room(name: str, input: Tensor, nbytes: int) -> None:
    present, trace = recording.read(input).spec.nbytes, recording.thread.trace
    if nbytes <= present:
        return
    if input._storage.is_shared or (trace is not None and not trace.is_own(input._storage)):
        reason = "is shared with an array" if input._storage.is_shared else "comes from outside jit"
        raise ShapeError(f"{name}: {arguments.describe(input)} cannot grow, because its memory {reason}")
    # An empty `out` at the storage's end makes the storage grow to hold what is stored there.
    dtype = dtypes.uint8 if present % input.dtype.itemsize else input.dtype
    end = primitives.view(input, Layout((0,), (1,), present // dtype.itemsize), dtype)
    rest = layout.contiguous(((nbytes - present) // dtype.itemsize,))
    writes.store_out(name, end, primitives.full(rest, ZERO, dtype, input.device))
