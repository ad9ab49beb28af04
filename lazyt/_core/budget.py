"""Bounds pending work: a program that never reads a value must not grow without end.

Counting what a node holds takes a walk over its graph. So each node inherits a time before which it cannot
be over the budget, on a clock that ticks for each new node and for each share of newly allocated bytes.
Results that nothing builds on, such as a list of losses, are counted together as memory is allocated.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field

from lazyt._core import evaluation
from lazyt.backends.memory import usage
from lazyt.ir import ops
from lazyt.ir.graph import Graph, Node, linearise

MAX_NODES = 1 << 13
MAX_BYTES = 256 << 20
BYTES_PER_TICK = MAX_BYTES // MAX_NODES


@dataclass(slots=True)
class _Schedule:
    next_audit: int = 0  # on the clock
    next_sweep: int = MAX_BYTES // 2  # in bytes ever allocated
    summaries: list[weakref.ref[Node]] = field(default_factory=list)  # nodes much smaller than an input
    next_pruning: int = 1024  # in summaries


schedule = _Schedule()


def _clock(newest: Node) -> int:
    return newest.serial + usage.total // BYTES_PER_TICK


def deadline(newest: Node) -> int:
    return _clock(newest) + MAX_NODES


def watch(summary: Node) -> None:
    schedule.summaries.append(weakref.ref(summary))
    if len(schedule.summaries) > schedule.next_pruning:
        _pending_summaries()


def enforce(newest: Node) -> None:
    """Compute pending work that has used half the budget, and put off the next look at the rest."""
    now = _clock(newest)
    if newest.due < now and schedule.next_audit <= now:
        with evaluation.lock:
            spent = min(_postpone(newest), MAX_NODES // 2)
            schedule.next_audit = now + spent // 2  # so that walks cost a constant share of the building
            if spent == MAX_NODES // 2:
                evaluation.compute([newest])
    if usage.total > schedule.next_sweep:
        with evaluation.lock:
            schedule.next_sweep = usage.total + MAX_BYTES // 2
            if _pinned_bytes(linearise(_pending_summaries())) > MAX_BYTES // 2:
                compute_summaries()


def compute_summaries() -> None:
    with evaluation.lock:
        if not evaluation.attempt(_pending_summaries()):
            schedule.summaries = []  # or one that is too large would stop every later attempt


def _pending_summaries() -> list[Node]:
    with evaluation.lock:
        pending = [node for known in schedule.summaries if (node := known()) and node.inputs]
        schedule.summaries = list(map(weakref.ref, pending))
        schedule.next_pruning = 1024 + 2 * len(pending)
    return pending


def _pinned_bytes(graph: Graph) -> int:
    """In buffers that only this graph needs. One that a tensor holds anyway, such as a weight, is free."""
    held = evaluation.held_outside(graph)
    nodes = zip(graph.nodes, held, strict=True)
    return sum(node.spec.nbytes for node, is_held in nodes if not is_held and node.spec.op is ops.BUFFER)


def _postpone(root: Node) -> int:
    """Returns the ticks of budget that `root` has spent."""
    graph = linearise([root])
    spent = len(graph.nodes) + _pinned_bytes(graph) // BYTES_PER_TICK
    due = deadline(root) - min(spent, MAX_NODES // 2)
    for node in graph.nodes:
        if node.inputs:
            node.due = due
    return spent
