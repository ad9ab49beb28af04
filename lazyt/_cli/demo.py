"""`lazyt demo`: a small classifier, from its graph to its checked result."""

from __future__ import annotations

import textwrap
import time
from typing import Any

import numpy as np

import lazyt
from lazyt._inspect.units import counted
from lazyt.backends.cache.settings import size_text

TOLERANCE = 1e-5


def classify(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    """RMS norm, a dense layer with tanh, and softmax. `xp` is lazyt or NumPy."""
    normal = x / xp.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-6)
    scores = xp.tanh(normal @ weight + bias)
    odds = xp.exp(scores - xp.amax(scores, axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def _section(title: str, text: str) -> None:
    print(f"{title}\n{textwrap.indent(text.rstrip(), '    ')}\n")


def _realize(result: lazyt.Tensor) -> str:
    lazyt.reset_stats()
    start = time.perf_counter()
    result.realize()
    milliseconds, stats = 1e3 * (time.perf_counter() - start), lazyt.stats()
    return (
        f"{milliseconds:.1f} ms: {stats.kernels_launched} kernels launched, "
        f"{stats.kernels_compiled} compiled, {stats.disk_hits} loaded from disk; "
        f"plans built: {stats.plans_built}"
    )


def run() -> int:
    """Follow a small computation from graph to machine code."""
    random = np.random.default_rng(0)
    x, weight, bias = (
        random.standard_normal(shape, np.float32) for shape in ((512, 256), (256, 100), (100,))
    )
    weight /= 16

    result = classify(lazyt, *map(lazyt.tensor, (x, weight, bias)))
    _section("1. RMS norm, a dense layer and softmax build a graph. Nothing has run.", lazyt.dump(result))
    _section("2. The graph fuses into kernels.", lazyt.dump(result, stage="kernels"))
    _section("3. realize() compiles and runs them.", _realize(result))

    error = np.abs(result.numpy() / classify(np, x.astype(np.float64), weight, bias) - 1).max()
    verdict = "matches" if error < TOLERANCE else "DOES NOT MATCH"
    _section(f"4. The result {verdict} NumPy.", f"largest relative error: {error:.1e}")

    other = classify(lazyt, *map(lazyt.tensor, (x[:300, :200], weight[:200, :70], bias[:70])))
    _section("5. Other sizes need no new plan or kernel.", _realize(other))
    cache = lazyt.cache.info()
    kept = f"{counted(cache.kernels, 'kernel')}, {size_text(cache.bytes)}, in {cache.folder}"
    _section("6. The cache serves the next process.", cache.problem or f"{kept}; see `lazyt cache list`")
    return 0 if error < TOLERANCE else 1
