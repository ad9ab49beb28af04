"""Each device's workloads by name, in the order of the table."""

from benchmarks import decoding, dense, first_call, footprint, fused, gpu, masks, overhead, training
from benchmarks.workload import Workload


def by_name(*groups: list[Workload]) -> dict[str, Workload]:
    return {workload.name: workload for group in groups for workload in group}


MEAN_TARGETS = {each.GROUP: each.MEAN_TARGET for each in (fused, dense)}
SUITES = {
    "cpu": by_name(
        fused.WORKLOADS,
        dense.WORKLOADS,
        [fused.COMPARISON],
        decoding.WORKLOADS,
        training.WORKLOADS,
        first_call.WORKLOADS,
        masks.WORKLOADS,
        overhead.WORKLOADS,
        footprint.WORKLOADS,
    ),
    "cuda": by_name(gpu.workloads()),
}
