"""How lazyt's time and memory grow with a job: its elements, nodes and shapes, and the threads that do it."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tabulate import tabulate

import lazyt
from benchmarks.footprint import resident_peak
from benchmarks.machine import describe_cpu
from benchmarks.workload import median_call, time_call
from lazyt import Tensor

Line = tuple[str, list[int], Callable[[int], tuple[float, int]]]  # a job's seconds and bytes at each size
PROGRAMS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": lazyt.nn.functional.gelu,
    "softmax": lambda x: x.softmax(1),
    "variance down columns": lambda x: x.var(0),
    "selection": lambda x: x[x > 0],
    "matrix product": lambda x: x @ x[:100].t(),
}


def with_memory(timer: Callable[[], float]) -> tuple[float, int]:
    """And the most bytes of tensors beyond those that there were."""
    lazyt.reset_stats()
    before = lazyt.stats().peak_bytes
    return timer(), lazyt.stats().peak_bytes - before


def on_rows(program: Callable[[Tensor], Tensor], rows: int) -> tuple[float, int]:
    call = partial(lazyt.jit(program), lazyt.randn(rows, 1000).realize())
    call()
    return with_memory(partial(median_call, call))


def on_threads(program: Callable[[Tensor], Tensor], threads: int) -> tuple[float, int]:
    before = lazyt.get_num_threads()
    lazyt.set_num_threads(threads)
    figures = on_rows(program, 10_000)
    lazyt.set_num_threads(before)
    return figures


def long_graph(nodes: int) -> None:
    z = x = y = lazyt.rand(4, 8).realize()
    for _ in range(nodes // 4):
        z = (z * y + x).tanh() - y
    z.realize()


def many_shapes(count: int) -> None:
    for number in range(count):
        x = lazyt.ones(2 + number % 31, 2 + number % 101).realize()
        (x.softmax(1) * x).sum(0).realize()


def once(job: Callable[[int], None], size: int) -> tuple[float, int]:
    """Building and planning count too. Its bytes are the rise of the process's peak, objects included."""
    job(8)
    before = resident_peak()
    return time_call(partial(job, size)), resident_peak() - before


def in_new_process(job: Callable[[int], None], size: int) -> tuple[float, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(once, job, size).result()


def one_row(rows: int) -> tuple[float, int]:
    buffer, row = lazyt.zeros(rows, 1000).realize(), lazyt.ones(1000).realize()

    def write() -> None:
        buffer[rows // 2] = row
        buffer.realize()

    write()
    return with_memory(partial(median_call, write))


def lines() -> Iterator[Line]:
    yield "a new graph, by nodes", [1000, 10_000, 100_000], partial(in_new_process, long_graph)
    yield "softmax and a sum, by distinct shapes", [100, 1000], partial(in_new_process, many_shapes)
    for name, program in PROGRAMS.items():
        yield f"{name}, by rows of 1000", [1000, 10_000, 100_000], partial(on_rows, program)
    yield "writing one row, by the buffer's rows", [1000, 10_000, 100_000], one_row
    for name, program in PROGRAMS.items():
        yield f"{name}, by threads", [1, lazyt.get_num_threads()], partial(on_threads, program)


def main() -> None:
    table = []
    for name, sizes, job in lines():
        seconds, nbytes = zip(*map(job, sizes), strict=True)
        columns = (
            [f"{n:,}" for n in sizes],
            [f"{s * 1e3:.2f}" for s in seconds],
            [f"{b / 1e6:.1f}" for b in nbytes],
        )
        table.append([name, *map(" / ".join, columns)])
    print(tabulate(table, ["Job", "Sizes", "Time, ms", "Memory, MB"], tablefmt="github"), end="\n\n")
    print(describe_cpu(lazyt.get_num_threads()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["LAZYT_CACHE_DIR"]:
        main()
