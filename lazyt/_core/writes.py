"""The one routine behind every in-place, `out=` and assignment form, and its overlap checks."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Literal

from lazyt._core import evaluation, primitives
from lazyt._core.checks import Check
from lazyt._core.primitives import Operand
from lazyt._core.promotion import POINT, describe
from lazyt._core.recording import add_node, is_outside_memory, new_tensor, read, rebind, true_storage
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt.ir import dtypes, layout, ops
from lazyt.ir import overlap as exact
from lazyt.ir.errors import DTypeError, LazytError, OverlapError, ShapeError
from lazyt.ir.graph import Access, Node, Spec, spec

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


class _Policy(threading.local):
    copies = False


_policy = _Policy()


@contextmanager
def overlap(mode: Literal["copy", "error"]) -> Iterator[None]:
    """With "copy", writes in this thread read every input first instead of refusing one that overlaps."""
    if mode not in ("copy", "error"):
        raise ValueError(f"overlap: the mode must be 'copy' or 'error', not {mode!r}")
    previous, _policy.copies = _policy.copies, mode == "copy"
    try:
        yield
    finally:
        _policy.copies = previous


def overlap_copies() -> bool:
    return _policy.copies


def update(
    name: str,
    destination: Tensor,
    result: Tensor,
    aligned: Iterable[Operand | None] = (),
    others: Iterable[Operand | None] = (),
) -> Tensor:
    """Store an operation's `result` in place, and return `destination`.

    `aligned` inputs are read element by element, so they may be the destination itself. `others` may share
    no address with it. Leave out indices, which are read first.
    """
    if result.shape != destination.shape:
        raise ShapeError(
            f"{name}: the result has shape {tuple(result.shape)}, "
            f"but the destination has shape {tuple(destination.shape)}"
        )
    _check_cast(name, destination, result)
    check_destination(name, destination)
    check_inputs(name, destination, aligned, others)
    write(name, destination, result)
    return destination


def store_out(
    name: str,
    out: Tensor | None,
    result: Tensor,
    aligned: Iterable[Operand | None] = (),
    others: Iterable[Operand | None] = (),
) -> Tensor:
    """Serve an `out=` argument: as `update`, but a wrong size is resized, and None returns `result`."""
    if out is None:
        return result
    if not isinstance(out, TensorBase):
        raise TypeError(f"{name}: out must be a lazyt tensor, not {type(out).__name__}")
    return update(name, out, result, aligned, others)


def assign(name: str, destination: Tensor, value: Operand) -> Tensor:
    """Plain assignment: `value` is read first, broadcast and cast to any dtype. Returns `destination`."""
    value = primitives.as_operand(name, value)
    if not isinstance(value, TensorBase):
        value = primitives.full(POINT, value, destination.dtype, name)
    shape = destination._access.layout.shape
    if layout.broadcast_shapes(name, shape, value._access.layout.shape) != shape:
        raise ShapeError(
            f"{name}: shape {tuple(value.shape)} does not broadcast to the destination's {shape}"
        )
    check_destination(name, destination)
    write(name, destination, value)
    return destination


def fill(name: str, destination: Tensor, value: Operand) -> Tensor:
    """Give every element one number or 0-dim tensor, which is the one write that may repeat addresses."""
    value = primitives.as_operand(name, value)
    if not isinstance(value, TensorBase):
        value = primitives.full(POINT, value, destination.dtype, name)
    shape, strides, offset = destination._access.layout
    distinct = tuple([size if stride else min(size, 1) for size, stride in zip(shape, strides, strict=True)])
    write(name, primitives.view(destination, layout.Layout(distinct, strides, offset)), value)
    return destination


def _check_cast(name: str, destination: Tensor, result: Tensor) -> None:
    if not dtypes.can_cast(result.dtype, destination.dtype):
        raise DTypeError(
            f"{name}: the result, {describe(result._access)}, "
            f"cannot be stored in the destination, {describe(destination._access)}"
        )


def _view_text(tensor: Tensor) -> str:
    shape, strides, offset = tensor._access.layout
    return f"{tensor.dtype.name} {shape} with strides {strides} and offset {offset}"


_UNDECIDED = f" (the test gave up after {exact.WORK_LIMIT:,} steps)"
_repeats = lru_cache(maxsize=1 << 10)(exact.repeats)


def check_destination(name: str, destination: Tensor) -> None:
    """Refuse a destination with two elements at one address."""
    verdict = _repeats(destination._access.layout)
    if verdict is not False:
        raise OverlapError(
            f"unsupported operation: {name} writes to {_view_text(destination)}, in which several elements "
            f"{'share' if verdict else 'may share'} one memory location{'' if verdict else _UNDECIDED}. "
            "Write to a .clone() of it."
        )


def check_inputs(
    name: str, destination: Tensor, aligned: Iterable[Operand | None], others: Iterable[Operand | None] = ()
) -> None:
    """Refuse an input that shares an address with the destination. See `update`."""
    if _policy.copies:
        return
    for may_coincide, inputs in ((True, aligned), (False, others)):
        for source in inputs:
            if not isinstance(source, TensorBase) or not source.ndim:
                continue
            verdict = _conflict(destination, source, may_coincide)
            if verdict is not False:
                raise OverlapError(
                    f"unsupported operation: {name} writes to {_view_text(destination)}, which "
                    f"{'shares' if verdict else 'may share'} memory with its input {_view_text(source)}"
                    f"{'' if verdict else _UNDECIDED}. Pass a .clone() of the input."
                )


def _conflict(destination: Tensor, source: Tensor, may_coincide: bool) -> bool | None:
    here, there = true_storage(destination), true_storage(source)
    if here is there:
        addresses = 0, 0
    elif here.is_shared and there.is_shared:
        addresses = here.node.data.address, there.node.data.address
    else:
        return False
    written = exact.in_bytes(destination._access.layout, destination.dtype.itemsize, addresses[0])
    seen = exact.in_bytes(source._access.layout, source.dtype.itemsize, addresses[1])
    if may_coincide and _essence(written) == _essence(seen) and written.size == seen.size:
        return False
    return exact.intersect(written, seen)


def _essence(view: layout.Layout) -> tuple[int, list[tuple[int, int, int]]]:
    """What decides which element lies where, with dimensions counted from the last as broadcasting does."""
    dimensions = enumerate(zip(reversed(view.shape), reversed(view.strides), strict=True))
    return view.offset, [(d, size, stride) for d, (size, stride) in dimensions if size != 1]


@lru_cache(maxsize=1 << 12)
def _write_spec(whole: Spec, region: Access, value: Access) -> Spec:
    order = region.layout.memory_order()
    views = region.layout.permute(order), value.layout.broadcast(region.layout.shape).permute(order)
    return spec(ops.WRITE, whole.dtype, whole.shape, tuple([Access(view, region.dtype) for view in views]))


def write(name: str, destination: Tensor, value: Tensor) -> None:
    """Replace `destination`'s elements with `value`, cast and broadcast. The caller has made the checks."""
    region = destination._access
    if 0 in region.layout.shape:
        return
    with evaluation.lock:
        is_outside = is_outside_memory(destination)
        if is_outside and not destination._storage.node.data.is_writable:
            raise LazytError(f"{name}: the destination shares a read-only array. Write to a .clone() of it.")
        value = primitives.cast(value, region.dtype)
        value, deferred = _unless_failed(destination, value)
        base = read(destination)
        if is_outside:
            evaluation.overwrite(base, *_outside_write(base, region, value))
            base.checks |= deferred
            return
        if region.layout.size * region.dtype.itemsize == base.spec.nbytes and region.layout.is_dense():
            spread = primitives.view(value, value._access.layout.broadcast(region.layout.shape))
            node = read(primitives.copy(spread, region.layout))
        else:
            if is_outside_memory(value) or read(value) is base:
                value = primitives.copy(value)  # lets the planner set the old values aside
            node = add_node(_write_spec(base.spec.stored, region, value._access), (base, read(value)))
        if deferred:
            node.checks = base.checks | deferred
        rebind(destination, node)


def _outside_write(base: Node, region: Access, value: Tensor) -> tuple[Spec, Node]:
    if is_outside_memory(value):
        value = primitives.copy(value)
    return _write_spec(base.spec, region, value._access), read(value)


def _unless_failed(destination: Tensor, value: Tensor) -> tuple[Tensor, frozenset[Check]]:
    """A value that leaves the destination as it is if a check fails, and the checks that then raise once."""
    checks = evaluation.checks_behind([read(value)])
    fatal = [check for check in checks if not check.raises_once]
    if not fatal:
        return value, frozenset(checks) if is_outside_memory(destination) else frozenset()
    flags = [new_tensor(Storage(check.facts[0]), Access(POINT, dtypes.bool)) for check in fatal]
    failed = reduce(lambda a, b: primitives.elementwise(ops.OR, a, b), flags)
    guarded = primitives.elementwise(ops.WHERE, failed, destination, value)
    return guarded, frozenset([check.once() for check in checks])
