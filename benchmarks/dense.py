"""Matrix products, attention and convolutions. The limit of most is the processor's arithmetic."""

from typing import Any

from benchmarks.workload import Function, Inputs, Program, Target, doubles, normal

GROUP = "Dense programs"
MEAN_TARGET = 1.1


def dense(name: str, inputs: Inputs, products: int, torch_form: Function, jax_form: Function) -> Program:
    return Program(name, inputs, torch_form, jax_form, target=Target(0.9), group=GROUP, flops=2 * products)


def product(name: str, inputs: Inputs, products: int) -> Program:
    return dense(name, inputs, products, lambda _, a, b: a @ b, lambda _, a, b: a @ b)


def linear(rows: int, depth: int, columns: int) -> Program:
    return dense(
        f"linear + relu {rows}x{depth}x{columns}",
        normal((rows, depth), (columns, depth), (columns,)),
        rows * depth * columns,
        lambda torch, x, weight, bias: torch.relu(torch.nn.functional.linear(x, weight, bias)),
        lambda jax, x, weight, bias: jax.nn.relu(x @ weight.T + bias),
    )


def convolution(kind: str, shape: tuple[int, ...], outputs: int, taps: int, groups: int = 1) -> Program:
    count, channels, height, width = shape
    return dense(
        f"{kind} {taps}x{taps} {'x'.join(map(str, shape))}",
        normal(shape, (outputs, channels // groups, taps, taps)),
        count * outputs * height * width * channels // groups * taps * taps,
        lambda torch, x, weight: torch.nn.functional.conv2d(x, weight, padding=taps // 2, groups=groups),
        lambda jax, x, weight: jax.lax.conv_general_dilated(
            x, weight, (1, 1), "SAME", feature_group_count=groups
        ),
    )


def jax_attention(jax: Any, *heads: Any) -> Any:
    by_token = [each.swapaxes(1, 2) for each in heads]
    return jax.nn.dot_product_attention(*by_token, is_causal=True).swapaxes(1, 2)


WORKLOADS = [
    product("matmul 1000x1000x1000", normal((1000, 1000), (1000, 1000)), 1000**3),
    linear(197, 768, 3072),
    product("matrix-vector 768x50257", normal((50257, 768), (768,)), 768 * 50257),
    dense(
        "causal attention 12x500x64",
        normal(*[(1, 12, 500, 64)] * 3),
        12 * 500 * 501 * 64,
        lambda torch, *heads: torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=True),
        jax_attention,
    ),
    convolution("convolution", (4, 64, 56, 56), 64, 3),
    product("vector-matrix 768x50257", normal((768,), (768, 50257)), 768 * 50257),
    product("matmul 700x700x700 float64", doubles((700, 700), (700, 700)), 700**3),
    linear(16, 2048, 2048),
    dense("Gram matrix 100000x32", normal((100_000, 32)), 100_000 * 32 * 32, *[lambda _, x: x.T @ x] * 2),
    product("tall matmul 100000x64x8", normal((100_000, 64), (64, 8)), 100_000 * 64 * 8),
    product("100000 matmuls 4x4x4", normal((100_000, 4, 4), (100_000, 4, 4)), 100_000 * 4**3),
    product("4000 matmuls 16x16x16", normal((4000, 16, 16), (4000, 16, 16)), 4000 * 16**3),
    product("200 matmuls 64x64x64", normal((200, 64, 64), (200, 64, 64)), 200 * 64**3),
    convolution("convolution", (8, 256, 14, 14), 256, 3),
    convolution("convolution", (8, 256, 28, 28), 128, 1),
    convolution("depthwise", (8, 96, 56, 56), 96, 3, groups=96),
]
