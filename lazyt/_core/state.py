"""How lazyt's own Python state takes part in `jit`, so that no replay freezes it.

Outside a trace each of these does the plain thing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from lazyt._core.promotion import POINT, number_spec
from lazyt._core.recording import record, thread, untraced
from lazyt._core.steps import Step
from lazyt.ir import dtypes
from lazyt.ir.device import Device
from lazyt.ir.graph import Access, Node

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


def guard(probe: Callable[[], object]) -> None:
    """Replay only while `probe` gives what it gives now. Call this before changing that, too."""
    if thread.trace is not None and probe not in thread.trace.guards:
        thread.trace.guards[probe] = probe()


def repeat(effect: Callable[[], object]) -> None:
    """Run `effect`, which touches no tensor, now and at every replay."""
    if thread.trace is not None:
        thread.trace.effects.append(effect)
    with untraced():
        effect()


def change(probe: Callable[[], object], effect: Callable[[], object]) -> None:
    """Guard `probe`, and repeat an `effect` that changes its answer."""
    guard(probe)
    trace = thread.trace
    is_repeatable = trace is not None and probe() == trace.outcomes.get(probe, trace.guards[probe])
    repeat(effect)
    if trace is not None and is_repeatable:
        trace.outcomes[probe] = probe()


def current(probe: Callable[[], float], device: Device) -> Tensor:
    """A float64 scalar, for which every replay asks `probe` again."""
    node = Node(number_spec(float, dtypes.float64), (), None, device)
    repeat(lambda: setattr(node, "data", float(probe())))
    return record(node, Access(POINT, dtypes.float64), ())


def gradient_of(step: Step) -> Tensor | None:
    trace = thread.trace
    gradient: Tensor | None = (
        step.grad if trace is None or trace.is_younger(step) else trace.gradient_of(step)
    )
    return gradient


def set_gradient(step: Step, gradient: Tensor | None) -> None:
    trace = thread.trace
    if trace is None or trace.is_younger(step):
        step.grad = gradient
    else:
        trace.gradients[step] = gradient


def give_up(reason: str) -> None:
    """Go on without a trace. From now on the function runs as it is for this signature."""
    trace, thread.trace = thread.trace, None
    if trace is not None:
        trace.give_up(reason)
        thread.abandoned = trace


def rebound(tensor: Tensor) -> None:
    """Call this once a tensor has new memory or a new leaf, since it may only stand for another."""
    if thread.abandoned is not None:
        thread.abandoned.hand_back(tensor)
