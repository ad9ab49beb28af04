"""Finds data races in a log of accesses, whatever order the threads happened to run in.

Two accesses to a byte race unless they agree (both read, both are atomic, or both write the same value) or
are ordered (by one thread, or by a barrier of their warp or block). Fences and flags order nothing here.
Logging costs an append, and memory that is only read is never examined.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ptx.faults import BLOCK_SHIFT, WARP_SHIFT, Fault, Kind, name_thread
from ptx.memory import WIDEST_ACCESS
from ptx.values import U64, UNSIGNED

# A thread's clock counts its block's barriers in the high half, and its warp's in the low half.
WARP_TICK, BLOCK_TICK = 1, 1 << 32


class Mode(IntEnum):
    READ = 0
    READ_ONLY = 1  # ld.global.nc, whose cache sees no write of the same launch
    WRITE = 2
    ATOMIC = 3

    @property
    def verb(self) -> str:
        return ("reads", "reads through ld.global.nc", "writes", "atomically updates")[self]


class Access(NamedTuple):
    """One instruction's access to one region, with an element for each thread."""

    mode: Mode
    offsets: np.ndarray
    width: int
    threads: np.ndarray
    clocks: np.ndarray
    line: int
    data: np.ndarray | None = None  # what a write stores: a row of bytes a thread

    def select(self, chosen: np.ndarray) -> "Access":
        data = None if self.data is None else self.data[chosen]
        offsets, threads, clocks = self.offsets[chosen], self.threads[chosen], self.clocks[chosen]
        return Access(self.mode, offsets, self.width, threads, clocks, self.line, data)


class _Touches(NamedTuple):
    """Accesses cut into cells of one size, with an element for each cell that a thread touched."""

    cells: np.ndarray
    threads: np.ndarray
    clocks: np.ndarray
    modes: np.ndarray
    values: np.ndarray
    lines: np.ndarray


def check(log: list[Access], kind: Kind) -> None:
    """Raise a fault of `kind` if two of one region's accesses race."""
    writes = [access for access in log if access.mode >= Mode.WRITE]
    if not writes:
        return
    log = _near_writes(log, writes) if len(writes) < len(log) else log
    if len(log) == len(writes) and _are_disjoint(writes):
        return
    touches = _cut(log)
    _check_read_only(touches)
    touches = _contested(touches)
    if not len(touches.cells):
        return
    blocks, warps = touches.threads >> BLOCK_SHIFT, touches.threads >> WARP_SHIFT
    # Nothing orders two blocks; a block's barriers order its warps; any barrier orders a warp's threads.
    for parties, unordered_if_equal in (
        (blocks, [touches.cells]),
        (warps, [touches.cells, blocks, touches.clocks // BLOCK_TICK]),
        (touches.threads, [touches.cells, warps, touches.clocks]),
    ):
        if pair := _find_conflict(touches, parties, unordered_if_equal):
            raise _fault(kind, touches, *pair, "with no barrier between")


def _near_writes(log: list[Access], writes: list[Access]) -> list[Access]:
    """Drop the reading instructions that come near no write, such as those of another pipeline stage."""
    reads = [access for access in log if access.mode < Mode.WRITE]
    read, written = (np.concatenate([each.offsets for each in part]) for part in (reads, writes))
    is_near = np.isin(read // WIDEST_ACCESS, written // WIDEST_ACCESS)
    starts = np.cumsum([0] + [len(access.offsets) for access in reads[:-1]])
    is_kept = iter(np.logical_or.reduceat(is_near, starts))
    return [access for access in log if access.mode >= Mode.WRITE or next(is_kept)]


def _are_disjoint(log: list[Access]) -> bool:
    # Aligned accesses are disjoint if their starts and their ends, each sorted, alternate.
    starts = np.sort(np.concatenate([access.offsets for access in log]))
    ends = np.sort(np.concatenate([access.offsets + access.width for access in log]))
    return not np.count_nonzero(ends[:-1] > starts[1:])


def _cut(log: list[Access]) -> _Touches:
    size = min(U64.itemsize, *(access.width for access in log))
    counts = [len(access.offsets) * access.width // size for access in log]
    pieces = np.repeat([access.width // size for access in log], [len(access.offsets) for access in log])
    offsets, threads, clocks = (
        np.concatenate([getattr(access, name) for access in log]).repeat(pieces)
        for name in ("offsets", "threads", "clocks")
    )
    place_in_access = np.arange(len(offsets)) - (pieces.cumsum() - pieces).repeat(pieces)
    values = [
        np.zeros(count, UNSIGNED[size]) if access.data is None else access.data.view(UNSIGNED[size]).ravel()
        for access, count in zip(log, counts, strict=True)
    ]
    modes = np.repeat([int(access.mode) for access in log], counts)
    lines = np.repeat([access.line for access in log], counts)
    return _Touches(offsets // size + place_in_access, threads, clocks, modes, np.concatenate(values), lines)


def _check_read_only(touches: _Touches) -> None:
    cached = np.flatnonzero(touches.modes == Mode.READ_ONLY)
    if len(cached):
        written = np.flatnonzero(touches.modes >= Mode.WRITE)
        for stale in cached[np.isin(touches.cells[cached], touches.cells[written])][:1]:
            writer = written[touches.cells[written] == touches.cells[stale]][0]
            raise _fault(Kind.READ_ONLY, touches, stale, writer, "in the same launch")
        touches.modes[cached] = Mode.READ


def _contested(touches: _Touches) -> _Touches:
    """The touches of cells that several threads use in several ways."""
    order, groups, suspects = _mixed_groups(touches, touches.threads, [touches.cells])
    chosen = np.sort(order[suspects[groups]])
    return _Touches(*(column[chosen] for column in touches))


def _mixed_groups(touches: _Touches, parties: np.ndarray, keys: list[np.ndarray]):
    """Group by `keys`. Gives the sorting order, each sorted touch's group, and which groups hold a conflict.

    A group with two parties and two ways of access always has a pair that differs in both.
    """
    order = np.lexsort(keys)

    def changes(*columns: np.ndarray) -> np.ndarray:
        changed = np.zeros(len(order), bool)
        for column in columns:
            column = column[order]
            changed[1:] |= column[1:] != column[:-1]
        return changed

    is_first = changes(*keys)
    groups = is_first.cumsum()
    has_parties, has_ways = np.zeros((2, groups[-1] + 1), bool)
    has_parties[groups[changes(parties) & ~is_first]] = True
    has_ways[groups[changes(touches.modes, touches.values) & ~is_first]] = True
    return order, groups, has_parties & has_ways


def _find_conflict(touches: _Touches, parties: np.ndarray, keys: list[np.ndarray]) -> tuple[int, int] | None:
    order, groups, suspects = _mixed_groups(touches, parties, keys)
    if not suspects.any():
        return None
    members = order[groups == suspects.argmax()]
    modes, values = touches.modes[members], touches.values[members]
    for one in members[modes >= Mode.WRITE]:
        disagrees = (modes != touches.modes[one]) | (values != touches.values[one])
        for other in members[disagrees & (parties[members] != parties[one])]:
            return one, other
    raise AssertionError("a mixed group has a conflicting pair")


def _fault(kind: Kind, touches: _Touches, one: int, other: int, circumstance: str) -> Fault:
    earlier, later = sorted((one, other))
    first, second = (Mode(touches.modes[touch]).verb for touch in (earlier, later))
    detail = f"{second} bytes that {name_thread(touches.threads[earlier])} {first}, {circumstance}"
    fault = Fault(kind, detail, touches.threads[later], int(touches.lines[later]))
    fault.other_line = int(touches.lines[earlier])
    return fault
