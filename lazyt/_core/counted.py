"""Tensors with a size that depends on data, such as `x[mask]`.

One is a padded tensor of the greatest possible size, and a count that is itself pending work. Maps and
reductions work on those two. Whatever asks for the layout makes it read the count and turn into an ordinary
tensor, so an operation that knows nothing of counts is still right.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from lazyt._core import evaluation, recording, tape, tensor_base
from lazyt._core.realize import realize
from lazyt._core.steps import Step
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt.ir import layout
from lazyt.ir.device import Device
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.graph import Access

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

MAX_PADDING = 4  # a result whose buffer is this many times too large moves to a smaller one
MAX_BROADCAST_BOUND = 1 << 26  # elements. Past this, reading the count is the cheaper risk.


class Bounded(NamedTuple):
    """The first `length` entries of the dense `padded` along `axis`. The others hold arbitrary values."""

    padded: Tensor
    axis: int
    length: Tensor  # 0-dim int64
    source: object  # equal for lengths that are known to be equal

    def tensor(self) -> Tensor:
        result: Tensor = object.__new__(tensor_base.counted_type)
        result._base = cast(Any, self)
        return result


class Counted(TensorBase):
    """A tensor whose count has not been read. Until then its `_base` is its `Bounded`."""

    __slots__ = ()

    @property
    def _parts(self) -> tuple[TensorBase, ...]:
        parts = cast("Bounded | None", self._base)  # another thread may just have read the count
        return (parts.padded, parts.length) if parts else (self,)

    @property
    def _access(self) -> Access:  # type: ignore[override]
        return _resolve(self)._access

    @property
    def _storage(self) -> Storage:  # type: ignore[override]
        return _resolve(self)._storage

    @property
    def _step(self) -> Step | None:  # type: ignore[override]
        return _resolve(self)._step

    @property
    def dtype(self) -> DType:
        return self._parts[0].dtype

    @property
    def device(self) -> Device:
        return self._parts[0].device

    @property
    def ndim(self) -> int:
        return self._parts[0].ndim

    @property
    def is_realized(self) -> bool:
        return all(part.is_realized for part in self._parts)


def _is_being_traced(parts: Bounded) -> bool:
    trace = recording.thread.trace
    return trace is not None and trace.is_own(parts.padded._storage)


def bounded(operand: object) -> Bounded | None:
    """The parts of a tensor whose count is still pending, and None for anything else."""
    if not isinstance(operand, Counted) or not (parts := cast("Bounded | None", operand._base)):
        return None
    if recording.is_tracing() and not _is_being_traced(parts):
        _resolve(operand)  # a replay must find a captured tensor in its final storage
        return None
    return parts


def _resolve(tensor: Counted) -> TensorBase:
    with evaluation.lock:
        parts = tensor._base
        if isinstance(parts, Bounded):
            with recording.untraced(not _is_being_traced(parts)), tape.Recording(True):
                exact = _trimmed(parts)
            plain: TensorBase = tensor
            plain.__class__ = tensor_base.tensor_type
            plain._storage, plain._access, plain._base, plain._step = (
                exact._storage,
                exact._access,
                None,
                exact._step,
            )
    return tensor


def _trimmed(parts: Bounded) -> Tensor:
    padded, axis, length, _ = parts
    if recording.is_tracing():
        raise LazytError(
            "jit: this operation needs the size of a mask's selection, which a trace cannot read. Under jit "
            "a selection can be returned, reduced, or combined elementwise with others by the same mask."
        )
    realize(padded, length)  # as one plan, which can share their work
    whole, count = padded._access.layout, length.item()
    used = padded.narrow(axis, 0, count)
    target = layout.dense(used._access.layout.shape, whole.memory_order())
    if used._access.layout == target and count * MAX_PADDING > whole.shape[axis]:
        return used
    from lazyt._core.primitives import copy  # which imports this module

    return copy(used, target).realize()


def lift(function: Callable[..., Tensor], *operands: Any) -> Tensor:
    """Call an elementwise `function` on the padded tensors, if their counts agree and the rest broadcast.

    `function` must add no data check, since it sees the padding.
    """
    found = [bounded(operand) for operand in operands]
    first = next(filter(None, found), None)
    pairs = list(zip(operands, found, strict=True))
    if first is not None:
        from_end = first.axis - first.padded.ndim
        if all(_fits(operand, parts, first.source, from_end) for operand, parts in pairs):
            padded = [parts.padded if parts else each for each, parts in pairs]
            if tape.is_recording(*[each for each, parts in pairs if not parts]):
                padded = [
                    each if parts else _shielded(each, padded, first)
                    for each, parts in zip(padded, found, strict=True)
                ]
            result = _padded_result(function, padded, first)
            if result is not None:
                unchanged = (each for each, parts in pairs if parts and parts.padded is result)
                return next(unchanged, first._replace(padded=result, axis=result.ndim + from_end).tensor())
    return function(*[_resolve(operand) if isinstance(operand, Counted) else operand for operand in operands])


def _shielded(operand: Any, operands: list[Any], first: Bounded) -> Any:
    """`operand` along the count, such that it gets no gradient from the padding, where that may be NaN."""
    if not tape.is_recording(operand):
        return operand
    from lazyt._core import primitives  # which imports this module

    padded, axis, length, _ = first
    positions = primitives.iota(padded.shape[axis], padded.device).view(-1, *[1] * (padded.ndim - axis - 1))
    if not operand.ndim:  # with a dimension it would weigh more in promotion
        operand = primitives.cast(operand, primitives.result_type(*operands))
    return operand.where(positions < length, operand.detach())


def _padded_result(function: Callable[..., Tensor], operands: list[Any], first: Bounded) -> Tensor | None:
    """None if the true sizes should decide: an error must name them, and a bound must not be blown up."""
    if recording.is_tracing():
        return function(*operands)
    try:
        shapes = [tuple(getattr(operand, "shape", ())) for operand in operands]
        size = prod(layout.broadcast_shapes("", *shapes))
        return None if size > max(MAX_BROADCAST_BOUND, first.padded.numel()) else function(*operands)
    except ShapeError:
        return None


def _fits(operand: Any, parts: Bounded | None, source: object, from_end: int) -> bool:
    if parts is not None:
        return parts.source == source and parts.axis - parts.padded.ndim == from_end
    shape = getattr(operand, "shape", ())
    return len(shape) < -from_end or shape[from_end] == 1
