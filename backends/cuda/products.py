"""What the two kinds of matrix product share: a block's tile, its factors, and the maps that follow.

A block leaves its tile's sums in shared memory, and then runs the maps over them as a map kernel would. So
their code is there once, and their accesses are wide and coalesced however the sums were found. If tiles are
too few to fill the GPU, the depth is cut into chunks, and a second launch adds their sums in order.

The rows, the columns and the depth may each be several loops, as in a convolution. Tiles are cut from their
iterations in order, and a position becomes counters only where memory is touched.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from lazyt.backends import scalar
from lazyt.backends.cuda import intrinsics, packs
from lazyt.backends.cuda.frame import Frame
from lazyt.backends.cuda.packs import Element, Pack, Sweep
from lazyt.backends.cuda.tiling import ACCESS_BYTES, CHUNKING, Design, unrolling
from lazyt.backends.emit import Value, Variable
from lazyt.ir import ops
from lazyt.ir.dtypes import DType
from lazyt.ir.schema import Schema

THREADS = 128  # leaves each thread 255 registers, even with two blocks on a multiprocessor
GROUP = 8  # rows of tiles that run together, so that the L2 cache serves both factors


class Factor(NamedTuple):
    """How a block reads one factor. Its tile is made of lines that run along memory."""

    value: int  # the instruction
    side: range  # the rows' or the columns' loops, or just the last if this factor walks them as one
    depth: range  # likewise
    is_deep: bool  # the lines run along the depth
    pack: int

    @property
    def across(self) -> range:
        """The loops that lead from line to line."""
        return self.side if self.is_deep else self.depth

    def is_copied(self, schema: Schema) -> bool:
        """Whether each pack is 16 bytes of memory, as they are."""
        instruction = schema.body[self.value]
        return instruction.op is ops.LOAD and self.pack * instruction.dtype.itemsize == ACCESS_BYTES


@dataclass(frozen=True)
class Product(Design):
    side: int  # of the square tile
    first: Factor
    second: Factor
    pack: int  # in the maps
    is_cut: bool

    parameters = CHUNKING
    max_threads = THREADS
    padding: ClassVar[int] = 0  # after each row of sums

    @abstractmethod
    def multiply(self, tile: Tile) -> None:
        """Leave the tile's sums at `Tile.sum`."""

    def generate(self, frame: Frame) -> None:
        tile = Tile(self, frame)
        with frame.emit.block() as leave:
            with frame.in_phase(0, self.is_cut):
                self.multiply(tile)
                intrinsics.barrier(frame.emit)
                if self.is_cut:
                    tile.save()
            if self.is_cut:
                leave.unless(frame.phase > 0)
            tile.finish()


def product_of(schema: Schema) -> tuple[int, DType]:
    """The instruction that multiplies, and the dtype of its sums."""
    (index,) = schema.find(ops.DOT)
    return index, schema.body[index].dtype


class Tile:
    """One block's part of the result."""

    def __init__(self, design: Product, frame: Frame) -> None:
        self.design, self.frame, self.emit = design, frame, frame.emit
        batch, self._rows, self._columns, depth = frame.schema.product_loops()
        self.product, self.dtype = product_of(frame.schema)
        self.element = scalar.register_type(self.dtype)
        self.shared = self.emit.shared_memory("tiles")
        self.share = frame.share(design.is_cut)

        height, width = frame.volume(self._rows), frame.volume(self._columns)
        down, across = (frame.divide(each + (design.side - 1), design.side)[0] for each in (height, width))
        matrix, number = frame.divide(self.share.block, down * across)
        group, number = frame.divide(number, across * GROUP)
        column, row = frame.divide(number, self.emit.min(down - group * GROUP, GROUP))
        # A factor that walks several loops as one counts in the last, and leaves the others at zero.
        zeros = dict.fromkeys([*self._rows, *self._columns, *depth], frame.constant(0))
        self._matrix = frame.origin.at(frame.unravel(matrix, batch) | zeros)
        self._top, self._left = (group * GROUP + row) * design.side, column * design.side
        self._height, self._width = height, width

    def _span(self, factor: Factor) -> tuple[Value, Value]:
        """Where the tile starts along a factor's side, and where that side ends."""
        return (self._top, self._height) if factor.side[-1] in self._rows else (self._left, self._width)

    def lines_left(self, factor: Factor, level: Value, line: Value) -> Value:
        """How many lines the factor has from this one on."""
        start, stop = self._span(factor) if factor.is_deep else (level, self.share.stop)
        return stop - (start + line)

    def factor(self, factor: Factor, level: Value, line: Value, along: Value) -> Pack:
        """The pack at a place in the factor's tile that starts at the depth `level`."""
        side, depth = (line, along) if factor.is_deep else (along, line)
        start, stop = self._span(factor)
        side, depth = start + side, level + depth
        counters = self.frame.unravel(side, factor.side) | self.frame.unravel(depth, factor.depth)
        first = self._matrix.at(counters).only_if((side < stop) & (depth < self.share.stop))
        return Pack.starting(first, (factor.depth if factor.is_deep else factor.side)[-1], factor.pack)

    def values(self, factor: Factor, pack: Pack) -> list[Value]:
        """A factor's elements, with zeros past its edges."""
        body, values = self.frame.schema.body, pack.values(factor.value)
        if all(body[index].op in (ops.LOAD, ops.CAST) for index in self.frame.schema.behind([factor.value])):
            return values  # a masked load gives zero
        zero = scalar.constant(self.emit, body[factor.value].dtype, 0)
        return [element.inside(zero, value) for element, value in zip(pack.elements, values, strict=True)]

    def sum(self, row: Value, column: Value) -> Value:
        return self.shared.at(self.element, row * (self.design.side + self.design.padding) + column)

    def _saved(self, chunk: Value, position: Value) -> Value:
        tile = chunk * self.share.blocks + self.share.block
        return self.frame.workspace.at(self.element, tile * self.design.side**2 + position)

    def save(self) -> None:
        frame, side, count = self.frame, self.design.side, ACCESS_BYTES // self.dtype.itemsize
        with self.emit.loop(frame.thread * count, side * side, THREADS * count) as position:
            sums = packs.load(self.sum(*frame.divide(position, side)), self.dtype, count)
            packs.store(self._saved(self.share.chunk, position), self.dtype, sums)

    def _sums(self, position: Value, count: int, mask: Value | None) -> list[Value]:
        if not self.design.is_cut:
            return packs.load(
                self.sum(*self.frame.divide(position, self.design.side)), self.dtype, count, mask
            )
        totals = [Variable(self.emit.constant(self.element, 0)) for _ in range(count)]
        with self.emit.loop(0, self.share.chunks) as chunk:
            shares = packs.load(self._saved(chunk, position), self.dtype, count, mask)
            for total, share in zip(totals, shares, strict=True):
                total.set(total.get() + share)
        return [total.get() for total in totals]

    def _result(self, row: Value, column: Value) -> Element:
        row, column = self._top + row, self._left + column
        counters = self.frame.unravel(row, self._rows) | self.frame.unravel(column, self._columns)
        return self._matrix.at(counters).only_if((row < self._height) & (column < self._width))

    def finish(self) -> None:
        frame, design, stores = self.frame, self.design, self.frame.schema.find(ops.STORE)

        def take(position: Value, count: int, mask: Value | None) -> Pack:
            first = self._result(*frame.divide(position, design.side)).only_if(mask)
            pack = Pack.starting(first, self._columns[-1], count)
            pack.learn(self.product, self._sums(position, count, mask))
            return pack

        unroll = unrolling(frame.schema, stores, design.pack, 2)
        sweep = Sweep(take, frame.thread, THREADS, design.pack, unroll)
        sweep.run(frame.constant(0), frame.constant(design.side**2), stores, lambda pack: pack.store(stores))
