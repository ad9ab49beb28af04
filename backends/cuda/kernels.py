"""From a kernel with its sizes to a design, LLVM IR and PTX."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from time import perf_counter
from typing import Any

from lazyt.backends import cache as disk
from lazyt.backends import interrupts
from lazyt.backends.counters import note_load
from lazyt.backends.cuda import attention, gemm, maps, rows, scans, scatters, sorts
from lazyt.backends.cuda.driver import Context, Function
from lazyt.backends.cuda.frame import Frame, Signature
from lazyt.backends.cuda.target import TRIPLE, GpuTarget
from lazyt.backends.cuda.tiling import MAX_GRID, Tiling, Work
from lazyt.backends.emit import Module
from lazyt.backends.llvm import new_machine, prepare
from lazyt.ir import ops
from lazyt.ir.errors import ShapeError
from lazyt.ir.lower import Kernel
from lazyt.ir.memory import Schedule
from lazyt.ir.printer import schema_text
from lazyt.ir.schema import Form, Schema

GENERATORS: dict[Form, Callable[[Work, GpuTarget], Tiling]] = {
    Form.MAP: maps.tile,
    Form.TILED_MAP: maps.tile,
    Form.NARROW_MAP: maps.tile,
    Form.ROWS: rows.tile,
    Form.COLUMNS: rows.tile,
    Form.SHORT_ROWS: rows.tile,
    Form.ROW_BATCHES: rows.tile,
    Form.CONTRACTION: gemm.tile,
    Form.ATTENTION: attention.tile,
    Form.ROW_SCAN: scans.tile,
    Form.COLUMN_SCAN: scans.tile,
    Form.SCATTER: scatters.tile,
    Form.SORT: sorts.tile,
}


def numbers_of(kernel: Kernel, schedule: Schedule) -> list[int]:
    """What `work_from` reads. A plan keeps these as formulas, to be evaluated for other sizes."""
    numbers = list(kernel.sizes)
    for value, _, offset, strides in kernel.arguments:
        block = None if value.op is ops.SCALAR else schedule.blocks.get(value)
        numbers += [offset, 0 if block is None else block.offset, *strides]
    return numbers


def work_of(kernel: Kernel, schedule: Schedule) -> Work:
    return work_from(kernel.schema, iter(numbers_of(kernel, schedule)))


def work_from(schema: Schema, numbers: Iterator[int]) -> Work:
    sizes, offsets, strides = tuple(islice(numbers, schema.rank)), [], []
    for instruction in schema.body:
        offset, start = islice(numbers, 2) if instruction.has_argument else (0, 0)
        offsets.append(offset if instruction.op is ops.IOTA else start + offset * instruction.dtype.itemsize)
        strides.append(tuple(islice(numbers, len(instruction.strides or ()))))
    # These size classes are the CPU's, and here they would only split the cache.
    return Work(schema._replace(is_cut=False, is_banded=False), sizes, tuple(offsets), tuple(strides))


def choose(work: Work, target: GpuTarget) -> tuple[Signature, Tiling]:
    tiling = GENERATORS[work.schema.form](work, target)
    if max(tiling.phases) > MAX_GRID:
        raise ShapeError(
            f"a kernel over the sizes {work.sizes} needs {max(tiling.phases):,} blocks, and a GPU takes "
            f"{MAX_GRID:,}. Split the work along its first dimension."
        )
    return Signature(work.schema, tiling.design, work.is_wide), tiling


def source(signature: Signature, target: GpuTarget) -> str:
    """A kernel's LLVM IR. It depends on nothing else, so nothing can be missing from the cache's key."""
    module = Module(target.features)
    signature.design.generate(Frame(module, signature))
    return str(module)


@cache
def _machine(target: GpuTarget) -> Any:
    return new_machine(TRIPLE, target.name, target.isa)


@interrupts.deferred()
def compile_ptx(text: str, target: GpuTarget) -> str:
    return str(_machine(target).emit_assembly(prepare(text, _machine(target))))


def description(signature: Signature) -> str:
    """Holds every field, since the compile cache is keyed by it."""
    schema, design, is_wide = signature
    return f"{design!r}, {64 if is_wide else 32}-bit counters\n{schema_text(schema)}"


def load(signature: Signature, target: GpuTarget, context: Context, shared_bytes: int) -> Function:
    """The kernel on a GPU, from the cache's PTX if it is there."""
    start, identity = perf_counter(), disk.identify(description(signature), target)
    ptx, was_cached = disk.fetch(
        identity, lambda: source(signature, target), lambda text: compile_ptx(text, target).encode()
    )
    function = context.load(ptx, signature.name, shared_bytes)
    disk.note_alive(function, identity)
    note_load(identity.key, identity.description, was_cached, start)
    return function
