"""Runs a wave's threads in lockstep, parting them at branches and joining them where their paths meet.

The threads at the lowest-ranked block always run next. That is only for speed: an instruction that needs
several threads holds back those whose partners are elsewhere, so any order would give the same results.
"""

import numpy as np

from ptx.faults import Fault, Kind
from ptx.flow import Flow
from ptx.launch import Wave
from ptx.program import Block
from ptx.threads import Threads
from ptx.values import PRED


class Scheduler:
    def __init__(self, wave: Wave, flow: Flow, step_limit: int):
        self.wave, self.flow, self.step_limit = wave, flow, step_limit
        self.whole = Threads(wave)
        self.runnable: dict[Block, list[Threads]] = {flow.blocks[0]: [self.whole]}
        self.waiting: dict[Block, Threads] = {}  # for partners, at the block's first instruction
        self.steps = 0

    def run(self) -> None:
        while self.runnable:
            if len(self.runnable) == 1:
                block, arrivals = self.runnable.popitem()
            else:
                block = min(self.runnable, key=self.flow.ranks.__getitem__)
                arrivals = self.runnable.pop(block)
            if block in self.waiting:
                arrivals.append(self.waiting.pop(block))
            if threads := self._execute(block, self._merge(arrivals)):
                self._branch(block, threads)
        for block, threads in self.waiting.items():
            first = block.instructions[0]
            detail = f"waits at {first.opcode} for threads that have exited or wait elsewhere"
            raise Fault(Kind.DIVERGENCE, detail, threads.ids[0], first.line)

    def _execute(self, block: Block, threads: Threads) -> Threads | None:
        """Returns the threads that got through the block."""
        self.steps += len(block.instructions) + 1
        if self.steps > self.step_limit:
            detail = f"is still running after {self.step_limit} steps"
            raise Fault(Kind.STEP_LIMIT, detail, threads.ids[0], block.line)
        try:
            if block.instructions and (instruction := block.instructions[0]).operation.ready:
                threads, held = self._split(threads, instruction.operation.ready(threads, instruction))
                if held:
                    self.waiting[block] = held
                if not threads:
                    return None
            for instruction in block.instructions:
                instruction.operation.run(threads, instruction)
        except Fault as fault:
            fault.line = fault.line or instruction.line
            raise
        self.wave.launch.report.warps_by_block[block] += threads.warp_count
        return threads

    def _branch(self, block: Block, threads: Threads) -> None:
        condition = threads.read(block.condition, PRED) if block.condition else False
        for target, part in zip((block.taken, block.following), self._split(threads, condition), strict=True):
            if target and part:
                self.runnable.setdefault(target, []).append(part)

    def _split(self, threads: Threads, condition: np.ndarray | bool) -> tuple[Threads | None, Threads | None]:
        """Those for which `condition` holds, and the rest."""
        count = condition * threads.count if type(condition) is bool else np.count_nonzero(condition)
        if count == threads.count:
            return threads, None
        if count == 0:
            return None, threads
        threads.hand_back(self.flow.carried)
        return self._part(threads.places[condition]), self._part(threads.places[~condition])

    def _merge(self, arrivals: list[Threads]) -> Threads:
        if len(arrivals) == 1:
            return arrivals[0]
        for threads in arrivals:
            threads.hand_back(self.flow.carried)
        if sum(threads.count for threads in arrivals) == self.whole.count:
            return self.whole
        return self._part(np.sort(np.concatenate([threads.places for threads in arrivals])))

    def _part(self, places: np.ndarray) -> Threads:
        return Threads(self.wave, self.whole, places)
