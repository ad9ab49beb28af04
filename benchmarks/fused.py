"""Maps and reductions that a compiler can fuse into few passes over memory."""

from typing import Any

import numpy as np

from benchmarks.workload import Function, Inputs, Program, Target, doubles, normal

GROUP = "Fused programs"
MEAN_TARGET = 1.5


def fused(
    name: str, inputs: Inputs, torch_form: Function, jax_form: Function | None = None, flops: int = 0
) -> Program:
    """Without a JAX form, the other must suit `jax.numpy` as well."""
    jax_form = jax_form or (lambda jax, *arrays: torch_form(jax.numpy, *arrays))
    return Program(name, inputs, torch_form, jax_form, target=Target(0.95), group=GROUP, flops=flops)


def adam_inputs(random: np.random.Generator) -> list[np.ndarray]:
    *signed, variance = normal(*[(4_000_000,)] * 4)(random)
    return [*signed, variance**2 + 0.01]


def adam(xp: Any, weight: Any, gradient: Any, mean: Any, variance: Any) -> Any:
    mean = 0.9 * mean + 0.1 * gradient
    variance = 0.999 * variance + 0.001 * gradient * gradient
    return weight - 1e-3 * (mean / 0.65) / (xp.sqrt(variance / 0.01) + 1e-8), mean, variance


def heat(xp: Any, u: Any) -> Any:
    middle = u[1:-1, 1:-1]
    return middle + 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * middle)


def haversine(xp: Any, north: Any, east: Any) -> Any:
    a = xp.sin((north - 0.7) / 2) ** 2 + xp.cos(north) * 0.76 * xp.sin((east + 1.3) / 2) ** 2
    return 12742 * xp.arctan2(xp.sqrt(xp.abs(a)), xp.sqrt(xp.abs(1 - a)))


def gravity(xp: Any, places: Any, masses: Any) -> Any:
    offsets = places[None] - places[:, None]
    squares = (offsets * offsets).sum(-1) + 0.1
    return (offsets * (masses / (squares * xp.sqrt(squares)))[..., None]).sum(1)


def rotary(xp: Any, x: Any, cos: Any, sin: Any) -> Any:
    return x * cos + xp.concatenate([-x[..., 32:], x[..., :32]], axis=-1) * sin


def standardised(xp: Any, x: Any) -> Any:
    centred = x - x.mean(0)
    return centred / xp.sqrt((centred * centred).mean(0) + 1e-5)


WORKLOADS = [
    fused(
        "bias + gelu 8000x1000",
        normal((8000, 1000), (1000,)),
        lambda torch, x, bias: torch.nn.functional.gelu(x + bias, approximate="tanh"),
        lambda jax, x, bias: jax.nn.gelu(x + bias, approximate=True),
    ),
    fused(
        "softmax 4000x1000",
        normal((4000, 1000)),
        lambda torch, x: torch.softmax(x, dim=-1),
        lambda jax, x: jax.nn.softmax(x, axis=-1),
    ),
    fused(
        "residual + layer norm 6000x768",
        normal((6000, 768), (6000, 768), (768,), (768,)),
        lambda torch, x, y, weight, bias: torch.nn.functional.layer_norm(x + y, (768,), weight, bias),
        lambda jax, x, y, weight, bias: jax.nn.standardize(x + y, epsilon=1e-5) * weight + bias,
    ),
    fused("Adam step 4M", adam_inputs, adam),
    fused(
        "nearest centre 20000x64x32",
        normal((20000, 32), (64, 32)),
        lambda xp, points, centres: ((points[:, None] - centres[None]) ** 2).sum(-1).argmin(1),
        flops=3 * 20000 * 64 * 32,
    ),
    fused(
        "unit vectors 2Mx3",
        normal((2_000_000, 3)),
        lambda xp, x: x / xp.sqrt((x * x).sum(-1, keepdims=True)),
    ),
    fused("scale channels 1080x1920x3", normal((1080, 1920, 3), (3,), (3,)), lambda xp, x, a, b: x * a + b),
    fused("mean of 7x7 maps 64x2048", normal((64, 2048, 7, 7)), lambda xp, x: x.mean((2, 3))),
    fused("standardise columns 20000x300", normal((20000, 300)), standardised),
    fused(
        "softmax down columns 2000x2000",
        normal((2000, 2000)),
        lambda torch, x: torch.softmax(x, dim=0),
        lambda jax, x: jax.nn.softmax(x, axis=0),
    ),
    fused(
        "least, greatest and mean square 16M",
        normal((16_000_000,)),
        lambda xp, x: (x.min(), x.max(), (x * x).mean()),
    ),
    fused(
        "two results of one input 8M",
        normal((8_000_000,)),
        lambda xp, x: (xp.maximum(x, -0.5 * x), x > 1),
    ),
    fused("argmax 256x50257", normal((256, 50257)), lambda xp, x: x.argmax(-1)),
    fused("heat stencil 2500x2500", normal((2500, 2500)), heat),
    fused("symmetrise 2000x2000", normal((2000, 2000)), lambda xp, x: (x + x.T) / 2),
    fused("rotary embedding 8x12x512x64", normal((8, 12, 512, 64), (512, 64), (512, 64)), rotary),
    fused("haversine 2M", normal((2_000_000,), (2_000_000,)), haversine),
    fused("gravity 2000 bodies float64", doubles((2000, 3), (2000,)), gravity, flops=18 * 2000 * 2000),
    fused(
        "logsumexp 3000x1000 float64",
        doubles((3000, 1000)),
        lambda torch, x: torch.logsumexp(x, 1),
        lambda jax, x: jax.nn.logsumexp(x, 1),
    ),
]


def digits(random: np.random.Generator) -> list[np.ndarray]:
    return [random.integers(10, size=8_000_000).astype(np.float32) for _ in range(2)]


COMPARISON = Program(
    "logical_not(a == b) 8M",
    digits,
    lambda torch, a, b: torch.logical_not(a == b),
    lambda jax, a, b: jax.numpy.logical_not(a == b),
    target=Target(0.95),
)
