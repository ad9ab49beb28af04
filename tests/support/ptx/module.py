"""A loaded module, and the rules that a launch must keep."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ptx.faults import Fault, Kind
from ptx.flow import Flow
from ptx.launch import Dimensions, Launch
from ptx.memory import Memory
from ptx.parser import parse
from ptx.program import Kernel
from ptx.report import Report
from ptx.scheduler import Scheduler

STEP_LIMIT = 2_000_000  # instructions in one wave, counted once for all threads that run them together

_LARGEST_GRID = (2**31 - 1, 65535, 65535)
_LARGEST_BLOCK = (1024, 1024, 64)
_MOST_THREADS_IN_BLOCK = 1024
_MOST_STATIC_SHARED_BYTES = 48 * 1024
_MOST_SHARED_BYTES = {75: 64 * 1024, 80: 163 * 1024, 86: 99 * 1024, 89: 99 * 1024, 90: 227 * 1024}


class Module:
    """`allow_inexact` admits approximate and contractible instructions, and rounds them correctly."""

    def __init__(self, text: str, memory: Memory, *, allow_inexact: bool = False):
        self.text, self.memory = text, memory
        self.target, variables, self.kernels = parse(text, allow_inexact)
        self._flows = {name: Flow(kernel) for name, kernel in self.kernels.items()}
        self.tables: dict[str, int] = {}  # the addresses of .global and .const variables
        for variable in variables.values():
            if variable.space != "shared":
                self.tables[variable.name] = memory.allocate(variable.size)
                memory.write(self.tables[variable.name], variable.contents.ljust(variable.size, b"\0"))

    def launch(
        self,
        name: str,
        grid: Dimensions,
        block: Dimensions,
        shared_bytes: int,
        parameters: Sequence[bytes],
        *,
        profile: bool = False,
        step_limit: int = STEP_LIMIT,
    ) -> Report:
        """Run a kernel to its end. `shared_bytes` is the size of its dynamic shared memory."""
        if name not in self.kernels:
            raise Fault(Kind.LAUNCH, f"the module has no kernel {name}, only {list(self.kernels)}")
        kernel, parameters = self.kernels[name], [bytes(each) for each in parameters]
        grid, block = tuple(map(int, grid)), tuple(map(int, block))
        if problem := self._launch_problem(kernel, grid, block, shared_bytes, parameters):
            raise Fault(Kind.LAUNCH, f"{name}: {problem}")
        report = Report(profile or self.memory.profile)
        launch = Launch(kernel, self.memory, self.tables, grid, block, shared_bytes, parameters, report)
        try:
            with np.errstate(all="ignore"):
                for wave in launch.waves():
                    Scheduler(wave, self._flows[name], step_limit).run()
                    wave.retire_shared_accesses()
                launch.check_races()
        except Fault as fault:
            lines = self.text.split("\n")
            for line in filter(None, (fault.other_line, fault.line)):
                fault.listing += f"\n  {name}, line {line}: {' '.join(lines[line - 1].split())}"
            raise
        return report

    def _launch_problem(
        self, kernel: Kernel, grid: Dimensions, block: Dimensions, shared_bytes: int, parameters: list[bytes]
    ) -> str | None:
        for what, sizes, largest in (("grid", grid, _LARGEST_GRID), ("block", block, _LARGEST_BLOCK)):
            if not all(1 <= size <= most for size, most in zip(sizes, largest, strict=True)):
                return f"the {what} {sizes} is not between (1, 1, 1) and {largest}"
        most_threads = min(_MOST_THREADS_IN_BLOCK, prod(kernel.limits.get("maxntid", _LARGEST_BLOCK)))
        if prod(block) > most_threads:
            return f"the block {block} has more than {most_threads} threads"
        required = (*kernel.limits.get("reqntid", block), 1, 1)[:3]
        if block != required:
            return f"the block {block} is not the required {required}"
        if (sizes := [len(each) for each in parameters]) != kernel.parameter_sizes:
            return f"the parameters have sizes {sizes}, not {kernel.parameter_sizes}"
        if (static := kernel.static_shared_bytes) > _MOST_STATIC_SHARED_BYTES:
            return f"{static} bytes of static shared memory are more than {_MOST_STATIC_SHARED_BYTES}"
        most_shared = _MOST_SHARED_BYTES.get(self.target, _MOST_STATIC_SHARED_BYTES)
        if not 0 <= shared_bytes <= most_shared - static:
            return f"{static} + {shared_bytes} bytes of shared memory are more than {most_shared}"
        return None
