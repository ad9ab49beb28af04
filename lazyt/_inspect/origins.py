"""Recovers what a schedule does not say: the numbers behind scalars, and the writes behind copies."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from lazyt._core.watching import Snapshot
from lazyt._inspect.analysis import Facts
from lazyt.ir import ops
from lazyt.ir.ops import Kind
from lazyt.ir.program import Value


def constant_of(snapshot: Snapshot, value: Value) -> str | None:
    """The text of a scalar or a literal."""
    if value.op is ops.SCALAR:
        number = snapshot.numbers[value.position]
        return "scalar" if number is None else repr(number)
    return value.literal.text if value.op is ops.LITERAL and value.literal else None


def copied_writes(kernels: Sequence[Facts]) -> dict[int, Value]:
    """By index, the kernels that only copy what the next one changes, each with that write.

    Such a copy is no node of the graph, and borrows the position of its source.
    """
    return {
        index: write
        for index, (anchor, write) in enumerate(pairwise(facts.kernel.anchor for facts in kernels))
        if write.op.kind is Kind.WRITE
        and (base := write.operands[0].source) is not anchor
        and base.position == anchor.position
    }
