"""NVIDIA GPUs, by the names of `torch.cuda`. The driver is first touched when one of these is called."""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsInt

from lazyt._core import evaluation, transfers
from lazyt._core.recording import is_tracing
from lazyt._missing import lacking
from lazyt._ops import arguments, generators
from lazyt._ops.tensor_types import tensor_type
from lazyt.backends import devices
from lazyt.ir import dtypes
from lazyt.ir.device import Device
from lazyt.ir.errors import OutOfMemoryError

if TYPE_CHECKING:
    from lazyt.backends.cuda.driver import Context
else:
    __getattr__ = lacking(__name__)

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "OutOfMemoryError",
    "ShortTensor",
    "current_device",
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "is_available",
    "manual_seed",
    "manual_seed_all",
    "set_device",
    "synchronize",
]
__dir__ = __all__.copy  # not the imports

BFloat16Tensor = tensor_type("cuda", dtypes.bfloat16)
BoolTensor = tensor_type("cuda", dtypes.bool)
ByteTensor = tensor_type("cuda", dtypes.uint8)
CharTensor = tensor_type("cuda", dtypes.int8)
DoubleTensor = tensor_type("cuda", dtypes.float64)
FloatTensor = tensor_type("cuda", dtypes.float32)
HalfTensor = tensor_type("cuda", dtypes.float16)
IntTensor = tensor_type("cuda", dtypes.int32)
LongTensor = tensor_type("cuda", dtypes.int64)
ShortTensor = tensor_type("cuda", dtypes.int16)


def device_count() -> int:
    """The number of GPUs. It is 0 if none can be used, and asking for the device "cuda" then says why."""
    from lazyt.backends.cuda import driver

    return driver.device_count()


def is_available() -> bool:
    """Whether tensors can live on a GPU."""
    return device_count() > 0


def current_device() -> int:
    """The index that "cuda" stands for in this thread."""
    return arguments.gpu("current_device", None).index or 0


def set_device(device: str | int | Device) -> None:
    """Let "cuda" stand for this GPU in this thread."""
    devices.choices.gpu = arguments.gpu("set_device", device).index or 0


def synchronize(device: str | int | Device | None = None) -> None:
    """Wait for the work that has been launched on a GPU, and raise the first data error that it found.

    Pending work is not launched: `realize` does that. Inside `jit` nothing has been launched yet.
    """
    gpu = arguments.gpu("synchronize", device)
    if not is_tracing():
        transfers.synchronize(gpu)


def manual_seed(seed: SupportsInt) -> None:
    """`lazyt.manual_seed`, since all devices share one stream. Without a GPU it does nothing."""
    if is_available():
        generators.manual_seed(seed)


manual_seed_all = manual_seed


def empty_cache() -> None:
    """Give the memory that no tensor uses back to the driver."""
    with evaluation.lock:
        for device, backend in list(devices.backends.items()):
            if device.type == "cuda":
                backend.pool.clear()
                _context("empty_cache", device).trim()


def get_device_name(device: str | int | Device | None = None) -> str:
    """A GPU's name, such as "NVIDIA H100 80GB HBM3"."""
    return _context("get_device_name", device).name


def get_device_capability(device: str | int | Device | None = None) -> tuple[int, int]:
    """A GPU's compute capability, such as (9, 0)."""
    return _context("get_device_capability", device).capability


def _context(name: str, device: str | int | Device | None) -> Context:
    from lazyt.backends.cuda import driver

    return driver.context(arguments.gpu(name, device).index or 0)
