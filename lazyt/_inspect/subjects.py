"""What a view is asked about: the pending work of tensors, or a jitted function's latest plan."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from lazyt._core import evaluation
from lazyt._core.foreign import type_name
from lazyt._core.jit import Jitted, jitted_behind
from lazyt._core.recording import thread
from lazyt._core.tensor_base import TensorBase
from lazyt._core.watching import Snapshot
from lazyt.ir import ops

Subject: TypeAlias = TensorBase | Callable[..., Any]


def function_among(subjects: tuple[Subject, ...]) -> Jitted | None:
    return jitted_behind(subjects[0]) if len(subjects) == 1 else None


def snapshots(name: str, subjects: tuple[Subject, ...]) -> list[Snapshot]:
    """One for each device that has work, as a realize or a replay would find it. Nothing runs."""
    if function := function_among(subjects):
        return function.latest.snapshots() if function.latest else []
    tensors: list[TensorBase] = []
    for subject in subjects:
        if not isinstance(subject, TensorBase):
            kind = type_name(subject)
            raise TypeError(f"{name}: expected lazyt tensors or one jitted function, but got {kind}")
        tensors += subject._parts
    with evaluation.lock:
        trace, storages = thread.trace, [tensor._storage for tensor in tensors]
        roots = [storage.node if trace is None else trace.peek(storage) for storage in storages]
        facts = evaluation.with_facts((), evaluation.checks_behind(roots))
        pending = [node for node in roots + facts if node.spec.op is not ops.BUFFER]
        return [
            Snapshot.of(
                *evaluation.survey([node for node in pending if node.device is device]), device, facts
            )
            for device in dict.fromkeys(node.device for node in pending)
        ]


def nothing(subjects: tuple[Subject, ...]) -> str:
    """What to say if there are no snapshots."""
    function = function_among(subjects)
    if function is None:
        return "nothing is pending"
    cause = "" if function.calls else ": it has not been called, except inside another jit or in eager mode"
    return f"{function.history.name} has no plan to replay{cause}"
