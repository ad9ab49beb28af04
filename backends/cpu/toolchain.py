"""Turns LLVM IR into object code, and object code into functions that this process can call."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from lazyt.backends.cpu.target import CpuTarget, host

_library_numbers = itertools.count()  # ORC never lets a library's name be used again


def _new_machine(target: CpuTarget) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.flags, opt=2, reloc="pic", codemodel="small"
    )


_machine = cache(_new_machine)


def _prepare(source: str, target: CpuTarget) -> Any:
    machine = _machine(target)
    module = llvm.parse_assembly(source, llvm.create_context())
    module.triple = target.triple
    module.data_layout = str(machine.target_data)
    module.verify()  # invalid IR would compile silently
    # The generators vectorise and hoist by themselves, so all that is left is to put variables in
    # registers. LLVM's full pipeline triples the compile time for a few percent.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


def compile_object(source: str, target: CpuTarget) -> bytes:
    return bytes(_machine(target).emit_object(_prepare(source, target)))


def compile_assembly(source: str, target: CpuTarget) -> str:
    return str(_machine(target).emit_assembly(_prepare(source, target)))


@cache
def _linker() -> Any:
    # With JITLink a bad object is an exception; the older linker crashes.
    return llvm.create_lljit_compiler(_new_machine(host()), use_jit_link=True, suppress_errors=True)


class Library:
    """Loaded object code. Its addresses are valid only while this object lives."""

    def __init__(self, code: bytes, names: Iterable[str]) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in names:
            builder.export_symbol(name)
        self._tracker = builder.link(_linker(), f"lazyt{next(_library_numbers)}")

    def address(self, name: str) -> int:
        return int(self._tracker[name])
