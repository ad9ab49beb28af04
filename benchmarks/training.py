"""A whole training step of each network in float32: its time, and the memory that training takes."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.engines import Engine
from benchmarks.footprint import Memory, resident_peak
from benchmarks.networks import CNN, MLP, Network, Transformer, initialised, training_step
from benchmarks.workload import Results, Target, Timer, Workload, median_call

ENGINES = ("lazyt", "lazyt-nojit", "torch")
BATCHES = 8
CHECKED_STEPS = 4

# Each network, and a tiny one with the same layers.
NETWORKS: dict[str, tuple[Network, Network]] = {
    "MLP": (MLP(256, (784, 1024, 1024, 10)), MLP(16, (20, 32, 32, 10))),
    "CNN": (CNN(64, 32, (3, 32, 64, 128)), CNN(4, 16, (3, 8, 8, 8))),
    "transformer": (
        Transformer(8, length=128, vocabulary=4096, width=256, heads=4, layers=4),
        Transformer(2, length=8, vocabulary=32, width=32, heads=2, layers=1),
    ),
}


def batches_for(network: Network, engine: Engine) -> list[list[Any]]:
    random = np.random.default_rng(1)
    return [list(map(engine.tensor, network.batch(random))) for _ in range(BATCHES)]


def started(network: Network, engine: Engine, batches: list[list[Any]]) -> tuple[Results, Callable[[], Any]]:
    """The losses of the first steps, which every gradient and update goes into, and a call for the next."""
    step = engine.build(training_step(network, engine.module, initialised(network, engine.module)))
    remaining = cycle(batches)
    losses = [step(*next(remaining)).item() for _ in range(CHECKED_STEPS)]
    return [np.array(losses)], lambda: step(*next(remaining))


@dataclass(frozen=True)
class Step(Workload):
    network: Network

    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        results, call = started(self.network, engine, batches_for(self.network, engine))
        return results, partial(median_call, call)


@dataclass(frozen=True)
class PeakMemory(Memory):
    """How far the process's resident memory rises while it builds the network and takes the first steps.

    A tiny network goes first, to page in the engine's code and what it imports late.
    """

    network: Network
    tiny: Network

    def prepare(self, engine: Engine) -> tuple[Results, Timer]:
        started(self.tiny, engine, batches_for(self.tiny, engine))
        batches = batches_for(self.network, engine)
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present size
        before = resident_peak()
        results, _ = started(self.network, engine, batches)
        nbytes = resident_peak() - before
        return results, lambda: nbytes


WORKLOADS: list[Workload] = [
    *[
        Step(f"training step: {name}", network, target=Target(1.2, ("torch",)), engines=ENGINES)
        for name, (network, _) in NETWORKS.items()
    ],
    *[
        PeakMemory(f"training memory: {name}", *pair, target=Target(1.0, ("torch",)), engines=ENGINES)
        for name, pair in NETWORKS.items()
    ],
]
