"""Prints kernels as the loop nests that they compute, before a back end tiles and vectorises them."""

from __future__ import annotations

from collections.abc import Sequence

from lazyt.ir import ops
from lazyt.ir.lower import Argument, Kernel
from lazyt.ir.memory import Schedule
from lazyt.ir.ops import Kind
from lazyt.ir.printer import counters_of, form_of
from lazyt.ir.program import Value


def schedule_text(schedule: Schedule, numbers: Sequence[object]) -> str:
    """`numbers` gives the scalars by position."""
    texts = []
    tenants = {block: repr(value) for value, block in schedule.blocks.items() if value.op is ops.BUFFER}
    for number, kernel in enumerate(schedule.kernels):
        lines = [f"kernel {number}: {form_of(kernel.schema)}"]
        for value in reversed(kernel.refusals):
            block = schedule.blocks[value]
            if block in tenants:
                lines.append(f"  {value} is {tenants[block]}  # in place")
            tenants[block] = _name(kernel, value)
        texts.append("\n".join(lines + _Nest(kernel, numbers).lines()))
    return "\n\n".join(texts)


def _name(kernel: Kernel, value: Value) -> str:
    """The copy that a write works on has its original's number."""
    return f"{value}_copy" if kernel.copied_for and value is kernel.anchor else repr(value)


def _position(argument: Argument, counters: Sequence[str]) -> str:
    moving = [
        (counter, stride) for counter, stride in zip(counters, argument.strides, strict=False) if stride
    ]
    terms = [{1: "", -1: "-"}.get(stride, f"{stride}*") + counter for counter, stride in moving]
    text = " + ".join(terms + [str(argument.offset)] * (argument.offset != 0 or not terms))
    return text.replace("+ -", "- ")


class _Nest:
    """Each value stands as far out as it can: before the loops, in a row, or in a pass over the row."""

    def __init__(self, kernel: Kernel, numbers: Sequence[object]) -> None:
        self._schema, self._sizes, self._loops = kernel.schema, kernel.sizes, kernel.schema.loops()
        self._counters = counters_of(kernel.schema)
        self._arguments = kernel.arguments_by_index()
        self._kernel, self._numbers = kernel, numbers
        self._lines: list[str] = []
        self._known: set[int] = set()

    def lines(self) -> list[str]:
        schema, body = self._schema, self._schema.body
        stores = [index for index, each in enumerate(body) if each.op in ops.STORES]
        stages = schema.stages()
        self._compute(
            [n for n, each in enumerate(body) if not self._loops[n] and not stages[n] and n not in stores], 1
        )
        depth = self._open(schema.outer, 1)
        for folds, written in schema.passes():
            needed = schema.behind(folds + written, self._known)
            per_element = [
                index for index in needed if index in folds or self._loops[index] - {*schema.outer}
            ]
            if per_element:
                self._compute([index for index in needed if index not in per_element], depth)
                self._pass(per_element, depth)
                self._known.update(folds)
        self._compute(schema.behind(schema.row_stores(), self._known), depth)
        return self._lines

    def _say(self, depth: int, line: str) -> None:
        self._lines.append("  " * depth + line)

    def _open(self, loops: range, depth: int) -> int:
        for further, loop in enumerate(loops):
            self._say(depth + further, f"for {self._counters[loop]} in range({self._sizes[loop]}):")
        return depth + len(loops)

    def _compute(self, indices: Sequence[int], depth: int) -> None:
        for index in indices:
            if index not in self._known:
                self._say(depth, self._statement(index))
        self._known.update(indices)

    def _pass(self, indices: list[int], depth: int) -> None:
        for index in indices:
            op, dtype, *_ = self._schema.body[index]
            if op.combine:
                self._say(depth, f"v{index}: {dtype.name} = {ops.identity(op, dtype)}")
            elif op in (ops.EXPAND, ops.COMPACT, ops.SORT):
                self._say(depth, "n: int64 = 0")
        inner = self._open(self._schema.folded, depth)
        for index in indices:
            self._say(inner, self._statement(index))

    def _element(self, index: int, shift: str = "") -> str:
        argument = self._arguments[index]
        position = _position(argument, self._counters)
        if shift:
            position = shift if position == "0" else f"{position} + {shift}"
        return f"{_name(self._kernel, argument.value)}[{position}]"

    def _statement(self, index: int) -> str:
        op, dtype, operands, _, literal, _ = self._schema.body[index]
        name, v = f"v{index}", [f"v{operand}" for operand in operands]
        if op is ops.STORE:
            return f"{self._element(index)} = {v[0]}"
        if op is ops.COMPACT:
            return f"if {v[1]}: {self._element(index, 'n++')} = {v[0]}"
        if op.kind is Kind.WRITE:
            place, combine = self._element(index, v[1]), ops.PUTS[op]
            change = f"= {combine}({place}, {v[0]})" if combine else f"= {v[0]}"
            return f"if {v[2]}: {place} {f'+= {v[0]}' if combine is ops.ADD else change}"
        if op is ops.SORT:
            return f"{self._element(index, f'rank({v[0]})')} = n++"
        if op is ops.ATTEND:
            scores = f"{v[3]} * sum_r1({v[0]} * {v[1]}) + {v[4]}"
            return f"{name} += softmax_r0({scores}) * {v[5]} * {v[2]}  # once for each r0"
        if op.combine in (ops.ADD, ops.MUL):
            remark = f"  # {literal.text}" if literal else ""
            return f"{name} {'+' if op.combine is ops.ADD else '*'}= {' * '.join(v)}{remark}"
        if op.combine:
            return f"{name} = {op.combine}({name}, {v[0]})"
        return f"{name}: {dtype.name} = {self._expression(index, v)}"

    def _expression(self, index: int, v: list[str]) -> str:
        op, _, _, _, literal, _ = self._schema.body[index]
        if op in (ops.LOAD, ops.GATHER):
            return self._element(index, *v)
        if op is ops.EXPAND:
            return f"{self._element(index, 'n++')} if {v[0]}"
        if op is ops.IOTA:
            return _position(self._arguments[index], self._counters)
        if op is ops.SCALAR:
            scalar = self._arguments[index].value
            return f"{scalar}  # {self._numbers[scalar.position]}"
        return literal.text if literal else f"{op}({', '.join(v)})"
