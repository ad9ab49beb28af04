"""A schedule's code as text, for any target. None of it needs the target to be present."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lazyt.backends.cpu import kernels as cpu_kernels
from lazyt.backends.cpu import target as cpu
from lazyt.backends.cpu.toolchain import compile_assembly
from lazyt.backends.cuda import target as gpu
from lazyt.ir.device import CPU, Device
from lazyt.ir.errors import DeviceError
from lazyt.ir.memory import Schedule
from lazyt.ir.printer import schema_text

if TYPE_CHECKING:
    from lazyt.backends.cuda.frame import Signature

Target = cpu.CpuTarget | gpu.GpuTarget

NAMED: dict[str, Target] = {**cpu.NAMED, **gpu.NAMED}


def choose_target(stage: str, name: str | None, device: Device) -> Target:
    """The named target, or else the device's own if the stage suits it."""
    if name is not None:
        suitable = list({"asm": cpu.NAMED, "ptx": gpu.NAMED}.get(stage, NAMED))  # type: ignore[call-overload]
        if name not in suitable:
            problem = f"the stage {stage!r} has no target" if name in list(NAMED) else "unknown target"
            raise DeviceError(f"dump: {problem} {name!r}: expected one of {', '.join(suitable)}")
        return NAMED[name]
    if device is CPU and stage == "ptx":
        return gpu.NAMED["sm_80"]
    return own_target(CPU if stage == "asm" else device)


def own_target(device: Device) -> Target:
    if device is CPU:
        return cpu.host()
    from lazyt.backends.cuda import driver

    return gpu.for_capability(driver.context(device.index or 0).capability[0])


def _signatures(schedule: Schedule, target: gpu.GpuTarget) -> list[Signature]:
    from lazyt.backends.cuda import kernels  # programs for the CPU need not pay for this import

    return [kernels.choose(kernels.work_of(kernel, schedule), target)[0] for kernel in schedule.kernels]


def descriptions(schedule: Schedule, target: Target) -> list[str]:
    """For each kernel, the text by which the compile cache knows it."""
    if isinstance(target, cpu.CpuTarget):
        return [schema_text(kernel.schema) for kernel in schedule.kernels]
    from lazyt.backends.cuda import kernels

    return list(map(kernels.description, _signatures(schedule, target)))


def modules(schedule: Schedule, target: Target, is_compiled: bool) -> list[str]:
    """Each distinct kernel's LLVM IR, or its assembly or PTX."""
    if isinstance(target, cpu.CpuTarget):
        schemas = dict.fromkeys(kernel.schema for kernel in schedule.kernels)
        texts = [cpu_kernels.source(schema, target) for schema in schemas]
        return [compile_assembly(text, target) for text in texts] if is_compiled else texts
    from lazyt.backends.cuda import kernels

    texts = [kernels.source(each, target) for each in dict.fromkeys(_signatures(schedule, target))]
    return [kernels.compile_ptx(text, target) for text in texts] if is_compiled else texts
