"""Recognises the deliberate differences of docs/semantics.md, each by its subject in that page's table.

A difference is never a pass. Each test is narrow all the same, so that no fault can hide behind one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

import lazyt
from conformance.calls import Call
from conformance.comparison import Mismatch
from conformance.gradients import Backward
from conformance.operands import to_torch

RANDOM = "Random numbers"
CONJ = "`conj`"
OUT_OF_RANGE = "Comparing integers with a scalar or 0-dim tensor outside their range"
OVERLAP = "Overlap"
TIES = "Positions of equal elements"
SUMS = "The order of a convolution's sums"
STRIDED_SCATTER = "The gradient of `as_strided_scatter`'s input"

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
CONJUGATIONS = ("conj", "H", "mH")
SELECTIONS = {"topk": 2, "kthvalue": 2, "mode": 1}  # where `dim` is among the arguments


def behind_mismatch(call: Call, mismatch: Mismatch, is_random: bool, ours: Any) -> str | None:
    """`is_random` says that PyTorch drew random numbers, as it does for attention with dropout."""
    if not mismatch.place.startswith("result"):
        return None
    if mismatch.aspect == "values" and is_random:
        return RANDOM
    if mismatch.aspect == "values" and call.name in COMPARISONS and _is_out_of_range(*call.args):
        return OUT_OF_RANGE
    if mismatch.aspect in ("aliasing", "strides") and call.name in CONJUGATIONS and call.args[0].is_complex():
        return CONJ
    if mismatch.aspect == "values" and mismatch.place == "result[1]" and call.name in SELECTIONS:
        return TIES if _locates_values(call, *map(to_torch, ours)) else None
    if mismatch.aspect == "values" and call.name.startswith("nn.functional.conv"):
        return SUMS if _is_rounding(call, to_torch(ours)) else None
    return None


def behind_error(call: Call, error: Exception) -> str | None:
    if isinstance(error, lazyt.OverlapError) and _may_overlap(call):
        return OVERLAP
    return None


def corrected(call: Call, backward: Backward) -> tuple[str, Backward] | None:
    """Where PyTorch's gradient contradicts its own finite differences, the subject and the true one."""
    if call.name != "as_strided_scatter":
        return None
    cleared = call.function(
        backward.cotangents[0], torch.zeros_like(call.args[1]), *call.args[2:], **call.kwargs
    )
    return STRIDED_SCATTER, replace(backward, gradients=backward.gradients | {0: cleared})


def _locates_values(call: Call, values: torch.Tensor, indices: torch.Tensor) -> bool:
    """Whether the indices are distinct, and the input has the values there."""
    input, dim = call.args[0], call.kwargs.get("dim", (*call.args[SELECTIONS[call.name] :], -1)[0])
    if indices.ndim < input.ndim:
        values, indices = values.unsqueeze(dim), indices.unsqueeze(dim)
    if not ((indices >= 0) & (indices < input.shape[dim])).all():
        return False
    return torch.equal(input.gather(dim, indices), values) and bool(indices.sort(dim)[0].diff(dim=dim).all())


def _is_rounding(call: Call, ours: torch.Tensor) -> bool:
    """Whether each float32 sum is exact to within two epsilons of the total size of its terms."""

    def result(change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
        return call.function(
            *[change(x.double()) if torch.is_tensor(x) else x for x in call.args], **call.kwargs
        )

    bound = 2 * torch.finfo(torch.float32).eps * result(torch.abs)
    return ours.dtype is torch.float32 and bool(((ours - result(torch.clone)).abs() <= bound).all())


def _is_out_of_range(left: torch.Tensor, right: torch.Tensor | complex) -> bool:
    dtype = torch.result_type(left, right)
    if dtype.is_floating_point or dtype.is_complex or dtype is torch.bool:
        return False
    limits = torch.iinfo(dtype)
    scalars = [int(each) for each in map(torch.as_tensor, (left, right)) if each.ndim == 0]
    return any(not limits.min <= scalar <= limits.max for scalar in scalars)


def _may_overlap(call: Call) -> bool:
    """Whether the sample itself brings an overlap, and not some step inside lazyt's operator."""
    tensors = [each for each in (*call.args, *call.kwargs.values()) if isinstance(each, torch.Tensor)]
    storages = {id(each.untyped_storage()) for each in tensors}
    return len(storages) < len(tensors) or any(0 in each.stride() for each in tensors)
