"""Indexed writes, with the CPU's results: the last write wins, and sums are added in order.

Elements can meet only along the folded loops. So each line of the outer loops is shared out by destination:
every owner looks at all the line's offsets, in order, and writes those that hash to its own number.
"""

from __future__ import annotations

from dataclasses import dataclass

from lazyt.backends import scalar
from lazyt.backends.cuda import intrinsics
from lazyt.backends.cuda.frame import Frame
from lazyt.backends.cuda.intrinsics import WARP
from lazyt.backends.cuda.packs import Element
from lazyt.backends.cuda.target import GpuTarget
from lazyt.backends.cuda.tiling import BUSY_THREADS, THREADS, Design, Tiling, Work, power_below, unrolling
from lazyt.backends.emit import U32, Value, Variable
from lazyt.ir import ops
from lazyt.ir.symbolic import ceil_div

_HASH_FACTOR = 2654435761  # 2**32 over the golden ratio, which spreads multiples of any stride
MIN_SHARE = 16  # of a line's elements, for each thread of an owner


def tile(work: Work, target: GpuTarget) -> Tiling:
    schema, put = work.schema, len(work.schema.body) - 1
    lines, length = work.volume(schema.outer), work.volume(schema.folded)
    last = schema.outer_rank - 1
    has_columns = last >= 0 and work.strides[put][last] == 1 and work.sizes[last] >= WARP // 2
    lanes = 1 if has_columns or length < WARP // 2 else WARP
    blocks = ceil_div(lines * lanes, THREADS)
    # Each owner repeats the reading of offsets, so they fill only a part of the GPU.
    owners = power_below(min(BUSY_THREADS // 4 // (blocks * THREADS), length // (lanes * MIN_SHARE)))
    design = Scatter(lanes, unrolling(schema, [put], 1, 4))
    return Tiling(design, (blocks * owners,), (blocks, owners))


@dataclass(frozen=True)
class Scatter(Design):
    lanes: int  # an owner is one thread, or a warp that takes 32 elements at a time
    unroll: int

    parameters = ("blocks", "owners")

    def generate(self, frame: Frame) -> None:
        emit, schema, put = frame.emit, frame.schema, len(frame.schema.body) - 1
        _, offsets, permit = schema.body[put].operands
        blocks, owners = frame.parameters
        owner, block = frame.divide(frame.block, blocks)
        line, lane = frame.divide(frame.thread, self.lanes)
        line += block * (THREADS // self.lanes)  # counting threads could overflow
        length = frame.volume(schema.folded)

        with emit.when((line < frame.volume(schema.outer)) & frame.origin.value(permit)):
            row = frame.origin.at(frame.unravel(line, schema.outer)).hoisted([put])
            with emit.loop(0, length, self.lanes * self.unroll) as start:
                places = [start + lane + self.lanes * n for n in range(self.unroll)]
                packs = [frame.pack(row, schema.folded, place, 1, place < length) for place in places]
                for pack in packs:
                    pack.load([offsets])
                for (element,), _ in packs:
                    hashed = element.value(offsets).to(U32) * _HASH_FACTOR >> 16
                    own = element.only_if((hashed.to(frame.index) & owners - 1).eq(owner))
                    if self.lanes == 1:
                        _put(own, put)
                    else:
                        _put_together(own, put, lane)


def _put(element: Element, put: int) -> None:
    op, dtype, (content, offsets, _), *_ = element.schema.body[put]
    value, shift = element.value(content), element.value(offsets)
    if combine := ops.PUTS[op]:
        value = scalar.combine(combine, element.read(put, shift), value, dtype)
    element.write(put, value, shift)


def _put_together(element: Element, put: int, lane: Value) -> None:
    """Among the lanes that go to one place, the last writes for all."""
    emit = element.emit
    op, dtype, (content, offsets, _), *_ = element.schema.body[put]
    writing = intrinsics.ballot(element.counts)
    with emit.when(writing.ne(0)):
        value, shift = element.value(content), element.value(offsets)
        peers = intrinsics.matching(shift) & writing
        last = element.only_if((peers >> lane.to(U32)).eq(1))
        if combine := ops.PUTS[op]:
            total, waiting = Variable(last.read(put, shift)), Variable(peers)
            with emit.forever() as leave:
                rest = waiting.get()
                leave.unless(intrinsics.ballot(rest.ne(0)).ne(0))
                theirs = intrinsics.shuffle(
                    "idx", value, intrinsics.count_bits((rest & -rest) - 1) & WARP - 1
                )
                total.set(
                    emit.select(rest.ne(0), scalar.combine(combine, total.get(), theirs, dtype), total.get())
                )
                waiting.set(rest & rest - 1)
            value = total.get()
        last.write(put, value, shift)
        intrinsics.warp_barrier(emit)  # another lane may go to that place next
