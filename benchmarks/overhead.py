"""What Python costs: many operations on tiny tensors without `jit`, and the start of a process."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.engines import Engine
from benchmarks.workload import Results, Target, Timer, Workload, median_call

OPERATIONS = 200


def ten_operations(x: Any, y: Any) -> Any:
    x = (x * 0.9 + y).tanh()
    return ((x - y) * x + 0.5).abs().sqrt() / 1.5 - y


@dataclass(frozen=True)
class SmallOperations(Workload):
    """lazyt runs them without `jit`."""

    reads_often: bool

    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        start, y = map(engine.tensor, np.random.default_rng(0).random((2, 4, 8), np.float32) / 8)

        def call() -> list[float]:
            x, read = start, []
            for _ in range(OPERATIONS // 10):
                x = ten_operations(x, y)
                if self.reads_often:
                    read.append(x.sum().item())
            return read or [x.sum().item()]

        return [np.array(call())], partial(median_call, call)


@dataclass(frozen=True)
class Start(Workload):
    """A new process that has its bytecode and its kernel cached. PyTorch's only imports it."""

    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        work = "import torch" if engine.name == "torch" else "import lazyt; (lazyt.ones(9) * 2).sum().item()"
        script = f"import time; start = time.perf_counter(); {work}; print(time.perf_counter() - start)"
        # -E, since PYTHONDONTWRITEBYTECODE would keep a checkout from having the bytecode that pip makes.
        run: Callable[[], bytes] = partial(subprocess.check_output, [sys.executable, "-E", "-c", script])
        run()
        return [], lambda: float(run())


ENGINES = ("lazyt", "torch")
WORKLOADS = [
    SmallOperations("200 small operations", False, target=Target(0.8, ("torch",)), engines=ENGINES),
    SmallOperations(
        "200 small operations, an item() after each ten",
        True,
        target=Target(0.5, ("torch",)),
        engines=ENGINES,
    ),
    Start("import to a first result", target=Target(4.0, ("torch",)), engines=ENGINES),
]
