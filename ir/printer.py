"""Text for each stage of the IR. It is the same for the same program."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from lazyt.ir import layout, ops
from lazyt.ir.groups import Group
from lazyt.ir.memory import Block, Schedule
from lazyt.ir.ops import Kind
from lazyt.ir.program import Edge, Program, Role, Value
from lazyt.ir.schema import Schema


def shapes_of(program: Program) -> dict[Value, list[str]]:
    """Each value's sizes. One that a mask decides reads `n0<=1024`, in the values that follow too."""
    shapes: dict[Value, list[str]] = {}
    compactions = itertools.count()
    for value in program:
        shapes[value] = sizes = list(map(str, value.shape))
        if value.op is ops.COMPACT:
            sizes[0] = f"n{next(compactions)}<={sizes[0]}"
        for source, view, _ in value.operands if value.op.kind in (Kind.MAP, Kind.REDUCE) else ():
            whole = layout.contiguous(source.shape)
            bounded = dict(zip(zip(whole.shape, whole.strides, strict=True), shapes[source], strict=True))
            for d, walked in enumerate(zip(view.shape[: len(sizes)], view.strides, strict=False)):
                if "<=" in bounded.get(walked, ""):
                    sizes[d] = bounded[walked]
    return shapes


def _edge(edge: Edge) -> str:
    source, view, dtype = edge
    if dtype is source.dtype and (not source.shape or view == layout.contiguous(source.shape)):
        return repr(source)
    details = [f"shape={view.shape}", f"strides={view.strides}"]
    details += [f"offset={view.offset}"] * (view.offset != 0) + [f"dtype={dtype.name}"] * (
        dtype is not source.dtype
    )
    return f"{source}.view({', '.join(details)})"


def program_text(program: Program, numbers: Sequence[object] = ()) -> str:
    """A line for each value, whose shape is in memory order. `numbers` gives the scalars by position."""
    lines, shapes = [], shapes_of(program)
    for value in program:
        operands = list(map(_edge, value.operands))
        if value.literal:
            operands.append(value.literal.text)
        elif numbers and value.op is ops.SCALAR:
            operands.append(repr(numbers[value.position]))
        if value.op.kind in (Kind.REDUCE, Kind.SCAN):
            operands.append(f"over={value.folded}")
        kind = f"{value.dtype.name}[{', '.join(shapes[value])}]"
        lines.append(f"{value}: {kind} = {value.op}({', '.join(operands)})")
    lines.append(f"return {', '.join(repr(value) for value in program if value.role is Role.WANTED)}")
    return "\n".join(lines)


def groups_text(groups: list[Group]) -> str:
    lines = []
    for number, group in enumerate(groups):
        inside = sorted(
            {term.value for term in group.terms} - {group.anchor}, key=lambda value: value.position
        )
        fused = f" with {', '.join(map(repr, inside))}" if inside else ""
        lines.append(f"group {number}: {group.anchor}{fused}  # {group.refusals[group.anchor]}")
    return "\n".join(lines)


def blocks_text(schedule: Schedule) -> str:
    """A line for each piece of memory, with the values that it holds one after another."""
    tenants: dict[Block, list[Value]] = {}
    for value, block in schedule.blocks.items():
        tenants.setdefault(block, []).append(value)
    lines = []
    for block, values in tenants.items():
        kind = "given" if block.source is not None else "new"
        place = f"at {block.offset} in the arena" if block.is_temporary else kind
        lines.append(f"{block.nbytes} bytes, {place}: {', then '.join(map(repr, values))}")
    return "\n".join(lines)


def form_of(schema: Schema) -> str:
    rows, columns, is_first_flat, is_deep = schema.tiles
    split = f" {rows}x{columns}" * (rows * columns > 1) + " flat" * is_first_flat + " deep" * is_deep
    return "cut " * schema.is_cut + "banded " * schema.is_banded + schema.form.name.lower() + split


def counters_of(schema: Schema) -> list[str]:
    return [f"i{n}" for n in range(schema.outer_rank)] + [f"r{n}" for n in range(schema.folded_rank)]


def schema_text(schema: Schema) -> str:
    """Holds every field of the schema, since the compile cache is keyed by it."""
    counters = counters_of(schema)
    lines = [f"{form_of(schema)}({', '.join(counters)})"]
    for index, instruction in enumerate(schema.body):
        op, dtype, operands, strides, literal, is_fresh = instruction
        classes = " ".join(stride.name.lower() for stride in strides or ())
        argument = f"{'fresh ' * is_fresh}{op} {dtype.name}[{classes}]"
        parts = [argument] if instruction.has_argument else [literal.text] if literal else []
        parts += [f"v{operand}" for operand in operands]
        if op is ops.STORE:
            lines.append(f"{parts[0]} = {parts[1]}")
        elif op in ops.STORES:
            lines.append(f"{op}({', '.join(parts)})")
        elif op in (ops.LOAD, ops.SCALAR, ops.LITERAL):
            lines.append(f"v{index}: {dtype.name} = {parts[0]}")
        else:
            over = f" over {', '.join(counters[schema.outer_rank :])}" * (op.kind in (Kind.REDUCE, Kind.SCAN))
            lines.append(f"v{index}: {dtype.name} = {op}({', '.join(parts)}){over}")
    return "\n  ".join(lines)
