"""How a step's results are stored: all of them, or none if a data check behind a gradient fails."""

from __future__ import annotations

import operator
from functools import reduce
from typing import TYPE_CHECKING, Any

from lazyt._core import evaluation, primitives, turns, writes
from lazyt._core.checks import Check, outstanding
from lazyt._core.promotion import POINT
from lazyt._core.recording import is_outside_memory, new_tensor, read
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt._ops.complexes import view_as_real
from lazyt._ops.creation import zeros_like
from lazyt.ir import dtypes, ops
from lazyt.ir.graph import Access, Node, literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor


def working(tensor: Tensor) -> Tensor:
    """The present value, as real numbers of at least float32. Later writes leave it alone."""
    tensor = _real(tensor)
    return primitives.copy(tensor, dtype=dtypes.widened(tensor.dtype))


def _real(tensor: Tensor) -> Tensor:
    return view_as_real(tensor) if tensor.is_complex() else tensor


class Writer:
    """Serves one step on one device.

    An ordinary write guards its own value. Then nothing would read the stored moments, and each would get a
    kernel to itself. So the guard is made here, and the rest of the formula reads the guarded value.
    """

    def __init__(self, name: str, gradients: list[Tensor]) -> None:
        self._name = name
        checks = evaluation.checks_behind(map(read, gradients))
        # A failed write of this turn counts too: momentum would follow the zeros that it leaves.
        spoiling = [check for check in checks if turns.is_of_this_turn(check.serial) or not check.raises_once]
        flags = dict.fromkeys(check.facts[0] for check in spoiling)
        failures = [new_tensor(Storage(flag), Access(POINT, dtypes.bool)) for flag in flags]
        self._failed: Tensor | None = reduce(operator.or_, failures) if failures else None
        # All writes share one report of each check. A GPU's stay unread, and many would force a wait.
        reports: dict[Node, Check] = {check.facts[0]: check.once() for check in checks}
        self._reports = frozenset(reports.values())

    def store(self, destination: Tensor, value: Tensor) -> Tensor:
        """Returns what was stored, before it is rounded to the destination's dtype."""
        if self._failed is not None:
            value = primitives.elementwise(ops.WHERE, self._failed, working(destination), value)
        if not self._reports or is_outside_memory(destination):
            writes.assign(self._name, _real(destination), value)
            return value
        earlier = outstanding(read(destination).checks)
        writes.check_destination(self._name, destination)
        writes.write(self._name, _real(destination), value, keeps_old=False)
        read(destination).checks = earlier | self._reports
        return value


class State:
    """A parameter's state, as a formula sees it."""

    def __init__(self, parameter: Tensor, states: dict[Tensor, Any], writer: Writer) -> None:
        self._parameter, self._states, self._writer = parameter, states, writer

    def __contains__(self, key: str) -> bool:
        return isinstance(self._states.get(self._parameter, {}).get(key), TensorBase)

    def __getitem__(self, key: str) -> Tensor:
        return working(self._states[self._parameter][key])

    def store(self, key: str, value: Tensor) -> Tensor:
        """Go on with the result in place of `value`, and the update stays one kernel."""
        held = self._states[self._parameter]
        if key not in self:
            held[key] = zeros_like(self._parameter)
        return self._writer.store(held[key], value)

    def count(self) -> Tensor:
        """Count this step, and return its number as a float64."""
        return primitives.cast(self.store("step", self["step"] + literal(1)), dtypes.float64)
