"""Whether memory and maps stay bounded in long runs: loops that never read, and ever new kernels."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

from tabulate import tabulate

import lazyt
from benchmarks.footprint import resident_peak
from benchmarks.machine import describe_cpu
from lazyt import Tensor

STEPS, KERNELS = 100_000, 40_000
SAMPLES = 100
Job = Callable[[], Iterator[int]]  # yields how far it has come


def recurrence() -> Iterator[int]:
    x, weight = lazyt.rand(16, 16), lazyt.rand(16, 16) / 16
    for step in count(1):
        x = (x @ weight + step % 3).tanh()
        yield step


def writes() -> Iterator[int]:
    history, position = lazyt.zeros(100, 64), lazyt.zeros(64)
    for step in count(1):
        position.mul_(0.5).add_(step)
        history[step % 100] = position
        yield step


def running_total() -> Iterator[int]:
    """Each step brings new memory and a data check."""
    total, picks = lazyt.zeros(()), lazyt.tensor([3, 5])
    batch = lazyt.rand(10_000).numpy()
    for step in count(1):
        total += lazyt.tensor(batch)[picks].sum()
        yield step


def distinct(x: Tensor, number: int) -> Tensor:
    """Each of the number's digits chooses an operation."""
    steps = [lazyt.add, lazyt.sub, lazyt.mul, lazyt.div]
    result = x.abs()
    for place in range(9):
        result = steps[number >> 2 * place & 3](result, x)
    return result


def new_kernels() -> Iterator[int]:
    """Fifty to a plan, so that the plans that are kept could hold them all."""
    inputs = [lazyt.rand(64).realize() for _ in range(50)]
    for first in count(0, len(inputs)):
        lazyt.realize(*[distinct(x, first + n) for n, x in enumerate(inputs)])
        yield lazyt.stats().kernels_compiled


def measure(job: Job, length: int) -> list[str]:
    progress, peaks, maps = job(), [], []
    for sample in range(1, SAMPLES + 1):
        while next(progress) < length * sample // SAMPLES:
            pass
        peaks.append(resident_peak() // 10**6)
        maps.append(Path("/proc/self/maps").read_bytes().count(b"\n"))
    quarters = [slice(n * SAMPLES // 4, (n + 1) * SAMPLES // 4) for n in range(4)]
    return [" / ".join(f"{max(row[each]):,}" for each in quarters) for row in (peaks, maps)]


JOBS: dict[str, tuple[Job, int]] = {
    "steps of a recurrence": (recurrence, STEPS),
    "steps of writes to a ring of rows": (writes, STEPS),
    "steps of a running total of new batches": (running_total, STEPS),
    "distinct kernels": (new_kernels, KERNELS),
}


def main() -> None:
    table = []
    for name, (job, length) in JOBS.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            table.append([f"{length:,} {name}", *process.submit(measure, job, length).result()])
    headers = ["Job", "Peak MB, by quarter", "Most maps, by quarter"]
    print(tabulate(table, headers, tablefmt="github"), end="\n\n")
    print(describe_cpu(lazyt.get_num_threads()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["LAZYT_CACHE_DIR"]:
        main()
