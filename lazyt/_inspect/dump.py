"""Shows work as text, without running any of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, overload

from lazyt._core.watching import Snapshot
from lazyt._inspect import subjects
from lazyt._inspect.analysis import program_of
from lazyt._inspect.subjects import Subject
from lazyt._ops import annotated
from lazyt.backends import listings
from lazyt.backends.cpu.target import CpuTarget
from lazyt.ir import nests, pipeline, printer, verify
from lazyt.ir.device import CPU

if TYPE_CHECKING:
    from lazyt._inspect.pictures import Picture

STAGES = ("graph", "optimized", "kernels", "llvm", "asm", "ptx", "dot")


class _Text(str):
    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """Makes IPython show lines, and not one quoted string."""
        printer.text(self)


@overload
def dump(*tensors: Subject, stage: Literal["dot"], target: str | None = None) -> Picture: ...
@overload
def dump(*tensors: Subject, stage: str = "graph", target: str | None = None) -> str: ...
def dump(*tensors: Subject, stage: str = "graph", target: str | None = None) -> str:
    """The work that is pending for these tensors, or one jitted function's latest plan, at some stage.

    `stage` is "graph", "optimized", "kernels", "llvm", "asm", "ptx" or "dot". Code is for the tensors'
    device, or for a `target`: "x86-64", "x86-64-v2", "avx", "avx2", "avx512", "aarch64", "sm_75", "sm_80" or
    "sm_90". A notebook shows the text of "dot" as a picture, and its `save("graph.svg")` draws into a file.
    """
    annotated.require("dump", "stage", stage, str)
    annotated.require("dump", "target", target, str | None)
    if stage not in STAGES:
        raise ValueError(f"dump: unknown stage {stage!r}: expected one of {', '.join(STAGES)}")
    listings.choose_target(stage, target, CPU)  # a wrong name is refused even if nothing is pending
    snapshots = subjects.snapshots("dump", tensors)
    if stage == "dot":
        from lazyt._inspect.pictures import picture_of  # few programs need its imports

        return picture_of(snapshots, "" if snapshots else subjects.nothing(tensors))
    if not snapshots:
        return _Text(subjects.nothing(tensors) + "\n")
    texts = [_text(snapshot, stage, target) for snapshot in snapshots]
    if stage in ("graph", "optimized", "kernels") and len(snapshots) > 1:
        texts = [f"on {each.device}:\n{text}" for each, text in zip(snapshots, texts, strict=True)]
    return _Text("\n".join(texts))


def _text(snapshot: Snapshot, stage: str, target: str | None) -> str:
    values = program_of(snapshot)
    verify.verify_program(values)
    if stage in ("graph", "optimized"):
        shown = values if stage == "graph" else pipeline.rewritten(values)
        return printer.program_text(shown, snapshot.numbers) + "\n"
    if stage == "kernels":
        return nests.schedule_text(pipeline.schedule(values, snapshot.device is CPU), snapshot.numbers) + "\n"
    chosen = listings.choose_target(stage, target, snapshot.device)
    schedule = pipeline.schedule(values, isinstance(chosen, CpuTarget))
    return "\n".join(listings.modules(schedule, chosen, is_compiled=stage != "llvm"))
