"""Realizes tensors for the user, raising the errors that their data turns out to cause."""

from __future__ import annotations

from lazyt._core import evaluation, tensor_base
from lazyt._core.checks import raise_first
from lazyt._core.foreign import type_name
from lazyt._core.recording import BEING_WRITTEN, is_tracing, read
from lazyt._core.tensor_base import TensorBase
from lazyt.ir import ops


def require_tensors(name: str, tensors: tuple[object, ...]) -> None:
    for tensor in tensors:
        if not isinstance(tensor, TensorBase):
            raise TypeError(f"{name}: expected lazyt tensors, but got {type_name(tensor)}")


def realize(*tensors: TensorBase) -> None:
    """Run the pending work of these tensors, as one plan. A GPU is not waited for.

    Inside `jit` this is left to the replay.
    """
    for each in tensors:
        node = each._storage.node if type(each) is tensor_base.tensor_type else BEING_WRITTEN
        if node.data is None or node.spec.op is not ops.BUFFER or node.checks:
            break
    else:
        return
    require_tensors("realize", tensors)
    if is_tracing():
        return
    if doubts := evaluation.compute([read(part) for tensor in tensors for part in tensor._parts]):
        with evaluation.lock:
            raise_first(doubts)
