"""What the two kinds of matrix product share: a block's tile, its factors, and the maps that follow.

A block leaves its tile's sums in shared memory, and then runs the maps over them as a map kernel would. So
their code is there once, and their accesses are wide and coalesced however the sums were found. If tiles are
too few to fill the GPU, the depth is cut into chunks, and a second launch adds their sums in order.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from lazyt.backends import scalar
from lazyt.backends.cuda import intrinsics, packs
from lazyt.backends.cuda.frame import Frame, Sweep
from lazyt.backends.cuda.packs import Element, Pack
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
    loop: int  # the rows' or the columns'
    is_deep: bool  # the lines run along the depth
    pack: int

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
        *batch, self.row_loop, self.column_loop, self.depth_loop = range(frame.schema.rank)
        self.product, self.dtype = product_of(frame.schema)
        self.element = scalar.register_type(self.dtype)
        self.shared = self.emit.shared_memory("tiles")
        self.share = frame.share(design.is_cut)

        down, across = (
            frame.divide(frame.sizes[loop] + (design.side - 1), design.side)[0]
            for loop in (self.row_loop, self.column_loop)
        )
        matrix, number = frame.divide(self.share.block, down * across)
        group, number = frame.divide(number, across * GROUP)
        column, row = frame.divide(number, self.emit.min(down - group * GROUP, GROUP))
        self._matrix = frame.origin.at(frame.unravel(matrix, batch))
        self._corner = {
            self.row_loop: (group * GROUP + row) * design.side,
            self.column_loop: column * design.side,
        }

    def factor(self, factor: Factor, level: Value, line: Value, along: Value) -> Pack:
        """The pack at a place in the factor's tile that starts at the depth `level`."""
        side, depth = (line, along) if factor.is_deep else (along, line)
        side, depth = self._corner[factor.loop] + side, level + depth
        is_inside = (side < self.frame.sizes[factor.loop]) & (depth < self.share.stop)
        first = self._matrix.at({factor.loop: side, self.depth_loop: depth}).only_if(is_inside)
        return Pack.starting(first, self.depth_loop if factor.is_deep else factor.loop, factor.pack)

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
        row, column = self._corner[self.row_loop] + row, self._corner[self.column_loop] + column
        is_inside = (row < self.frame.sizes[self.row_loop]) & (column < self.frame.sizes[self.column_loop])
        return self._matrix.at({self.row_loop: row, self.column_loop: column}).only_if(is_inside)

    def finish(self) -> None:
        frame, design, stores = self.frame, self.design, self.frame.schema.find(ops.STORE)

        def take(position: Value, count: int, mask: Value | None) -> Pack:
            first = self._result(*frame.divide(position, design.side)).only_if(mask)
            pack = Pack.starting(first, self.column_loop, count)
            pack.learn(self.product, self._sums(position, count, mask))
            return pack

        unroll = unrolling(frame.schema, stores, design.pack, 2)
        sweep = Sweep(take, frame.thread, THREADS, design.pack, unroll)
        sweep.run(frame.constant(0), frame.constant(design.side**2), stores, lambda pack: pack.store(stores))
