"""What the scheduler must know of a kernel's control flow, once its threads part ways."""

import heapq
from collections import Counter, defaultdict
from functools import cached_property

from ptx.program import CARRY, Address, Block, Kernel

Edge = tuple[Block, Block]


class Flow:
    def __init__(self, kernel: Kernel):
        self.blocks = kernel.blocks

    @cached_property
    def ranks(self) -> dict[Block, int]:
        """An order with each block after all that lead to it, and each loop before what follows it.

        Threads meet again as early as they can if those at the lowest rank always run first. The order of the
        text would not do: LLVM moves unlikely blocks to the end, and the end of a loop before its start.
        """
        forward, backward = _classify_edges(self.blocks[0])
        depths = _loop_depths(forward, backward)
        places = {block: place for place, block in enumerate(self.blocks)}
        unranked_predecessors = Counter(target for _, target in forward)
        ranks, ready = {}, [(0, 0)]
        while ready:
            block = self.blocks[heapq.heappop(ready)[1]]
            ranks[block] = len(ranks)
            for target in set(block.successors):
                if (block, target) in forward:
                    unranked_predecessors[target] -= 1
                    if not unranked_predecessors[target]:
                        heapq.heappush(ready, (-depths[target], places[target]))
        return ranks

    @cached_property
    def carried(self) -> set[str]:
        """The names that some block reads before it writes them. No other register outlives its block."""
        carried = {CARRY}
        for block in self.blocks:
            written = set()
            for operation, operands, _, _ in block.instructions:
                has_result = operation.signature.startswith(("d", "D"))
                for source in operands[has_result:]:
                    if type(source) is not str:
                        carried.update(set(source[:1] if type(source) is Address else source) - written)
                    elif source not in written:
                        carried.add(source)
                if has_result:
                    written.update([operands[0]] if type(operands[0]) is str else operands[0])
            if block.condition and block.condition.lstrip("!") not in written:
                carried.add(block.condition)
        return {name.lstrip("!") for name in carried}


def _classify_edges(entry: Block) -> tuple[set[Edge], set[Edge]]:
    """The edges that go on, and those that close a loop, by a depth-first search."""
    forward, backward = set(), set()
    seen, path = {entry}, {entry: iter(entry.successors)}
    while path:
        block = next(reversed(path))
        target = next(path[block], None)
        if target is None:
            del path[block]
            continue
        (backward if target in path else forward).add((block, target))
        if target not in seen:
            seen.add(target)
            path[target] = iter(target.successors)
    return forward, backward


def _loop_depths(forward: set[Edge], backward: set[Edge]) -> Counter[Block]:
    predecessors = defaultdict(list)
    for block, target in forward | backward:
        predecessors[target].append(block)
    bodies: dict[Block, set[Block]] = {}
    for latch, header in backward:
        body, unvisited = bodies.setdefault(header, {header}), [latch]
        while unvisited:
            block = unvisited.pop()
            if block not in body:
                body.add(block)
                unvisited += predecessors[block]
    return Counter(block for body in bodies.values() for block in body)
