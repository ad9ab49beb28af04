"""PyTorch's own decompositions, for the operators that lazyt does not take whole."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.fx import GraphModule

from lazyt._dynamo.places import OUTER
from lazyt._dynamo.table import lowering


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    return {
        op: function
        for op, function in decomposition_table.items()
        if isinstance(op, OpOverload) and op.namespace == "aten" and op not in OUTER and lowering(op) is None
    }


def decompose_before_autograd(module: GraphModule) -> None:
    """The gradient of `grid_sample` has no decomposition, so autograd must see its parts."""
    for node in module.graph.find_nodes(op="call_function", target=torch.nn.functional.grid_sample):
        result = node.meta.get("example_value")
        if result is not None and result.requires_grad and result.ndim == 4:
            node.target = _grid_sample
            module.recompile()


def _grid_sample(
    input: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Any:
    modes = (
        ("bilinear", "nearest", "bicubic").index(mode),
        ("zeros", "border", "reflection").index(padding_mode),
    )
    return decomposition_table[torch.ops.aten.grid_sampler_2d.default](
        input, grid, *modes, bool(align_corners)
    )
