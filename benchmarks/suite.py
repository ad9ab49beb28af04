"""Each device's workloads by name, in the order of the table."""

from benchmarks import decoding, dense, first_call, fused, gpu, masks, training
from benchmarks.workload import Workload


def by_name(*groups: list[Workload]) -> dict[str, Workload]:
    return {workload.name: workload for group in groups for workload in group}


SUITES = {
    "cpu": by_name(
        dense.WORKLOADS,
        fused.WORKLOADS,
        decoding.WORKLOADS,
        training.WORKLOADS,
        first_call.WORKLOADS,
        masks.WORKLOADS,
    ),
    "cuda": by_name(gpu.workloads()),
}
