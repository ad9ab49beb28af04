"""Finds NVIDIA's driver and its GPUs through `cuda-bindings`, and says why a call or a GPU fails."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from lazyt.ir.errors import DeviceError, LazytError, OutOfMemoryError

# The driver compiles PTX up to its own release, and lazyt's ISA 8.1 came with CUDA 12.1. Bindings newer
# than the driver do no harm: they ask for each function by its own version, and all of ours are in 12.0.
OLDEST_DRIVER = 12010
OLDEST_CAPABILITY = (7, 5)
UPDATE_DRIVER = "install NVIDIA's driver 530 or newer (CUDA 12.1)"
FORKED = (
    "this process was forked after CUDA was initialised; "
    'start it with the spawn method, as in multiprocessing.get_context("spawn")'
)
# The statuses after which cuda.h says that the process must start again.
_STICKY = frozenset([226, 700, 702, 710, *range(714, 720), 721, 810])


class Process:
    """A child inherits the driver's state but not its threads or mappings, so it may not call it at all."""

    is_forked = False

    def _note_fork(self) -> None:
        self.is_forked = True


process = Process()


@cache
def initialise() -> ModuleType:
    """The module `cuda.bindings.driver`, ready for calls. An error gives the cause and the remedy."""
    try:
        cuda = importlib.import_module("cuda.bindings.driver")
    except ImportError as error:
        raise DeviceError("the cuda extra is missing; run pip install cuda-bindings") from error
    try:
        status, version = cuda.cuDriverGetVersion()
    except RuntimeError as error:  # the first call is the one that looks for the library
        raise DeviceError(f"no usable NVIDIA driver was found; {UPDATE_DRIVER}") from error
    if not status and version < OLDEST_DRIVER:
        release = f"{version // 1000}.{version % 1000 // 10}"
        raise DeviceError(f"the driver is too old, at CUDA {release}; {UPDATE_DRIVER}")

    (status,) = cuda.cuInit(0)
    if status == cuda.CUresult.CUDA_ERROR_NO_DEVICE:
        raise DeviceError("the driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES")
    if status == cuda.CUresult.CUDA_ERROR_NOT_INITIALIZED:  # as when PyTorch used CUDA before a fork
        raise DeviceError(f"{failure('cuInit', status)}; most likely {FORKED}")
    if status:
        raise DeviceError(f"{failure('cuInit', status)}; check the driver's installation with nvidia-smi")
    os.register_at_fork(after_in_child=process._note_fork)
    return cuda


class Gpu:
    """What the driver tells of a GPU without a context, which takes hundreds of megabytes there."""

    def __init__(self, cuda: ModuleType, index: int) -> None:
        count = checked(cuda.cuDeviceGetCount)
        if not 0 <= index < count:
            raise DeviceError(f"the driver finds {count} GPU{'s' * (count != 1)}, numbered from 0")
        self._cuda, self.index = cuda, index
        self._device = checked(cuda.cuDeviceGet, index)
        self.name = c_string(checked(cuda.cuDeviceGetName, 256, self._device))
        self.capability = self._ask("COMPUTE_CAPABILITY_MAJOR"), self._ask("COMPUTE_CAPABILITY_MINOR")
        self.total_bytes: int = checked(cuda.cuDeviceTotalMem, self._device)

    def _ask(self, name: str) -> int:
        attribute = getattr(self._cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(checked(self._cuda.cuDeviceGetAttribute, attribute, self._device))

    def defect(self) -> str | None:
        """Why lazyt cannot use this GPU, if it cannot."""
        if self.capability < OLDEST_CAPABILITY:
            major, minor = self.capability
            return f"{self.name} has compute capability {major}.{minor}; lazyt needs 7.5 (Turing) or newer"
        if not self._ask("MEMORY_POOLS_SUPPORTED"):
            return f"{self.name} offers no memory pools; on a virtual GPU, enable unified memory"
        return None


def failure(action: str, status: Any) -> LazytError:
    """The error for a `CUresult` other than success, in the driver's own words."""
    _, text = importlib.import_module("cuda.bindings.driver").cuGetErrorString(status)
    explanation = f": {text.decode(errors='replace')}" if text else ""
    if status in _STICKY:
        explanation += ". This process cannot use the GPU again"
    kind = OutOfMemoryError if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else DeviceError
    return kind(f"{action} failed with {status.name}{explanation}")


def checked(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """Calls a function of the driver, and returns its first output if it has any."""
    result = function(*arguments)
    if result[0]:
        raise failure(function.__name__, result[0])
    return result[1] if len(result) > 1 else None


def c_string(buffer: bytes | bytearray) -> str:
    return buffer.partition(b"\0")[0].decode(errors="replace")
