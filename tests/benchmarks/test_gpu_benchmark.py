"""The GPU's workloads at tiny sizes, and its table from made-up times."""

import os
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import lazyt
from benchmarks import engines, queued
from benchmarks.gpu import workloads
from benchmarks.measure import Row, check, measure
from benchmarks.report import report
from benchmarks.suite import SUITES
from benchmarks.worker import EngineError

TINY = workloads(elements=512, side=32)
SOFTMAX, COPY = SUITES["cuda"]["softmax 131072x1024 float32"], SUITES["cuda"]["copy"]


@pytest.fixture
def settings(monkeypatch):
    """Undoes what engines and workloads set for their whole process."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(queued, "ROUND_CALLS", 1)
    monkeypatch.setattr(queued, "BATCH_SECONDS", 0)
    with torch.no_grad():
        yield
    for module in (lazyt, torch):
        module.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("workload", TINY, ids=lambda workload: workload.name)
def test_a_workload_gives_the_results_of_pytorch(workload, gpu, settings):
    reference, _ = workload.prepare(engines.load_torch("torch", "cpu", torch.get_num_threads()))
    results, timer = workload.prepare(engines.load_lazyt("lazyt", "cuda", lazyt.get_num_threads()))
    check(results, reference, workload.tolerance)
    if "lazyt" in workload.engines:
        lazyt.reset_stats()
        assert timer() > 0
        stats = lazyt.stats()
        assert stats.kernels_launched > 0
        assert (stats.kernels_compiled, stats.plans_built, stats.host_syncs) == (0, 0, 2)


def test_no_workload_hides_another_of_its_name():
    assert len(SUITES["cuda"]) == len(TINY)


@pytest.mark.parametrize(
    "spoil", [lambda x: x.double(), lambda x: x.view(2, -1), lambda x: x.index_fill(0, torch.tensor(-1), 9)]
)
def test_a_sample_shows_a_wrong_dtype_shape_or_tail(spoil, monkeypatch):
    monkeypatch.setattr(queued, "SAMPLE_SIZE", 10)
    x = torch.ones(1000)
    with pytest.raises(AssertionError):
        check(queued.sample(spoil(x)), queued.sample(x), 1e-4)


def cells(rows, name):
    text = report(rows, list(engines.GPU_ENGINES), 1, "cuda", "A made-up GPU.")
    (line,) = [line for line in text.splitlines() if line.startswith(f"| {name} ")]
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_each_target_stands_beside_its_figure():
    softmax = Row(SOFTMAX, {"lazyt": [5e-4], "torch": [9e-4], "torch.compile": [6e-4]})
    assert cells([Row(COPY, {"torch": [4e-4]}), softmax], SOFTMAX.name)[3:] == [
        *["1.20x torch.compile", "1.0x torch.compile", "met"],
        *["2.15 TB/s, 80% of copy", "85%", "missed"],
    ]
    assert not softmax.failed


@dataclass
class MadeUpWorker:
    value: float | None

    def prepare(self, workload):
        if self.value is None:
            raise EngineError("no compiler")
        return [np.array(self.value)]

    def time_round(self):
        return 5e-4


@pytest.mark.parametrize(
    ("ours", "theirs", "figures", "failed"),
    [
        (1.0, None, ["500.0 µs ±0%", "500.0 µs ±0%", "cannot run"], False),
        (None, 1.0, ["cannot run", "500.0 µs ±0%", "500.0 µs ±0%"], True),
        (2.0, 1.0, ["WRONG RESULT", "500.0 µs ±0%", "500.0 µs ±0%"], True),
    ],
)
def test_a_failing_engine_costs_only_its_own_cell(ours, theirs, figures, failed):
    workers = dict(zip(engines.GPU_ENGINES, map(MadeUpWorker, [ours, 1.0, theirs]), strict=True))
    row = measure(SOFTMAX, list(workers), workers, 2)
    assert cells([Row(COPY), row], SOFTMAX.name)[:3] == figures
    assert row.failed == failed
