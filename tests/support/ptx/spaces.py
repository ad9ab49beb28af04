"""Threads' accesses to memory: finds the bytes, checks bounds, alignment and state, and logs the access."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ptx.faults import Fault, Kind
from ptx.memory import IN_FLIGHT, LOCAL_SLOT, SHARED_SLOT, SLOT_SHIFT, UNMAPPED, UNWRITTEN, WRITTEN, Region
from ptx.races import Access, Mode
from ptx.threads import Threads
from ptx.values import S64, U8, UNSIGNED

# Where shared and local memory appear among generic addresses.
WINDOWS = {"shared": SHARED_SLOT << SLOT_SHIFT, "local": LOCAL_SLOT << SLOT_SHIFT}

_UNITS = UNSIGNED | {16: np.dtype("V16")}  # by width: a type that moves a whole access as one element
_STATE_FAULTS = {
    UNMAPPED: (Kind.OUT_OF_BOUNDS, "which is outside every variable"),
    IN_FLIGHT: (Kind.COPY_IN_FLIGHT, "where a cp.async has not been waited for"),
    UNWRITTEN: (Kind.UNINITIALISED, "which nothing has written"),
}
_ALL = slice(None)


class Request(NamedTuple):
    """An instruction's access, before it is known which memory it reaches."""

    threads: Threads
    space: str | None  # None for generic addresses
    mode: Mode
    addresses: np.ndarray  # for each of the threads
    width: int
    line: int
    chosen: np.ndarray | slice = _ALL  # the threads that take part


class Target:
    """The bytes of one region that the `chosen` threads of a request access."""

    def __init__(self, request: Request, region: Region, offsets: np.ndarray, chosen: np.ndarray | slice):
        self.request, self.region, self.offsets, self.chosen = request, region, offsets, chosen
        self.unit = _UNITS[request.width]
        self.indices = offsets >> (request.width.bit_length() - 1)

    def gather(self, array: np.ndarray) -> np.ndarray:
        """From the region's data or states, a row of bytes for each thread."""
        return array.view(self.unit).take(self.indices).view(U8).reshape(-1, self.request.width)

    def put(self, data: np.ndarray, state: int) -> None:
        self.region.data.view(self.unit)[self.indices] = data.view(self.unit).ravel()
        self.mark(state)

    def mark(self, state: int, chosen: np.ndarray | slice = _ALL) -> None:
        states = np.frombuffer(bytes([state]) * self.request.width, self.unit)
        self.region.states.view(self.unit)[self.indices[chosen]] = states

    def require_readable(self) -> None:
        if not self.region.is_all_written:
            states = self.gather(self.region.states)
            self._refuse(states, states != WRITTEN)

    def require_writable(self) -> None:
        if self.region.space != "global":  # whose bytes are never unmapped or in flight
            states = self.gather(self.region.states)
            self._refuse(states, states > WRITTEN)

    def _refuse(self, states: np.ndarray, is_wrong: np.ndarray) -> None:
        if np.count_nonzero(is_wrong):
            worst = states[is_wrong].max()
            culprit = (is_wrong & (states == worst)).any(axis=1).argmax()
            raise _fault(self.request, self.chosen, culprit, self.region, *_STATE_FAULTS[worst])

    def log(self, data: np.ndarray | None = None) -> Access:
        threads, _, mode, _, width, line, _ = self.request
        ids, clocks = threads.ids[self.chosen], threads.clocks[self.chosen]
        access = Access(mode, self.offsets, width, ids, clocks, line, data)
        if self.region.space in ("global", "shared"):
            threads.launch.logs[self.region].append(access)
            if threads.launch.report.is_profiled:
                threads.launch.report.add_traffic(self.region.space, access)
        return access


def load(request: Request) -> np.ndarray:
    """A row of bytes for each thread; zeros for those that take no part."""

    def read(target: Target) -> np.ndarray:
        target.require_readable()
        target.log()
        return target.gather(target.region.data)

    return collect(request, read)


def store(request: Request, data: np.ndarray) -> None:
    for target in locate(request):
        target.require_writable()
        target.put(data[target.chosen], WRITTEN)
        target.log(data[target.chosen])


def collect(request: Request, read: Callable[[Target], np.ndarray]) -> np.ndarray:
    """Join the rows of bytes that `read` gives for each region."""
    targets = locate(request)
    if targets[0].chosen is _ALL:
        return read(targets[0])
    data = np.zeros((request.threads.count, request.width), U8)
    for target in targets:
        data[target.chosen] = read(target)
    return data


def require_aligned(request: Request) -> None:
    if np.count_nonzero(misaligned := request.addresses[request.chosen] & (request.width - 1)):
        reason = f"which is not a multiple of {request.width}"
        raise _fault(request, request.chosen, misaligned.argmax(), None, Kind.MISALIGNED, reason)


def locate(request: Request) -> list[Target]:
    require_aligned(request)
    addresses = request.addresses[request.chosen]
    if request.space in ("shared", "local", "param"):
        return [_in_variables(request, request.space, addresses, request.chosen)]
    first, last = (int(addresses[place]) >> SLOT_SHIFT for place in (addresses.argmin(), addresses.argmax()))
    if first == last:
        return [_in_slot(request, first, addresses, request.chosen)]
    slots, places = addresses >> SLOT_SHIFT, np.arange(request.threads.count)[request.chosen]
    return [
        _in_slot(request, slot, addresses[slots == slot], places[slots == slot])
        for slot in np.unique(slots).tolist()
    ]


def _in_slot(request: Request, slot: int, addresses: np.ndarray, chosen: np.ndarray | slice) -> Target:
    if request.space is None and slot in (SHARED_SLOT, LOCAL_SLOT):
        space = "shared" if slot == SHARED_SLOT else "local"
        return _in_variables(request, space, addresses - WINDOWS[space], chosen)
    threads = request.threads
    region = threads.launch.memory.region_at(int(addresses[0]), request.mode.verb, threads.ids[chosen][0])
    offsets = addresses - region.start  # unsigned, so an address before the start is far past the end
    if int(offsets[furthest := offsets.argmax()]) + request.width > region.size:
        raise _fault(request, chosen, furthest, region, Kind.OUT_OF_BOUNDS, "which is outside it")
    return Target(request, region, offsets.view(S64), chosen)


def _in_variables(request: Request, space: str, addresses: np.ndarray, chosen: np.ndarray | slice) -> Target:
    threads = request.threads
    size = threads.launch.layouts[space].size
    if int(addresses[furthest := addresses.argmax()]) >= size:
        raise _fault(request, chosen, furthest, None, *_STATE_FAULTS[UNMAPPED])
    offsets = addresses.view(S64)
    if space == "shared":
        return Target(request, threads.wave.shared_region, offsets + threads.blocks[chosen] * size, chosen)
    if space == "local":
        return Target(request, threads.wave.local_region, offsets + threads.places[chosen] * size, chosen)
    return Target(request, threads.launch.parameter_region, offsets, chosen)


def _fault(request: Request, chosen, culprit: int, region: Region | None, kind: Kind, reason: str) -> Fault:
    address = int(request.addresses[chosen][culprit])
    place = f"{request.space or 'generic'} address {address:#x}"
    if region and region.space == "global":
        place = f"offset {address - region.start} of {region}"
    elif layout := request.threads.launch.layouts.get(request.space):
        for name, start in sorted(layout.addresses.items(), key=lambda item: item[1]):
            if address >= start:
                place = f"offset {address - start} of {request.space} {name}"
    detail = f"{request.mode.verb} {request.width} bytes at {place}, {reason}"
    return Fault(kind, detail, request.threads.ids[chosen][culprit])
