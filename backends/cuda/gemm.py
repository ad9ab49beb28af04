"""Matrix products by fused multiply-adds, and the choice among all the ways to run a product."""

from __future__ import annotations

from dataclasses import dataclass
from math import isqrt

from lazyt.backends.cuda import intrinsics, packs, rows, tensor_cores
from lazyt.backends.cuda.intrinsics import WARP
from lazyt.backends.cuda.packs import Pack
from lazyt.backends.cuda.products import THREADS, Factor, Product, Tile, product_of
from lazyt.backends.cuda.target import GpuTarget
from lazyt.backends.cuda.tensor_cores import TensorCoreProduct
from lazyt.backends.cuda.tiling import ACCESS_BYTES, Tiling, Work
from lazyt.backends.emit import Value, Variable
from lazyt.ir import ops
from lazyt.ir.symbolic import ceil_div, round_up

TINY_MATRIX = 256  # results. Up to here most of a tile would be padding, so each result is a dot product.
ENOUGH_TILES = 96  # to keep most of a large GPU's multiprocessors busy
MIN_CHUNK = 512
_DOWN, _ACROSS = 8, 16  # the threads along each side of a tile


def tile(work: Work, target: GpuTarget) -> Tiling:
    schema = work.schema
    batch, row_loops, column_loops, depth_loops = schema.product_loops()
    index, dtype = product_of(schema)
    height, width, depth = map(work.volume, (row_loops, column_loops, depth_loops))
    if min(height * width, min(height, width) * depth * 4) <= TINY_MATRIX:
        is_deep = all(each[-1:] in ((), (0,), (1,)) for each in work.strides)
        return rows.tile(work, target) if is_deep and depth >= WARP else rows.tile_across(work)
    on_tensor_cores = tensor_cores.factors(schema) if target.has_tensor_cores else None
    vector = ACCESS_BYTES // dtype.itemsize

    def tiles(side: int) -> int:
        return work.volume(batch) * ceil_div(height, side) * ceil_div(width, side)

    operands = on_tensor_cores or schema.body[index].operands
    first, second = _factor(work, operands[0], row_loops), _factor(work, operands[1], column_loops)
    # A large tile's sums leave few registers, which suffice only for the plainest ways to read a factor.
    is_plain = not work.is_wide and all(each.is_copied(schema) for each in (first, second))
    if on_tensor_cores and schema.body[first.value].dtype is dtype:
        is_plain = is_plain and first.is_deep  # `ldmatrix` cannot transpose TF32
    if on_tensor_cores:  # lines that follow a depth of several loops each need a new address in every stage
        is_plain = is_plain and all(each.is_deep or len(each.depth) == 1 for each in (first, second))
    side = 2 * _ACROSS * vector
    if not is_plain or tiles(side) < ENOUGH_TILES or min(height, width) <= side // 2:
        side //= 2
    blocks = tiles(side)
    # The second launch adds the chunks one by one, so they must be far fewer than they are long.
    wanted = max(1, min(2 * ENOUGH_TILES // blocks, depth // MIN_CHUNK, isqrt(depth) // 4))
    chunk = round_up(ceil_div(depth, wanted), 64)
    chunks = ceil_div(depth, chunk)

    pack = work.pack(column_loops[-1], schema.find(ops.STORE), given=[index])
    kind = TensorCoreProduct if on_tensor_cores else RegisterProduct
    design = kind(side, first, second, pack, chunks > 1)
    return Tiling(
        design,
        (blocks * chunks, blocks) if chunks > 1 else (blocks,),
        (blocks, chunk, chunks),
        THREADS,
        tensor_cores.shared_bytes(side) if on_tensor_cores else _shared_bytes(side, vector),
        (chunks > 1) * blocks * chunks * side * side * dtype.itemsize,
    )


def _factor(work: Work, value: int, side: range) -> Factor:
    schema = work.schema
    work, side = _flattened(work, value, side)
    work, depth = _flattened(work, value, schema.folded)
    is_deep = not any(work.strides[each][side[-1] : side.stop] == (1,) for each in schema.behind([value]))
    widest = ACCESS_BYTES // schema.body[value].dtype.itemsize
    pack = work.pack((depth if is_deep else side)[-1], [value], limit=widest)
    return Factor(value, side, depth, is_deep, pack)


def _flattened(work: Work, value: int, loops: range) -> tuple[Work, range]:
    """With `loops` merged into their last if `value` walks them as one, as a convolution's weight does."""
    walks = [work.strides[each] for each in work.schema.behind([value]) if work.strides[each]]
    if any(walk[loop - 1] != walk[loop] * work.sizes[loop] for walk in walks for loop in loops[1:]):
        return work, loops
    merged = loops[:-1]
    sizes = [1 if loop in merged else size for loop, size in enumerate(work.sizes)]
    sizes[loops[-1]] = work.volume(loops)
    strides = [
        tuple([0 if loop in merged else step for loop, step in enumerate(each)]) for each in work.strides
    ]
    return work._replace(sizes=tuple(sizes), strides=tuple(strides)), loops[-1:]


def _depth(side: int, vector: int) -> int:
    """Of a factor's tile, which is two 16-byte packs for each thread."""
    return 2 * THREADS * vector // side


def _shared_bytes(side: int, vector: int) -> int:
    factors = 2 * 2 * _depth(side, vector) * (side + vector)
    return max(factors, side * side) * ACCESS_BYTES // vector


@dataclass(frozen=True)
class RegisterProduct(Product):
    """Each thread keeps up to 16x8 sums in registers, as squares whose sides are 16 bytes long.

    Shared memory holds two tiles of each factor, level by level: the next is fetched while one is multiplied.
    """

    def multiply(self, tile: Tile) -> None:
        emit, frame, factors = tile.emit, tile.frame, (self.first, self.second)
        vector = ACCESS_BYTES // tile.dtype.itemsize
        depth, pitch = _depth(self.side, vector), self.side + vector  # padded, for stores that transpose
        tops, lefts = (range(0, self.side, threads * vector) for threads in (_DOWN, _ACROSS))
        down, across = (each * vector for each in frame.divide(frame.thread, _ACROSS))
        zero = emit.constant(tile.element, 0)
        sums = {
            top + n: [Variable(zero) for _ in range(len(lefts) * vector)]
            for top in tops
            for n in range(vector)
        }

        def cell(turn: Value, factor: Factor, level: Value | int, side: Value) -> Value:
            start = (turn * 2 + factors.index(factor)) * (depth * pitch)
            return tile.shared.at(tile.element, start + side).at(tile.element, level * pitch)

        def fetch(level: Value) -> list[tuple[Factor, Value, Value, Pack]]:
            fetched = []
            for factor in factors:
                for first in range(0, self.side * depth, THREADS * factor.pack):
                    position = frame.thread * factor.pack + first
                    line, along = frame.divide(position, depth if factor.is_deep else self.side)
                    fetched.append((factor, line, along, tile.factor(factor, level, line, along)))
                    fetched[-1][-1].load([factor.value])
            return fetched

        def stage(turn: Value, fetched: list[tuple[Factor, Value, Value, Pack]]) -> None:
            for factor, line, along, pack in fetched:
                values = tile.values(factor, pack)
                if factor.is_deep:
                    for n, value in enumerate(values):
                        packs.store(cell(turn, factor, along + n, line), tile.dtype, [value])
                else:
                    packs.store(cell(turn, factor, line, along), tile.dtype, values)
            intrinsics.barrier(emit)

        def strip(start: Value, squares: range) -> list[Value]:
            return [
                each for at in squares for each in packs.load(start.at(tile.element, at), tile.dtype, vector)
            ]

        turn = Variable(frame.constant(0))
        stage(turn.get(), fetch(tile.share.start))
        with emit.loop(tile.share.start, tile.share.stop, depth) as level:
            following = fetch(level + depth)
            for step in range(depth):
                firsts = strip(cell(turn.get(), self.first, step, down), tops)
                seconds = strip(cell(turn.get(), self.second, step, across), lefts)
                for a, line in zip(firsts, sums.values(), strict=True):
                    for b, total in zip(seconds, line, strict=True):
                        total.set(emit.fma(a, b, total.get()))
            turn.set(turn.get() ^ 1)
            stage(turn.get(), following)

        for row, line in sums.items():
            for number, at in enumerate(lefts):
                values = [total.get() for total in line[number * vector : (number + 1) * vector]]
                packs.store(tile.sum(down + row, across + at), tile.dtype, values)
