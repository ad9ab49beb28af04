"""The stream of random words, SplitMix64, whose word n is a hash of `key + n * GAMMA`.

No word depends on the one before, so a draw is a map over `iota`: it fuses into its readers, and is the same
on every device and for any number of threads.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Self, SupportsInt

import numpy as np

from lazyt._core import evaluation, primitives, recording, writes
from lazyt._ops import arguments
from lazyt._ops.joining import stack
from lazyt._ops.signatures import explained
from lazyt.ir import dtypes
from lazyt.ir.device import CPU, Device
from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.graph import Node, literal
from lazyt.ir.layout import Shape

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = [
    "Generator",
    "default_generator",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "seed",
    "set_rng_state",
]

GAMMA = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))  # shift, then factor
_FIRST_SEED = 67280421310721  # of a new generator, as PyTorch reports it
_STATE_BYTES = 16


def signed(number: int) -> int:
    """The int64 with the lowest 64 bits of `number`."""
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


def _held(number: int) -> Tensor:
    return primitives.from_array(np.array(signed(number), np.int64), CPU)


def _key(seed: int) -> int:
    """Related seeds start far apart."""
    for shift, factor in _ROUNDS:
        seed %= 1 << 64
        seed = (seed ^ seed >> shift) * factor
    return seed


class _State(NamedTuple):
    """In 0-dim tensors, so that a replay reads and changes them like any others."""

    seed: Tensor
    position: Tensor  # key + counter * GAMMA

    @staticmethod
    def starting(seed: int) -> _State:
        return _State(_held(seed), _held(_key(seed)))


class Generator:
    """A stream of random numbers of its own, for `generator=`. It serves tensors on any device."""

    __module__ = "lazyt"
    device = CPU
    _state: _State | None = None
    _known: tuple[Node | None, int] = None, 0  # the position, until that tensor gets another node

    def __init__(self, device: str | int | Device = "cpu") -> None:
        self.device = arguments.device("Generator", device)
        self._state = _State.starting(_FIRST_SEED)

    def manual_seed(self, seed: SupportsInt) -> Self:
        """Restart the numbers, which are the same for the same seed."""
        try:
            number = int(seed)
        except (TypeError, ValueError, OverflowError) as error:
            raise type(error)(
                f"manual_seed: the seed must be an integer, not {arguments.shown(seed)}"
            ) from None
        if not -(1 << 63) <= number < 1 << 64:
            raise ValueError(f"manual_seed: the seed, {arguments.shown(number)}, does not fit in 64 bits")
        with evaluation.lock:
            writes.write("manual_seed", self._tensors().seed, _held(number))
            self._move_to(_key(number))
        return self

    def seed(self) -> int:
        """Restart the numbers from a seed that the system draws, and return that."""
        if recording.is_tracing():
            raise LazytError("seed: under jit every call would get the same seed. Call it outside.")
        number = int.from_bytes(os.urandom(8))
        self.manual_seed(number)
        return number

    def initial_seed(self) -> int:
        """The last seed."""
        return int(self._tensors().seed) % (1 << 64)

    def get_state(self) -> Tensor:
        """The seed and the position in the stream, as a uint8 tensor for `set_state`."""
        with evaluation.lock:
            return stack(list(self._tensors())).view(dtypes.uint8)

    def set_state(self, new_state: Tensor) -> Self:
        """Go on from where `get_state` was called."""
        shape, given = arguments.layout_of("set_state", new_state).shape, arguments.describe(new_state)
        if new_state.dtype is not dtypes.uint8 or new_state.device is not CPU:
            raise TypeError(f"set_state: expected uint8 on the CPU, but got {given} on {new_state.device}")
        if shape != (_STATE_BYTES,):
            raise ShapeError(
                f"set_state: expected the {_STATE_BYTES} bytes of a lazyt state, but got {given}"
            )
        with evaluation.lock:
            for held, word in zip(
                self._tensors(), primitives.copy(new_state).view(dtypes.int64), strict=True
            ):
                writes.write("set_state", held, word)
        return self

    def __getstate__(self) -> tuple[Device, Tensor]:
        return self.device, self.get_state()

    def __setstate__(self, saved: tuple[Device, Tensor]) -> None:
        self.device, state = saved
        self.set_state(state)

    def _tensors(self) -> _State:
        with evaluation.lock:
            if self._state is None:
                with recording.untraced():
                    self._state = _State.starting(int.from_bytes(os.urandom(8)))
            return self._state

    def _move_to(self, position: int) -> None:
        held = self._tensors().position
        writes.write("manual_seed", held, _held(position))
        if not recording.is_tracing():
            self._known = held._storage.node, signed(position)

    @contextmanager
    def _advancing(self, count: int) -> Iterator[Tensor | int]:
        """Gives the position of the next `count` words, which are spent unless the block raises.

        Outside a trace the sum is taken on the host. As pending work it would grow with each draw, and every
        layer of a new model would get a kernel of its own.
        """
        with evaluation.lock:
            held = self._tensors().position
            if recording.is_tracing():
                yield held
                held.add_(signed(count * GAMMA))
            else:
                node, position = self._known
                if node is not held._storage.node:
                    position = held.item()
                yield position
                self._move_to(position + count * GAMMA)


default_generator = Generator.__new__(Generator)  # without a state: the system seeds it when it is first used


def manual_seed(seed: SupportsInt) -> Generator:
    """Restart the random numbers, which are the same for the same seed. They differ from PyTorch's."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Restart the random numbers from a seed that the system draws, and return that."""
    return default_generator.seed()


def initial_seed() -> int:
    """The last seed of the random numbers."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the random numbers, as a uint8 tensor for `set_rng_state`."""
    return default_generator.get_state()


@explained
def set_rng_state(new_state: Tensor) -> None:
    """Let the random numbers go on from where `get_rng_state` was called."""
    default_generator.set_state(new_state)


def bits(words: Tensor, lowest: int, count: int) -> Tensor:
    """A field of fewer than 64 bits from each int64."""
    return (words >> literal(lowest)) & literal((1 << count) - 1)


def _hashed(words: Tensor) -> Tensor:
    for shift, factor in _ROUNDS:
        words = words ^ bits(words, shift, 64 - shift)
        if factor != 1:
            words = words * literal(signed(factor))
    return words


class Words(NamedTuple):
    """Two random int64 for each element of a draw. One that is not asked for costs nothing."""

    counters: Tensor

    def first(self) -> Tensor:
        return _hashed(self.counters)

    def second(self) -> Tensor:
        return _hashed(self.counters + literal(signed(GAMMA)))


@contextmanager
def drawing(name: str, generator: Generator | None, shape: Shape, device: Device) -> Iterator[Words]:
    """The next words of the stream, in logical order. They are spent unless the block raises."""
    if not isinstance(generator, Generator | None):
        raise TypeError(f"{name}: generator must be a lazyt.Generator, not {arguments.type_name(generator)}")
    elements = primitives.iota(math.prod(shape), device).view(shape)
    with (generator or default_generator)._advancing(2 * elements.numel()) as position:
        yield Words(elements * literal(signed(2 * GAMMA)) + position)
