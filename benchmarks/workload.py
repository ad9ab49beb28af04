"""What a workload declares, and the common kind: a tensor program that is called over and over."""

import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from benchmarks.engines import ENGINES, PEERS, Engine, Function, as_tuple

ROUND_SECONDS = 0.15
ROUND_CALLS = 5
TOLERANCE = 1e-4

Results = list[np.ndarray]
Inputs = Callable[[np.random.Generator], list[np.ndarray]]
Timer = Callable[[], float]  # times one round, in seconds a call


@dataclass(frozen=True)
class Target:
    """lazyt's least speed as a multiple of the fastest of `peers`, if it has one."""

    ratio: float | None = None
    peers: tuple[str, ...] = PEERS
    bandwidth: float | None = None  # and its least share of the rate at which a copy moves memory


class Work(NamedTuple):
    read: int  # bytes: each input once
    written: int
    flops: int
    itemsize: int  # of the floats


@dataclass(frozen=True)
class Workload(ABC):
    name: str
    _: KW_ONLY
    target: Target
    engines: tuple[str, ...] = ENGINES
    tolerance: float = TOLERANCE  # of a float, relative to PyTorch's
    traffic: int | None = None  # the bytes that it must read and write, if memory is its limit
    flops: int = 0  # that it cannot do without, if they may be its limit
    group: str | None = None  # whose ratios have a target for their geometric mean

    # Whether each round needs a new process with an empty compile cache.
    cold: ClassVar[bool] = False
    most_rounds: ClassVar[int | None] = None

    @abstractmethod
    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        """Set the work up in the engine's process, and return its results and its timer."""

    def least_work(self, results: Results) -> Work | None:
        """If the machine limits it, and not Python."""
        return None

    def show(self, seconds: float) -> str:
        return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


@dataclass(frozen=True)
class Program(Workload):
    """Each form takes its engine's module and the inputs, and returns a tensor or a tuple of tensors."""

    inputs: Inputs
    torch_form: Function
    jax_form: Function | None = None

    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        call = self.bind(engine)
        call()  # this one traces and compiles; the next takes the path that is timed
        return to_arrays(call()), partial(median_call, call)

    def least_work(self, results: Results) -> Work | None:
        inputs = self.inputs(np.random.default_rng(0))
        read, written = (sum(each.nbytes for each in arrays) for arrays in (inputs, results))
        return Work(read, written, self.flops, inputs[0].itemsize)

    def arrays(self, engine: Engine) -> list[np.ndarray]:
        return self.inputs(np.random.default_rng(0))

    def tensors(self, engine: Engine) -> list[Any]:
        return [engine.tensor(array) for array in self.arrays(engine)]

    def bind(self, engine: Engine) -> Callable[[], Any]:
        form, module = self.jax_form if engine.name == "jax" else self.torch_form, engine.module
        if form is None:
            raise NotImplementedError(f"{self.name} has no JAX form")
        function = engine.build(lambda *tensors: form(module, *tensors))
        return partial(function, *self.tensors(engine))


def normal(*shapes: tuple[int, ...]) -> Inputs:
    """One standard normal float32 input of each shape."""
    return lambda random: [random.standard_normal(shape, dtype=np.float32) for shape in shapes]


def doubles(*shapes: tuple[int, ...]) -> Inputs:
    """As `normal`, in float64."""
    return lambda random: [random.standard_normal(shape) for shape in shapes]


def to_arrays(results: Any) -> Results:
    return [np.asarray(result).copy() for result in as_tuple(results)]


def time_call(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_call(call: Callable[[], Any]) -> float:
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while len(times) < ROUND_CALLS or time.perf_counter() < end:
        times.append(time_call(call))
    return statistics.median(times)
