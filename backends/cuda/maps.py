"""Map kernels: a grid-stride loop over packs, or tiles through shared memory if an operand is transposed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from lazyt.backends.cuda import intrinsics, packs
from lazyt.backends.cuda.frame import Frame
from lazyt.backends.cuda.intrinsics import WARP
from lazyt.backends.cuda.packs import Element, Pack, Sweep
from lazyt.backends.cuda.target import GpuTarget
from lazyt.backends.cuda.tiling import THREADS, Design, Tiling, Work, affordable, unrolling
from lazyt.backends.emit import U8, Value
from lazyt.ir import ops
from lazyt.ir.schema import Schema, Stride
from lazyt.ir.symbolic import ceil_div

MAX_BLOCKS = 1 << 16  # many waves, so that the last, partial one costs little
MAX_STAGED_BYTES = 32  # for each element of a tile
_PITCH = WARP + 1  # puts a tile's column in all the banks
_BAND = THREADS // WARP  # the lines of a tile that a block covers at once


def tile(work: Work, target: GpuTarget) -> Tiling:
    schema, last, stores = work.schema, work.schema.rank - 1, work.schema.find(ops.STORE)
    for loop in reversed(range(last)):
        is_large = min(work.sizes[loop], work.sizes[last]) >= WARP // 2
        if is_large and _staged(schema, loop) and affordable(schema, schema.behind(stores)) >= WARP // _BAND:
            tiles = ceil_div(work.sizes[loop], WARP) * ceil_div(work.sizes[last], WARP)
            return Tiling(TransposingMap(loop), (tiles * work.volume(set(range(last)) - {loop}),))
    pack = work.pack(last, stores, has_tail=not last)
    unroll = unrolling(schema, stores, pack, wanted=2 if pack > 1 else 4)
    blocks = ceil_div(work.volume(schema.outer), THREADS * pack * unroll)
    return Tiling(Map(pack, unroll), (min(blocks, MAX_BLOCKS),))


@dataclass(frozen=True)
class Map(Design):
    pack: int
    unroll: int

    def generate(self, frame: Frame) -> None:
        loops, stores = frame.schema.outer, frame.schema.find(ops.STORE)
        take = partial(frame.pack, frame.origin.hoisted(stores), loops)
        thread, threads = frame.block * THREADS + frame.thread, frame.blocks * THREADS
        sweep = Sweep(take, thread, threads, self.pack, self.unroll, has_tail=len(loops) == 1)
        sweep.run(frame.constant(0), frame.volume(loops), stores, lambda pack: pack.store(stores))


def _staged(schema: Schema, loop: int) -> list[int]:
    """The loads that run along `loop` in memory, and jump along the last loop."""
    found, nbytes = [], 0
    for index in schema.find(ops.LOAD):
        strides = schema.body[index].strides or ()
        if (strides[loop], strides[-1]) == (Stride.ONE, Stride.OTHER):
            nbytes += schema.body[index].dtype.itemsize
            found += [index] if nbytes <= MAX_STAGED_BYTES else []
    return found


@dataclass(frozen=True)
class TransposingMap(Design):
    """A block takes a square of `loop` and the last loop. Warps read along one and write along the other."""

    loop: int

    def generate(self, frame: Frame) -> None:
        emit, schema, stores = frame.emit, frame.schema, frame.schema.find(ops.STORE)
        last = schema.rank - 1
        rest, across = frame.divide(frame.block, (frame.sizes[last] + (WARP - 1)) >> 5)
        rest, down = frame.divide(rest, (frame.sizes[self.loop] + (WARP - 1)) >> 5)
        plane = frame.origin.at(frame.unravel(rest, [loop for loop in range(last) if loop != self.loop]))
        band, lane = frame.divide(frame.thread, WARP)
        lines = [band + first for first in range(0, WARP, _BAND)]

        def element(row: Value, column: Value) -> Element:
            row, column = down * WARP + row, across * WARP + column
            is_inside = (row < frame.sizes[self.loop]) & (column < frame.sizes[last])
            return plane.at({self.loop: row, last: column}).only_if(is_inside)

        def cell(index: int, row: Value, column: Value) -> Value:
            itemsize = schema.body[index].dtype.itemsize
            square = emit.shared_memory(f"square{index}", WARP * _PITCH * itemsize)
            return square.at(U8, (column * _PITCH + row) * itemsize)

        staged = _staged(schema, self.loop)
        for index in staged:
            for line, value in zip(lines, [element(lane, line).read(index) for line in lines], strict=True):
                packs.store(cell(index, lane, line), schema.body[index].dtype, [value])
        intrinsics.barrier(emit)
        results = [Pack([element(line, lane)], None) for line in lines]
        for line, result in zip(lines, results, strict=True):
            for index in staged:
                result.learn(index, packs.load(cell(index, line, lane), schema.body[index].dtype))
            result.load(stores)
        for result in results:
            result.store(stores)
