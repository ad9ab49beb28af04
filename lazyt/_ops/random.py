"""Random tensors from SplitMix64, whose number n is a hash of `key + n * GAMMA`.

No number depends on the one before, so a draw is a map over `iota`: it fuses into its readers, and is the
same for any number of threads.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, SupportsInt, Unpack

import numpy as np

from lazyt._core import evaluation, primitives, recording, writes
from lazyt._core.primitives import cast
from lazyt._core.promotion import default_float
from lazyt._ops import arguments, forms
from lazyt._ops.arguments import Ints
from lazyt._ops.creation import Options, chosen_device, chosen_dtype
from lazyt.ir import dtypes
from lazyt.ir.device import CPU
from lazyt.ir.dtypes import DType
from lazyt.ir.errors import DTypeError
from lazyt.ir.graph import Node, literal

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["manual_seed", "rand", "randn"]

GAMMA = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))  # shift, then factor
_SIGNIFICAND_BITS = {dtypes.bfloat16: 8, dtypes.float16: 11, dtypes.float32: 24, dtypes.float64: 53}


def _signed(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


class _Generator:
    """Holds `key + counter * GAMMA` in a tensor, so that a replay reads and advances it like any other.

    Outside a trace the sum is taken on the host. As pending work it would grow with each draw, and every
    layer of a new model would get a kernel of its own.
    """

    def __init__(self) -> None:
        self._state: Tensor | None = None
        self._known: tuple[Node | None, int] = None, 0  # holds until a replay gives the state another node

    def _tensor(self) -> Tensor:
        if self._state is None:
            with recording.untraced():
                self._state = primitives.from_array(np.frombuffer(os.urandom(8), np.int64).reshape(()), CPU)
        return self._state

    def move_to(self, position: int) -> None:
        state, position = self._tensor(), _signed(position)
        writes.write("manual_seed", state, primitives.from_array(np.array(position, np.int64), CPU))
        if not recording.is_tracing():
            self._known = state._storage.node, position

    @contextmanager
    def advancing(self, count: int) -> Iterator[Tensor | int]:
        """Gives the position of the next `count` numbers, which are spent unless the block raises."""
        with evaluation.lock:
            state = self._tensor()
            if recording.is_tracing():
                yield state
                state.add_(_signed(count * GAMMA))
            else:
                node, position = self._known
                if node is not state._storage.node:
                    position = state.item()
                yield position
                self.move_to(position + count * GAMMA)


_generator = _Generator()


def manual_seed(seed: SupportsInt) -> None:
    """Restart the random numbers, which are the same for the same seed. They differ from PyTorch's."""
    key = int(seed)
    if not -(1 << 63) <= key < 1 << 64:
        raise ValueError(f"manual_seed: the seed, {key}, does not fit in 64 bits")
    for shift, factor in _ROUNDS:  # so that related seeds start far apart
        key %= 1 << 64
        key = (key ^ key >> shift) * factor
    with evaluation.lock:
        _generator.move_to(key)


def _bits(words: Tensor, lowest: int, count: int) -> Tensor:
    return (words >> literal(lowest)) & literal((1 << count) - 1)


def _hashed(words: Tensor) -> Tensor:
    for shift, factor in _ROUNDS:
        words = words ^ _bits(words, shift, 64 - shift)
        if factor != 1:
            words = words * literal(_signed(factor))
    return words


def _fraction(words: Tensor, lowest: int, dtype: DType) -> Tensor:
    """Uniform in [0, 1), with no more bits than `dtype` holds, so that nothing rounds up to 1."""
    count = _SIGNIFICAND_BITS[dtype]
    # Before AVX-512, only int32 converts to floats in vectors.
    whole = cast(_bits(words, lowest, count), dtypes.int32 if count < 32 else dtypes.int64)
    return cast(whole, dtypes.widened(dtype)) * literal(2.0**-count)


def _uniform(first: Tensor, second: Tensor, dtype: DType) -> Tensor:
    if dtype.is_complex:
        part = dtypes.real_of(dtype)
        return primitives.from_parts(_fraction(first, 0, part), _fraction(second, 0, part))
    return _fraction(first, 0, dtype)


def _normal(first: Tensor, second: Tensor, dtype: DType) -> Tensor:
    """Box-Muller. Each part of a complex number has half the variance."""
    part = dtypes.real_of(dtype) if dtype.is_complex else dtypes.widened(dtype)
    turn = _fraction(second, 0, part) if part is dtypes.float64 else _fraction(first, 32, part)
    logarithm = (literal(1.0) - _fraction(first, 0, part)).log()
    radius = (logarithm * literal(-1.0 if dtype.is_complex else -2.0)).sqrt()
    angle = turn * literal(math.tau)
    real = radius * angle.cos()
    return primitives.from_parts(real, radius * angle.sin()) if dtype.is_complex else real


def _draw(
    name: str,
    distribution: Callable[[Tensor, Tensor, DType], Tensor],
    sizes: tuple[Ints, ...],
    size: Ints | None,
    out: Tensor | None,
    options: Options,
) -> Tensor:
    """Each element has two words of the stream. One that `distribution` leaves unread is never computed."""
    shape = arguments.sizes(name, *arguments.varargs(name, "size", sizes, size))
    dtype = chosen_dtype(name, options, default_float(), out)
    if not (dtype.is_floating_point or dtype.is_complex):
        raise DTypeError(f"{name}: expected a floating-point or complex dtype, but got {dtype.name}")
    elements = primitives.iota(math.prod(shape), chosen_device(name, options, out)).view(shape)
    with _generator.advancing(2 * elements.numel()) as position:
        counters = elements * literal(_signed(2 * GAMMA)) + position
        values = distribution(_hashed(counters), _hashed(counters + literal(_signed(GAMMA))), dtype)
        return forms.store_exactly(name, out, forms.contiguous_result(values, dtype))


def rand(
    *sizes: Ints, size: Ints | None = None, out: Tensor | None = None, **options: Unpack[Options]
) -> Tensor:
    """Random numbers, uniform in [0, 1)."""
    return _draw("rand", _uniform, sizes, size, out, options)


def randn(
    *sizes: Ints, size: Ints | None = None, out: Tensor | None = None, **options: Unpack[Options]
) -> Tensor:
    """Random numbers, normal with mean 0 and variance 1."""
    return _draw("randn", _normal, sizes, size, out, options)
