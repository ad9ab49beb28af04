"""From a schema to LLVM IR, and on to loaded code."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from time import perf_counter
from typing import NamedTuple, Protocol

from lazyt.backends import cache
from lazyt.backends.cache.keys import THREAD_POOL
from lazyt.backends.counters import note_load
from lazyt.backends.cpu import (
    attention,
    banded_scans,
    column_scans,
    columns,
    gemm,
    maps,
    narrow_maps,
    row_batches,
    row_scans,
    rows,
    scatters,
    short_rows,
    sorts,
    tiled_maps,
    toolchain,
)
from lazyt.backends.cpu.frame import Frame, Tiling
from lazyt.backends.cpu.target import CpuTarget, host
from lazyt.backends.emit import Module
from lazyt.ir.layout import Shape
from lazyt.ir.printer import schema_text
from lazyt.ir.schema import Form, Schema


class Generator(Protocol):
    """The module that implements a form."""

    def tile(self, schema: Schema, sizes: Shape, target: CpuTarget, threads: int) -> Tiling: ...
    def generate(self, frame: Frame) -> None: ...


GENERATORS: dict[Form, Generator] = {
    Form.MAP: maps,
    Form.TILED_MAP: tiled_maps,
    Form.NARROW_MAP: narrow_maps,
    Form.ROWS: rows,
    Form.COLUMNS: columns,
    Form.SHORT_ROWS: short_rows,
    Form.ROW_BATCHES: row_batches,
    Form.CONTRACTION: gemm,
    Form.ATTENTION: attention,
    Form.ROW_SCAN: row_scans,
    Form.COLUMN_SCAN: column_scans,
    Form.SCATTER: scatters,
    Form.SORT: sorts,
}


def generator(schema: Schema) -> Generator:
    return banded_scans if schema.is_banded else GENERATORS[schema.form]


def source(schema: Schema, target: CpuTarget) -> str:
    """A kernel's LLVM IR. It depends on nothing else, so nothing can be missing from the cache's key."""
    module = Module(target.features)
    generator(schema).generate(Frame(module, schema, target))
    return str(module)


def load(description: str, generate: Callable[[], str], names: list[str]) -> toolchain.Library:
    """Code for this machine, from the cache if it is there."""
    start, identity = perf_counter(), cache.identify(description, host())
    code, was_cached = cache.fetch(identity, generate, lambda text: toolchain.compile_object(text, host()))
    library = toolchain.Library(code, names)
    cache.note_alive(library, identity)
    note_load(identity.key, description, was_cached, start, is_kernel=description != THREAD_POOL)
    return library


class Loaded(NamedTuple):
    address: int
    library: toolchain.Library  # keeps the address valid


# Each library takes two of the process's memory maps, of which there are some 65,000.
@lru_cache(maxsize=4096)
def loaded(schema: Schema) -> Loaded:
    library = load(schema_text(schema), lambda: source(schema, host()), ["kernel"])
    return Loaded(library.address("kernel"), library)
