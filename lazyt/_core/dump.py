"""Shows pending work as text, without running any of it."""

from __future__ import annotations

from lazyt._core import evaluation
from lazyt._core.realize import require_tensors
from lazyt._core.recording import read
from lazyt._core.tensor_base import TensorBase
from lazyt.backends.cpu import kernels, toolchain
from lazyt.backends.cpu.target import NAMED, host
from lazyt.ir import ops, pipeline, printer, program, verify
from lazyt.ir.errors import DeviceError
from lazyt.ir.simplify import simplify

STAGES = ("graph", "optimized", "kernels", "llvm", "asm")


def dump(*tensors: TensorBase, stage: str = "graph", target: str | None = None) -> str:
    """The work that is pending for these tensors, at one stage of compilation.

    `stage` is "graph", "optimized", "kernels", "llvm" or "asm". The last two are for this machine, or for the
    `target` "x86-64-v2", "avx2", "avx512" or "aarch64".
    """
    require_tensors("dump", tensors)
    if stage not in STAGES:
        raise ValueError(f"dump: unknown stage {stage!r}: expected one of {', '.join(STAGES)}")
    if target is not None and target not in NAMED:
        raise DeviceError(f"dump: unknown target {target!r}: expected one of {', '.join(NAMED)}")
    with evaluation.lock:
        roots = [read(part) for tensor in tensors for part in tensor._parts]
        checks = evaluation.checks_behind(roots)
        pending = [node for node in evaluation.with_facts(roots, checks) if node.spec.op is not ops.BUFFER]
        if not pending:
            return "nothing is pending\n"
        graph, roles = evaluation.survey(pending)
        values = program.from_graph([node.spec for node in graph.nodes], graph.wiring, roles)
        scalars = {
            position: node.data for position, node in enumerate(graph.nodes) if node.spec.op is ops.SCALAR
        }
    verify.verify_program(values)
    if stage in ("graph", "optimized"):
        return printer.program_text(values if stage == "graph" else simplify(values), scalars) + "\n"
    schedule = pipeline.schedule(values)
    if stage == "kernels":
        return printer.schedule_text(schedule) + "\n"
    cpu = host() if target is None else NAMED[target]
    modules = [
        kernels.source(schema, cpu) for schema in dict.fromkeys(kernel.schema for kernel in schedule.kernels)
    ]
    return "\n".join(
        modules if stage == "llvm" else [toolchain.compile_assembly(text, cpu) for text in modules]
    )
