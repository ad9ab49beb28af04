"""Refuses a Python on which lazyt cannot work, before any other module fails there in its own words."""

from __future__ import annotations

import os
import sys


def _obstacle() -> str | None:
    if os.name != "posix" or not hasattr(os, "fork"):  # the cache and `load` go by owners and descriptors
        advice = " It can be installed under WSL instead." if sys.platform == "win32" else ""
        return f"lazyt needs a POSIX system such as Linux, but this one is {sys.platform}.{advice}"
    # Reference counts say which buffers may be overwritten, and only the GIL keeps them still.
    if sys.implementation.name != "cpython":
        return f"lazyt needs CPython, but this Python is {sys.implementation.name}."
    if "t" in sys.abiflags:
        return "lazyt needs a Python with the GIL, but this is a free-threaded build."
    if sys.maxsize < 2**63 - 1:
        return "lazyt needs a 64-bit Python, but this is a 32-bit build."
    return None


if _reason := _obstacle():
    raise ImportError(_reason)
