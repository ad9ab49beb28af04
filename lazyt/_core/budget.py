"""Bounds pending work: a program that never reads a value must not grow without end.

Counting what a node holds takes a walk over its graph. So each node inherits a time before which it cannot
be over the budget, on a clock that ticks for each new node and for each share of newly allocated bytes.
"""

from __future__ import annotations

from lazyt._core import evaluation
from lazyt.backends.cpu.memory import pool
from lazyt.ir import ops
from lazyt.ir.graph import Node, linearise

MAX_NODES = 1 << 13
MAX_BYTES = 256 << 20
_BYTES_PER_TICK = MAX_BYTES // MAX_NODES


def clock(newest: Node) -> int:
    return newest.serial + pool.total_bytes // _BYTES_PER_TICK


def deadline(newest: Node) -> int:
    return clock(newest) + MAX_NODES


def audit(node: Node) -> None:
    """Compute `node` if it has used half the budget, and else put off the next audit."""
    with evaluation.lock:
        if _postpone(node) > MAX_NODES // 2:
            evaluation.compute([node])


def _postpone(root: Node) -> int:
    graph = linearise([root])
    held = evaluation.held_outside(graph)
    pinned = [node for node, is_held in zip(graph.nodes, held, strict=True) if not is_held]
    # A buffer that a tensor holds anyway, such as a weight, costs nothing more.
    pinned_bytes = sum(node.spec.nbytes for node in pinned if node.spec.op is ops.BUFFER)
    spent = len(graph.nodes) + pinned_bytes // _BYTES_PER_TICK
    for node in graph.nodes:
        if node.inputs:
            node.due = deadline(root) - min(spent, MAX_NODES // 2)
    return spent
