"""One sample of one operator, as PyTorch takes it."""

from dataclasses import dataclass, field
from typing import Any

import torch

from conformance.comparison import Tolerance
from conformance.functions import Function


@dataclass(frozen=True)
class Call:
    name: str
    function: Function
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    tolerance: Tolerance = field(default_factory=Tolerance)

    def __str__(self) -> str:
        keywords = [f"{key}={_describe(value)}" for key, value in self.kwargs.items()]
        return f"{self.name}({', '.join([*map(_describe, self.args), *keywords])})"


def _describe(value: object) -> str:
    if isinstance(value, list | tuple):
        items = ", ".join(map(_describe, value))
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if not isinstance(value, torch.Tensor) or value.layout is not torch.strided:
        return " ".join(repr(value).split())
    text = f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    if not value.is_contiguous() or value.storage_offset():
        text += f" at {value.storage_offset()} by {value.stride()}"
    return text
