"""Text for each stage of the IR. It is the same for the same program."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence

from lazyt.ir import layout, ops
from lazyt.ir.lower import Argument, Kernel
from lazyt.ir.memory import Schedule
from lazyt.ir.ops import Kind
from lazyt.ir.program import Edge, Program, Role, Value
from lazyt.ir.schema import Schema


def _shapes(program: Program) -> dict[Value, list[str]]:
    """Each value's sizes. One that a mask decides reads `n0<=1024`, in the maps that follow it too."""
    shapes: dict[Value, list[str]] = {}
    compactions = itertools.count()
    for value in program:
        shapes[value] = sizes = list(map(str, value.shape))
        if value.op is ops.COMPACT:
            sizes[0] = f"n{next(compactions)}<={sizes[0]}"
        for source, view, _ in value.operands if value.op.kind is Kind.MAP else ():
            whole = layout.contiguous(source.shape)
            bounded = dict(zip(zip(whole.shape, whole.strides, strict=True), shapes[source], strict=True))
            for d, walked in enumerate(zip(view.shape, view.strides, strict=True)):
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


def program_text(program: Program, scalars: Mapping[int, object] | None = None) -> str:
    """A line for each value, whose shape is in memory order. `scalars` gives their numbers by position."""
    lines, shapes = [], _shapes(program)
    for value in program:
        operands = list(map(_edge, value.operands))
        if value.literal:
            operands.append(value.literal.text)
        elif scalars and value.position in scalars:
            operands.append(repr(scalars[value.position]))
        if value.op.kind in (Kind.REDUCE, Kind.SCAN):
            operands.append(f"over={value.folded}")
        kind = f"{value.dtype.name}[{', '.join(shapes[value])}]"
        lines.append(f"{value}: {kind} = {value.op}({', '.join(operands)})")
    lines.append(f"return {', '.join(repr(value) for value in program if value.role is Role.WANTED)}")
    return "\n".join(lines)


def _body(schema: Schema, argument: Callable[[int], str]) -> list[str]:
    folded = ", ".join(_counters(schema)[schema.outer_rank :])
    lines = []
    for index, instruction in enumerate(schema.body):
        op, dtype, operands, _, literal, _ = instruction
        parts = [argument(index)] if instruction.has_argument else [literal.text] if literal else []
        parts += [f"v{operand}" for operand in operands]
        if op is ops.STORE:
            lines.append(f"{parts[0]} = {parts[1]}")
        elif op in ops.STORES:
            lines.append(f"{op}({', '.join(parts)})")
        elif op in (ops.LOAD, ops.SCALAR, ops.LITERAL):
            lines.append(f"v{index}: {dtype.name} = {parts[0]}")
        else:
            over = f" over {folded}" if op.kind in (Kind.REDUCE, Kind.SCAN) else ""
            lines.append(f"v{index}: {dtype.name} = {op}({', '.join(parts)}){over}")
    return lines


def _form(schema: Schema) -> str:
    return "cut " * schema.is_cut + schema.form.name.lower()


def _counters(schema: Schema) -> list[str]:
    return [f"i{n}" for n in range(schema.outer_rank)] + [f"r{n}" for n in range(schema.folded_rank)]


def schema_text(schema: Schema) -> str:
    """Holds every field of the schema, since the compile cache is keyed by it."""

    def argument(index: int) -> str:
        op, dtype, _, strides, _, is_fresh = schema.body[index]
        classes = " ".join(stride.name.lower() for stride in strides or ())
        return f"{'fresh ' * is_fresh}{op} {dtype.name}[{classes}]"

    return "\n  ".join([f"{_form(schema)}({', '.join(_counters(schema))})", *_body(schema, argument)])


def kernel_text(kernel: Kernel) -> str:
    """The loop nest, with this run's sizes. A reduction's result is known before anything reads it."""
    schema, counters = kernel.schema, _counters(kernel.schema)
    indices = [index for index, instruction in enumerate(schema.body) if instruction.has_argument]
    arguments = dict(zip(indices, kernel.arguments, strict=True))

    def argument(index: int) -> str:
        op, value = schema.body[index].op, arguments[index].value
        position = _position(arguments[index], counters)
        return repr(value) if op is ops.SCALAR else position if op is ops.IOTA else f"{value}[{position}]"

    loops = ", ".join(f"{counter} < {size}" for counter, size in zip(counters, kernel.sizes, strict=True))
    return "\n  ".join([f"{_form(schema)} for {loops}:", *_body(schema, argument)])


def _position(argument: Argument, counters: Sequence[str]) -> str:
    moving = [
        (counter, stride) for counter, stride in zip(counters, argument.strides, strict=False) if stride
    ]
    terms = [counter if stride == 1 else f"{stride}*{counter}" for counter, stride in moving]
    return " + ".join(terms + [str(argument.offset)] * (argument.offset != 0 or not terms))


def schedule_text(schedule: Schedule) -> str:
    return "\n\n".join(
        f"kernel {number}: {kernel_text(kernel)}" for number, kernel in enumerate(schedule.kernels)
    )
