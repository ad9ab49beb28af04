"""Mask compaction and expansion with a random, half-true mask."""

import math
import warnings
from functools import partial

import numpy as np

from benchmarks.engines import LAZYT, Engine
from benchmarks.workload import Program, Target

SCATTER_SHAPES = [(32,), (32, 32), (2, 16, 32), (2, 16, 32, 32), (4, 2, 16, 32, 32)]
SELECT_SHAPE = (2000, 2000)

warnings.filterwarnings("ignore", "masked_scatter_ received a mask with dtype")


class Masked(Program):
    def arrays(self, engine: Engine) -> list[np.ndarray]:
        mask, *values = super().arrays(engine)
        return [mask if engine.name in LAZYT else mask.astype(bool), *values]  # PyTorch refuses uint8 masks


def inputs(
    shape: tuple[int, ...], dtype: str, mask_dtype: str, count: int, random: np.random.Generator
) -> list[np.ndarray]:
    """A mask and `count` arrays of values."""
    mask = random.integers(2, size=shape).astype(mask_dtype)
    return [mask, *(random.uniform(-1000, 1000, shape).astype(dtype) for _ in range(count))]


def target(shape: tuple[int, ...]) -> Target:
    size = math.prod(shape)
    return Target(5.0 if size >= 131_072 else 3.0 if size >= 32_768 else None, peers=("torch",))


WORKLOADS = [
    Masked(
        f"masked_scatter_ {'x'.join(map(str, shape))} {dtype} {mask_dtype}",
        partial(inputs, shape, dtype, mask_dtype, 2),
        lambda torch, mask, x, source: x.masked_scatter_(mask, source),
        target=target(shape),
        engines=(*LAZYT, "torch"),
    )
    for shape in SCATTER_SHAPES
    for dtype in ("int32", "float32", "float64")
    for mask_dtype in ("bool", "uint8")
] + [
    Program(
        f"masked_select 2000x2000 {layout}",
        partial(inputs, SELECT_SHAPE, "float32", "bool", 1),
        form,
        target=target(SELECT_SHAPE),
        engines=(*LAZYT, "torch"),
    )
    for layout, form in [
        ("contiguous", lambda torch, mask, x: torch.masked_select(x, mask)),
        ("transposed", lambda torch, mask, x: torch.masked_select(x.t(), mask.t())),
    ]
]
