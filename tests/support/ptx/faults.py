"""The two ways to fail: PTX that the interpreter does not know, and a kernel that misbehaves."""

from enum import StrEnum


class Unsupported(Exception):
    """The text has something unknown, inexact, or missing from its target."""


class Kind(StrEnum):
    OUT_OF_BOUNDS = "out of bounds"
    FREED = "use after free"
    MISALIGNED = "misaligned"
    UNINITIALISED = "uninitialised read"
    SHARED_RACE = "shared-memory race"
    COPY_IN_FLIGHT = "cp.async in flight"
    GLOBAL_RACE = "global-memory race"
    READ_ONLY = "write to read-only data"
    DIVERGENCE = "divergent synchronisation"
    LAUNCH = "invalid launch"
    STEP_LIMIT = "step limit"
    TRAP = "trap"


class Fault(Exception):
    """`thread` is a thread's id, and `line` counts from 1. Both are None for a fault of the host."""

    def __init__(self, kind: Kind, detail: str, thread: int | None = None, line: int | None = None):
        super().__init__(kind, detail)
        self.kind, self.detail, self.line = kind, detail, line
        self.thread = None if thread is None else int(thread)
        self.listing = ""  # the kernel's name and the lines involved
        self.other_line: int | None = None  # of a race's earlier access

    def __str__(self) -> str:
        culprit = "" if self.thread is None else f"{name_thread(self.thread)} "
        return f"{self.kind}: {culprit}{self.detail}{self.listing}"


# A thread's id is 1024 * block + thread, both counted with x fastest, so shifts give its warp and its block.
WARP_SHIFT, BLOCK_SHIFT = 5, 10


def name_thread(thread: int) -> str:
    block, within = divmod(int(thread), 1 << BLOCK_SHIFT)
    return f"thread {within} of block {block}"
