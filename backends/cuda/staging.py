"""Uploads, through pinned memory that lazyt owns.

The driver does not promise to have read a copy's source when it returns, even if that is pageable, and a
tensor's memory may change at once. A pinned source also spares the copy a wait for the stream.
"""

from __future__ import annotations

import ctypes
import threading
from types import ModuleType

from lazyt.backends.cuda.bindings import checked
from lazyt.ir.symbolic import round_up

HALF_BYTES = 8 << 20
ALIGNMENT = 256


class Staging:
    """Two halves: the host fills one while the GPU drains the other. The stream's context must be current."""

    def __init__(self, cuda: ModuleType, stream: int) -> None:
        self._cuda, self._stream, self._lock = cuda, stream, threading.Lock()
        self._start = int(checked(cuda.cuMemHostAlloc, 2 * HALF_BYTES, 0))
        untimed = int(cuda.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        self._drained = [checked(cuda.cuEventCreate, untimed) for _ in range(2)]
        self._place = 0, 0  # a half and its used bytes, which change as one, whatever Ctrl-C does

    def upload(self, address: int, host_address: int, nbytes: int) -> None:
        with self._lock:
            for done in range(0, nbytes, HALF_BYTES):
                count = min(HALF_BYTES, nbytes - done)
                room = self._reserve(count)
                ctypes.memmove(room, host_address + done, count)
                checked(self._cuda.cuMemcpyHtoDAsync, address + done, room, count, self._stream)

    def _reserve(self, nbytes: int) -> int:
        half, used = self._place
        if used + nbytes > HALF_BYTES:
            checked(self._cuda.cuEventRecord, self._drained[half], self._stream)
            half, used = 1 - half, 0
            checked(self._cuda.cuEventSynchronize, self._drained[half])
        self._place = half, used + round_up(nbytes, ALIGNMENT)
        return self._start + half * HALF_BYTES + used
