"""Settings that change what later operations do."""

from __future__ import annotations

from lazyt._core import foreign, promotion
from lazyt._ops import arguments
from lazyt.backends import devices
from lazyt.backends.cuda import matmul
from lazyt.ir.device import Device
from lazyt.ir.dtypes import DType

__all__ = [
    "get_default_device",
    "get_default_dtype",
    "get_float32_matmul_precision",
    "set_default_device",
    "set_default_dtype",
    "set_float32_matmul_precision",
]


def get_default_dtype() -> DType:
    """The dtype of a floating-point tensor if nothing else decides it."""
    return promotion.default_float()


def set_default_dtype(d: DType, /) -> None:
    """Use `d` for Python's floats and for new tensors, in every thread. Complex numbers follow it."""
    foreign.refuse_pytorch("set_default_dtype", d)
    if not (isinstance(d, DType) and d.is_floating_point):
        raise TypeError(
            "set_default_dtype: expected a floating-point dtype such as lazyt.float64, "
            f"not {arguments.shown(d)}"
        )
    promotion.set_default_float(d)


def get_default_device() -> Device:
    """Where this thread makes a tensor if the call names no device."""
    return arguments.device("get_default_device", None)


def set_default_device(device: str | int | Device | None) -> None:
    """Make this thread's new tensors on `device`, unless a call names another. None means the CPU."""
    asked = "cpu" if device is None else device
    arguments.device("set_default_device", asked)
    devices.choices.default = Device(asked)  # "cuda" goes on following the current GPU


def get_float32_matmul_precision() -> str:
    """Either "high", if float32 products on a GPU may use TF32, or "highest"."""
    return "high" if matmul.allow_tf32 else "highest"


def set_float32_matmul_precision(precision: str) -> None:
    """With "high" or "medium", later float32 products on a GPU may round their factors to TF32."""
    arguments.choice("set_float32_matmul_precision", "precision", precision, "highest", "high", "medium")
    matmul.allow_tf32 = precision != "highest"
