"""Copies an operand that does not run along the vectors into scratch memory, where it does."""

from __future__ import annotations

from lazyt.backends import scalar
from lazyt.backends.body import Point
from lazyt.backends.emit import Type, Value
from lazyt.ir import ops

Range = tuple[Value, Value]


def staged_type(point: Point, index: int) -> Type:
    return scalar.memory_type(point.schema.body[index].dtype)


def fetch(point: Point, index: int, place: Value) -> Value:
    """An instruction's value at `point`, from where it was staged."""
    loaded = place.load(staged_type(point, index).times(point.lanes), point.mask)
    return scalar.from_memory(loaded, point.schema.body[index].dtype)


def copy_elements(
    point: Point,
    index: int,
    rows: Range,
    columns: Range,
    corner: Value,
    pitch: Value | int,
    along_rows: bool = False,
) -> None:
    """A rectangle of the last two loops, an element at a time, down each column or along each row."""
    emit, element, rank = point.emit, staged_type(point, index), point.schema.rank
    loops = [(rank - 1, columns, 1), (rank - 2, rows, pitch)]
    (outer, lines, line_step), (inner, run, step) = loops[::-1] if along_rows else loops
    with emit.loop(*lines) as number:
        line = point.at({outer: number}).locate([index])
        first = corner.at(element, (number - lines[0]) * line_step)
        with emit.loop(*run) as counter:
            place = line.at({inner: counter}).place(index)
            value = place if point.schema.body[index].op is ops.IOTA else place.load(element)
            first.at(element, (counter - run[0]) * step).store(value)


def copy_repeated(point: Point, index: int, rows: Range, corner: Value, pitch: Value, lanes: int) -> None:
    """A load that stays along each row. `lanes` copies cover a row, and the next row overwrites the rest."""
    element = staged_type(point, index)
    with point.emit.loop(*rows) as row:
        value = point.at({point.schema.rank - 2: row}).place(index).load(element)
        corner.at(element, (row - rows[0]) * pitch).store(value.splat(lanes))


def copy_transposed(
    point: Point,
    index: int,
    rows: Range,
    columns: Range,
    corner: Value,
    pitch: Value | int,
    vector_bytes: int,
) -> None:
    """A rectangle of a load whose memory runs along the rows, in squares that are turned in registers."""
    emit, element, rank = point.emit, staged_type(point, index), point.schema.rank
    side = square_side(element, vector_bytes)
    (top, bottom), (left, right), step = rows, columns, point.step(index, rank - 1)
    is_tall, is_wide = bottom - top >= side, right - left >= side
    with emit.when(~is_tall):
        copy_elements(point, index, rows, columns, corner, pitch, along_rows=True)
    with emit.when(is_tall & ~is_wide):
        copy_elements(point, index, rows, columns, corner, pitch)
    with emit.when(is_tall & is_wide), emit.loop(left, right, side) as next_column:
        column = emit.min(next_column, right - side)  # the last squares overlap those before them
        with emit.loop(top, bottom, side) as next_row:
            row = emit.min(next_row, bottom - side)
            source = point.at({rank - 2: row, rank - 1: column}).place(index)
            target = corner.at(element, (row - top) * pitch + (column - left))
            turn_square(element, side, source, step, target, pitch, ahead=2 * side)


def square_side(element: Type, vector_bytes: int) -> int:
    return max(2, min(vector_bytes // element.size, 16 if element.size == 1 else 8))


def turn_square(
    element: Type,
    side: int,
    source: Value,
    step: Value | int,
    target: Value,
    pitch: Value | int,
    ahead: int = 0,
) -> None:
    """The lines of `source` lie `step` elements apart, and those of `target` `pitch`."""
    lines = []
    for _ in range(side):
        lines.append(source.load(element.times(side)))
        if ahead:  # too short a run for the hardware
            source.at(element, step * ahead).prefetch()
        source = source.at(element, step)
    for line in transpose(lines):
        target.store(line)
        target = target.at(element, pitch)


def transpose(rows: list[Value]) -> list[Value]:
    """Of a square of vectors, by the shuffles that stay within 16 bytes, and then by whole such blocks."""
    side, rows = len(rows), list(rows)
    block = max(1, min(side, 16 // rows[0].type.size))
    for first in range(0, side, block):
        group = rows[first : first + block]
        low = [lane // block * block + lane % block // 2 + lane % 2 * side for lane in range(side)]
        for _ in range(block.bit_length() - 1):
            pairs = zip(group[: block // 2], group[block // 2 :], strict=True)
            group = [
                a.shuffle([lane + half for lane in low], b) for a, b in pairs for half in (0, block // 2)
            ]
        rows[first : first + block] = group
    for bit in (1 << power for power in range(block.bit_length() - 1, side.bit_length() - 1)):
        low = [side + lane - bit if lane & bit else lane for lane in range(side)]
        for number in (number for number in range(side) if not number & bit):
            a, b = rows[number], rows[number + bit]
            rows[number], rows[number + bit] = a.shuffle(low, b), a.shuffle([lane + bit for lane in low], b)
    return rows
