"""Errors that depend on data. A check is a few 0-dim values that are computed beside the result.

On a GPU nothing waits for those values. A check that would have raised there is owed, until the next wait.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from lazyt._core.sites import line_of, user_site
from lazyt.backends.counters import counters
from lazyt.backends.devices import backends
from lazyt.ir import dtypes, ops
from lazyt.ir.device import Device
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import Access, Node, literal, next_serial, spec
from lazyt.ir.layout import Layout

MAX_CHECKS = 256  # behind one value, or owed
MAX_FAILURES = 16  # kept for later reads, once there are more checks than that


class Check:
    """`facts[0]` says whether the check failed, and the other facts are the details for `error`."""

    def __init__(self, facts: list[Node], dtypes: list[DType], error: Callable[..., Exception]) -> None:
        self.facts, self._dtypes, self._error = facts, dtypes, error
        self.device = facts[0].device
        self._site = user_site()
        self.serial = next_serial()
        self.is_cleared = False  # it passed, or it was to raise once and has
        self.has_failed = False  # as far as the host knows
        self.raises_once = False

    def __lt__(self, other: Check) -> bool:
        return self.serial < other.serial

    def once(self) -> Check:
        """This check as a write leaves it behind: the old values are still good, so it raises one time."""
        if self.raises_once:
            return self
        twin = self.about(self.facts)
        twin.raises_once = True
        return twin

    def about(self, facts: list[Node]) -> Check:
        """The same check on other facts, such as those of a replay."""
        twin = copy.copy(self)
        twin.facts = facts
        return twin

    def settle(self) -> None:
        """Look at the facts, which have been computed."""
        if self.is_cleared or self.has_failed:
            return
        if backends[self.device].read(self.facts[0].data, 1) == b"\0":
            self.is_cleared, self.facts = True, []
        else:
            self.has_failed = True

    def _read(self, fact: int) -> object:
        dtype = self._dtypes[fact]
        return np.frombuffer(
            backends[self.device].read(self.facts[fact].data, dtype.itemsize), dtype.name
        ).item()

    def exception(self) -> Exception:
        return self._exception([self._read(fact) for fact in range(1, len(self.facts))])

    def _exception(self, details: list[Any]) -> Exception:
        error = self._error(*details)
        line = line_of(self._site)
        error.args = (f"{error} (called at {line.path}:{line.number})",)
        return error


class Merged(Check):
    """Stands for several checks on one device, with only the facts of the first that fails.

    A replay on a GPU then leaves one flag to be read, however many checks it has.
    """

    def __init__(self, checks: Iterable[Check]) -> None:
        self._members = list({check.facts[0]: check for check in sorted(checks)}.values())
        device = self._members[0].device
        # Each member's facts, after its own number. Those of one position and dtype share a place.
        chosen: dict[tuple[int, DType], Node] = {}
        for number, check in reversed(list(enumerate(self._members))):
            name = Node(spec(ops.LITERAL, dtypes.int64, (), (), literal(number)), device=device)
            for place, fact in zip(_places(check), [check.facts[0], name, *check.facts[1:]], strict=True):
                reads = tuple([Access(Layout((), ()), each) for each in (dtypes.bool, place[1], place[1])])
                choice = spec(ops.WHERE, place[1], (), reads)
                chosen[place] = Node(choice, (check.facts[0], fact, chosen.get(place, fact)))
        self._places = list(chosen)
        super().__init__(list(chosen.values()), [dtype for _, dtype in chosen], LazytError)

    def _exception(self, details: list[Any]) -> Exception:
        member: Check = self._members[details[0]]
        found = dict(zip(self._places[1:], details, strict=True))
        return member._exception([found[place] for place in _places(member)[2:]])


def _places(check: Check) -> list[tuple[int, DType]]:
    return list(enumerate([dtypes.bool, dtypes.int64, *check._dtypes[1:]]))


def outstanding(checks: Iterable[Check]) -> frozenset[Check]:
    return frozenset([check for check in checks if not check.is_cleared])


_owed: set[Check] = set()


def raise_first(checks: Iterable[Check]) -> None:
    """Raise the first known failure among computed checks, in program order. Without one, they are owed."""
    checks = outstanding(checks)
    failures = sorted([check for check in checks if check.has_failed])
    if failures:
        _owed.difference_update(failures)
        # Several writes behind this read may stem from the one failure, and all of them are now reported.
        for check in failures:
            if check.raises_once and check.serial == failures[0].serial:
                check.is_cleared = True
        raise failures[0].exception()
    _owed.update(checks)
    if len(_owed) > MAX_CHECKS:
        failures = wait_for_checks(sorted(_owed))
        _owed.intersection_update(failures[:MAX_FAILURES])


def wait_for_checks(checks: list[Check]) -> list[Check]:
    """Those that failed, among computed checks. This waits for a GPU, so it is only for when they pile up."""
    counters.host_syncs += any(backends[check.device].is_asynchronous for check in checks)
    for check in checks:
        check.settle()
    return [check for check in checks if not check.is_cleared]


def collect(device: Device) -> None:
    """Raise the first error that is owed by a device that has finished its work."""
    due = [check for check in _owed if check.device is device]
    for check in due:
        check.settle()
    _owed.difference_update(due)
    raise_first(due)
