"""Finds values that walk the same memory in the same way, so that one kernel can read it for all of them."""

from __future__ import annotations

from typing import NamedTuple

from lazyt.ir.layout import Layout, contiguous
from lazyt.ir.ops import Kind
from lazyt.ir.program import Edge, Program, Value

MAX_ORIGINS = 4  # that a value remembers


class Origin(NamedTuple):
    """What lies behind a chain of maps, and the view through which a reduction among them reads."""

    source: Value
    folded_through: Layout | None = None
    outer_rank: int = 0


def origins(program: Program) -> dict[Value, list[Origin]]:
    """Siblings are the values that share one."""
    found: dict[Value, list[Origin]] = {}
    for value in program:
        behind: list[Origin] = []
        for edge in value.operands:
            if value.op.kind is Kind.MAP and _is_in_order(edge):
                behind += _through(edge.source, found)
            elif value.op.kind is Kind.REDUCE and 0 not in edge.layout.strides:
                unfolded = [each for each in _through(edge.source, found) if not each.folded_through]
                behind += [Origin(each.source, edge.layout, len(value.shape)) for each in unfolded]
        found[value] = list(dict.fromkeys(behind))[:MAX_ORIGINS]
    return found


def _through(source: Value, found: dict[Value, list[Origin]]) -> list[Origin]:
    return [] if source.op.kind is Kind.SOURCE else found[source] or [Origin(source)]


def _is_in_order(edge: Edge) -> bool:
    view = edge.layout
    return view == contiguous(view.shape) and view.size == edge.source.size
