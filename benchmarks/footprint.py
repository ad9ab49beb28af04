"""The peak resident memory of a whole process that runs a model, its imports and compiles included."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import decoding
from benchmarks.engines import Engine
from benchmarks.networks import ResNet50, initialised
from benchmarks.workload import Results, Target, Timer, Workload, to_arrays


def resident_peak() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


@dataclass(frozen=True)
class Memory(Workload):
    """Its figures are bytes."""

    cold = True

    def show(self, seconds: float) -> str:
        return f"{seconds / 2**20:.0f} MiB"


@dataclass(frozen=True)
class Footprint(Memory):
    run: Callable[[Engine], Results]

    most_rounds = 1

    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        results, nbytes = self.run(engine), resident_peak()
        return results, lambda: nbytes


def classify(engine: Engine) -> Results:
    network, torch = ResNet50(), engine.module
    model = engine.build(initialised(network, torch).eval())
    images = engine.tensor(network.batch(np.random.default_rng(1))[0])
    with torch.no_grad():
        model(images)
        return to_arrays(model(images))


WORKLOADS = [
    Footprint(f"peak memory: {name}", run, target=Target(1.0, ("torch",)), engines=("lazyt", "torch"))
    for name, run in [
        ("gpt2 124M decoding", lambda engine: decoding.WORKLOADS[0].prepare(engine)[0]),
        ("ResNet-50 on 8 images", classify),
    ]
]
