"""Turns an entry's LLVM IR into assembly, in a process of its own.

The entry may come from another machine or version, and LLVM ends the process when it meets a CPU name or an
intrinsic that it does not know.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys

from lazyt.backends.cpu import toolchain
from lazyt.backends.cpu.target import CpuTarget
from lazyt.ir.errors import LazytError


def assembly(source: str, target: tuple[str, ...]) -> str:
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=json.dumps([source, target]).encode(),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # however this process found lazyt
        capture_output=True,
    )
    if child.returncode:
        reason = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise LazytError(f"this LLVM cannot compile the entry's IR for its target: {reason}")
    return child.stdout.decode(errors="replace")


if __name__ == "__main__":
    text, fields = json.load(sys.stdin)
    sys.stdout.write(toolchain.compile_assembly(text, CpuTarget(*fields)))
