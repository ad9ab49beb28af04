"""Matrix products, whose limit is the processor's arithmetic."""

from benchmarks.workload import Program, Target, normal

WORKLOADS = [
    Program(
        f"matmul {rows}x{inner}x{columns}",
        normal((rows, inner), (inner, columns)),
        lambda torch, a, b: a @ b,
        lambda jax, a, b: a @ b,
        target=Target(0.9, peers=("torch",)),
    )
    for rows, inner, columns in [(1000, 1000, 1000), (197, 768, 3072)]
]
