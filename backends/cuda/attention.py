"""Attention, with the scores of only one tile of queries and keys at a time, in shared memory.

A block takes some queries and outputs of one head, and walks the keys. Each query keeps its greatest score so
far, the total of its weights and its weighted sums, and scales the last two down when a tile brings a greater
score. A tile that the bias masks wholly is skipped. Blocks that split a wide head each find its scores.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lazyt.backends import scalar
from lazyt.backends.cuda import intrinsics, packs
from lazyt.backends.cuda.frame import Frame
from lazyt.backends.cuda.packs import Pack, Sweep
from lazyt.backends.cuda.target import GpuTarget
from lazyt.backends.cuda.tiling import ACCESS_BYTES, MAX_EARLY_LOADS, Design, Tiling, Work, unrolling
from lazyt.backends.emit import BOOL, Value, Variable
from lazyt.ir import ops
from lazyt.ir.dtypes import DType
from lazyt.ir.symbolic import ceil_div

_DOWN, _ACROSS = 8, 16  # the threads along each side of a tile. Those that share a query are in one warp.
THREADS = _DOWN * _ACROSS
WIDTH = 128  # the most outputs of a block, whose sums take 64 of each thread's registers


class Packs(NamedTuple):
    """How many neighbours a thread takes at once from each operand, and in the maps."""

    query: int
    key: int
    value: int
    bias: int
    factor: int
    result: int


class Measures(NamedTuple):
    """Of what a block keeps in shared memory, in elements."""

    vector: int  # 16 bytes
    width: int

    @property
    def side(self) -> int:
        """The queries and the keys of a tile."""
        return _ACROSS * self.vector

    @property
    def depth(self) -> int:
        """The features, or the keys' values, that are fetched at a time."""
        return 8 * self.vector

    @property
    def feature_pitch(self) -> int:
        """Puts the same features of neighbouring keys in different banks."""
        return self.depth + self.vector

    @property
    def weight_pitch(self) -> int:
        """Puts a warp's two queries in different banks."""
        return self.side + 4 * self.vector

    @property
    def total(self) -> int:
        """The weights, and then a slice of the queries and keys or of the values. The sums replace all."""
        slices = max(2 * self.side * self.feature_pitch, self.depth * self.width)
        return max(self.side * self.weight_pitch + slices, self.side * self.width)


def tile(work: Work, target: GpuTarget) -> Tiling:
    schema = work.schema
    *batch, queries, outputs, keys, features = range(schema.rank)
    (index,) = schema.find(ops.ATTEND)
    query, key, value, _, bias, factor = schema.body[index].operands
    itemsize = schema.body[index].dtype.itemsize
    has_registers = not work.is_wide and len(schema.find(ops.LOAD)) <= MAX_EARLY_LOADS
    width = WIDTH if has_registers and work.sizes[outputs] > WIDTH // 2 else WIDTH // 2
    measures = Measures(ACCESS_BYTES // itemsize, width)
    reads = (query, features), (key, features), (value, outputs), (bias, keys), (factor, keys)
    counts = [work.pack(axis, [operand], limit=measures.vector) for operand, axis in reads]
    counts.append(work.pack(outputs, schema.find(ops.STORE), limit=measures.vector, given=[index]))
    down, across = ceil_div(work.sizes[queries], measures.side), ceil_div(work.sizes[outputs], measures.width)
    return Tiling(
        Attention(measures, Packs(*counts)),
        (work.volume(batch) * down * across,),
        (down, across),
        THREADS,
        measures.total * itemsize,
    )


@dataclass(frozen=True)
class Attention(Design):
    measures: Measures
    packs: Packs

    parameters = ("down", "across")  # a head's blocks
    max_threads = THREADS

    def generate(self, frame: Frame) -> None:
        _Block(self, frame).generate()


class _Span(NamedTuple):
    """Some iterations of a loop, which may reach past its end."""

    loop: int
    start: Value
    length: int


class _Matrix(NamedTuple):
    """In shared memory, row by row."""

    start: Value
    dtype: DType
    pitch: int

    def at(self, row: Value | int, column: Value | int) -> _Matrix:
        element = scalar.memory_type(self.dtype)
        return self._replace(start=self.start.at(element, row * self.pitch).at(element, column))

    def load(self, count: int = 1) -> list[Value]:
        return packs.load(self.start, self.dtype, count)

    def store(self, values: Sequence[Value]) -> None:
        packs.store(self.start, self.dtype, values)


class _Query(NamedTuple):
    """A thread's share of one query's running state. Its total and sums are relative to its peak."""

    peak: Variable
    total: Variable  # of this thread's keys only
    sums: list[Variable]


class _Block:
    """A thread has every 8th query. Of those it has every 16th key, and every 16th vector of outputs."""

    def __init__(self, design: Attention, frame: Frame) -> None:
        self.frame, self.emit, self.packs, self.measures = frame, frame.emit, design.packs, design.measures
        schema, measures, (down, across) = frame.schema, design.measures, frame.parameters
        *batch, query_loop, output_loop, self.key_loop, self.feature_loop = range(schema.rank)
        (self.index,) = schema.find(ops.ATTEND)
        dtype, operands = schema.body[self.index].dtype, schema.body[self.index].operands
        self.query, self.key, self.value, self.scale, self.bias, self.factor = operands

        number, column = frame.divide(frame.block, across)
        head, row = frame.divide(number, down)
        self.head = frame.origin.at(frame.unravel(head, batch))
        # Under a causal mask the last queries take longest, so they start first.
        self.queries = _Span(query_loop, (down - 1 - row) * measures.side, measures.side)
        self.outputs = _Span(output_loop, column * measures.width, measures.width)

        self.weights = _Matrix(self.emit.shared_memory("tiles"), dtype, measures.weight_pitch)
        self.slices = self.weights.at(measures.side, 0)
        self.down, self.across = frame.divide(frame.thread, _ACROSS)
        self.zero = zero = scalar.constant(self.emit, dtype, 0)
        self.masked = scalar.constant(self.emit, dtype, -math.inf)
        self.states = {
            row: _Query(
                Variable(self.masked),
                Variable(zero),
                [Variable(zero) for _ in range(measures.width // _ACROSS)],
            )
            for row in range(0, measures.side, _DOWN)
        }

    def generate(self) -> None:
        emit, side = self.emit, self.measures.side
        with emit.loop(0, self.frame.sizes[self.key_loop], side) as near:
            keys = _Span(self.key_loop, near, side)
            with emit.when(self._find_biases(keys)):
                self._weigh(self._products(keys))
                if self.frame.schema.body[self.factor].op is not ops.LITERAL:
                    self._apply_factors(keys)
                self._add_values(keys)
        self._finish()

    def _sweep(
        self,
        rows: _Span,
        columns: _Span,
        targets: Sequence[int],
        count: int,
        matrix: _Matrix,
        visit: Callable[[Pack, _Matrix], None],
    ) -> None:
        """Share out a tile in packs of `count`. `visit` gets each with its place in `matrix`."""
        frame = self.frame

        def take(position: Value, count: int, mask: Value | None) -> Pack:
            row, column = frame.divide(position, columns.length)
            row, column = rows.start + row, columns.start + column
            is_inside = (row < frame.sizes[rows.loop]) & (column < frame.sizes[columns.loop])
            first = self.head.at({rows.loop: row, columns.loop: column}).only_if(is_inside)
            return Pack.starting(first, columns.loop, count)

        def place(pack: Pack) -> None:
            counters = pack.elements[0].counters
            visit(pack, matrix.at(counters[rows.loop] - rows.start, counters[columns.loop] - columns.start))

        # Every tile is a whole number of rounds, so no pack falls outside it.
        size = rows.length * columns.length
        unroll = unrolling(frame.schema, targets, count, min(4, size // (THREADS * count)))
        sweep = Sweep(take, frame.thread, THREADS, count, unroll)
        sweep.run(frame.constant(0), frame.constant(size), targets, place)

    def _fetch(self, operand: int, count: int, rows: _Span, columns: _Span, matrix: _Matrix) -> None:
        def copy(pack: Pack, place: _Matrix) -> None:
            place.store(_padded(pack, operand, self.zero))

        self._sweep(rows, columns, [operand], count, matrix, copy)

    def _find_biases(self, keys: _Span) -> Value:
        """Leave a tile's biases in place of its weights. Returns whether any of its scores counts."""
        counts = Variable(self.emit.constant(BOOL, False))

        def note(pack: Pack, place: _Matrix) -> None:
            biases = _padded(pack, self.bias, self.masked)
            place.store(biases)
            for bias in biases:
                counts.set(counts.get() | bias.ne(self.masked))

        self._sweep(self.queries, keys, [self.bias], self.packs.bias, self.weights, note)
        return intrinsics.barrier_any(counts.get())

    def _products(self, keys: _Span) -> dict[int, list[Variable]]:
        """This thread's dot products of queries and keys."""
        emit, measures, vector = self.emit, self.measures, self.measures.vector
        queries = self.slices._replace(pitch=measures.feature_pitch)
        others, size = queries.at(measures.side, 0), self.frame.sizes[self.feature_loop]
        products = {row: [Variable(self.zero) for _ in range(vector)] for row in self.states}
        with emit.loop(0, size, measures.depth) as start:
            features = _Span(self.feature_loop, start, measures.depth)
            self._fetch(self.query, self.packs.query, self.queries, features, queries)
            self._fetch(self.key, self.packs.key, keys, features, others)
            intrinsics.barrier(emit)
            with emit.loop(0, emit.min(size - start, measures.depth), vector) as level:
                firsts, seconds = queries.at(self.down, level), others.at(self.across, level)
                columns = [seconds.at(n * _ACROSS, 0).load(vector) for n in range(vector)]
                for row, totals in products.items():
                    _add_products(totals, firsts.at(row, 0).load(vector), columns)
            intrinsics.barrier(emit)
        return products

    def _weigh(self, products: dict[int, list[Variable]]) -> None:
        """Replace the biases with weights, and bring the earlier sums to the same scale."""
        emit, mine = self.emit, self.weights.at(self.down, self.across)
        scale = self.head.at({}).value(self.scale)
        for row, state in self.states.items():
            places = [mine.at(row, n * _ACROSS) for n in range(self.measures.vector)]
            scores, peak = [], state.peak.get()
            for place, product in zip(places, products[row], strict=True):
                (bias,) = place.load()
                scores.append(emit.select(bias.eq(self.masked), bias, emit.fma(product.get(), scale, bias)))
                peak = emit.max(scores[-1], peak)  # a NaN spoils the total instead
            peak = _across(emit.max, peak)
            shift = emit.select(peak.eq(self.masked), 0, peak)
            decay, *weights = (scalar.apply(ops.EXP, [each - shift]) for each in (state.peak.get(), *scores))
            state.peak.set(peak)
            for each in (state.total, *state.sums):
                each.set(each.get() * decay)
            for place, weight in zip(places, weights, strict=True):
                place.store([weight])
                state.total.set(state.total.get() + weight)

    def _apply_factors(self, keys: _Span) -> None:
        def apply(pack: Pack, place: _Matrix) -> None:
            factors = _padded(pack, self.factor, self.zero)
            place.store([a * b for a, b in zip(place.load(len(factors)), factors, strict=True)])

        intrinsics.barrier(self.emit)
        self._sweep(self.queries, keys, [self.factor], self.packs.factor, self.weights, apply)

    def _vectors(self, matrix: _Matrix) -> Iterator[_Matrix]:
        """This thread's outputs in the first row of `matrix`."""
        mine = matrix.at(0, self.across * self.measures.vector)
        return (mine.at(0, column) for column in range(0, self.measures.width, self.measures.side))

    def _add_values(self, keys: _Span) -> None:
        emit, measures, vector = self.emit, self.measures, self.measures.vector
        values = self.slices._replace(pitch=measures.width)
        count = emit.min(self.frame.sizes[keys.loop] - keys.start, keys.length)
        with emit.loop(0, count, measures.depth) as start:
            some = _Span(keys.loop, keys.start + start, measures.depth)
            self._fetch(self.value, self.packs.value, some, self.outputs, values)
            intrinsics.barrier(emit)
            with emit.loop(0, emit.min(count - start, measures.depth), vector) as level:
                weights = self.weights.at(self.down, start + level)
                places = self._vectors(values.at(level, 0))
                squares = [[place.at(n, 0).load(vector) for n in range(vector)] for place in places]
                columns = [column for square in squares for column in zip(*square, strict=True)]
                for row, state in self.states.items():
                    _add_products(state.sums, weights.at(row, 0).load(vector), columns)
            intrinsics.barrier(emit)

    def _finish(self) -> None:
        """Pass the results through shared memory, so that the maps' code is there once."""
        schema, vector = self.frame.schema, self.measures.vector
        stores, results = schema.find(ops.STORE), self.weights._replace(pitch=self.measures.width)
        for row, state in self.states.items():
            total = _across(Value.__add__, state.total.get())
            inverse = self.emit.select(total.eq(0), 0, 1 / total)
            for n, place in enumerate(self._vectors(results.at(self.down + row, 0))):
                place.store([each.get() * inverse for each in state.sums[n * vector : (n + 1) * vector]])
        intrinsics.barrier(self.emit)

        def run_maps(pack: Pack, place: _Matrix) -> None:
            pack.learn(self.index, place.load(len(pack.elements)))
            pack.store(stores)

        loads = [each for each in schema.behind(stores, [self.index]) if schema.body[each].op is ops.LOAD]
        self._sweep(self.queries, self.outputs, loads[:MAX_EARLY_LOADS], self.packs.result, results, run_maps)


def _padded(pack: Pack, index: int, padding: Value) -> list[Value]:
    """An instruction's values, with `padding` past the loops' ends."""
    return [
        each.inside(padding, value) for each, value in zip(pack.elements, pack.values(index), strict=True)
    ]


def _add_products(
    totals: Sequence[Variable], row: Sequence[Value], columns: Sequence[Sequence[Value]]
) -> None:
    for level, a in enumerate(row):
        for total, column in zip(totals, columns, strict=True):
            total.set(a.emit.fma(a, column[level], total.get()))


def _across(combine: Callable[[Value, Value], Value], value: Value) -> Value:
    """Folded over the threads that share a query."""
    for bit in range(_ACROSS.bit_length() - 1):
        value = combine(value, intrinsics.shuffle("bfly", value, 1 << bit))
    return value
