"""Row programs: reductions, softmax, norms, and matrix times vector. A team of threads takes each row.

A row that several passes read stays in registers if it fits. Any other is streamed once for each pass. Rows
too few to fill the GPU are cut into chunks, and each pass is then a launch that leaves a total for each
chunk. No float is ever added atomically, so results are the same in every run.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from math import isqrt

from lazyt.backends.cuda import intrinsics, packs
from lazyt.backends.cuda.frame import Frame
from lazyt.backends.cuda.intrinsics import WARP
from lazyt.backends.cuda.packs import Element, Pack, Sweep
from lazyt.backends.cuda.target import GpuTarget
from lazyt.backends.cuda.teams import MAX_SIZE, Team
from lazyt.backends.cuda.tiling import (
    BUSY_THREADS,
    CHUNKING,
    MAX_GRID,
    MAX_UNROLLED_COST,
    THREADS,
    Design,
    Tiling,
    Work,
    power_above,
    power_below,
    unrolling,
    words,
)
from lazyt.backends.emit import U8, Value, Variable
from lazyt.backends.folds import TOTAL_BYTES, Fold, Pass, folds, passes, per_element
from lazyt.ir import ops
from lazyt.ir.schema import Form, Schema
from lazyt.ir.symbolic import ceil_div, round_up

STRETCH = 128  # the values that an accumulator folds in their own precision
MIN_CHUNK = 16  # packs for each thread
MAX_CHUNKS = 1024
RESIDENT_WORDS = 80  # of the 128 registers that a thread of the largest team has
SMALL_BLOCK = 128  # spreads a few hundred rows over all multiprocessors


def tile(work: Work, target: GpuTarget) -> Tiling:
    schema = work.schema
    if schema.form in (Form.COLUMNS, Form.SHORT_ROWS):
        return tile_across(work)
    rows, length, stores = work.volume(schema.outer), work.volume(schema.folded), schema.find(ops.STORE)
    held = _resident_elements(schema)
    if held > 1 and length <= held * MAX_SIZE and rows <= MAX_GRID:
        pack = work.pack(schema.rank - 1, stores, limit=held)
        size = power_above(ceil_div(length, held))
        threads = max(size, SMALL_BLOCK)
        return Tiling(ResidentRows(pack, held // pack), (ceil_div(rows * size, threads),), (size,), threads)
    pack = work.pack(schema.rank - 1, stores, has_tail=schema.folded_rank == 1)
    return _tile_streams(work, pack, False, min(THREADS, power_below(length // pack // 3)))


def tile_across(work: Work) -> Tiling:
    """For rows that lie side by side in memory, so that neighbouring threads must be in different teams."""
    schema = work.schema
    pack = work.pack(schema.outer_rank - 1, schema.find(ops.STORE), limit=8 if len(folds(schema)) < 3 else 2)
    teams = work.volume(schema.outer) // pack
    side_by_side = min(max(8, WARP // pack), power_above(teams))  # 128 bytes
    wanted = min(power_above(BUSY_THREADS // teams), power_below(work.volume(schema.folded) // 4))
    return _tile_streams(work, pack, True, min(wanted, THREADS // side_by_side))


def _tile_streams(work: Work, pack: int, is_across: bool, size: int) -> Tiling:
    schema = work.schema
    rows, length = work.volume(schema.outer), work.volume(schema.folded)
    teams, steps = (rows // pack, length) if is_across else (rows, length // pack)
    size = min(size, power_below(MAX_GRID * THREADS // teams))
    # Each chunk folds the totals of all the others, so their number must stay well below their length.
    wanted = min(BUSY_THREADS // (teams * size), steps // (size * MIN_CHUNK), isqrt(length), MAX_CHUNKS)
    chunk = round_up(ceil_div(length, max(1, wanted)), size * pack)
    chunks, blocks = ceil_div(length, chunk), ceil_div(teams * size, THREADS)
    *folding, last = passes(schema)
    phases = (blocks * chunks,) * len(folding) * (chunks > 1) + (blocks * chunks if last.stores else blocks,)
    design = StreamedRows(pack, unrolling(schema, schema.find(ops.STORE), pack, 4), is_across, chunks > 1)
    workspace = (chunks > 1) * len(folds(schema)) * chunks * rows * TOTAL_BYTES
    return Tiling(design, phases, (size, blocks, chunk, chunks), workspace_bytes=workspace)


def _resident_elements(schema: Schema) -> int:
    """How many of a row's elements a thread can keep in registers. 1 if only one pass reads them."""
    needed = [per_element(schema, each.values) for each in passes(schema) if each.values]
    everything = set().union(*needed)
    if len(needed) < 2 or not everything:
        return 1
    live = words(schema, [index for index in everything if schema.body[index].op is ops.LOAD])
    for count in range(1, len(needed)):
        done = set().union(*needed[:count])
        reused = {operand for index in everything - done for operand in schema.body[index].operands}
        live = max(live, words(schema, done & reused))
    widest = max(words(schema, [index]) for index in everything)
    cost = sum(schema.body[index].op.cost for index in everything)
    return min(16, power_below(min(RESIDENT_WORDS // (live + widest), MAX_UNROLLED_COST // max(1, cost))))


def _accumulate(fold: Fold, pack: Pack, partials: list[Value]) -> list[Value]:
    """Fold each element of a pack into the partial result at its place. A tail has fewer elements."""
    for operand in fold.operands:
        pack.values(operand)
    pairs = zip(pack.elements, partials, strict=False)
    updated = [element.inside(partial, fold.accumulate(partial, element)) for element, partial in pairs]
    return updated + partials[len(updated) :]


def _pairwise(fold: Fold, values: list[Value]) -> Value:
    while len(values) > 1:
        values = [fold.combine(a, b) for a, b in zip(values[::2], values[1::2], strict=True)]
    return values[0]


def _store_rows(frame: Frame, rows: Pack, is_leader: Value) -> None:
    stores = frame.schema.row_stores()
    if not all(frame.schema.body[index].is_fresh for index in stores):
        intrinsics.warp_barrier(frame.emit)  # other members may have read the old values
    with frame.emit.when(is_leader):
        rows.store(stores)


@dataclass(frozen=True)
class ResidentRows(Design):
    pack: int
    packs: int  # for each thread

    parameters = ("team",)
    max_threads = MAX_SIZE

    def generate(self, frame: Frame) -> None:
        schema, emit = frame.schema, frame.emit
        team = Team(frame, frame.block, frame.parameters[0], frame.constant(1))
        rows = frame.pack(
            frame.origin, schema.outer, team.number, 1, team.number < frame.volume(schema.outer)
        )
        (row,) = rows.elements
        starts = [(team.member + team.size * n) * self.pack for n in range(self.packs)]
        length = frame.volume(schema.folded)
        held = [frame.pack(row, schema.folded, start, self.pack, start < length) for start in starts]

        for walk in passes(schema):
            row.hoist(walk.values)
            for pack in held:
                for element in pack.elements:
                    element.known.update(row.known)
                pack.load(walk.values)
            partials = {fold: [fold.identity(emit, fold.dtype)] * self.pack for fold in walk.folds}
            for pack in held:
                partials = {fold: _accumulate(fold, pack, each) for fold, each in partials.items()}
                pack.store(walk.stores)
            for fold, each in partials.items():
                row.known[fold.instruction] = team.reduce(fold, _pairwise(fold, each))
        _store_rows(frame, rows, team.member.eq(0))


@dataclass(frozen=True)
class StreamedRows(Design):
    pack: int
    unroll: int
    is_across: bool  # a pack holds one element of several rows, and not several elements of one
    is_cut: bool

    parameters = ("team", *CHUNKING)

    def generate(self, frame: Frame) -> None:
        _Streams(self, frame).generate()


class _Streams:
    def __init__(self, design: StreamedRows, frame: Frame) -> None:
        self.design, self.frame, self.emit = design, frame, frame.emit
        schema = frame.schema
        size, self.share = frame.parameters[0], frame.share(design.is_cut)
        spacing = frame.divide(frame.threads, size)[0] if design.is_across else frame.constant(1)
        self.team = Team(frame, self.share.block, size, spacing)
        count = design.pack if design.is_across else 1
        self.first_row = self.team.number * count
        self.has_rows = self.first_row < frame.volume(schema.outer)
        self.rows = frame.pack(frame.origin, schema.outer, self.first_row, count, self.has_rows)

    def generate(self) -> None:
        frame, is_cut = self.frame, self.design.is_cut
        *folding, last = passes(frame.schema)
        with self.emit.block() as leave:
            for number, walk in enumerate(folding):
                with frame.in_phase(number, is_cut):
                    totals = self._reduce(self._walk(walk))
                    if is_cut:
                        self._save(totals)
                if is_cut:
                    leave.unless(frame.phase > number)
                    totals = self._reduce(self._fold_chunks(walk))
                for fold, values in totals.items():
                    self.rows.learn(fold.instruction, values)
            if last.stores:
                self._walk(last)
            _store_rows(frame, self.rows, (self.team.member | self.share.chunk).eq(0))

    def _new_totals(self, walk: Pass) -> dict[Fold, list[Variable]]:
        rows = self.rows.elements
        return {fold: [Variable(fold.identity(self.emit, fold.wide)) for _ in rows] for fold in walk.folds}

    def _reduce(self, totals: dict[Fold, list[Variable]]) -> dict[Fold, list[Value]]:
        return {
            fold: [self.team.reduce(fold, fold.narrow(total.get())) for total in each]
            for fold, each in totals.items()
        }

    def _walk(self, walk: Pass) -> dict[Fold, list[Variable]]:
        """This thread's share of one pass. Gives its totals for each row."""
        emit, design, totals = self.emit, self.design, self._new_totals(walk)
        with emit.when(self.has_rows):
            sweep = self._sweep([row.unmasked().hoisted(walk.values) for row in self.rows.elements])
            stretch = self.team.size * (sweep.pack * STRETCH)
            with emit.loop(self.share.start, self.share.stop, stretch) as start:
                partials = {
                    fold: [Variable(fold.identity(emit, fold.dtype)) for _ in range(design.pack)]
                    for fold in walk.folds
                }

                def visit(pack: Pack) -> None:
                    for fold, variables in partials.items():
                        updated = _accumulate(fold, pack, [each.get() for each in variables])
                        for variable, value in zip(variables, updated, strict=True):
                            variable.set(value)
                    pack.store(walk.stores)

                sweep.run(start, emit.min(start + stretch, self.share.stop), walk.values, visit)
                for fold, variables in partials.items():
                    values = [each.get() for each in variables]
                    _add(fold, totals[fold], values if design.is_across else [_pairwise(fold, values)])
        return totals

    def _sweep(self, rows: list[Element]) -> Sweep:
        frame, design, team, folded = self.frame, self.design, self.team, self.frame.schema.folded
        if not design.is_across:
            take = partial(frame.pack, rows[0], folded)
            return Sweep(take, team.member, team.size, design.pack, design.unroll, len(folded) == 1)

        def across(position: Value, _: int, mask: Value | None) -> Pack:
            return Pack(rows, self.rows.axis).at(frame.unravel(position, folded), mask)

        return Sweep(across, team.member, team.size, 1, design.unroll)

    def _saved(self, fold: Fold, chunk: Value) -> Value:
        """Where a chunk's totals for this team's rows wait for the next launch."""
        rows = self.frame.volume(self.frame.schema.outer)
        region = self.frame.workspace.at(U8, self.share.chunks * rows * (fold.number * TOTAL_BYTES))
        return region.at(U8, (chunk * rows + self.first_row) * fold.dtype.itemsize)

    def _save(self, totals: dict[Fold, list[Value]]) -> None:
        with self.emit.when(self.has_rows & self.team.member.eq(0)):
            for fold, values in totals.items():
                for n, value in enumerate(values):
                    packs.store(
                        self._saved(fold, self.share.chunk).at(U8, n * fold.dtype.itemsize),
                        fold.dtype,
                        [value],
                    )

    def _fold_chunks(self, walk: Pass) -> dict[Fold, list[Variable]]:
        totals = self._new_totals(walk)
        with (
            self.emit.when(self.has_rows),
            self.emit.loop(self.team.member, self.share.chunks, self.team.size) as chunk,
        ):
            for fold, each in totals.items():
                _add(fold, each, packs.load(self._saved(fold, chunk), fold.dtype, len(each)))
        return totals


def _add(fold: Fold, totals: list[Variable], values: list[Value]) -> None:
    for total, value in zip(totals, values, strict=True):
        total.set(fold.combine(total.get(), fold.widen(value)))
