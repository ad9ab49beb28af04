"""Exchanges within a warp: shfl, vote, match and redux. None of them orders memory accesses."""

import numpy as np

from ptx.faults import BLOCK_SHIFT, Fault, Kind
from ptx.instructions.integers import LOGIC
from ptx.instructions.table import opcodes
from ptx.program import Operation
from ptx.values import PRED, S32, TYPES, U32, poison

_EVERY_LANE = 0xFFFFFFFF


def existing_lanes(threads) -> np.ndarray:
    """For each thread, the lanes that its warp has: a block's last warp can be short."""
    first = threads.ids & ((1 << BLOCK_SHIFT) - 32)
    return ((1 << np.minimum(threads.launch.block_size - first, 32)) - 1).astype(U32)


def _members(threads, instruction) -> np.ndarray:
    return threads.read(instruction.operands[-1], U32)


def members_are_here(threads, instruction):
    """Whether every lane in a thread's member mask has come with the same mask."""
    members = _members(threads, instruction)
    if threads.are_full_warps and not np.count_nonzero(members != _EVERY_LANE):
        return True
    if np.count_nonzero(is_outsider := members >> threads.lanes & 1 == 0):
        culprit = is_outsider.argmax()
        raise Fault(Kind.DIVERGENCE, f"is not in its member mask {members[culprit]:#x}", threads.ids[culprit])
    return members & existing_lanes(threads) & ~threads.lanes_matching(members) == 0


def warp_is_here(threads, instruction):
    return threads.are_full_warps or np.bincount(threads.warps)[threads.warps] == 32


@opcodes("shfl.sync.(up|down|bfly|idx).b32")
def _shuffle(mode):
    def run(threads, instruction):
        target, source, distance, control, _ = instruction.operands
        lanes, distance, control = threads.lanes, threads.read(distance, S32) & 31, threads.read(control, S32)
        segment = control >> 8 & 31
        bound = lanes & segment | control & 31 & ~segment
        if mode == "up":
            partners = lanes - distance
        elif mode == "down":
            partners = lanes + distance
        elif mode == "bfly":
            partners = lanes ^ distance
        else:
            partners = lanes & segment | distance & ~segment
        is_in_range = partners >= bound if mode == "up" else partners <= bound
        partners = np.where(is_in_range, partners, lanes)
        undefined = poison(U32, threads.count)
        values = threads.by_warp(threads.read(source, U32), undefined[0])[threads.warps, partners]
        members = _members(threads, instruction)
        if np.count_nonzero(members != _EVERY_LANE):
            values = np.where(members >> partners & 1, values, undefined)
        if type(target) is tuple:
            target, flag = target
            threads.registers[flag] = is_in_range
        threads.registers[target] = values

    return Operation(run, "dssss|Dssss", ready=members_are_here)


@opcodes("vote.sync.(ballot(?=.b32)|(?:any|all|uni)(?=.pred)).(?:b32|pred)")
def _vote(mode):
    def run(threads, instruction):
        target, source, _ = instruction.operands
        predicate, members = threads.read(source, PRED), _members(threads, instruction)
        ayes = threads.ballot(predicate) & members
        if mode in ("ballot", "any"):
            threads.registers[target] = ayes if mode == "ballot" else ayes != 0
        else:
            is_unopposed = threads.ballot(~predicate) & members == 0
            threads.registers[target] = is_unopposed if mode == "all" else is_unopposed | (ayes == 0)

    return Operation(run, "dss", ready=members_are_here)


@opcodes("match.any.sync.(b32|b64)")
def _match(type):
    def run(threads, instruction):
        target, source, _ = instruction.operands
        matching = threads.lanes_matching(threads.read(source, TYPES[type]))
        threads.write_widened(target, matching & _members(threads, instruction))

    return Operation(run, "dss", ready=members_are_here)


@opcodes("redux.sync.((?:add|min|max)(?=.[su])|(?:and|or|xor)(?=.b)).([bsu]32)")
def _reduce(name, type):
    combine, dtype = (LOGIC | {"add": np.add, "min": np.minimum, "max": np.maximum})[name], TYPES[type]
    limits = np.iinfo(dtype)
    identity = dtype.type({"min": limits.max, "max": limits.min, "and": limits.max}.get(name, 0))

    def run(threads, instruction):
        target, source, _ = instruction.operands
        rows = threads.by_warp(threads.read(source, dtype), identity)[threads.warps]
        is_member = _members(threads, instruction)[:, None] >> np.arange(32) & 1
        threads.registers[target] = combine.reduce(np.where(is_member, rows, identity), axis=1, dtype=dtype)

    return Operation(run, "dss", since=80, ready=members_are_here)
