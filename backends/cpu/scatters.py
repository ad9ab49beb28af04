"""Indexed writes. Elements can meet only along the folded loops, so those run in order, inside one task.

Tasks share out the outer loops. Where the last of these runs along the destination's memory, as when whole
rows are written, vectors run along it too; otherwise they run along the indices.
"""

from __future__ import annotations

from math import prod

from lazyt.backends import scalar
from lazyt.backends.body import Point
from lazyt.backends.cpu.frame import Frame, Tiling, tile_strips
from lazyt.backends.cpu.target import CpuTarget
from lazyt.backends.emit import I64
from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema, Stride


def _has_columns(schema: Schema) -> bool:
    strides = schema.body[-1].strides
    return bool(schema.outer_rank and strides and strides[schema.outer_rank - 1] is Stride.ONE)


def tile(schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling:
    outer = sizes[: schema.outer_rank]
    *lines, columns = outer if _has_columns(schema) else (*outer, 1)
    return tile_strips(schema, prod(lines), columns, prod(sizes[schema.outer_rank :]), 1 << 14, threads)


def generate(frame: Frame) -> None:
    emit, schema = frame.emit, frame.schema
    height, width, *_ = frame.parameters
    outer, folded = list(schema.outer), list(schema.folded)
    if _has_columns(schema):
        axis = outer.pop()
        block, left, right = frame.tile(frame.task, width, frame.sizes[axis])
    else:
        axis = folded.pop()
        block, left, right = frame.task, emit.constant(I64, 0), frame.sizes[axis]
    put = len(schema.body) - 1

    is_permitted = frame.origin.value(schema.body[put].operands[2])
    with emit.when(is_permitted), emit.loop(*frame.span(block, height, frame.volume(outer))) as line:
        row = frame.origin.at(frame.unravel(line, outer)).hoist([put])
        with emit.loop(0, frame.volume(folded)) as position:
            point = row.at(frame.unravel(position, folded)).hoist([put])
            frame.sweep(point, axis, [put]).run(point, left, right, lambda each, _: _put(each, put))


def _put(point: Point, put: int) -> None:
    op, dtype, (content, offsets, _), strides, _, _ = point.schema.body[put]
    element, values, shift = scalar.memory_type(dtype), point.value(content), point.value(offsets)
    if point.axis in point.loops[offsets] or not strides or strides[point.axis or 0] is not Stride.ONE:
        writes = [(place, values.lane(lane)) for lane, place in enumerate(point.lane_addresses(put, shift))]
    else:
        writes = [(point.place(put).at(element, point.known[offsets]), values)]
    for place, value in writes:
        if combine := ops.PUTS[op]:
            present = scalar.from_memory(place.load(element.times(value.type.lanes), point.mask), dtype)
            value = scalar.combine(combine, present, value, dtype)
        place.store(scalar.to_memory(value, dtype), point.mask)
