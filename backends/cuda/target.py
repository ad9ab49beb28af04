"""Describes a GPU: everything about it that generated code may depend on."""

from __future__ import annotations

from typing import NamedTuple

from lazyt.backends.emit import Features

TRIPLE = "nvptx64-nvidia-cuda"


class GpuTarget(NamedTuple):
    """The driver compiles this PTX for the named generation and for any later one."""

    name: str
    isa: str = "+ptx81"  # the first version that allows more than 4 KB of parameters

    @property
    def has_tensor_cores(self) -> bool:
        """Those of sm_75 lack bfloat16, and copies that could keep them fed."""
        return self.name != "sm_75"

    @property
    def features(self) -> Features:
        return Features(fma=True, float16_casts=True, bfloat16_casts=self.name != "sm_75")


NAMED = {name: GpuTarget(name) for name in ("sm_75", "sm_80", "sm_90")}


def for_capability(major: int) -> GpuTarget:
    return NAMED["sm_90" if major >= 9 else "sm_80" if major == 8 else "sm_75"]
