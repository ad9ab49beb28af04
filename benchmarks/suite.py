"""Every workload by name, in the order of the table."""

from importlib import import_module

from benchmarks.workload import Workload

GROUPS = ["dense", "fused", "decoding", "first_call", "masks"]

WORKLOADS: dict[str, Workload] = {
    workload.name: workload for group in GROUPS for workload in import_module(f"benchmarks.{group}").WORKLOADS
}
