"""The passes, in order."""

from __future__ import annotations

from lazyt.ir.fusion import fuse
from lazyt.ir.memory import Schedule, plan_memory
from lazyt.ir.program import Program
from lazyt.ir.simplify import simplify


def schedule(program: Program) -> Schedule:
    return plan_memory(program, fuse(simplify(program)).groups)
