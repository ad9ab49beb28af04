"""Sends the same cotangents back through both libraries' results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

import lazyt
from conformance.calls import Call
from conformance.comparison import Comparison, Mismatch
from conformance.operands import Operands

SEED = 0


def with_leaves(call: Call) -> Call:
    """The call with no history between its tensors, since lazyt's get none."""
    leaves: dict[int, torch.Tensor] = {}

    def cut(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(cut, value))
        if isinstance(value, torch.Tensor) and value.grad_fn is not None:
            return leaves.setdefault(id(value), value.detach().requires_grad_())
        return value

    return replace(call, args=cut(call.args), kwargs={key: cut(value) for key, value in call.kwargs.items()})


@dataclass(frozen=True)
class Backward:
    """PyTorch's backward pass. Results are numbered as in `_tensors`, and inputs as in `Operands`."""

    cotangents: dict[int, torch.Tensor]
    gradients: dict[int, torch.Tensor | None]

    @staticmethod
    def through(result: Any, operands: Operands) -> "Backward":
        outputs = {number: each for number, each in enumerate(_tensors(result)) if each.requires_grad}
        inputs = {number: x for number, (x, _) in enumerate(operands.tensors.values()) if x.requires_grad}
        if not (outputs and inputs):
            raise RuntimeError("no result requires a gradient")
        generator = torch.Generator().manual_seed(SEED)
        cotangents = {n: torch.randn(y.shape, dtype=y.dtype, generator=generator) for n, y in outputs.items()}
        found = torch.autograd.grad(
            [*outputs.values()], [*inputs.values()], [*cotangents.values()], allow_unused=True
        )
        return Backward(cotangents, dict(zip(inputs, found, strict=True)))

    def mismatches(self, result: Any, comparison: Comparison) -> Iterator[Mismatch]:
        """Repeats the pass in lazyt. A gradient of None is one of zeros."""
        results, pairs = list(_tensors(result)), list(comparison.operands.tensors.values())
        for number in self.cotangents:
            if not results[number].requires_grad:
                yield Mismatch(f"result {number}", "history", "it requires no gradient")
                return
        found = lazyt.autograd.grad(
            [results[number] for number in self.cotangents],
            [pairs[number][1] for number in self.gradients],
            Operands(comparison.operands.device).convert([*self.cotangents.values()]),
            retain_graph=True,
            materialize_grads=True,
        )
        for (number, theirs), ours in zip(self.gradients.items(), found, strict=True):
            expected = torch.zeros_like(pairs[number][0]) if theirs is None else theirs.to_dense()
            yield from replace(comparison, layouts=False).of_results(ours, expected, f"gradient {number}")


def _tensors(result: Any) -> Iterator[Any]:
    if isinstance(result, list | tuple):
        for item in result:
            yield from _tensors(item)
    elif isinstance(result, torch.Tensor | lazyt.Tensor):
        yield result
