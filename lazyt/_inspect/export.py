"""`lazyt.to_networkx`: pending work as a graph of plain data, for analysis with other tools."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lazyt._core.sites import printable
from lazyt._core.watching import Snapshot
from lazyt._inspect import subjects
from lazyt._inspect.analysis import Facts, analyse, computed_by, constant_of, source_lines
from lazyt._inspect.subjects import Subject
from lazyt.ir.program import Role

if TYPE_CHECKING:
    import networkx


def to_networkx(*tensors: Subject) -> networkx.MultiDiGraph:
    """The work that is pending for these tensors, or one jitted function's latest plan. Nothing runs.

    Nodes are the values of `dump(stage="graph")`, numbered from 0 in program order. Each has:

    - `op`, `dtype` and `device`, as text, and `shape`, in memory order;
    - `constant`: the text of a scalar or literal, or None;
    - `kernels`: the numbers, as in `explain`, of those that compute it;
    - `is_result`: whether it must be stored;
    - `file` and `line`: where it was made, or None.

    An edge leads from an operand to its reader, and has the operand's number as its key. Its `shape`,
    `strides`, `offset` and `dtype` give the view through which it reads. All attributes suit JSON.
    """
    import networkx  # it takes longer to import than ten kernels take to compile

    graph, first_kernel = networkx.MultiDiGraph(), 0
    for snapshot in subjects.snapshots("to_networkx", tensors):
        _add(graph, snapshot, first_kernel)
        first_kernel += len(analyse(snapshot).kernels)
    return graph


def _add(graph: networkx.MultiDiGraph, snapshot: Snapshot, first_kernel: int) -> None:
    program, _, _, kernels = analyse(snapshot)
    first, numbers = len(graph), _kernel_numbers(kernels, first_kernel)
    for value, line in zip(program, source_lines(snapshot, program), strict=True):
        graph.add_node(
            first + value.position,
            op=value.op.name,
            dtype=value.dtype.name,
            device=str(snapshot.device),
            shape=list(value.shape),
            constant=constant_of(snapshot, value),
            kernels=numbers[value.position],
            is_result=value.role is Role.WANTED,
            file=line and printable(line.path),
            line=line and line.number,
        )
        for operand, (source, view, dtype) in enumerate(value.operands):
            graph.add_edge(
                first + source.position,
                first + value.position,
                key=operand,
                shape=list(view.shape),
                strides=list(view.strides),
                offset=view.offset,
                dtype=dtype.name,
            )


def _kernel_numbers(kernels: Sequence[Facts], first: int) -> defaultdict[int, list[int]]:
    """By position."""
    numbers: defaultdict[int, list[int]] = defaultdict(list)
    for index, facts in enumerate(kernels):
        for value in computed_by(facts.kernel):
            numbers[value.position].append(first + index)
    return numbers
