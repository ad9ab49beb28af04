"""Matrix products on tensor cores, for float16, bfloat16, and float32 that may be rounded to TF32.

Four warps each take a quarter of the tile. The factors pass through a ring of stages in shared memory, which
`cp.async` fills two steps ahead of the `ldmatrix` and `mma` that read them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from lazyt.backends import scalar
from lazyt.backends.cuda import intrinsics, packs
from lazyt.backends.cuda.intrinsics import WARP
from lazyt.backends.cuda.products import THREADS, Factor, Product, Tile, product_of
from lazyt.backends.cuda.tiling import ACCESS_BYTES, unrolling
from lazyt.backends.emit import F32, U8, U32, Value, Variable
from lazyt.ir import dtypes, ops
from lazyt.ir.graph import TF32
from lazyt.ir.schema import Schema

STAGES = 3
DEPTH_BYTES = 128  # of a stage: a whole cache line, and all the banks of shared memory
STEP_BYTES = 32  # the depth of one `mma`


def factors(schema: Schema) -> tuple[int, ...] | None:
    """The two instructions that tensor cores can multiply in place of the product's own operands, if any."""
    product = schema.body[product_of(schema)[0]]
    casts = [schema.body[operand] for operand in product.operands]
    if product.dtype is dtypes.float32 and all(each.op is ops.CAST for each in casts):
        first, second = (each.operands[0] for each in casts)
        if schema.body[first].dtype is schema.body[second].dtype in dtypes.HALVES:
            return first, second
    return product.operands if product.literal == TF32 else None


def shared_bytes(side: int) -> int:
    return STAGES * 2 * side * DEPTH_BYTES


@dataclass(frozen=True)
class TensorCoreProduct(Product):
    padding = 8  # spreads a warp's pairs of sums over all the banks

    def multiply(self, tile: Tile) -> None:
        emit, frame, half = tile.emit, tile.frame, self.side // 2
        rings = first, second = _Ring(tile, self.first, 0), _Ring(tile, self.second, 1)
        warp, lane = frame.divide(frame.thread, WARP)
        top, left = (each * half for each in frame.divide(warp, 2))
        cells = [(row, column) for row in range(0, half, 16) for column in range(0, half, 8)]
        sums = {cell: [Variable(emit.constant(F32, 0)) for _ in range(4)] for cell in cells}

        with emit.loop(frame.constant(0), STAGES - 1) as stage:
            for ring in rings:
                ring.fill(stage, tile.share.start + stage * first.depth)
            intrinsics.close_copies(emit)
        turn = Variable(frame.constant(0))
        with emit.loop(tile.share.start, tile.share.stop, first.depth) as level:
            stage = turn.get()
            intrinsics.await_copies(emit, STAGES - 2)
            intrinsics.barrier(emit)  # this stage is full, and nobody reads the one before it any more
            idle = emit.select(stage.eq(0), STAGES - 1, stage - 1)
            for step in range(DEPTH_BYTES // STEP_BYTES):
                a = {at: first.fragment(stage, top, at, step) for at in range(0, half, 16)}
                b = {at: second.fragment(stage, left, at, step) for at in range(0, half, 16)}
                for (row, column), totals in sums.items():
                    pair = b[column & -16][2:] if column & 8 else b[column][:2]
                    results = intrinsics.multiply_add(
                        first.dtype, a[row], pair, [each.get() for each in totals]
                    )
                    for total, result in zip(totals, results, strict=True):
                        total.set(result)
                if step < len(rings):  # here its address arithmetic overlaps with the tensor cores' work
                    rings[step].fill(idle, level + (STAGES - 1) * first.depth)
            intrinsics.close_copies(emit)
            turn.set(emit.select(stage.eq(STAGES - 1), 0, stage + 1))

        intrinsics.await_copies(emit, 0)
        intrinsics.barrier(emit)  # the sums take the ring's place
        group, member = frame.divide(lane, 4)
        corner = tile.sum(top + group, left + member * 2)
        for (row, column), totals in sums.items():
            for below, two in ((0, totals[:2]), (8, totals[2:])):
                place = corner.at(F32, (row + below) * (self.side + self.padding) + column)
                packs.store(place, dtypes.float32, [total.get() for total in two])


class _Ring:
    """One factor's stages. Their lines lie as in global memory, but with their 16-byte pieces permuted."""

    def __init__(self, tile: Tile, factor: Factor, number: int) -> None:
        self._tile, self._factor, self._number = tile, factor, number
        instruction = tile.frame.schema.body[factor.value]
        self.dtype, self._itemsize, side = instruction.dtype, instruction.dtype.itemsize, tile.design.side
        self.depth = DEPTH_BYTES // self._itemsize
        self._lines, self._length = (side, self.depth) if factor.is_deep else (self.depth, side)
        self._has_matrices = factor.is_deep or self._itemsize == 2  # `ldmatrix` transposes only halves

    def _address(
        self, stage: Value, line: Value, along: Value, more_lines: int = 0, further: int = 0
    ) -> Value:
        """The constant parts stay apart, to become immediate offsets. `more_lines` must keep the twist."""
        # Each line moves its pieces differently, so that a column of them is in all the banks.
        twist = (line & 7) * ACCESS_BYTES if self._has_matrices else (line & 3) * (2 * ACCESS_BYTES)
        pitch, (rounds, near) = self._length * self._itemsize, divmod(further * self._itemsize, 128)
        start = self._tile.shared.at(U8, (stage * 2 + self._number) * (self._lines * pitch))
        place = start.at(U8, line * pitch + (along * self._itemsize + near ^ twist))
        return place.at(U8, more_lines * pitch + rounds * 128)

    def fill(self, stage: Value, level: Value) -> None:
        tile, factor, frame = self._tile, self._factor, self._tile.frame
        line, along = frame.divide(frame.thread * factor.pack, self._length)
        band = THREADS * factor.pack // self._length  # the lines that the block covers at once
        if factor.is_copied(frame.schema):
            for more, source, is_inside in self._sources(level, line, along, band):
                target = self._address(stage, line + more % 8, along, more - more % 8)
                intrinsics.start_copy(target, source, is_inside)
            return
        # Unaligned or computed elements go through registers.
        count = unrolling(frame.schema, [factor.value], factor.pack, min(16, self._lines // band))
        with (
            tile.emit.when(level < tile.share.stop),
            tile.emit.loop(line, self._lines, band * count) as first,
        ):
            lines = [first + band * n for n in range(count)]
            fetched = [tile.factor(factor, level, each, along) for each in lines]
            for pack in fetched:
                pack.load([factor.value])
            for each, pack in zip(lines, fetched, strict=True):
                packs.store(self._address(stage, each, along), self.dtype, tile.values(factor, pack))

    def _sources(
        self, level: Value, line: Value, along: Value, band: int
    ) -> Iterator[tuple[int, Value, Value]]:
        """For each of a thread's copies: the lines past `line`, the address, and whether that is inside."""
        tile, factor = self._tile, self._factor
        if len(factor.across) > 1:  # the lines are not evenly spaced
            for more in range(0, self._lines, band):
                first = tile.factor(factor, level, line + more, along).elements[0]
                yield more, first.place(factor.value), first.counts
            return
        # Each copy's address and bound follow from the first's, or ptxas would keep all in registers.
        top, room = tile.factor(factor, level, line, along).elements[0], tile.lines_left(factor, level, line)
        source, gap = top.place(factor.value), top.step(factor.value, factor.across[0]) * band
        for more in range(0, self._lines, band):
            yield more, source, top.counts & (room > more)
            source = source.at(scalar.memory_type(self.dtype), gap)

    def fragment(self, stage: Value, start: Value, at: int, step: int) -> list[Value]:
        """This lane's part of 16 rows or columns from `start + at`, one step deep, in `mma`'s order."""
        frame, piece = self._tile.frame, ACCESS_BYTES // self._itemsize
        lane, level = frame.thread & WARP - 1, 2 * step * piece
        # The four words are quarters of that. The first factor's go across first, and the second's down.
        side_bit, depth_bit = self._number, 1 - self._number
        if self._has_matrices:
            quarter, line = frame.divide(lane, 8)
            side, depth = start + (quarter >> side_bit & 1) * 8, (quarter >> depth_bit & 1) * piece
            if self._factor.is_deep:
                words = intrinsics.load_matrices(self._address(stage, side + line, depth, at, level), False)
            else:
                words = intrinsics.load_matrices(self._address(stage, depth + line, side, level, at), True)
        else:
            group, member = frame.divide(lane, 4)
            quarters = [((n >> depth_bit & 1) * piece, (n >> side_bit & 1) * 8) for n in range(4)]
            places = [self._address(stage, member, start + group, level + d, at + s) for d, s in quarters]
            words = [place.load(U32) for place in places]
        return [intrinsics.round_to_tf32(word) for word in words] if self._itemsize == 4 else words
