"""The faults. Each changes one line so that some program gets a wrong answer, and not only a slower one."""

from typing import NamedTuple

PROGRAMS = "tests/lazyt/test_programs.py"
TESTS = {
    "fusion": ["tests/ir/test_fusion.py", "tests/ir/test_joins.py", "tests/ir/test_memory.py", PROGRAMS],
    "overlap": ["tests/ir/test_overlap.py", "tests/lazyt/test_overlap.py", PROGRAMS],
    "memory": ["tests/ir/test_memory.py", "tests/lazyt/test_views_and_writes.py", PROGRAMS],
    "cache key": ["tests/backends/test_keys.py", "tests/backends/test_cache.py", PROGRAMS],
}


class Fault(NamedTuple):
    area: str
    description: str
    path: str
    right: str  # text that the file has once
    wrong: str

    def planted_in(self, source):
        if (count := source.count(self.right)) != 1:
            raise ValueError(f"{self.path} has {self.right!r} {count} times, so the fault needs a new place")
        return source.replace(self.right, self.wrong)


FAULTS = [
    Fault(
        "fusion",
        "Two views of a value share one computation",
        "ir/fusion.py",
        "places[use.group, use.walk.key()].append(use)",
        "places[use.group].append(use)",
    ),
    Fault(
        "fusion",
        "A reader that visits part of a value stores it",
        "ir/fusion.py",
        "is Kind.WRITE or not nest.covers(first.walk, value.size):",
        "is Kind.WRITE:",
    ),
    Fault(
        "fusion",
        "A reduction joins a reader that folds other loops",
        "ir/refusals.py",
        "if folded and repeating != folded:",
        "if folded and not repeating:",
    ),
    Fault(
        "fusion",
        "A sibling waits until after its reader",
        "ir/fusion.py",
        "deadline = min([self.judge.next_product, *[use.group.anchor.position for use in uses]])",
        "deadline = self.judge.next_product",
    ),
    Fault(
        "fusion",
        "Joins along different loops share a kernel",
        "ir/fusion.py",
        "if group.half and group.half.key() != walks[0].key():",
        "if group.half and not walks:",
    ),
    Fault(
        "fusion",
        "A cast that rounds is skipped",
        "ir/simplify.py",
        "if not dtypes.is_lossless(origin, first.dtype) or not _reads_whole(value):",
        "if not _reads_whole(value):",
    ),
    Fault(
        "overlap",
        "The last element along a dimension is left out",
        "ir/overlap.py",
        "terms = [(abs(stride), size - 1) for",
        "terms = [(abs(stride), size - 2) for",
    ),
    Fault(
        "overlap",
        "An offset counts elements where it should count bytes",
        "ir/overlap.py",
        "address + layout.offset * itemsize)",
        "address + layout.offset)",
    ),
    Fault(
        "overlap",
        "Giving up counts as no overlap",
        "ir/overlap.py",
        "if (verdict := intersect(first, others)) is not False:",
        "if verdict := intersect(first, others):",
    ),
    Fault(
        "overlap",
        "A shifted input passes for the destination itself",
        "lazyt/_core/writes.py",
        "return view.offset, [(d, size, stride)",
        "return 0, [(d, size, stride)",
    ),
    Fault(
        "memory",
        "A buffer that a tensor still holds is reused",
        "ir/memory.py",
        "return self.last_read[value] == step and value.position not in self.alive",
        "return self.last_read[value] == step",
    ),
    Fault(
        "memory",
        "A result replaces an input that it reads in another order",
        "ir/memory.py",
        "all(not use.needs_memory and use.walk.key() == key for use in uses)",
        "all(not use.needs_memory for use in uses)",
    ),
    Fault(
        "memory",
        "Two results take one dead input's buffer",
        "ir/memory.py",
        "and self.blocks[source] not in taken",
        "and source not in taken",
    ),
    Fault(
        "memory",
        "A temporary is freed a step early",
        "ir/memory.py",
        "while step < block.first_step:",
        "while step <= block.first_step:",
    ),
    Fault(
        "memory",
        "A write goes in place though its source touches its end",
        "ir/groups.py",
        "return high < other_low or other_high < low",
        "return high <= other_low or other_high <= low",
    ),
    Fault(
        "cache key",
        "The key leaves out the target",
        "backends/cache/keys.py",
        "json.dumps(self)",
        "json.dumps(self._replace(target=()))",
    ),
    Fault(
        "cache key",
        "The key leaves out the banded size class",
        "ir/printer.py",
        ' + "banded " * schema.is_banded',
        "",
    ),
    Fault(
        "cache key",
        "The key leaves out which loops are a product's rows",
        "ir/printer.py",
        'f" {rows}x{columns}"',
        'f" {rows * columns}"',
    ),
    Fault(
        "cache key",
        "A plan is found without its literals",
        "ir/graph.py",
        "(self.op, self.dtype, self.literal, accesses, fixed)",
        "(self.op, self.dtype, accesses, fixed)",
    ),
    Fault(
        "cache key",
        "A plan is found without knowing which values are held",
        "lazyt/_core/plans.py",
        "_variants(tuple(map(_structure, specs)), wiring, roles,",
        "_variants(tuple(map(_structure, specs)), wiring,",
    ),
]
