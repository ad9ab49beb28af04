"""Attention, with the scores of only a few queries and one slab of keys in memory at a time.

Each query keeps the greatest score so far, the total of its weights and its weighted sum, and scales the
last two down when a slab brings a greater score. Keys that a tile's queries all mask are skipped.
"""

from __future__ import annotations

import math

from lazyt.backends import scalar
from lazyt.backends.body import Point
from lazyt.backends.cpu.frame import Frame, Tiling
from lazyt.backends.cpu.spans import Span
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.cpu.tiles import (
    MIN_TASK_PRODUCTS,
    ROWS,
    SUMS_BYTES,
    Matrix,
    Multiplier,
    panel_width,
    panels_bytes,
)
from lazyt.backends.emit import BOOL, I64, Value, Variable
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import MAX_HEAD_SIZE, Schema
from lazyt.ir.symbolic import ceil_div, greatest, least, round_up

MAX_SLAB = 256  # a tile's scores and biases stay in the L1 cache
MIN_HEIGHT = 96  # queries that pay for packing the keys
SCORES_PITCH = MAX_SLAB + 16
QUERIES_PITCH = MAX_HEAD_SIZE + 16
_STATE = 16  # elements after each query's sums, of which two are its peak and its total


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    *batch, queries, outputs, keys, features = sizes
    dtype, count = schema.body[schema.find(ops.ATTEND)[0]].dtype, math.prod(batch)
    width = round_up(outputs, panel_width(dtype, target))
    slab = least(
        MAX_SLAB, greatest(1, panels_bytes(target) // (64 * (features + width) * dtype.itemsize)) * 64
    )
    # Under a causal mask tasks differ in length, so each thread gets several.
    down = least(ceil_div(4 * threads, count), ceil_div(queries, MIN_HEIGHT)) if threads > 1 else 1
    tallest = SUMS_BYTES // ((width + _STATE) * dtype.itemsize) - 2 * ROWS
    height = round_up(least(tallest, ceil_div(queries, down)), ROWS)
    heads = greatest(1, MIN_TASK_PRODUCTS // (queries * keys * (features + width) + (1 << 14)))
    return Tiling((height, width, slab, heads), ceil_div(count, heads) * ceil_div(queries, height))


def generate(frame: Frame) -> None:
    _Attention(frame).generate()


class _Attention:
    def __init__(self, frame: Frame) -> None:
        self.frame, self.emit, schema = frame, frame.emit, frame.schema
        *self.batch, self.query_loop, output_loop, self.key_loop, feature_loop = range(schema.rank)
        (self.index,) = schema.find(ops.ATTEND)
        self.query, self.key, self.value, self.scale, self.bias, self.factor = schema.body[
            self.index
        ].operands
        self.unit = unit = Multiplier(frame, schema.body[self.index].dtype)
        self.element, self.vector = unit.element, unit.element.times(unit.lanes)
        zero = self.emit.constant(I64, 0)
        self.outputs, self.features = (
            Span(frame, [loop], zero, frame.sizes[loop]) for loop in (output_loop, feature_loop)
        )
        self.height, self.width, self.slab, self.heads, _ = frame.parameters
        self.queries = Matrix(unit.rows, QUERIES_PITCH)
        self.scores = Matrix(unit.row(self.queries, ROWS), SCORES_PITCH)
        self.biases = Matrix(unit.row(self.scores, ROWS), SCORES_PITCH)
        self.sums = Matrix(unit.sums, self.width + _STATE)
        self.keys = unit.panels
        self.values = unit.panels.at(self.element, self.slab * self.features.length)

    def generate(self) -> None:
        frame, emit, unit = self.frame, self.emit, self.unit
        block, top, bottom = frame.tile(frame.task, self.height, frame.sizes[self.query_loop])
        with emit.loop(*frame.span(block, self.heads, frame.volume(self.batch))) as number:
            head = frame.origin.at(frame.unravel(number, self.batch)).hoist([self.scale])
            with emit.loop(0, bottom - top + (ROWS - 1)) as row:
                self._clear(unit.row(self.sums, row))
            with emit.loop(0, frame.sizes[self.key_loop], self.slab) as near:
                keys = Span(
                    frame, [self.key_loop], near, emit.min(near + self.slab, frame.sizes[self.key_loop])
                )
                is_unpacked = Variable(emit.constant(BOOL, True))
                with emit.loop(top, bottom, ROWS) as row, emit.block() as skip:
                    rows = Span(frame, [self.query_loop], row, emit.min(row + ROWS, bottom))
                    reach = self._find_biases(head, rows, keys)
                    skip.unless(reach > 0)
                    with emit.when(is_unpacked.get()):
                        unit.pack_panels(head, self.key, keys, self.features, self.keys)
                        unit.pack_panels(head, self.value, self.outputs, keys, self.values)
                        is_unpacked.set(False)
                    self._attend(
                        head, rows, keys, reach, Matrix(unit.row(self.sums, row - top), self.sums.pitch)
                    )
            with emit.loop(top, bottom) as row:
                self._finish(head.at({self.query_loop: row}), unit.row(self.sums, row - top))

    def _state(self, sums: Value) -> tuple[Value, Value]:
        """Where a query keeps its greatest score and the total of its weights."""
        return sums.at(self.element, self.width), sums.at(self.element, self.width + 1)

    def _clear(self, sums: Value) -> None:
        with self.emit.loop(0, self.width + _STATE, self.unit.lanes) as column:
            sums.at(self.element, column).store(self.emit.constant(self.vector, 0))
        self._state(sums)[0].store(self.emit.constant(self.element, -math.inf))

    def _find_biases(self, head: Point, rows: Span, keys: Span) -> Value:
        """Fill in a tile's biases. Returns how far into the slab its last key that is not masked may lie."""
        emit, reach = self.emit, Variable(self.emit.constant(I64, 0))
        with emit.loop(0, ROWS) as number:
            biases = self.unit.row(self.biases, number)

            def note(point: Point, column: Value) -> None:
                bias = point.value(self.bias)
                biases.at(self.element, column).store(bias)
                counts = bias.ne(-math.inf) if point.mask is None else bias.ne(-math.inf) & point.mask
                reach.set(emit.max(reach.get(), emit.select(counts.any(), column + point.lanes, 0)))

            self.unit.visit(head.at(rows.counters(number)), keys, self.bias, note)
            biases.at(self.element, keys.length).store(emit.constant(self.vector, -math.inf))
        return emit.min(reach.get(), keys.length)

    def _attend(self, head: Point, rows: Span, keys: Span, reach: Value, sums: Matrix) -> None:
        emit, unit, element, features = self.emit, self.unit, self.element, self.features.length
        unit.pack_rows(head, self.query, rows, self.features, self.queries)
        with emit.loop(0, reach, unit.width) as column:
            scores = Matrix(self.scores.start.at(element, column), SCORES_PITCH)
            panel = self.keys.at(element, column * features)
            unit.multiply(self.queries, panel, features, reach - column, scores, adds=False)
        with emit.loop(0, ROWS) as number:
            row, biases, state = (unit.row(each, number) for each in (self.scores, self.biases, sums))
            self._weigh(row, biases, head.value(self.scale), reach, state)
            if self.frame.schema.body[self.factor].op is not ops.LITERAL:
                self._apply_factors(head.at(rows.counters(number)), keys, row)
        with emit.loop(0, self.outputs.length, unit.width) as column:
            tile = Matrix(sums.start.at(element, column), sums.pitch)
            panel = self.values.at(element, column * keys.length)
            unit.multiply(self.scores, panel, reach, self.outputs.length - column, tile, adds=True)

    def _weigh(self, scores: Value, biases: Value, scale: Value, reach: Value, sums: Value) -> None:
        """Turn one query's products into weights, and bring its earlier sums to the same scale."""
        emit, element, vector = self.emit, self.element, self.vector
        peak_place, total_place = self._state(sums)
        earlier = peak_place.load(element)
        peaks, totals = Variable(earlier.splat(vector.lanes)), Variable(emit.constant(vector, 0))
        with emit.loop(0, reach, vector.lanes) as column:
            place, bias = scores.at(element, column), biases.at(element, column).load(vector)
            score = emit.select(bias.eq(-math.inf), bias, emit.fma(place.load(vector), scale, bias))
            place.store(score)
            peaks.set(emit.max(score, peaks.get()))  # a NaN spoils the total instead
        peak = peaks.get().fold(emit.max)
        shift = emit.select(peak.eq(-math.inf), 0, peak)
        with emit.loop(0, reach, vector.lanes) as column:
            weights = scalar.apply(ops.EXP, [scores.at(element, column).load(vector) - shift])
            scores.at(element, column).store(weights)
            totals.set(totals.get() + weights)
        total = total_place.load(element)
        with emit.when(earlier.ne(peak) & earlier.ne(-math.inf)):
            decay = scalar.apply(ops.EXP, [(earlier - shift).splat(vector.lanes)])
            total_place.store(total * decay.lane(0))
            with emit.loop(0, self.outputs.length, vector.lanes) as column:
                sums.at(element, column).store(sums.at(element, column).load(vector) * decay)
        peak_place.store(peak)
        total_place.store(total_place.load(element) + totals.get().fold(Value.__add__))

    def _apply_factors(self, row: Point, keys: Span, weights: Value) -> None:
        def apply(point: Point, column: Value) -> None:
            place = weights.at(self.element, column)
            place.store(place.load(self.element.times(point.lanes)) * point.value(self.factor))

        self.unit.visit(row, keys, self.factor, apply)

    def _finish(self, row: Point, sums: Value) -> None:
        total = self._state(sums)[1].load(self.element)
        inverse = self.emit.select(total.eq(0), 0, 1 / total)
        self.unit.finish(
            row,
            self.outputs,
            self.index,
            lambda column, lanes: sums.at(self.element, column).load(self.element.times(lanes)) * inverse,
        )
