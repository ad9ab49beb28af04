"""A kernel's schema: everything that its code depends on, and no size, offset or user's scalar."""

from __future__ import annotations

from collections.abc import Container, Iterable
from enum import Enum, auto
from typing import NamedTuple

from lazyt.ir import ops
from lazyt.ir.dtypes import DType
from lazyt.ir.graph import Literal
from lazyt.ir.ops import Kind, Op
from lazyt.ir.symbolic import least


class Form(Enum):
    """The shape of a loop nest. The outer loops come first, and then the folded ones."""

    MAP = auto()  # no folded loops
    TILED_MAP = auto()  # the same, where some memory runs along the loop before the last
    NARROW_MAP = auto()  # the same, for many rows too short for a vector, which are stored without gaps
    ROWS = auto()  # reductions and maps, with memory running along the last folded loop
    COLUMNS = auto()  # the same, with memory running along the last outer loop
    SHORT_ROWS = auto()  # the same again, for many rows that are too short for a vector
    ROW_BATCHES = auto()  # as ROWS, with one folded loop, for many rows of a few vectors
    CONTRACTION = auto()  # loops (*batch, *rows, *columns, *depth), one matrix product, and maps after it
    ATTENTION = auto()  # loops (*batch, queries, outputs, keys, features), one attention, and maps after it
    ROW_SCAN = auto()  # one scan or compaction and maps, with memory running along the last folded loop
    COLUMN_SCAN = auto()  # one scan and maps, with memory running along the last outer loop
    SCATTER = auto()  # maps and one indexed write, for which the folded loops run in order
    SORT = auto()  # maps give a key in each folded iteration, and the row's order goes to consecutive places


class Stride(Enum):
    ZERO = 0
    ONE = 1
    OTHER = 2  # known at run time


class Instruction(NamedTuple):
    """Iotas, and whatever touches memory, have strides. They and scalars take an argument at run time."""

    op: Op
    dtype: DType
    operands: tuple[int, ...] = ()  # earlier instructions
    strides: tuple[Stride, ...] | None = None
    literal: Literal | None = None
    is_fresh: bool = False  # of a store: nothing else in the kernel touches its memory

    @property
    def has_argument(self) -> bool:
        return self.strides is not None or self.op is ops.SCALAR


MAX_STAGED = 32  # the operands for which a tiled or narrow map has room
NARROW_LOOP = 16  # the most iterations in the last loop of a narrow map
MAX_HEAD_SIZE = 1024  # the features and the outputs that an attention kernel has room for
WORTH_TRANSPOSING = 1 << 11  # elements
MIN_BAND = 16  # rows
MAX_BAND_WIDTH = 4096
MAX_BANDED_BYTES = 32  # that a banded scan can stage for each element


def fit_in_bands(rows: int, columns: int) -> bool:
    return least(least(rows, columns) - MIN_BAND, MAX_BAND_WIDTH - columns) >= 0


class Tiles(NamedTuple):
    """How many loops of a contraction make its rows and its columns."""

    rows: int = 1
    columns: int = 1
    is_first_flat: bool = False  # the depth is several loops, which the first factor's memory walks as one
    is_deep: bool = False  # the columns are several loops, and the last is shorter than that of the depth


class Schema(NamedTuple):
    form: Form
    outer_rank: int
    folded_rank: int
    body: tuple[Instruction, ...]
    is_cut: bool = False  # a size class: few results that fold many elements, so threads must share each
    tiles: Tiles = Tiles()
    is_banded: bool = False  # a size class: a mask's scan over transposed memory, whose rows `fit_in_bands`

    @property
    def rank(self) -> int:
        return self.outer_rank + self.folded_rank

    @property
    def outer(self) -> range:
        return range(self.outer_rank)

    @property
    def folded(self) -> range:
        return range(self.outer_rank, self.rank)

    def product_loops(self) -> tuple[range, range, range, range]:
        """A contraction's batch, rows, columns and depth."""
        columns = self.outer_rank - self.tiles.columns
        rows = columns - self.tiles.rows
        return range(rows), range(rows, columns), range(columns, self.outer_rank), self.folded

    def behind(self, targets: Iterable[int], given: Container[int] = ()) -> list[int]:
        """`targets` and all that they need, in order. What is `given` needs nothing."""
        needed = set(targets)
        for index in reversed(range(max(needed, default=-1) + 1)):
            if index in needed and index not in given:
                needed.update(self.body[index].operands)
        return sorted(needed)

    def find(self, op: Op) -> list[int]:
        return [index for index, instruction in enumerate(self.body) if instruction.op is op]

    def transposed_loads(self) -> list[int]:
        """Those whose memory runs along the loop before the last, and jumps along the last."""
        pattern = (Stride.ONE, Stride.OTHER)
        return [index for index in self.find(ops.LOAD) if (self.body[index].strides or ())[-2:] == pattern]

    def loops(self) -> list[frozenset[int]]:
        """For each instruction, the loops along which its value changes."""
        result: list[frozenset[int]] = []
        for op, _, operands, strides, _, _ in self.body:
            own = frozenset(loop for loop, stride in enumerate(strides or ()) if stride is not Stride.ZERO)
            if op.kind is Kind.REDUCE:
                result.append(frozenset(self.outer))
            elif op.kind in (Kind.SCAN, Kind.COMPACT, Kind.SORT, Kind.WRITE):
                result.append(frozenset(range(self.rank)))
            else:
                result.append(own.union(*[result[operand] for operand in operands]))
        return result

    def row_stores(self) -> list[int]:
        """The stores of one value for each iteration of the outer loops."""
        loops = self.loops()
        return [index for index in self.find(ops.STORE) if max(loops[index], default=-1) < self.outer_rank]

    def passes(self) -> list[tuple[list[int], list[int]]]:
        """For each walk through the folded loops, its reductions and stores. The last has no reduction."""
        stages, elsewhere = self.stages(), self.row_stores()
        result: list[tuple[list[int], list[int]]] = [([], []) for _ in range(max(stages) + 1)]
        for index, instruction in enumerate(self.body):
            if instruction.op.kind is Kind.REDUCE:
                result[stages[index] - 1][0].append(index)
            elif instruction.op in ops.STORES and index not in elsewhere:
                # What is written in place must wait until no pass reads the old values.
                result[stages[index] if instruction.is_fresh else -1][1].append(index)
        return result

    def stages(self) -> list[int]:
        """For each instruction, the passes over the folded loops that must end before its value is known."""
        result: list[int] = []
        for op, _, operands, *_ in self.body:
            result.append(
                max([result[operand] for operand in operands], default=0) + (op.kind is Kind.REDUCE)
            )
        return result
