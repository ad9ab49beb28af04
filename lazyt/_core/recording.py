"""The point through which every read, result, view and write passes, but for the maps of `plain.py`."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lazyt._core import budget, evaluation, switches, tensor_base, turns
from lazyt._core.checks import MAX_CHECKS, MAX_FAILURES, condensed, outstanding, raise_first, wait_for_checks
from lazyt._core.sites import user_site
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt.ir import dtypes, ops
from lazyt.ir.device import CPU
from lazyt.ir.errors import DeviceError
from lazyt.ir.graph import NEVER, Access, Node, Spec, spec
from lazyt.ir.ops import Kind

if TYPE_CHECKING:
    from lazyt._core.trace import Trace
    from lazyt._tensor import Tensor

LARGE_BYTES = 1 << 13  # below this, keeping or copying a buffer costs less than keeping track of its readers
# A storage's value while a replay in some thread overwrites its buffer. That thread holds the lock.
BEING_WRITTEN = Node(spec(ops.BUFFER, dtypes.uint8, (0,)))


class _Thread(threading.local):
    trace: Trace | None = None
    abandoned: Trace | None = None  # one that gave up, while its function still runs on its twins


thread = _Thread()


def is_tracing() -> bool:
    return thread.trace is not None


@contextmanager
def untraced(condition: bool = True) -> Iterator[None]:
    """Set this thread's trace aside, for work that is no part of the traced function."""
    trace = thread.trace
    thread.trace = None if condition else trace
    try:
        yield
    finally:
        thread.trace = trace


def read(tensor: TensorBase) -> Node:
    """The present value of a tensor's whole storage."""
    trace = thread.trace
    if trace is not None:
        return trace.read(tensor._storage)
    node = tensor._storage.node
    if node is BEING_WRITTEN:
        with evaluation.lock:
            return tensor._storage.node
    return node


def true_storage(tensor: TensorBase) -> Storage:
    """A tensor's storage, or the one for which it stands in a trace."""
    trace = thread.trace
    return tensor._storage if trace is None else trace.resolve(tensor._storage)


def pin_offsets() -> None:
    """Note that the program depends on where its tensors lie in their storages."""
    if thread.trace is not None:
        thread.trace.has_pinned_offsets = True


def is_outside_memory(tensor: TensorBase) -> bool:
    """Whether outside code could change the tensor before a pending reader runs."""
    return tensor._storage.is_shared and thread.trace is None


def add_node(spec: Spec, inputs: tuple[Node, ...]) -> Node:
    """A pending node, which inherits what is known about its inputs."""
    node = Node(spec, inputs)
    for source in inputs:
        if source.device is not node.device:  # operations check first, with a better message
            raise DeviceError(f"{spec.op}: expected one device, but got {node.device} and {source.device}")
        if source.due < node.due:
            node.due = source.due
        if source.was_fused:
            node.was_fused = True
        if source.checks and source.checks is not node.checks:
            if not source.inputs and source.device is CPU:
                source.checks = outstanding(source.checks)
            elif not source.inputs:
                with evaluation.lock:
                    source.checks = condensed(source.checks, source.device)
            if not source.checks <= node.checks:
                node.checks = node.checks | source.checks if node.checks else source.checks
        if source.spec.nbytes >= LARGE_BYTES and source.spec.nbytes > plain_bytes(spec) and not is_tracing():
            _note_reader(source, node)
    if node.due == NEVER:
        node.due = budget.deadline(node)
    return node


def plain_bytes(reader: Spec) -> int:
    """The size up to which a value need not know of this reader."""
    return max(LARGE_BYTES - 1, 2 * reader.nbytes)


def _note_reader(source: Node, reader: Node) -> None:
    """Remember a reader much smaller than `source`: running it can free memory, or spare a write a copy."""
    budget.watch(reader)
    if reader.spec.op.kind is Kind.WRITE or reader.spec.accesses[0].layout.size > source.spec.size:
        return
    readers = source.readers or []
    if len(readers) >= 16 and len(readers).bit_count() == 1:  # at each doubling
        with evaluation.lock:  # no reader may be kept alive past a plan that overwrites its inputs
            readers = list(map(weakref.ref, source.pending_readers()))
    readers.append(weakref.ref(reader))
    source.readers = readers


def new_tensor(storage: Storage, access: Access, base: TensorBase | None = None) -> Tensor:
    tensor: Tensor = object.__new__(tensor_base.tensor_type)
    tensor._storage, tensor._access, tensor._base, tensor._step = storage, access, base, None
    if thread.trace is not None:
        thread.trace.note(tensor)
    return tensor


def record(node: Node, access: Access, operands: Iterable[TensorBase]) -> Tensor:
    """The tensor that holds an operation's result."""
    storage = Storage(node)
    if node.site is None:
        node.site = user_site(3)
    if thread.trace is None:
        for operand in operands:
            if operand._storage.outside and operand._storage.is_shared:
                evaluation.compute([node])  # a later change from outside must not show in the result
        _bound_pending_work(node)
        if node.spec.size == 1:  # a loss or a running total, which a loop may keep
            turns.note_write(storage)
    return new_tensor(storage, access)


def rebind(tensor: TensorBase, node: Node) -> None:
    """Give a tensor's storage, and so all its views, a new value."""
    if node.site is None:
        node.site = user_site(3)
    if thread.trace is None:
        turns.note_write(tensor._storage)
        tensor._storage.node = node
        _bound_pending_work(node)
    else:
        thread.trace.write(tensor._storage, node)


def _bound_pending_work(node: Node) -> None:
    if switches.is_eager and node.spec.op is not ops.EMPTY:
        with evaluation.lock:
            raise_first(wait_for_checks(evaluation.compute([node])))
    budget.enforce(node)
    if len(node.checks) > MAX_CHECKS:
        node.checks = outstanding(node.checks)
        if len(node.checks) > MAX_CHECKS:
            failures = wait_for_checks(evaluation.settle(evaluation.checks_behind([node])))
            lasting = [check for check in failures if not check.raises_once]
            node.checks = frozenset(failures[:MAX_FAILURES] + lasting[:1])
