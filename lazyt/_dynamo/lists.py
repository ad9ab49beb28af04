"""Adapters for the `_foreach` operators of optimisers, each of which applies one operation along lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import lazyt
from lazyt._tensor import Tensor

_BY_NAME = (
    "abs acos add asin atan ceil clamp_max clamp_min cos cosh div erf erfc exp expm1 floor frac lerp lgamma "
    "log log10 log1p log2 max mul neg pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan tanh "
    "trunc"
)
_OPERATIONS: dict[str, Callable[..., Any]] = {name: getattr(lazyt, name) for name in _BY_NAME.split()} | {
    "addcdiv": lambda x, a, b, factor: x + factor * a / b,
    "addcmul": lambda x, a, b, factor: x + factor * a * b,
    "copy": lambda x, source: source.expand(x.shape),
    "maximum": lazyt.clamp_min,
    "minimum": lazyt.clamp_max,
    "norm": lambda x, order, dtype: lazyt.linalg.vector_norm(x, order, dtype=dtype),
    "zero": lazyt.zeros_like,
}


def _along_lists(operation: Callable[..., Any]) -> Callable[..., list[Tensor]]:
    def apply(*arguments: Any, **keywords: Any) -> list[Tensor]:
        # One vector may stand for a list of numbers. Any other single argument serves all.
        lists = [list(each) if isinstance(each, Tensor) and each.ndim else each for each in arguments]
        count = max(len(each) for each in lists if isinstance(each, list))
        rows = zip(*[each if isinstance(each, list) else [each] * count for each in lists], strict=True)
        return [operation(*row, **keywords) for row in rows]

    return apply


ADAPTERS = {f"_foreach_{name}": _along_lists(operation) for name, operation in _OPERATIONS.items()}
