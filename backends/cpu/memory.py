"""The host's memory: aligned blocks, and NumPy views of them."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from lazyt.backends.memory import Block, Memory, Pool, usage
from lazyt.ir.errors import OutOfMemoryError
from lazyt.ir.layout import Layout
from lazyt.ir.memory import ALIGNMENT

HUGE_PAGE = 2 << 20
IDLE_LIMIT = 512 << 20
# Buffers that all started on a huge page would meet in the same cache sets and memory banks.
_shifts = itertools.cycle(range(0, 16 * 4416, 4416))


def allocate(nbytes: int) -> Block:
    # NumPy asks for huge pages from 4 MB up, but only those that lie wholly inside the array can be huge.
    alignment = HUGE_PAGE if nbytes >= HUGE_PAGE else ALIGNMENT
    shift = next(_shifts) if nbytes >= HUGE_PAGE else 0
    try:
        memory = np.empty(nbytes + alignment + shift, np.uint8)
    except MemoryError:
        raise OutOfMemoryError(
            f"out of memory on the CPU: {nbytes:,} bytes were asked for, and tensors hold {usage.live:,}"
        ) from None
    return -(-memory.ctypes.data // alignment) * alignment + shift, memory


pool = Pool(allocate, IDLE_LIMIT)


def as_array(
    memory: Memory, layout: Layout, dtype: np.dtype[Any], token: object = None
) -> np.ndarray[Any, Any]:
    """A NumPy view, which keeps `memory` and `token` alive."""
    return np.asarray(_Exporter(memory, layout, dtype, token))


class _Exporter:
    def __init__(self, memory: Memory, layout: Layout, dtype: np.dtype[Any], token: object) -> None:
        self._kept = memory, token
        self.__array_interface__ = {
            "version": 3,
            "typestr": dtype.str,
            "shape": layout.shape,
            "strides": tuple([stride * dtype.itemsize for stride in layout.strides]),
            "data": (memory.address + layout.offset * dtype.itemsize, not memory.is_writable),
        }
