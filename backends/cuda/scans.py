"""Scans: running totals and extremes, and the compaction and expansion of masks.

A team takes a row tile by tile. Each warp scans its own stretch of a tile, values by shuffles and masks by
ballots, and one exchange through shared memory joins the warps. A few long rows are cut into chunks, and a
first launch finds each chunk's share of the carry. A mask's count never leaves the GPU.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from lazyt.backends.cuda import intrinsics, packs
from lazyt.backends.cuda.frame import Frame
from lazyt.backends.cuda.intrinsics import WARP
from lazyt.backends.cuda.packs import Element, Pack, Sweep
from lazyt.backends.cuda.target import GpuTarget
from lazyt.backends.cuda.teams import Team
from lazyt.backends.cuda.tiling import (
    BUSY_THREADS,
    CHUNKING,
    THREADS,
    Design,
    Tiling,
    Work,
    power_above,
    unrolling,
)
from lazyt.backends.emit import I32, U8, U32, Value, Variable
from lazyt.backends.folds import TOTAL_BYTES, scan_of
from lazyt.ir import dtypes, ops
from lazyt.ir.schema import Form, Schema
from lazyt.ir.symbolic import ceil_div, round_up

UNROLL = 8
MIN_CHUNK = 2  # tiles
ENOUGH_COLUMNS = 4096  # to keep memory busy with one thread for each
SHORT_COLUMN = 256


def _targets(schema: Schema) -> list[int]:
    return [scan_of(schema).instruction, *schema.find(ops.STORE)]


def tile(work: Work, target: GpuTarget) -> Tiling:
    schema, scan = work.schema, scan_of(work.schema)
    rows, length = work.volume(schema.outer), work.volume(schema.folded)
    # Each unrolled element has seven copies of the combining operation.
    unroll = unrolling(schema, _targets(schema), 1, 1 if scan.op is ops.LOGCUMSUMEXP else UNROLL)
    # In another order a product could overflow before it meets the zero that precedes it.
    keeps_order = scan.op is ops.CUMPROD and scan.dtype.category >= dtypes.Category.FLOAT
    if keeps_order or (
        schema.form is Form.COLUMN_SCAN and (rows >= ENOUGH_COLUMNS or length <= SHORT_COLUMN)
    ):
        return Tiling(SerialScan(unroll), (ceil_div(rows, THREADS),))
    size = min(THREADS, max(1 if scan.op.combine else WARP, power_above(ceil_div(length, unroll))))
    wanted = max(1, min(BUSY_THREADS // (rows * size), length // (size * unroll * MIN_CHUNK)))
    chunk = round_up(ceil_div(length, wanted), size * unroll)
    chunks, blocks = ceil_div(length, chunk), ceil_div(rows * size, THREADS)
    phases, workspace = (blocks * chunks,) * min(2, chunks), (chunks > 1) * rows * chunks * TOTAL_BYTES
    return Tiling(
        TeamScan(unroll, chunks > 1), phases, (size, blocks, chunk, chunks), workspace_bytes=workspace
    )


@dataclass(frozen=True)
class SerialScan(Design):
    """A thread takes each row, in the CPU's order."""

    unroll: int

    def generate(self, frame: Frame) -> None:
        schema, scan, targets = frame.schema, scan_of(frame.schema), _targets(frame.schema)
        number, zero = frame.block * THREADS + frame.thread, frame.constant(0)
        with frame.emit.when(number < frame.volume(schema.outer)):
            row = frame.origin.at(frame.unravel(number, schema.outer)).hoisted(targets)
            carry = Variable(scan.identity(frame.emit, scan.dtype))

            def visit(pack: Pack) -> None:
                carry.set(scan.combine(carry.get(), *pack.values(scan.operands[0])))
                pack.learn(scan.instruction, [carry.get()])
                pack.store(schema.find(ops.STORE))

            sweep = Sweep(partial(frame.pack, row, schema.folded), zero, 1, 1, self.unroll)
            sweep.run(zero, frame.volume(schema.folded), targets, visit)


@dataclass(frozen=True)
class TeamScan(Design):
    unroll: int
    is_cut: bool

    parameters = ("team", *CHUNKING)

    def generate(self, frame: Frame) -> None:
        _Tiles(self, frame).generate()


class _Tiles:
    def __init__(self, design: TeamScan, frame: Frame) -> None:
        self.design, self.frame, self.emit = design, frame, frame.emit
        self.scan, self.targets = scan_of(frame.schema), _targets(frame.schema)
        # What is carried along a row: the total so far, or the count of selected elements.
        counts = dtypes.int32 if frame.index == I32 else dtypes.int64
        self.carried = self.scan if self.scan.op.combine else self.scan._replace(op=ops.SUM, dtype=counts)
        self.identity = self.carried.identity(self.emit, self.carried.dtype)
        self.share = frame.share(design.is_cut)
        self.team = Team(frame, self.share.block, frame.parameters[0], frame.constant(1))
        self.has_row = self.team.number < frame.volume(frame.schema.outer)
        self.row = frame.origin.at(frame.unravel(self.team.number, frame.schema.outer)).only_if(self.has_row)

    def generate(self) -> None:
        frame, emit, team = self.frame, self.emit, self.team
        carry = Variable(self.identity)
        with emit.block() as leave:
            if self.design.is_cut:
                with emit.when(frame.phase.eq(0)):
                    self._save_share()
                leave.unless(frame.phase > 0)
                with emit.loop(team.member, self.share.chunk, team.size) as chunk:
                    (share,) = packs.load(self._saved(chunk), self.carried.dtype, 1, self.has_row)
                    carry.set(self.carried.combine(carry.get(), share))
                carry.set(team.reduce(self.carried, carry.get()))
            # A thread without elements must not load a single one that is about to be overwritten.
            row = self.row.only_if(team.member < self.share.stop).hoisted(self.targets)
            lanes = emit.min(team.size, WARP)
            within = (team.member & -WARP) * self.design.unroll + (team.member & WARP - 1)
            with emit.loop(self.share.start, self.share.stop, team.size * self.design.unroll) as tile:
                places = [tile + within + lanes * n for n in range(self.design.unroll)]
                folded, stop = frame.schema.folded, self.share.stop
                self._scan_tile([frame.pack(row, folded, place, 1, place < stop) for place in places], carry)

    def _saved(self, chunk: Value) -> Value:
        return self.frame.workspace.at(U8, (self.team.number * self.share.chunks + chunk) * TOTAL_BYTES)

    def _contribution(self, element: Element) -> Value:
        value = element.value(self.scan.operands[-1])
        return element.inside(self.identity, value if self.scan.op.combine else value.to(self.frame.index))

    def _save_share(self) -> None:
        team, total = self.team, Variable(self.identity)

        def visit(pack: Pack) -> None:
            total.set(self.carried.combine(total.get(), self._contribution(pack.elements[0])))

        take = partial(self.frame.pack, self.row, self.frame.schema.folded)
        sweep = Sweep(take, team.member, team.size, 1, self.design.unroll)
        sweep.run(self.share.start, self.share.stop, self.scan.operands[-1:], visit)
        share = team.reduce(self.carried, total.get())
        packs.store(
            self._saved(self.share.chunk), self.carried.dtype, [share], self.has_row & team.member.eq(0)
        )

    def _scan_warp(self, element: Element) -> tuple[Value, Value]:
        """This element's result within its warp, and the warp's total. Of a mask the first is its place."""
        if self.scan.op.combine:
            return self.team.scan(self.carried, self._contribution(element))
        selected = intrinsics.ballot(self._contribution(element).ne(0))
        earlier = (self.emit.constant(U32, 1) << (self.frame.thread & WARP - 1).to(U32)) - 1
        place, total = (
            intrinsics.count_bits(bits).to(self.frame.index) for bits in (selected & earlier, selected)
        )
        return place, total

    def _scan_tile(self, tile: list[Pack], carry: Variable) -> None:
        scan, fold = self.scan, self.carried
        for pack in tile:
            pack.load(self.targets)
        running, results = self.identity, []
        for pack in tile:
            own, total = self._scan_warp(pack.elements[0])
            results.append(fold.combine(running, own))
            running = fold.combine(running, total)
        earlier, total = self.team.scan_warps(fold, running)
        before = fold.combine(carry.get(), earlier)
        carry.set(fold.combine(carry.get(), total))

        for pack, own in zip(tile, results, strict=True):
            result, (element,) = fold.combine(before, own), pack.elements
            if scan.op.combine:
                element.known[scan.instruction] = result
                continue
            selected = element.only_if(element.value(scan.operands[-1]))
            if scan.op is ops.EXPAND:
                element.known[scan.instruction] = selected.read(scan.instruction, result)
            else:
                selected.write(scan.instruction, element.value(scan.operands[0]), result)
        for pack in tile:
            pack.store(self.frame.schema.find(ops.STORE))
