"""Maps and reductions that a compiler can fuse into one pass over memory."""

from benchmarks.workload import Program, Target, normal

WORKLOADS = [
    Program(
        "bias + gelu 8000x1000",
        normal((8000, 1000), (1000,)),
        lambda torch, x, bias: torch.nn.functional.gelu(x + bias, approximate="tanh"),
        lambda jax, x, bias: jax.nn.gelu(x + bias, approximate=True),
        target=Target(1.0),
    ),
    Program(
        "softmax 4000x1000",
        normal((4000, 1000)),
        lambda torch, x: torch.softmax(x, dim=-1),
        lambda jax, x: jax.nn.softmax(x, axis=-1),
        target=Target(1.0),
    ),
    Program(
        "residual + layer norm 6000x768",
        normal((6000, 768), (6000, 768), (768,), (768,)),
        lambda torch, x, y, weight, bias: torch.nn.functional.layer_norm(x + y, (768,), weight, bias),
        lambda jax, x, y, weight, bias: jax.nn.standardize(x + y, epsilon=1e-5) * weight + bias,
        target=Target(1.0),
    ),
]
