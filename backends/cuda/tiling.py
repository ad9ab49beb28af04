"""What a generator is given to choose a launch, and what it answers.

The choice depends on sizes and alignment alone, never on the number of multiprocessors. So a result has the
same bits in every run, and on every GPU of one target.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sequence
from math import prod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from lazyt.ir import ops
from lazyt.ir.layout import Shape
from lazyt.ir.schema import Schema

if TYPE_CHECKING:
    from lazyt.backends.cuda.frame import Frame

THREADS = 256  # in a block
MAX_GRID = 2**31 - 1  # blocks in a launch
BUSY_THREADS = 1 << 18  # about what a large GPU runs at once
ACCESS_BYTES = 16  # the widest load or store
MAX_EARLY_LOADS = 16  # instructions whose loads are issued ahead of any arithmetic
MAX_UNROLLED_COST = 1024  # in rough instructions, which bounds the compile time
MAX_UNROLLED_WORDS = 48  # registers for loads in flight
NARROW_LIMIT = 1 << 30  # leaves a 32-bit counter room to step past its end
CHUNKING = ("blocks", "chunk", "chunks")  # the blocks for each chunk, its length, and their number


class Design(ABC):
    """One of a schema's few variants, as a frozen dataclass. Its fields are part of the cache's key."""

    parameters: ClassVar[tuple[str, ...]] = ()  # what a launch passes, beside the schema's arguments
    max_threads: ClassVar[int] = THREADS

    @abstractmethod
    def generate(self, frame: Frame) -> None: ...


class Tiling(NamedTuple):
    design: Design
    phases: tuple[int, ...]  # a launch of so many blocks for each
    parameters: tuple[int, ...] = ()
    threads: int = THREADS
    shared_bytes: int = 0
    workspace_bytes: int = 0  # kept from phase to phase


class Work(NamedTuple):
    """A kernel with this run's numbers. Offsets and strides go by instruction."""

    schema: Schema
    sizes: Shape
    offsets: Shape  # in bytes from an aligned buffer, or an iota's start
    strides: tuple[Shape, ...]

    def volume(self, loops: Iterable[int]) -> int:
        return prod(self.sizes[loop] for loop in loops)

    @property
    def is_wide(self) -> bool:
        """Whether counters need 64 bits. Addresses have them anyway, so each loop's reach counts alone."""
        reaches = [
            abs(step) * size for each in self.strides for step, size in zip(each, self.sizes, strict=False)
        ]
        return max(self.volume(self.schema.outer), self.volume(self.schema.folded), *reaches) > NARROW_LIMIT

    def pack(
        self,
        axis: int,
        targets: Iterable[int],
        has_tail: bool = False,
        limit: int = ACCESS_BYTES,
        given: Container[int] = (),
    ) -> int:
        """How many iterations of `axis` a thread should take at once: 128 bits' worth if that is aligned."""
        body, needed = self.schema.body, self.schema.behind(targets, given)
        running = [index for index in needed if self.strides[index] and self.strides[index][axis] == 1]
        accesses = [index for index in running if body[index].op in (ops.LOAD, ops.STORE)]
        # Nothing is known of a gather's alignment, and single loads coalesce best without packs.
        if not accesses or any(body[index].op is ops.GATHER for index in running):
            return 1
        if sum(body[index].op is ops.LOAD for index in needed) > MAX_EARLY_LOADS:
            return 1
        widest = max(body[index].dtype.itemsize for index in accesses)
        count = min(limit, ACCESS_BYTES // widest, affordable(self.schema, needed))
        steps = [step for index in accesses for loop, step in enumerate(self.strides[index]) if loop != axis]
        starts = [self.offsets[index] // body[index].dtype.itemsize for index in accesses]
        ends = [] if has_tail else [self.sizes[axis]]
        return 1 if any(number % count for number in steps + starts + ends) else count


def words(schema: Schema, instructions: Iterable[int]) -> int:
    """The registers that these instructions' values take."""
    return sum(max(1, schema.body[index].dtype.itemsize // 4) for index in instructions)


def affordable(schema: Schema, instructions: Sequence[int]) -> int:
    """The most copies of these instructions that one thread should run side by side."""
    cost = sum(schema.body[index].op.cost for index in instructions)
    loads = [index for index in instructions if schema.body[index].op in (ops.LOAD, ops.GATHER)]
    return power_below(
        min(MAX_UNROLLED_COST // max(1, cost), MAX_UNROLLED_WORDS // max(1, words(schema, loads)))
    )


def unrolling(schema: Schema, targets: Iterable[int], pack: int, wanted: int) -> int:
    """How many packs a thread should load before it waits for the first."""
    return max(1, min(wanted, affordable(schema, schema.behind(targets)) // pack))


def power_below(number: int) -> int:
    """The greatest power of two that is at most `number`, or 1."""
    return 1 << max(number, 1).bit_length() - 1


def power_above(number: int) -> int:
    """The least power of two that is at least `number`."""
    return 1 << max(number - 1, 0).bit_length()
