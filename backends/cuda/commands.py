"""Runs of driver calls that Ctrl-C cannot split, so that a plan's writes are never half done.

The bindings wrap each status in an enum, and that runs Python code, in which a signal handler may raise. So
these calls go straight to the driver's entry points.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from ctypes import CFUNCTYPE, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from itertools import chain, islice, starmap
from typing import Any

from lazyt.backends.cuda.bindings import checked, failure, initialise
from lazyt.ir.errors import DeviceError

Command = tuple[Any, ...]  # an entry point and its arguments
DONE = [0]  # the receipt of commands that the driver has all taken

# From cudaTypedefs.h: the release that brought a signature, which every later driver keeps, and its types.
_SIGNATURES: dict[str, tuple[int, list[Any]]] = {
    "cuEventElapsedTime": (2000, [c_void_p] * 3),  # bindings 13 know only the one from 12.8
    "cuEventRecord": (2000, [c_void_p] * 2),
    "cuGraphLaunch": (10000, [c_void_p] * 2),
    "cuLaunchKernel": (4000, [c_void_p, *[c_uint] * 7, *[c_void_p] * 3]),
    "cuMemcpyDtoHAsync": (3020, [c_void_p, c_uint64, c_size_t, c_void_p]),
    "cuStreamSynchronize": (2000, [c_void_p]),
}


@cache
def entry(name: str) -> Any:
    """A function of the driver, which takes integers for handles and returns its status."""
    version, types = _SIGNATURES[name]
    address = checked(initialise().cuGetProcAddress, name.encode(), version, 0)
    function: Any = CFUNCTYPE(c_int, *types)(int(address))
    function.__name__ = name
    return function


def issue(commands: Sequence[Command], receipt: list[int], subjects: Sequence[object] = ()) -> None:
    """Run commands up to the first that fails, whose error names its subject. `receipt` gets the status."""
    rest = iter(commands)
    failures = filter(None, starmap(operator.call, rest))
    receipt.extend(islice(chain(failures, DONE), 1))  # no Python code runs inside this statement
    if receipt != DONE:
        number = len(commands) - 1 - operator.length_hint(rest)
        subject = f" of {subjects[number]}" if subjects else ""
        error = failure(f"{commands[number][0].__name__}{subject}", initialise().CUresult(receipt[0]))
        raise DeviceError(str(error))  # an OutOfMemoryError would say that nothing has changed
