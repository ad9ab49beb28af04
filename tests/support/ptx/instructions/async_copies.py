"""cp.async: a copy from global to shared memory that lands at some time between its issue and its wait.

So its bytes are out of reach during that time, and it counts as a write at both ends: the first races with
whoever may still be reading the old contents, and the second with whoever reads the new ones too early.
"""

from typing import NamedTuple

import numpy as np

from ptx import spaces
from ptx.faults import Fault, Kind, Unsupported
from ptx.instructions.loads import PREFETCH
from ptx.instructions.table import opcodes
from ptx.memory import IN_FLIGHT, WRITTEN
from ptx.program import Operation
from ptx.races import Access, Mode
from ptx.values import PRED, U8, U32


class _Copy(NamedTuple):
    """One instruction's copies, with an element for each thread."""

    target: spaces.Target
    write: Access
    places: np.ndarray  # in the wave
    groups: np.ndarray  # how many its thread had committed before
    is_in_flight: np.ndarray


@opcodes(f"cp.async.(ca|cg).shared(?:::cta)?.global{PREFETCH}")
def _copy(cache):
    def run(threads, instruction):
        destination, source, size, *limit = instruction.operands
        width, line, wave = int(size, 0), instruction.line, threads.wave
        if width not in ((4, 8, 16) if cache == "ca" else (16,)):
            raise Unsupported(f"line {line}: {instruction.opcode} cannot copy {width} bytes")
        request = spaces.Request(threads, "global", Mode.READ, threads.addresses(source), width, line)
        data = (
            _load_prefixes(request, _source_sizes(threads, width, *limit)) if limit else spaces.load(request)
        )
        request = spaces.Request(threads, "shared", Mode.WRITE, threads.addresses(destination), width, line)
        [target] = spaces.locate(request)
        target.require_writable()
        target.put(data, IN_FLIGHT)
        groups = wave.committed_groups[threads.places]
        copy = _Copy(target, target.log(data), threads.places, groups, np.ones(threads.count, bool))
        wave.copies_in_flight.append(copy)

    return Operation(run, "aas|aass", since=80)


def _source_sizes(threads, width: int, operand: str) -> np.ndarray:
    if threads.launch.kernel.registers.get(operand.lstrip("!")) is PRED:  # says to ignore the source
        return np.where(threads.read(operand, PRED), 0, width)
    sizes = threads.read(operand, U32)
    if sizes.max() > width:
        detail = f"copies {sizes.max()} bytes into {width}"
        raise Fault(Kind.OUT_OF_BOUNDS, detail, threads.ids[sizes.argmax()])
    return sizes


def _load_prefixes(request: spaces.Request, sizes: np.ndarray) -> np.ndarray:
    """Each thread's first `sizes` bytes, then zeros. An address that is not read must still be aligned."""
    spaces.require_aligned(request)
    is_full = sizes == request.width
    if is_full.all():
        return spaces.load(request)
    data = np.zeros((len(sizes), request.width), U8)
    if is_full.any():
        data = spaces.load(request._replace(chosen=np.flatnonzero(is_full)))
    partial = np.flatnonzero(~is_full & (sizes > 0))
    if len(partial):
        for byte in range(int(sizes[partial].max())):
            chosen = partial[sizes[partial] > byte]
            one_byte = request._replace(addresses=request.addresses + byte, width=1, chosen=chosen)
            data[chosen, byte] = spaces.load(one_byte)[chosen, 0]
    return data


def _commit(threads, instruction=None):
    threads.wave.committed_groups[threads.places] += 1


def _wait(threads, allowed_groups: int) -> None:
    wave = threads.wave
    finished_groups = np.zeros_like(wave.committed_groups)
    finished_groups[threads.places] = wave.committed_groups[threads.places] - allowed_groups
    for copy in wave.copies_in_flight:
        lands = copy.is_in_flight & (copy.groups < finished_groups[copy.places])
        if np.count_nonzero(lands):
            copy.is_in_flight[lands] = False
            copy.target.mark(WRITTEN, lands)
            landing = copy.write._replace(clocks=wave.clocks[copy.places]).select(lands)
            threads.launch.logs[copy.target.region].append(landing)
    wave.copies_in_flight = [copy for copy in wave.copies_in_flight if np.count_nonzero(copy.is_in_flight)]


@opcodes("cp.async.commit_group")
def _commit_group():
    return Operation(_commit, "", since=80)


@opcodes("cp.async.wait_group")
def _wait_group():
    return Operation(
        lambda threads, instruction: _wait(threads, int(instruction.operands[0], 0)), "s", since=80
    )


@opcodes("cp.async.wait_all")
def _wait_all():
    def run(threads, instruction):
        _commit(threads)
        _wait(threads, 0)

    return Operation(run, "", since=80)
