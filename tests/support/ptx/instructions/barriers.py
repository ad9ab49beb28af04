"""Barriers of a block and of a warp, fences, and trap.

Hardware excuses a thread that has exited from a barrier. CUDA's model does not, and nor does this.
"""

import numpy as np

from ptx.faults import Fault, Kind, Unsupported
from ptx.instructions.table import opcodes
from ptx.instructions.warps import existing_lanes, members_are_here
from ptx.program import Operation
from ptx.races import BLOCK_TICK, WARP_TICK
from ptx.values import PRED, U32


def _block_is_here(threads, instruction):
    return threads.is_whole or np.bincount(threads.blocks)[threads.blocks] == threads.launch.block_size


def _pass_barrier(threads, instruction):
    threads.tick(BLOCK_TICK)
    if threads.is_whole:
        threads.wave.retire_shared_accesses()


@opcodes("(?:bar(?:.cta)?.sync|barrier(?:.cta)?.sync(?:.aligned)?)")
def _block_barrier():
    return Operation(_pass_barrier, "s", ready=_block_is_here)


@opcodes("bar(?:rier)?(?:.cta)?.red.(popc|and|or)(?:.aligned)?.(?:(?<=popc.)u32|(?<=popc.aligned.)u32|pred)")
def _counting_barrier(name):
    def run(threads, instruction):
        target, _, predicate = instruction.operands
        size = threads.launch.block_size
        counts = threads.read(predicate, PRED).reshape(-1, size).sum(axis=1, dtype=U32).repeat(size)
        threads.registers[target] = {"popc": counts, "and": counts == size, "or": counts > 0}[name]
        _pass_barrier(threads, instruction)

    return Operation(run, "dss", ready=_block_is_here)


@opcodes("bar.warp.sync")
def _warp_barrier():
    def run(threads, instruction):
        if np.count_nonzero(existing_lanes(threads) & ~threads.read(instruction.operands[0], U32)):
            raise Unsupported(
                f"line {instruction.line}: races cannot be judged around part of a warp's barrier"
            )
        threads.tick(WARP_TICK)

    return Operation(run, "s", ready=members_are_here)


@opcodes("(?:membar.(?:cta|gl|sys)|fence(?:.sc|.acq_rel|.acquire|.release)?.(?:cta|gpu|sys))")
def _fence():
    return Operation(lambda threads, instruction: None, "")


@opcodes("trap")
def _trap():
    def run(threads, instruction):
        raise Fault(Kind.TRAP, "stops the kernel", threads.ids[0])

    return Operation(run, "")
