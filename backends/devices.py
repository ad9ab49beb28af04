"""Finds the back end of a device, and the device that an argument asks for."""

from __future__ import annotations

import threading

from lazyt.backends.cpu.program import Cpu
from lazyt.backends.interface import Backend
from lazyt.ir.device import CPU, Device


class _Choices(threading.local):
    default = CPU  # of new tensors
    gpu = 0  # what "cuda" means without an index


choices = _Choices()
# Tensors and nodes hold these very `Device` objects, so that `is` compares them.
backends: dict[Device, Backend] = {CPU: Cpu()}
_gpus: dict[int, Device] = {}
_opening = threading.Lock()


def available(device: str | int | Device | None) -> Device:
    """The device that a `device=` argument asks for, or an error that says why no tensor can live there."""
    asked = choices.default if device is None else device if isinstance(device, Device) else Device(device)
    if asked.type == "cpu":
        return CPU
    index = choices.gpu if asked.index is None else asked.index
    if index not in _gpus:
        from lazyt.backends.cuda.program import Gpu  # programs for the CPU need not pay for this import

        with _opening:
            if index not in _gpus:
                opened = Device("cuda", index)
                backends[opened] = Gpu(index)
                _gpus[index] = opened
    return _gpus[index]
