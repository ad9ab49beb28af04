"""Turns LLVM IR into object code, and object code into functions that this process can call."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import llvmlite.binding as llvm

from lazyt.backends import interrupts
from lazyt.backends.cpu.target import CpuTarget, host
from lazyt.backends.llvm import new_machine, prepare

# ORC never lets a library's name be used again, and keeps 9 KB of it until the linker itself is gone.
LIBRARIES_PER_LINKER = 256
_library_numbers = itertools.count()


def _new_machine(target: CpuTarget) -> Any:
    return new_machine(target.triple, target.cpu, target.flags, reloc="pic", codemodel="small")


_machine = cache(_new_machine)


@interrupts.deferred()
def compile_object(source: str, target: CpuTarget) -> bytes:
    return bytes(_machine(target).emit_object(prepare(source, _machine(target))))


@interrupts.deferred()
def compile_assembly(source: str, target: CpuTarget) -> str:
    return str(_machine(target).emit_assembly(prepare(source, _machine(target))))


@lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    """It lives on while one of its libraries does."""
    # With JITLink a bad object is an exception; the older linker crashes.
    return llvm.create_lljit_compiler(_new_machine(host()), use_jit_link=True, suppress_errors=True)


class Library:
    """Loaded object code. Its addresses are valid only while this object lives."""

    @interrupts.deferred()
    def __init__(self, code: bytes, names: Iterable[str]) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in names:
            builder.export_symbol(name)
        number = next(_library_numbers)
        self._tracker = builder.link(_linker(number // LIBRARIES_PER_LINKER), f"lazyt{number}")

    def address(self, name: str) -> int:
        return int(self._tracker[name])
