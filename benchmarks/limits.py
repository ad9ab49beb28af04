"""The machine's own limits, from loops that do nothing else: bytes a second, and FLOPs a second."""

import ctypes
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks.workload import Work

STREAM_BYTES = 256 << 20  # for each thread: well past any cache
STREAMS = 4
CHAINS = 12  # independent multiply-adds, enough for any latency
STEPS = 10_000_000
ATTEMPTS = 7


class Limits(NamedTuple):
    read_rate: float
    mixed_rate: float  # of reads and writes together
    float32_rate: float  # float64 has half

    def least_seconds(self, work: Work) -> float:
        memory = max(work.read / self.read_rate, (work.read + work.written) / self.mixed_rate)
        return max(memory, work.flops * work.itemsize / 4 / self.float32_rate)

    def __str__(self) -> str:
        read, mixed, flops = (f"{rate / 1e9:.0f}" for rate in self)
        return f"{read} GB/s read, {mixed} GB/s read and written, {flops} GFLOP/s in float32"


def measure_limits(threads: int) -> Limits:
    """The best of several attempts, and for memory the best of reading, copying and updating in place."""
    from lazyt.backends.cpu import memory, toolchain  # an engine's process imports only that engine
    from lazyt.backends.cpu.target import host

    names = ["read", "copy", "update", "multiply"]
    library = toolchain.Library(toolchain.compile_object(source(), host()), names)
    blocks = [memory.allocate(STREAM_BYTES) for _ in range(threads)]
    for _, owner in blocks:
        np.asarray(owner).fill(0)

    def best(name: str) -> float:
        loop: Callable[[int], None] = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library.address(name))
        times = []
        with ThreadPoolExecutor(threads) as pool:
            for _ in range(ATTEMPTS):
                start = time.perf_counter()
                list(pool.map(loop, [address for address, _ in blocks]))
                times.append(time.perf_counter() - start)
        return min(times) / threads

    # A copy reads half of the block and writes the other half. An update reads and writes all of it.
    read, copy, update = (STREAM_BYTES / best(name) for name in names[:3])
    return Limits(
        max(read, copy / 2, update),
        max(read, copy, 2 * update),
        STEPS * CHAINS * host().vector_bytes // 2 / best("multiply"),
    )


def source() -> str:
    from lazyt.backends.cpu.target import host
    from lazyt.backends.emit import F32, POINTER, U8, Module, Value, Variable

    module, width = Module(host().features), host().vector_bytes
    vector, stretch = F32.times(width // 4), STREAM_BYTES // STREAMS
    for name in ("read", "copy", "update"):
        emit = module.function(name, memory=POINTER)
        (memory,), total = emit.parameters, Variable(emit.constant(vector, 0))
        with emit.loop(0, stretch, width) as offset:
            places = [memory.at(U8, offset + number * stretch) for number in range(STREAMS)]
            for number, place in enumerate(places[: STREAMS // 2 if name == "copy" else STREAMS]):
                place.at(U8, 2048).prefetch()
                value = place.load(vector)
                if name == "read":
                    total.set(total.get() + value)
                elif name == "copy":
                    places[~number].store_past_cache(value)
                else:
                    place.store(-value)
        memory.store(total.get())

    emit = module.function("multiply", memory=POINTER)
    (memory,) = emit.parameters
    factor, *starts = [memory.at(U8, number * width).load(vector) for number in range(1 + CHAINS)]
    totals = list(map(Variable, starts))
    with emit.loop(0, STEPS):
        for total in totals:
            total.set(emit.fma(factor, factor, total.get()))
    memory.store(sum((total.get() for total in totals[1:]), totals[0].get()).fold(Value.__add__))
    return str(module)
