"""Starts the worker threads, and runs scripts on them without the GIL."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from functools import cache
from itertools import repeat
from time import perf_counter

from lazyt.backends.cache.keys import THREAD_POOL
from lazyt.backends.cpu import kernels, pool
from lazyt.backends.cpu.cores import MAX_THREADS, default_thread_count
from lazyt.backends.cpu.frame import SCRATCH_BYTES
from lazyt.backends.cpu.memory import allocate
from lazyt.backends.cpu.pool import Shared, Worker
from lazyt.backends.cpu.target import host

_Pointer = ctypes.c_void_p
# CPython's own threads and locks work on every platform, and need no GIL.
_new_lock = ctypes.PYFUNCTYPE(_Pointer)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, _Pointer, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_start = ctypes.PYFUNCTYPE(ctypes.c_long, _Pointer, _Pointer)(("PyThread_start_new_thread", ctypes.pythonapi))


def _address(function: object) -> int:
    return ctypes.cast(function, _Pointer).value or 0  # type: ignore[arg-type]


class Threads:
    """How many threads a kernel may use. A change takes effect at the next run."""

    count = default_thread_count()


threads = Threads()


class Runtime:
    """The thread pool. Only one script runs at a time: callers hold a lock."""

    def __init__(self) -> None:
        self._library = kernels.load(THREAD_POOL, lambda: pool.source(host()), ["run", "work"])
        signature = ctypes.CFUNCTYPE(None, _Pointer, ctypes.c_char_p, ctypes.c_char_p, _Pointer)
        self._run: Callable[..., None] = signature(self._library.address("run"))
        self._memory: list[object] = []
        self._workers = (ctypes.c_int64 * MAX_THREADS)()
        self._started = 0
        self._shared = self._record(Shared.SIZE)
        self._address = ctypes.addressof(self._shared)
        self._shared[Shared.ACQUIRE] = _address(_acquire)
        self._shared[Shared.RELEASE] = _address(ctypes.pythonapi.PyThread_release_lock)
        self._shared[Shared.YIELD] = _address(ctypes.CDLL(None).sched_yield)
        self._shared[Shared.SCRATCH] = self._allocate(SCRATCH_BYTES)
        self._shared[Shared.WORKERS] = ctypes.addressof(self._workers)
        self._count = 1
        # Workers outlive the interpreter, so their code and memory must too.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def _allocate(self, nbytes: int) -> int:
        address, owner = allocate(nbytes)
        self._memory.append(owner)
        return address

    def _record(self, fields: int) -> ctypes.Array[ctypes.c_int64]:
        record = (ctypes.c_int64 * fields).from_address(self._allocate(8 * fields))
        record[:] = [0] * fields
        return record

    def _resize(self, count: int) -> None:
        while self._started < count - 1:
            record, lock = self._record(Worker.SIZE), _new_lock()
            address = ctypes.addressof(record)
            _acquire(lock, 1)
            record[Worker.SHARED], record[Worker.NUMBER] = self._address, self._started
            record[Worker.SCRATCH], record[Worker.LOCK] = self._allocate(SCRATCH_BYTES), lock
            self._workers[self._started] = address
            # A thread that cannot start never sleeps, so nobody wakes it and the others take its share.
            _start(self._library.address("work"), address)
            self._started += 1
        self._shared[Shared.HELPERS] = count - 1
        self._count = count

    def run(self, script: bytes, table: bytes, has_finished: object) -> None:
        """`has_finished` is a one-element int64 array that the native code sets as its last act."""
        if self._count != threads.count:
            self._resize(threads.count)
        self._run(self._address, script, table, has_finished)

    def time(self, scripts: Sequence[bytes], table: bytes, has_finished: object) -> list[float]:
        """Run scripts as if they were one, and give each one's seconds."""
        self._resize(threads.count)
        flags = [*[(ctypes.c_int64 * 1)()] * (len(scripts) - 1), has_finished]
        runs = map(self._run, repeat(self._address), scripts, repeat(table), flags)
        # No Python code runs inside this statement, so Ctrl-C cannot leave a plan's writes half done.
        stamps = list(zip(iter(perf_counter, None), runs, iter(perf_counter, None), strict=False))
        return [stop - start for start, _, stop in stamps]


runtime = cache(Runtime)
os.register_at_fork(after_in_child=runtime.cache_clear)  # a child has none of the workers
