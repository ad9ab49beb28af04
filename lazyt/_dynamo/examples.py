"""What PyTorch expects of a node's result. It recorded an example, a tensor without data, for each node."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import optimization_hint
from torch.utils._pytree import tree_leaves

from lazyt._core import primitives
from lazyt._tensor import Tensor
from lazyt.ir import dtypes, layout
from lazyt.ir.dtypes import DType
from lazyt.ir.layout import Layout

DTYPES: dict[Any, DType] = {getattr(torch, dtype.name): dtype for dtype in dtypes.ALL}
_UNKNOWN_SIZE = 64  # stands for a size that depends on data, where only the order of strides matters


def example(node: Node) -> Any:
    return node.meta.get("val")


def is_tensor(node: Node) -> bool:
    return isinstance(example(node), torch.Tensor)


def tensors_of(node: Node) -> list[Any]:
    """The examples of its results that are tensors."""
    if is_tensor(node):
        return [example(node)]
    return [each for each in tree_leaves(example(node)) if isinstance(each, torch.Tensor)]


class Placement:
    """The order in memory that PyTorch gives to a result, for any sizes."""

    def __init__(self, tensor: Any) -> None:
        sizes, strides = (
            tuple([optimization_hint(each, _UNKNOWN_SIZE) for each in numbers])
            for numbers in (tensor.shape, tensor.stride())
        )
        self._example = Layout(sizes, strides)
        self._order = sorted(range(len(sizes)), key=lambda d: (-strides[d], sizes[d] == 1))
        self.is_exact = self._example.is_dense() and not optimization_hint(tensor.storage_offset(), 1)

    def layout(self, shape: tuple[int, ...]) -> Layout:
        if shape == self._example.shape and self.is_exact:
            return self._example  # with the strides of dimensions of size 1, which no order tells
        return layout.dense(shape, self._order)

    def stored(self, tensor: Tensor) -> Tensor:
        """The same values, in a storage that holds them in this order and nothing else."""
        return primitives.copy(tensor, self.layout(tensor._access.layout.shape))
