"""PyTorch's own decompositions, for the operators that lazyt does not take whole."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from torch._decomp import decomposition_table
from torch._ops import OpOverload

from lazyt._dynamo.places import OUTER
from lazyt._dynamo.table import lowering


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    return {
        op: function
        for op, function in decomposition_table.items()
        if isinstance(op, OpOverload) and op.namespace == "aten" and op not in OUTER and lowering(op) is None
    }
