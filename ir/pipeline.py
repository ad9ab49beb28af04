"""The passes, in order."""

from __future__ import annotations

from lazyt.ir.fusion import fuse
from lazyt.ir.groups import Group
from lazyt.ir.memory import Schedule, plan_memory
from lazyt.ir.program import Program
from lazyt.ir.simplify import simplify

# From program to program, in order. Each keeps every bit of every result.
REWRITES = [simplify]


def rewritten(program: Program) -> Program:
    for rewrite in REWRITES:
        program = rewrite(program)
    return program


def stages(program: Program, is_for_cpu: bool = True) -> tuple[Program, list[Group], Schedule]:
    """What each pass gives. The memory planner lowers each group once it has placed its values."""
    simplified = rewritten(program)
    groups = fuse(simplified, is_for_cpu)
    return simplified, groups, plan_memory(program, groups)


def schedule(program: Program, is_for_cpu: bool = True) -> Schedule:
    return stages(program, is_for_cpu)[-1]
