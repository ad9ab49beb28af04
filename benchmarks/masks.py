"""Mask compaction and expansion with a random, half-true mask."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from benchmarks.engines import LAZYT, Engine
from benchmarks.workload import Function, Inputs, Program, Results, Target

RATIOS = {131_072: 8.0, 32_768: 5.0, 1024: 0.5, 0: 0.25}  # from each number of elements on
LARGE = [(2, 16, 32, 32), (4, 2, 16, 32, 32)]
SCATTERS = [
    *[(shape, "float32", "bool") for shape in [(32,), (32, 32), *LARGE]],
    *[(shape, *dtypes) for shape in LARGE for dtypes in [("float64", "bool"), ("int32", "uint8")]],
]
SIDES = [(128, 256), (256, 512), (2000, 2000)]
CHANGING_MASKS = 32

warnings.filterwarnings("ignore", "masked_scatter_ received a mask with dtype")


class Masked(Program):
    def least_work(self, results: Results) -> None:
        """Most of these fit in a cache, and half of a source is never read."""

    def arrays(self, engine: Engine) -> list[np.ndarray]:
        mask, *values = super().arrays(engine)
        return [mask if engine.name in LAZYT else mask.astype(bool), *values]  # PyTorch refuses uint8 masks


class Changing(Masked):
    """Each call takes another mask. A branch predictor can learn a single one of 32,768 elements."""

    def bind(self, engine: Engine) -> Callable[[], Any]:
        function = engine.build(partial(self.torch_form, engine.module))
        mask, *values = self.arrays(engine)
        random, tensors = np.random.default_rng(1), list(map(engine.tensor, values))
        masks = cycle([engine.tensor(random.permuted(mask)) for _ in range(CHANGING_MASKS)])
        return lambda: function(next(masks), *tensors)


def inputs(
    shape: tuple[int, ...], dtype: str, mask_dtype: str, count: int, random: np.random.Generator
) -> list[np.ndarray]:
    """A mask and `count` arrays of values."""
    mask = random.integers(2, size=shape).astype(mask_dtype)
    return [mask, *(random.uniform(-1000, 1000, shape).astype(dtype) for _ in range(count))]


def target(shape: tuple[int, ...]) -> Target:
    return Target(next(ratio for size, ratio in RATIOS.items() if math.prod(shape) >= size), ("torch",))


def masked(
    name: str, shape: tuple[int, ...], arrays: Inputs, form: Function, kind: type[Masked] = Masked
) -> Masked:
    return kind(
        name.format("x".join(map(str, shape))), arrays, form, target=target(shape), engines=(*LAZYT, "torch")
    )


def scatter(torch: Any, mask: Any, x: Any, source: Any) -> Any:
    return x.masked_scatter_(mask, source)


def scatter_transposed(torch: Any, mask: Any, x: Any, source: Any) -> Any:
    return x.t().masked_scatter_(mask.t(), source)


FORMS = [
    ("masked_scatter_ {} transposed", 2, scatter_transposed),
    ("masked_select {}", 1, lambda torch, mask, x: torch.masked_select(x, mask)),
    ("masked_select {} transposed", 1, lambda torch, mask, x: torch.masked_select(x.t(), mask.t())),
]
WORKLOADS = [
    masked(f"masked_scatter_ {{}} {dtype} {marks}", shape, partial(inputs, shape, dtype, marks, 2), scatter)
    for shape, dtype, marks in SCATTERS
] + [
    masked(name, shape, partial(inputs, shape, "float32", "bool", count), form)
    for name, count, form in FORMS
    for shape in SIDES
]
WORKLOADS += [
    masked(
        f"{name}, changing mask",
        SIDES[0],
        partial(inputs, SIDES[0], "float32", "bool", count),
        form,
        Changing,
    )
    for name, count, form in [("masked_scatter_ {}", 2, scatter), *FORMS]
]
