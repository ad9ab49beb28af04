"""Errors that depend on data. A check is a few 0-dim values that are computed beside the result.

On a GPU nothing waits for those values. A check that would have raised there is owed, until the next wait.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from lazyt._core.sites import line_of, user_site
from lazyt.backends.counters import counters
from lazyt.backends.devices import backends
from lazyt.ir import dtypes, ops
from lazyt.ir.device import CPU, Device
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import LazytError
from lazyt.ir.graph import Access, Node, next_serial, spec
from lazyt.ir.layout import Layout

MAX_CHECKS = 256  # behind one value, or owed
MAX_FAILURES = 16  # kept for later reads, once there are more checks than that

_Place = tuple[int, DType]  # facts of one position and dtype can share a value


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
    """Stands for several checks on one GPU, with only the facts of the first that fails.

    So a replay leaves one flag to be read, and a loop guards each step's writes with the same few flags.
    """

    def __init__(self, checks: Iterable[Check]) -> None:
        members = list({check.facts[0]: check for check in sorted(checks)}.values())
        self._originals: dict[int, Check] = {}  # by serial
        chosen: dict[_Place, Node] = {}
        for check in reversed(members):
            for place, fact in self._adopt(check).items():
                reads = tuple([Access(Layout((), ()), each) for each in (dtypes.bool, place[1], place[1])])
                choice = spec(ops.WHERE, place[1], (), reads)
                chosen[place] = Node(choice, (check.facts[0], fact, chosen.get(place, fact)))
        self._places = list(chosen)
        super().__init__(list(chosen.values()), [dtype for _, dtype in chosen], LazytError)
        self.serial = members[0].serial

    def _adopt(self, check: Check) -> dict[_Place, Node]:
        """A member's facts by place: whether it failed, its serial, and its details."""
        if isinstance(check, Merged):
            self._originals |= check._originals
            return dict(zip(check._places, check.facts, strict=True))
        self._originals[check.serial] = check
        serial = Node(spec(ops.SCALAR, dtypes.int64, ()), (), check.serial, check.device)
        return dict(zip(_places(check), [check.facts[0], serial, *check.facts[1:]], strict=True))

    def _exception(self, details: list[Any]) -> Exception:
        original: Check = self._originals[details[0]]
        found = dict(zip(self._places[1:], details, strict=True))
        return original._exception([found[place] for place in _places(original)[2:]])


def _places(check: Check) -> list[_Place]:
    return list(enumerate([dtypes.bool, dtypes.int64, *check._dtypes[1:]]))


def outstanding(checks: Iterable[Check]) -> frozenset[Check]:
    return frozenset([check for check in checks if not check.is_cleared])


def condensed(checks: Iterable[Check], device: Device) -> frozenset[Check]:
    """The outstanding checks of a value on a GPU, with one in place of the unread ones that spoil it."""
    checks = outstanding(checks)
    unread = [each for each in checks if each.device is device and not (each.raises_once or each.has_failed)]
    return checks.difference(unread) | {Merged(unread)} if len(unread) > 1 else checks


def read_flags(checks: Iterable[Check]) -> list[Check]:
    """Find out which of these computed checks failed, and return those in program order."""
    verdicts: dict[Node, bool] = {}  # twins share a flag
    failures = []
    for check in outstanding(checks):
        flag = check.facts[0]
        if not check.has_failed and flag not in verdicts:
            verdicts[flag] = backends[check.device].read(flag.data, 1) != b"\0"
        if check.has_failed or verdicts[flag]:
            check.has_failed = True
            failures.append(check)
        else:
            check.is_cleared, check.facts = True, []
    return sorted(failures)


def wait_for_checks(checks: Collection[Check]) -> list[Check]:
    """`read_flags`, where that is a wait of its own."""
    counters.host_syncs += any(check.device is not CPU and not check.has_failed for check in checks)
    return read_flags(checks)


class _Debts(threading.local):
    """An error belongs to the thread that asked for the work."""

    def __init__(self) -> None:
        self.by_flag: dict[Node, set[Check]] = {}


_debts = _Debts()


def _owe(checks: Iterable[Check]) -> None:
    for check in checks:
        _debts.by_flag.setdefault(check.facts[0], set()).add(check)


def _take_debts(device: Device | None = None) -> list[Check]:
    owed = _debts.by_flag
    flags = [flag for flag in owed if device is None or flag.device is device]
    return [check for flag in flags for check in owed.pop(flag)]


def raise_first(checks: Iterable[Check]) -> None:
    """Raise the first failure among computed checks, if any is known to have failed. Else they are owed."""
    checks = outstanding(checks)
    if not any(check.has_failed for check in checks):
        _owe(checks)
        if len(_debts.by_flag) > MAX_CHECKS:
            _owe(wait_for_checks(_take_debts())[:MAX_FAILURES])
        return
    failures = wait_for_checks(checks)
    first, error = failures[0], failures[0].exception()
    # Several writes behind this read may stem from the one failure, and all of them are now reported.
    # Merged checks have serials of their own, so on a GPU the message tells.
    for check in failures:
        _debts.by_flag.pop(check.facts[0], None)
        if check.raises_once and (
            check.serial == first.serial or (check.device is not CPU and check.exception().args == error.args)
        ):
            check.is_cleared = True
    raise error


def collect(device: Device) -> None:
    """Raise the first error that a device owes to this thread, now that it has finished its work."""
    raise_first(read_flags(_take_debts(device)))
