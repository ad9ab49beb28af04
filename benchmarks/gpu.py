"""The workloads for a GPU. The targets are for an H100."""

import math
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.engines import Function
from benchmarks.queued import Queued, noise
from benchmarks.workload import TOLERANCE, Target

ELEMENTS = 1 << 27  # 512 MiB of float32: ten times an H100's L2 cache, and far more time than a launch
SIDE = 4096
COPY = "copy"  # the workload whose rate is the memory's limit

ITEM_BYTES = {"float32": 4, "bfloat16": 2}
ROUGH = 2e-2  # the tolerance where the engines may round to bfloat16 or TF32 at different points
LONG_SUM = 1e-3  # and where PyTorch adds a hundred million terms in float32
MEMORY_BOUND = Target(1.0, peers=("torch.compile",), bandwidth=0.85)


def workloads(elements: int = ELEMENTS, side: int = SIDE) -> list[Queued]:
    """Those with targets come first, in case a run is cut short."""
    return [
        *maps(elements, side),
        *row_programs(elements, side),
        *masks(elements, side),
        *products(side),
        *layers(side),
        *folds(elements, side),
        Queued("launch overhead, 100 elements", noise((100,)), lambda torch, x: torch.relu(x * 2 + 1)),
    ]


def shown(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def streaming(
    name: str, form: Function, *shapes: tuple[int, ...], passes: int, dtype: str = "float32", **options: Any
) -> Queued:
    """A program that must read or write as many elements as its first input has, `passes` times."""
    traffic = passes * math.prod(shapes[0]) * ITEM_BYTES[dtype]
    options.setdefault("tolerance", ROUGH if dtype == "bfloat16" else TOLERANCE)
    title = f"{name} {shown(shapes[0])} {dtype}"
    return Queued(title, noise(*shapes), form, dtype=dtype, traffic=traffic, **options)


def bias_gelu(torch: ModuleType, x: Any, bias: Any) -> Any:
    return torch.nn.functional.gelu(x + bias, approximate="tanh")


def residual_norm(torch: ModuleType, x: Any, y: Any, weight: Any, bias: Any) -> Any:
    return torch.nn.functional.layer_norm(x + y, x.shape[-1:], weight, bias)


def maps(elements: int, side: int) -> list[Queued]:
    shape = (elements // side, side)
    add = partial(streaming, "add", lambda torch, x, y: x + y, shape, shape, passes=3, target=MEMORY_BOUND)
    gelu = partial(streaming, "bias + gelu", bias_gelu, shape, (side,), passes=2, target=MEMORY_BOUND)
    return [
        # Only PyTorch copies: lazyt's clone shares the value.
        Queued(COPY, noise(shape), lambda torch, x: x.clone(), engines=("torch",), traffic=2 * 4 * elements),
        *(workload(dtype=dtype) for workload in (add, gelu) for dtype in ITEM_BYTES),
        streaming("transpose", lambda torch, x: x.t().contiguous(), shape, passes=2, target=MEMORY_BOUND),
    ]


def row_programs(elements: int, side: int) -> list[Queued]:
    def softmax(width: int, dtype: str = "float32") -> Queued:
        shape, form = (elements // width, width), lambda torch, x: torch.softmax(x, dim=-1)
        return streaming("softmax", form, shape, passes=2, dtype=dtype, target=MEMORY_BOUND)

    def norm(width: int) -> Queued:
        shapes = [(elements // width, width)] * 2 + [(width,)] * 2
        return streaming("residual + layer norm", residual_norm, *shapes, passes=3, target=MEMORY_BOUND)

    return [
        *map(softmax, [side // 32, side // 4, side * 2]),
        softmax(side, "bfloat16"),
        *map(norm, [side * 3 // 16, side, side * 2]),
    ]


def masks(elements: int, side: int) -> list[Queued]:
    shape = (elements // side, side)

    def inputs(count: int, random: np.random.Generator) -> list[np.ndarray]:
        """A half-true mask and `count` arrays of values."""
        signs, *values = noise(*[shape] * (count + 1))(random)
        return [signs > 0, *values]

    return [
        Queued(
            f"{name} {shape[0]}x{side} float32",
            partial(inputs, count),
            form,
            target=Target(2.0, peers=("torch",)),
            engines=("lazyt", "torch"),
            tolerance=0,
        )
        for name, count, form in [
            ("masked_select", 1, lambda torch, mask, x: torch.masked_select(x, mask)),
            ("masked_scatter_", 2, lambda torch, mask, x, source: x.masked_scatter_(mask, source)),
        ]
    ]


def products(side: int) -> list[Queued]:
    def matmul(kind: str, ratio: float | None = None, **options: Any) -> Queued:
        return Queued(
            f"matmul {side}x{side}x{side} {kind}",
            noise((side, side), (side, side)),
            lambda torch, a, b: a @ b,
            target=Target(ratio, peers=("torch",)),
            engines=("lazyt", "torch"),  # torch.compile calls cuBLAS too
            **options,
        )

    return [
        matmul("bfloat16", 0.6, dtype="bfloat16", tolerance=ROUGH),
        matmul("TF32", matmul_precision="high", tolerance=ROUGH),
        matmul("float32"),
        matmul("float64", dtype="float64"),
    ]


def layers(side: int) -> list[Queued]:
    def convolution(torch: ModuleType, x: Any, weight: Any) -> Any:
        return torch.nn.functional.conv2d(x, weight, padding=1).relu()

    def attention(torch: ModuleType, query: Any, key: Any, value: Any) -> Any:
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)

    channels, heads = side // 16, (side // 32, 1, side // 4, 64)
    image = (side // 32, channels, 14, 14)
    layer = partial(Queued, engines=("lazyt", "torch"), tolerance=ROUGH)  # cuDNN rounds to TF32 by default
    return [
        layer(
            f"3x3 conv + relu {shown(image)} float32", noise(image, (channels, channels, 3, 3)), convolution
        ),
        layer(f"causal attention {shown(heads)} float32", noise(heads, heads, heads), attention),
    ]


def folds(elements: int, side: int) -> list[Queued]:
    shape = (elements // side, side)
    return [
        streaming("matrix-vector", lambda torch, a, x: a @ x, shape, (side,), passes=1),
        streaming("full sum", lambda torch, x: x.sum(), shape, passes=1, tolerance=LONG_SUM),
        streaming("column sum", lambda torch, x: x.sum(0), shape, passes=1),
        streaming("cumsum of rows", lambda torch, x: x.cumsum(1), shape, passes=2),
        streaming("cumsum", lambda torch, x: x.cumsum(0), (elements,), passes=2, tolerance=LONG_SUM),
    ]
