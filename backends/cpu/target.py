"""Describes a CPU: everything about it that generated code may depend on."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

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
        return Features(fma=arm or self.has("fma"), float16_casts=arm or self.has("f16c"))


_X86 = "x86_64-unknown-linux-gnu"
# Only listed names reach LLVM, which ends the process on one that it does not know.
NAMED = {
    "x86-64-v2": CpuTarget(_X86, "x86-64-v2", "+sse4.2"),
    "avx2": CpuTarget(_X86, "x86-64-v3", "+avx,+avx2,+fma,+f16c"),
    "avx512": CpuTarget(_X86, "x86-64-v4", "+avx,+avx2,+fma,+f16c,+avx512f,+avx512bw"),
    "aarch64": CpuTarget("aarch64-unknown-linux-gnu", "generic", "+neon"),
}


@cache
def host() -> CpuTarget:
    """The CPU that this process runs on."""
    triple = llvm.get_process_triple()
    if not triple.startswith(("x86_64", "aarch64", "arm64")):
        raise DeviceError(f"lazyt generates code for x86-64 and aarch64, but this machine is {triple}")
    return CpuTarget(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
