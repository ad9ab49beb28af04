"""Shows pending work as text, without running any of it."""

from __future__ import annotations

from lazyt._core import evaluation
from lazyt._core.primitives import same_device
from lazyt._core.realize import require_tensors
from lazyt._core.recording import read
from lazyt._core.tensor_base import TensorBase
from lazyt.backends import listings
from lazyt.ir import ops, pipeline, printer, program, verify
from lazyt.ir.device import CPU
from lazyt.ir.simplify import simplify

STAGES = ("graph", "optimized", "kernels", "llvm", "asm", "ptx")


def dump(*tensors: TensorBase, stage: str = "graph", target: str | None = None) -> str:
    """The work that is pending for these tensors, at one stage of compilation.

    `stage` is "graph", "optimized", "kernels", "llvm", "asm" or "ptx". Code is for the tensors' device, or
    for any `target` among "x86-64-v2", "avx2", "avx512", "aarch64", "sm_75", "sm_80" and "sm_90".
    """
    require_tensors("dump", tensors)
    if stage not in STAGES:
        raise ValueError(f"dump: unknown stage {stage!r}: expected one of {', '.join(STAGES)}")
    chosen = listings.choose_target(stage, target, same_device("dump", *tensors) if tensors else CPU)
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
    return "\n".join(listings.modules(schedule, chosen, is_compiled=stage != "llvm"))
