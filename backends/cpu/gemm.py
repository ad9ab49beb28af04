"""Matrix products: packed panels, a register tile of fused multiply-adds, and the maps that follow.

A task is a block of the result. For each slab of the depth it packs the second factor so that it fits the
L2 cache, and then streams it past a few packed rows of the first. Packing runs the kernel's own instructions,
so any layout or cast of a factor costs no extra pass.
"""

from __future__ import annotations

from math import prod

from lazyt.backends import scalar
from lazyt.backends.body import CACHE_LINE, Point
from lazyt.backends.cpu.frame import SCRATCH_BYTES, Frame, Sweep, Tiling
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import U8, Value, Variable
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema, Stride
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

MAX_DEPTH = 384  # of a slab. Slabs are summed apart, which also bounds the rounding error.
MAX_WIDTH = 1024
UNROLL = 4  # keeps the loop's own arithmetic off the ports that the multipliers need
MIN_TASK_PRODUCTS = 1 << 19
# The scratch memory holds packed rows, then sums, then packed panels.
_ROWS_BYTES = 256 << 10
_SUMS_BYTES = SCRATCH_BYTES - _ROWS_BYTES - (1 << 20)


def _panels_bytes(target: CpuTarget) -> int:
    """Most of the L2 cache, which is 1 MB or more beside AVX-512 and often half that elsewhere."""
    return (768 if target.vector_bytes == 64 else 320) << 10


def _register_tile(schema: Schema, target: CpuTarget) -> tuple[int, int, int]:
    """Rows, vectors in a row, and lanes: as many accumulators as leave room for one row of each factor."""
    lanes = target.vector_bytes // schema.body[schema.find(ops.DOT)[0]].dtype.itemsize
    return 6, target.vector_registers // 8, lanes


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    *batch, rows, columns, depth = sizes
    tile_rows, vectors, lanes = _register_tile(schema, target)
    tile_columns, itemsize = vectors * lanes, target.vector_bytes // lanes
    slab = round_up(ceil_div(depth, ceil_div(depth, MAX_DEPTH)), 16)

    wanted = greatest(1, least(threads, prod(sizes) // MIN_TASK_PRODUCTS))
    each = ceil_div(wanted, prod(batch))  # tasks for each matrix
    panels = ceil_div(columns, tile_columns)
    widest = greatest(1, least(_panels_bytes(target) // (slab * itemsize), MAX_WIDTH) // tile_columns)
    across = least(panels, round_up(ceil_div(panels, widest), each))
    width = ceil_div(panels, across) * tile_columns
    across = ceil_div(columns, width)
    tallest = _SUMS_BYTES // (width * itemsize) - tile_rows
    down = greatest(ceil_div(rows, tallest), ceil_div(each, across))
    height = round_up(ceil_div(rows, down), tile_rows)
    matrices = greatest(1, MIN_TASK_PRODUCTS // (rows * columns * depth + (1 << 14)))
    return Tiling(
        (height, width, slab, matrices), ceil_div(prod(batch), matrices) * ceil_div(rows, height) * across
    )


def generate(frame: Frame) -> None:
    _Product(frame).generate()


class _Product:
    def __init__(self, frame: Frame) -> None:
        self.frame, self.emit = frame, frame.emit
        *self.batch, self.row_loop, self.column_loop, self.depth_loop = range(frame.schema.rank)
        self.index = frame.schema.find(ops.DOT)[0]
        self.first, self.second = frame.schema.body[self.index].operands
        self.element = scalar.register_type(frame.schema.body[self.index].dtype)
        self.tile_rows, self.vectors, self.lanes = _register_tile(frame.schema, frame.target)
        self.tile_columns = self.vectors * self.lanes
        self.row_pitch = MAX_DEPTH + 16  # off a power of two, so that the rows use different cache sets
        self.rows = frame.scratch
        self.sums = frame.scratch.at(U8, _ROWS_BYTES)
        self.panels = frame.scratch.at(U8, _ROWS_BYTES + _SUMS_BYTES)

    def generate(self) -> None:
        frame, emit = self.frame, self.emit
        height, width, self.slab, matrices = frame.parameters
        rest, self.left, self.right = frame.tile(frame.task, width, frame.sizes[self.column_loop])
        block, top, bottom = frame.tile(rest, height, frame.sizes[self.row_loop])
        depth = frame.sizes[self.depth_loop]

        with emit.loop(*frame.span(block, matrices, frame.volume(self.batch))) as matrix:
            point = frame.origin.at(frame.unravel(matrix, self.batch))
            with emit.loop(0, depth, self.slab) as near:
                far = emit.min(near + self.slab, depth)
                self._pack_panels(point, near, far)
                with emit.loop(top, bottom, self.tile_rows) as row:
                    self._pack_rows(point, row, bottom, near, far)
                    # With one slab no sum waits, so all rows can use the same warm memory.
                    sums = self.sums.at(self.element, emit.select(self.slab < depth, (row - top) * width, 0))
                    with emit.loop(0, self.right - self.left, self.tile_columns) as column:
                        tile = sums.at(self.element, column)
                        self._look_ahead(point, row, column, tile, width, far.eq(depth))
                        self._multiply(column, far - near, tile, width, near > 0)
                    with emit.when(far.eq(depth)):
                        self._finish(point, row, emit.min(row + self.tile_rows, bottom), sums, width)

    def _pack_rows(self, matrix: Point, top: Value, bottom: Value, near: Value, far: Value) -> None:
        with self.emit.loop(0, self.tile_rows) as number:
            # Rows past the end repeat the last one, and their sums are never read.
            row = matrix.at({self.row_loop: self.emit.min(top + number, bottom - 1)}).hoist([self.first])
            packed = self.rows.at(self.element, number * self.row_pitch - near)

            def copy(point: Point, _: int) -> None:
                self._prefetch(point, self.first, self.row_loop, self.tile_rows)
                packed.at(self.element, point.counters[self.depth_loop]).store(point.value(self.first))

            self._sweep(row, self.depth_loop, self.first).run(row, near, far, copy)

    def _sweep(self, point: Point, axis: int, factor: int) -> Sweep:
        sweep = self.frame.sweep(point, axis, [factor])
        return sweep._replace(lanes=min(sweep.lanes, self.lanes))

    def _prefetch(self, point: Point, factor: int, loop: int, iterations: int) -> None:
        """Packing reads short runs far apart, which the hardware does not foresee."""
        loads = [index for index in point.behind([factor]) if point.schema.body[index].op is ops.LOAD]
        point.prefetch(loads, loop, iterations)

    def _in_panel(self, level: Value, column: Value) -> Value:
        """Where the second factor's element goes: panels of a tile's width, each with its levels in order."""
        within = column % self.tile_columns
        return self.panels.at(
            self.element, (column - within) * self.slab + level * self.tile_columns + within
        )

    def _pack_panels(self, matrix: Point, near: Value, far: Value) -> None:
        emit, count = self.emit, self.right - self.left
        with emit.when((count % self.tile_columns).ne(0)), emit.loop(0, far - near) as level:
            # Stale bytes in the padding could be subnormal numbers, which slow the multiplier down.
            zeros = emit.constant(self.element.times(self.tile_columns), 0)
            self._in_panel(level, count - count % self.tile_columns).store(zeros)
        strides = [self.frame.schema.body[index].strides for index in matrix.behind([self.second])]
        if any(each and each[-2:] == (Stride.OTHER, Stride.ONE) for each in strides):
            self._pack_transposed(matrix, near, far)
            return
        with emit.loop(near, far) as level:
            line = matrix.at({self.depth_loop: level}).hoist([self.second])

            def copy(point: Point, _: int) -> None:
                self._prefetch(point, self.second, self.depth_loop, 4)
                place = self._in_panel(level - near, point.counters[self.column_loop] - self.left)
                place.store(point.value(self.second))

            self._sweep(line, self.column_loop, self.second).run(line, self.left, self.right, copy)

    def _pack_transposed(self, matrix: Point, near: Value, far: Value) -> None:
        """For a factor whose memory runs along the depth, as a linear layer's weight does."""
        side = min(self.lanes, 8)
        with self.emit.loop(self.left, self.right, side) as left:
            columns = [
                matrix.at({self.column_loop: self.emit.min(left + n, self.right - 1)}) for n in range(side)
            ]

            def copy(first: Point, _: int) -> None:
                level = first.counters[self.depth_loop]
                square = [
                    each.along(self.depth_loop, level, first.lanes).value(self.second) for each in columns
                ]
                place = self._in_panel(level - near, left - self.left)
                pitch = self.tile_columns if first.lanes > 1 else 1
                for number, line in enumerate(_transpose(square) if first.lanes > 1 else square):
                    place.at(self.element, number * pitch).store(line)

            Sweep(self.depth_loop, side, can_mask=False, is_scattered=False).run(matrix, near, far, copy)

    def _look_ahead(
        self, matrix: Point, top: Value, column: Value, sums: Value, pitch: Value, is_last: Value
    ) -> None:
        """Fetch the memory for a tile's sums, and at last for its results, while it is multiplied."""
        body = self.frame.schema.body
        stores = [i for i in self.frame.schema.find(ops.STORE) if (body[i].strides or ())[-2] is Stride.ONE]
        with self.emit.loop(0, self.tile_rows) as row:
            for lane in range(0, self.tile_columns, CACHE_LINE // self.element.size):
                sums.at(self.element, row * pitch + lane).prefetch()
            with self.emit.when(is_last):
                point = matrix.at({self.row_loop: top + row})
                point.along(self.column_loop, self.left + column, self.tile_columns).prefetch(
                    stores, self.row_loop, 0
                )

    def _multiply(self, column: Value, levels: Value, sums: Value, pitch: Value, has_earlier: Value) -> None:
        """The micro-kernel: one register tile, through one slab."""
        emit, element, vector = self.emit, self.element, self.element.times(self.lanes)
        cells = [(row, part * self.lanes) for row in range(self.tile_rows) for part in range(self.vectors)]
        tile = {cell: Variable(emit.constant(vector, 0)) for cell in cells}
        panel = self.panels.at(element, column * self.slab)

        def step(line: Value, firsts: Value) -> None:
            seconds = {lane: line.at(element, lane).load(vector) for _, lane in cells[: self.vectors]}
            for row in range(self.tile_rows):
                first = firsts.at(element, row * self.row_pitch).load(element).splat(self.lanes)
                for lane, second in seconds.items():
                    tile[row, lane].set(emit.fma(first, second, tile[row, lane].get()))

        whole = levels & -UNROLL
        for start, stop, count in ((0, whole, UNROLL), (whole, levels, 1)):
            with emit.loop(start, stop, count) as level:
                line, firsts = panel.at(element, level * self.tile_columns), self.rows.at(element, level)
                for n in range(count):
                    step(line.at(element, n * self.tile_columns), firsts.at(element, n))
        starts = [sums.at(element, pitch * row) for row in range(self.tile_rows)]
        with emit.when(has_earlier):
            for row, lane in cells:
                tile[row, lane].set(starts[row].at(element, lane).load(vector) + tile[row, lane].get())
        for row, lane in cells:
            starts[row].at(element, lane).store(tile[row, lane].get())

    def _finish(self, matrix: Point, top: Value, bottom: Value, sums: Value, pitch: Value) -> None:
        """Run the maps that follow the product, on sums that are still in the L1 cache."""
        stores = self.frame.schema.find(ops.STORE)
        with self.emit.loop(top, bottom) as row:
            line = sums.at(self.element, (row - top) * pitch - self.left)

            def fetch(point: Point) -> Value:
                return line.at(self.element, point.counters[self.column_loop]).load(
                    self.element.times(point.lanes)
                )

            point = matrix.at({self.row_loop: row}).supplying({self.index: fetch}).hoist(stores)
            sweep = self.frame.sweep(point, self.column_loop, stores)
            sweep.run(point, self.left, self.right, lambda each, _: each.store(stores))


def _transpose(rows: list[Value]) -> list[Value]:
    """Of a square of vectors. Each round swaps one bit of the row's number with that bit of the lane's."""
    side, rows = len(rows), list(rows)
    for bit in (1 << power for power in range(side.bit_length() - 1)):
        low = [side + lane - bit if lane & bit else lane for lane in range(side)]
        for number in (number for number in range(side) if not number & bit):
            a, b = rows[number], rows[number + bit]
            rows[number], rows[number + bit] = a.shuffle(low, b), a.shuffle([lane + bit for lane in low], b)
    return rows
