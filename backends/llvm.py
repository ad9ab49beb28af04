"""Takes the emitter's text into LLVM, for any target."""

from __future__ import annotations

from typing import Any

import llvmlite.binding as llvm


def new_machine(triple: str, cpu: str, features: str, **options: str) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, features=features, opt=2, **options)


def prepare(source: str, machine: Any) -> Any:
    """A module that `machine` can turn into code."""
    context = llvm.create_context()
    module = llvm.parse_assembly(source, context)
    # A context frees its modules. If both had a finalizer, the collector could run them in the wrong order
    # once a traceback had put them in a cycle.
    module._owned = True
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.verify()  # invalid IR would compile silently
    # The generators vectorise and hoist by themselves, so all that is left is to put variables in
    # registers. LLVM's full pipeline triples the compile time for a few percent.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module
