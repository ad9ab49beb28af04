"""A stand-in for NVIDIA's `libcuda.so.1`, under the real `cuda-bindings`, whose kernels run in `ptx`.

It refuses what the real driver refuses, and is as late as the real one may be: queued work runs only
when something waits for it, so a missing synchronisation or an early release shows.
"""

import subprocess
import sys
from functools import cache

from stand_in import abi, contexts, events, graphs, kernels, library, memory
from stand_in.state import StandIn

__all__ = ["StandIn", "ensure", "install"]

_installed = []

_PROBE = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"


def install(**settings):
    """Makes a `StandIn(**settings)` the driver of this process, which must not have loaded one yet."""
    stand_in = StandIn(**settings)
    resolver = abi.Resolver(stand_in, [contexts, memory, kernels, graphs, events])
    library.load("libcuda.so.1", "cuGetProcAddress_v2", resolver.address)
    _installed.append(resolver)  # the bindings keep bare pointers to its callbacks
    return stand_in


@cache
def ensure():
    """The stand-in, installed if need be, or None where there is a real GPU."""
    if _installed:
        return _installed[0].stand_in
    # In another process, since a real library that finds no GPU would stay loaded and shadow ours.
    probe = subprocess.run([sys.executable, "-I", "-S", "-c", _PROBE], capture_output=True)
    return install() if probe.returncode else None
