"""A program on a GPU, where a call only queues its work, and the tensors are too large to send around."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.engines import GPU_ENGINES, LAZYT, Engine
from benchmarks.workload import ROUND_CALLS, Inputs, Program, Results, Target, Timer

BATCH_SECONDS = 0.05
SAMPLE_SIZE = 1 << 20
# A prime, so that no two rows of a power-of-two width are alike, and a misplaced one shows.
NOISE_PERIOD = 4_194_301


@dataclass(frozen=True, kw_only=True)
class Queued(Program):
    """Its form returns one tensor."""

    target: Target = Target()  # noqa: RUF009 (it is frozen)
    engines: tuple[str, ...] = GPU_ENGINES
    dtype: str = "float32"  # of the inputs other than masks
    matmul_precision: str = "highest"

    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        engine.module.set_float32_matmul_precision(self.matmul_precision)
        call = self.bind(engine)
        call()  # this one traces and compiles; the next takes the path that is timed
        results = sample(call())
        count = math.ceil(BATCH_SECONDS / time_batch(call, engine, ROUND_CALLS))
        return results, partial(time_batch, call, engine, max(count, ROUND_CALLS))

    def tensors(self, engine: Engine) -> list[Any]:
        dtype = getattr(engine.module, self.dtype)
        tensors = [each.to(dtype) if each.is_floating_point() else each for each in super().tensors(engine)]
        if engine.name in LAZYT:
            engine.module.realize(*tensors)
        return tensors


def time_batch(call: Callable[[], Any], engine: Engine, count: int) -> float:
    """The mean of calls made back to back, so that the GPU works while the host launches the next one."""
    engine.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    engine.synchronize()
    return (time.perf_counter() - start) / count


def sample(result: Any) -> Results:
    """The shape, the dtype and evenly spread elements, the last among them."""
    flat = result.reshape(-1)
    step = flat.numel() // SAMPLE_SIZE | 1  # an odd step visits every column of a power-of-two width
    values = flat[(flat.numel() - 1) % step :: step].double().cpu()
    return [np.array(result.shape), np.array(str(result.dtype).split(".")[-1]), np.asarray(values).copy()]


def noise(*shapes: tuple[int, ...]) -> Inputs:
    """As `normal`, but a few million values repeat, since drawing gigabytes would take most of the run."""
    return lambda random: [
        np.resize(random.standard_normal(min(math.prod(shape), NOISE_PERIOD), dtype=np.float32), shape)
        for shape in shapes
    ]
