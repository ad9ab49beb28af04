"""Check one workload on each engine, and time it in interleaved rounds."""

import statistics
import sys
from dataclasses import dataclass, field

import numpy as np

from benchmarks.engines import LAZYT
from benchmarks.worker import EngineError, Worker
from benchmarks.workload import Results, Work, Workload

REFERENCE = "torch"
# A sum that cancels keeps its terms' error, so the tolerance also applies to this share of the largest value.
CANCELLATION = 0.1


@dataclass
class Row:
    workload: Workload
    rounds: dict[str, list[float]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    mismatches: dict[str, str] = field(default_factory=dict)
    work: Work | None = None

    @property
    def failed(self) -> bool:
        return bool(self.mismatches) or any(engine in self.errors for engine in (*LAZYT, REFERENCE))

    def seconds(self, engine: str) -> float:
        return statistics.median(self.rounds[engine])

    def fastest_peer(self) -> str | None:
        peers = [peer for peer in self.workload.target.peers if peer in self.rounds]
        return min(peers, key=self.seconds, default=None)

    def ratio(self) -> float | None:
        """lazyt's speed, as a multiple of the fastest peer's."""
        peer = self.fastest_peer()
        return self.seconds(peer) / self.seconds("lazyt") if peer and "lazyt" in self.rounds else None


def measure(workload: Workload, engines: list[str], workers: dict[str, Worker], rounds: int) -> Row:
    row = Row(workload)
    try:
        reference = workers[REFERENCE].prepare(workload.name)
    except EngineError as error:
        row.errors[REFERENCE] = str(error)
        return row

    row.rounds = {engine: [] for engine in engines if engine in workload.engines}
    row.work = workload.least_work(reference)
    for index in range(min(rounds, workload.most_rounds or rounds)):
        # Every other round runs backwards, so that a steady drift favours no engine.
        for engine in list(row.rounds)[:: -1 if index % 2 else 1]:
            worker = workers[engine]
            try:
                if workload.cold:
                    worker.stop()
                if workload.cold or (index == 0 and engine != REFERENCE):
                    check(worker.prepare(workload.name), reference, workload.tolerance)
                row.rounds[engine].append(worker.time_round())
            except EngineError as error:
                row.errors[engine] = str(error)
                del row.rounds[engine]
                if engine in LAZYT and error.__cause__:
                    print(error.__cause__, file=sys.stderr)  # the traceback in the engine's process
            except AssertionError as error:
                row.mismatches[engine] = " ".join(str(error).split(" ACTUAL:")[0].split())
                del row.rounds[engine]
    return row


def check(results: Results, reference: Results, tolerance: float) -> None:
    """Raise AssertionError unless shapes and dtypes are equal, floats are close and other values equal."""
    np.testing.assert_equal(len(results), len(reference), "the number of results differs")
    for result, expected in zip(results, reference, strict=True):
        if np.issubdtype(expected.dtype, np.inexact):
            largest = np.abs(expected).max(initial=0, where=np.isfinite(expected))
            floor = tolerance * CANCELLATION * largest
            np.testing.assert_allclose(result, expected, rtol=tolerance, atol=floor, strict=True)
        else:
            np.testing.assert_array_equal(result, expected, strict=True)
