"""Packs the lanes that a mask selects into consecutive memory, and unpacks them from it, without a branch.

Neither touches a byte past the selected count, so neighbouring tasks and short buffers are safe.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from lazyt.backends import scalar
from lazyt.backends.body import Point
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import I32, I64, U8, Type, Value, Variable
from lazyt.backends.folds import Fold
from lazyt.ir import ops

MAX_LANES = 16  # some targets take the lanes one by one, so more of them would only be more code
Direction = Literal["compress", "expand"]


def selected(point: Point, mask: int) -> Value:
    return point.value(mask) if point.mask is None else point.value(mask) & point.mask


def advance(target: CpuTarget, point: Point, scan: Fold, done: Variable, end: Value) -> None:
    """One vector of a compaction or an expansion.

    `done` counts the elements selected so far. The packed elements from `end` on are not this task's.
    """
    element, mask = scalar.memory_type(scan.dtype), selected(point, scan.operands[-1])
    cursor = point.place(scan.instruction).at(element, done.get())
    if scan.op is ops.EXPAND:
        point.known[scan.instruction] = scalar.from_memory(expand(target, cursor, element, mask), scan.dtype)
    else:
        values = scalar.to_memory(point.value(scan.operands[0]), scan.dtype)
        compress(target, cursor, values, mask, has_room=done.get() + mask.type.lanes <= end)
    done.set(done.get() + count(mask))


def count(mask: Value) -> Value:
    """The lanes that are set, as an int64."""
    bits = mask.bitcast(Type("uint", mask.type.lanes)).to(I64)
    return mask.emit.intrinsic("ctpop", bits) if mask.type.lanes > 1 else bits


def compress(target: CpuTarget, address: Value, values: Value, mask: Value, has_room: Value) -> None:
    """Store the selected lanes one after another, from `address` on, and more if it `has_room` for all."""
    emit, element = values.emit, values.type.times(1)
    for lanes, part, place in _pieces(target, address, element, mask):
        if len(lanes) == 1:
            place.store(values.lane(lanes[0]))
            continue
        packed = _permute(target, "compress", values.shuffle(lanes), part)
        with emit.when(has_room):  # on Zen 3, a masked store takes longer than all the rest
            place.store(packed)
        with emit.when(~has_room, rarely=True):
            place.store(packed, _leading(part))


def expand(target: CpuTarget, address: Value, element: Type, mask: Value) -> Value:
    """Consecutive elements from `address` in the selected lanes, and anything in the others."""
    pieces = []
    result = mask.emit.constant(element.times(mask.type.lanes), 0)
    for lanes, part, place in _pieces(target, address, element, mask):
        if len(lanes) == 1:
            result = result.with_lane(lanes[0], place.load(element))
        else:
            pieces.append(
                _permute(target, "expand", place.load(element.times(len(lanes)), _leading(part)), part)
            )
    while len(pieces) > 1:
        pieces = [
            a.shuffle(range(2 * a.type.lanes), b) for a, b in zip(pieces[::2], pieces[1::2], strict=True)
        ]
    return pieces[0] if pieces else result


def _pieces(
    target: CpuTarget, address: Value, element: Type, mask: Value
) -> Iterator[tuple[range, Value, Value]]:
    """Runs of lanes that the target moves at once, each with its mask and its memory."""
    emit, width = mask.emit, min(mask.type.lanes, target.vector_bytes // element.size)
    if target.has("avx512f"):
        can_permute = width * element.size >= 16 and (element.size >= 4 or target.has("avx512vbmi2"))
    else:
        can_permute = width * element.size == 32
    width = width if can_permute and target.can_mask(element.size) else 1
    spare = emit.allocate(element) if width == 1 else None  # where a lane that is not selected goes
    for first in range(0, mask.type.lanes, width):
        lanes = range(first, first + width)
        part = mask.shuffle(lanes)
        yield lanes, part, address if spare is None else emit.select(part, address, spare)
        address = address.at(element, count(part))


def _leading(mask: Value) -> Value:
    """As many lanes as `mask` has set, from the first."""
    return mask.emit.vector(I32, range(mask.type.lanes)) < count(mask).to(I32)


def _permute(target: CpuTarget, direction: Direction, values: Value, mask: Value) -> Value:
    emit = values.emit
    if target.has("avx512f"):
        name = f"llvm.x86.avx512.mask.{direction}.{values.type.suffix}"
        return emit.call(name, values.type, [values, values, mask])
    # AVX2 permutes eight words by an order that a table holds for each mask.
    lanes = mask.type.lanes
    table = emit.table(
        f"{direction}{lanes}",
        U8,
        [word for bits in range(1 << lanes) for word in _order(direction, bits, lanes)],
    )
    order = table.at(I64, mask.bitcast(Type("uint", lanes)).to(I64)).load(U8.times(8)).to(I32)
    return emit.call("llvm.x86.avx2.permd", I32.times(8), [values.bitcast(I32), order]).bitcast(values.type)


def _order(direction: Direction, bits: int, lanes: int) -> list[int]:
    selected = [lane for lane in range(lanes) if bits >> lane & 1]
    moves = (
        dict(enumerate(selected)) if direction == "compress" else {lane: n for n, lane in enumerate(selected)}
    )
    words = 8 // lanes
    return [moves.get(lane, 0) * words + word for lane in range(lanes) for word in range(words)]
