"""Lists what a fused group computes as a kernel's instructions."""

from __future__ import annotations

from collections.abc import Collection

from lazyt.ir import ops
from lazyt.ir.dtypes import DType
from lazyt.ir.groups import Group, Term, Use
from lazyt.ir.loops import Walk
from lazyt.ir.program import Value
from lazyt.ir.schema import Instruction


class Body:
    """A group's instructions, each where it is first needed, so that equal expressions give equal bodies."""

    def __init__(self, group: Group, reused: Collection[Value]) -> None:
        self.instructions: list[Instruction] = []
        self.walks: dict[int, tuple[Value, Walk]] = {}
        self.scalars: dict[int, Value] = {}
        self._known: dict[object, int] = {}
        self._unrolled, stores = group.unrolled, []
        for half in range(2 if group.half else 1):
            self._half = half
            for term in reversed(group.terms):
                if term.operands:
                    self._known[id(term)] = self._compute(term)
            for place, content, op, controls in reversed(group.stores):
                operands = tuple(map(self._fetch, (content, *controls)))
                store = Instruction(op, place.dtype, operands, is_fresh=place.value not in reused)
                stores.append((store, place.value, self._pinned(place.walk)))
        # Stores come last, so an iteration reads all that it needs before it overwrites anything.
        for each in stores:
            self._add(*each)

    def _pinned(self, walk: Walk) -> Walk:
        """`walk` in the present step of the unrolled loop."""
        if self._unrolled is None:
            return walk
        strides = [0 if loop == self._unrolled else stride for loop, stride in enumerate(walk.strides)]
        return Walk(strides, walk.offset + self._half * walk.strides[self._unrolled])

    def _add(self, instruction: Instruction, value: Value | None = None, walk: Walk | None = None) -> int:
        index = len(self.instructions)
        self.instructions.append(instruction)
        if value is not None and walk is not None:
            self.walks[index] = value, walk
        elif value is not None:
            self.scalars[index] = value
        return index

    def _compute(self, term: Term) -> int:
        value, operands = term.value, term.operands
        if value.op is ops.COPY:
            return self._fetch(operands[0])
        if value.op is ops.WRITE:  # a join
            return self._fetch(operands[self._half])
        if self._half and term.walk.key() == self._pinned(term.walk).key():
            return self._known[id(term)]  # both halves need the same element
        if value.op in ops.READS_MEMORY:
            read = Instruction(value.op, value.dtype, (self._fetch(operands[1]),))
            return self._add(read, operands[0].value, self._pinned(operands[0].walk))
        fetched = tuple(map(self._fetch, operands))
        if value.op in (ops.DOT, ops.ATTEND):  # halves are multiplied in float32
            fetched = tuple([self._as(value.dtype, each) for each in fetched])
        return self._add(Instruction(value.op, value.dtype, fetched, literal=value.literal))

    def _as(self, dtype: DType, index: int) -> int:
        is_right = self.instructions[index].dtype is dtype
        return index if is_right else self._add(Instruction(ops.CAST, dtype, (index,)))

    def _fetch(self, use: Use) -> int:
        if use.term is not None and use.term.operands:
            return self._known[id(use.term)]
        value = use.value
        op = ops.LOAD if use.term is None else value.op
        walk = self._pinned(use.walk) if op in (ops.LOAD, ops.IOTA) else None
        key = (op, value, use.dtype, walk and walk.key())
        if key not in self._known:
            instruction = Instruction(op, use.dtype, literal=value.literal if op is ops.LITERAL else None)
            self._known[key] = self._add(instruction, None if op is ops.LITERAL else value, walk)
        return self._known[key]

    def moving(self, root: int) -> set[int]:
        """The loops along which an instruction reads memory."""
        behind, loops = {root}, set()
        for index in reversed(range(root + 1)):
            if index in behind:
                behind.update(self.instructions[index].operands)
                if index in self.walks:
                    loops |= {loop for loop, stride in enumerate(self.walks[index][1].strides) if stride != 0}
        return loops
