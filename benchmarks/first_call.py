"""Compile time: the first call of a one-kernel program, on inputs too small for the work to count."""

import gc
import time
from dataclasses import dataclass

from benchmarks.engines import Engine
from benchmarks.workload import Program, Results, Target, Timer, normal, to_arrays

SHAPE = (8, 100)

# Pays for what an engine sets up once, such as LLVM and its threads.
WARM_UP = Program("warm-up", normal((50,)), lambda torch, x: x - 1, lambda jax, x: x - 1, target=Target())


@dataclass(frozen=True, kw_only=True)
class FirstCall(Program):
    target: Target = Target(3.0, ("jax",))  # noqa: RUF009 (it is frozen)
    engines: tuple[str, ...] = ("lazyt", "jax")

    cold = True

    def least_work(self, results: Results) -> None:
        return None

    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        WARM_UP.bind(engine)()
        call = self.bind(engine)
        gc.collect()  # the imports have earned a full collection, which would land in any call by chance
        start = time.perf_counter()
        results = call()
        seconds = time.perf_counter() - start
        return to_arrays(results), lambda: seconds


WORKLOADS = [
    FirstCall(
        "first call: elementwise chain",
        normal(SHAPE, SHAPE),
        lambda torch, x, y: torch.relu(x * y + 2) / (1 + torch.exp(-x)),
        lambda jax, x, y: jax.nn.relu(x * y + 2) / (1 + jax.numpy.exp(-x)),
    ),
    FirstCall(
        "first call: gelu",
        normal(SHAPE),
        lambda torch, x: torch.nn.functional.gelu(x),
        lambda jax, x: jax.nn.gelu(x, approximate=False),
    ),
    FirstCall("first call: sum", normal(SHAPE), lambda torch, x: x.sum(-1), lambda jax, x: x.sum(-1)),
    FirstCall(
        "first call: softmax",
        normal(SHAPE),
        lambda torch, x: torch.softmax(x, dim=-1),
        lambda jax, x: jax.nn.softmax(x, axis=-1),
    ),
    FirstCall(
        "first call: layer norm",
        normal(SHAPE, SHAPE[1:], SHAPE[1:]),
        lambda torch, x, weight, bias: torch.nn.functional.layer_norm(x, SHAPE[1:], weight, bias),
        lambda jax, x, weight, bias: jax.nn.standardize(x, epsilon=1e-5) * weight + bias,
    ),
]
