"""Describes a CPU: everything about it that generated code may depend on."""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from lazyt.backends import interrupts
from lazyt.backends.emit import Features
from lazyt.ir.errors import DeviceError


class CpuTarget(NamedTuple):
    """A CPU as LLVM names it, with the features that are switched on and off."""

    triple: str
    cpu: str
    flags: str

    def has(self, feature: str) -> bool:
        return f"+{feature}," in f"{self.flags},"

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.is_x86 and not self.has("avx512f") else 32

    @property
    def is_zen(self) -> bool:
        """Its prefetchers outrun any hint on a plain stream, and its stores gain by going past the cache."""
        return self.cpu.startswith("znver")

    def can_mask(self, itemsize: int) -> bool:
        """Whether loads and stores of this width can leave out lanes without a branch for each."""
        return itemsize <= 8 and (self.has("avx512bw") or (self.has("avx2") and itemsize >= 4))

    @property
    def features(self) -> Features:
        arm = not self.is_x86
        return Features(
            fma=arm or self.has("fma"),
            float16_casts=arm or self.has("f16c"),
            rounding=arm or self.has("sse4.1"),
        )


_X86 = "x86_64-unknown-linux-gnu"
# Each level of x86-64 lists all that its name implies, so that `lacking` is complete.
_V2 = "+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+cx16,+popcnt,+sahf"
_V3 = f"{_V2},+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"
_V4 = f"{_V3},+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"
# Only listed names reach LLVM, which ends the process on one that it does not know.
NAMED = {
    "x86-64": CpuTarget(_X86, "x86-64", "+sse2"),
    "x86-64-v2": CpuTarget(_X86, "x86-64-v2", _V2),
    "avx": CpuTarget(_X86, "x86-64-v2", f"{_V2},+avx"),
    "avx2": CpuTarget(_X86, "x86-64-v3", _V3),
    "avx512": CpuTarget(_X86, "x86-64-v4", _V4),
    "aarch64": CpuTarget("aarch64-unknown-linux-gnu", "generic", "+neon"),
}


@cache
@interrupts.deferred()
def detected() -> CpuTarget:
    """The CPU that this process runs on."""
    triple = llvm.get_process_triple()
    if not triple.startswith(("x86_64", "aarch64-", "arm64-")):
        raise DeviceError(f"lazyt generates code for x86-64 and aarch64, but this machine is {triple}")
    features = llvm.get_host_cpu_features()
    if features.get("avx512f") and not (features["avx512bw"] and features["avx512vl"]):
        # The generators count on both, and only the Xeon Phi and some virtual machines lack one.
        features.update({name: False for name in features if name.startswith("avx512")})
    return CpuTarget(triple, llvm.get_host_cpu_name(), features.flatten())


def lacking(target: CpuTarget) -> list[str]:
    """What this machine would need to run the target's code."""
    if target.is_x86 != detected().is_x86:
        return [target.triple.partition("-")[0]]
    needed = [flag[1:] for flag in target.flags.split(",")] if target.is_x86 else []
    return [feature for feature in needed if not detected().has(feature)]


@cache
def host() -> CpuTarget:
    """The target of the code that this process runs: its CPU, or an older one that the environment names."""
    if not (name := os.environ.get("LAZYT_CPU_TARGET")):
        return detected()
    if name in NAMED and not lacking(NAMED[name]):
        return NAMED[name]._replace(triple=detected().triple)
    problem = f"needs {', '.join(lacking(NAMED[name]))}" if name in NAMED else "is no target"
    usable = ", ".join(each for each, target in NAMED.items() if not lacking(target))
    raise DeviceError(f"LAZYT_CPU_TARGET={name!r} {problem}: this machine can run {usable}")
