"""Emits a kernel's instructions at one place in its loop nest. The loops themselves are the back end's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from lazyt.backends import scalar
from lazyt.backends.emit import I64, POINTER, U8, Function, Type, Value, Variable
from lazyt.ir import ops
from lazyt.ir.schema import Schema, Stride

CACHE_LINE = 64
# These have effects or state, so the back end emits each exactly once, where it belongs.
_ORDERED = frozenset([*ops.STORES, *[op for op in ops.ALL if op.kind is ops.Kind.SCAN]])


@dataclass
class Arguments:
    """A kernel's run-time inputs, by instruction."""

    origins: dict[int, Value] = field(default_factory=dict)  # an address, an iota's start, or a scalar
    strides: dict[int, dict[int, Value]] = field(default_factory=dict)  # by loop, those that are not 0 or 1


Supplier = Callable[["Point"], Value]


@dataclass(frozen=True)
class Point:
    """Some loops' counters, and the values computed so far. Along `axis` it covers `lanes` iterations.

    A value that does not change along the axis is computed once, as a scalar.
    """

    emit: Function
    schema: Schema
    arguments: Arguments
    loops: list[frozenset[int]]
    counters: Mapping[int, Value] = field(default_factory=dict)
    known: dict[int, Value] = field(default_factory=dict)
    supplied: Mapping[int, Supplier] = field(default_factory=dict)  # instructions to fetch and not compute
    places: dict[int, tuple[Value, frozenset[int]]] = field(default_factory=dict)  # and the loops counted
    axis: int | None = None
    lanes: int = 1
    mask: Value | None = None
    # Registers are too few for what loops cannot change. So addresses start from the innermost counter.
    is_crowded: bool = False
    skips_cache: Value | None = None  # whether whole vectors of a new result go straight to memory

    def at(self, counters: Mapping[int, Value]) -> Self:
        return replace(
            self, counters={**self.counters, **counters}, known=dict(self.known), places=dict(self.places)
        )

    def along(self, axis: int, counter: Value, lanes: int, mask: Value | None = None) -> Point:
        return replace(self.at({axis: counter}), axis=axis, lanes=lanes, mask=mask)

    def supplying(self, supplied: Mapping[int, Supplier]) -> Self:
        return replace(
            self, supplied={**self.supplied, **supplied}, known=dict(self.known), places=dict(self.places)
        )

    def behind(self, targets: Iterable[int]) -> list[int]:
        """The instructions still to be emitted for `targets`, in order."""
        needed = self.schema.behind(targets, self.known.keys() | self.supplied.keys())
        return [index for index in needed if index not in self.known]

    def hoist(self, targets: Iterable[int]) -> Self:
        """Compute now all that `targets` need and that the loops inside this point cannot change."""
        for index in self.behind(targets):
            if self.loops[index] <= self.counters.keys() and self.schema.body[index].op not in _ORDERED:
                self.known[index] = self._compute(index)
            elif self.schema.body[index].strides and index not in self.supplied:
                self.locate([index])
        return self

    def locate(self, accesses: Iterable[int]) -> Self:
        """Do now as much of these instructions' address arithmetic as this point's loops allow."""
        self.places.update({index: (self.place(index), frozenset(self.counters)) for index in accesses})
        return self

    def prefetch(self, accesses: Iterable[int], loop: int, iterations: Value | int) -> None:
        """Ask for the memory that these instructions will touch some iterations of `loop` from now."""
        for index in accesses if self.lanes > 1 else ():
            element = scalar.memory_type(self.schema.body[index].dtype)
            ahead = self.place(index).at(element, self.step(index, loop) * iterations)
            for line in range(0, self.lanes * element.size, CACHE_LINE):
                ahead.at(U8, line).prefetch()

    def value(self, index: int) -> Value:
        """An instruction's value in every lane."""
        return self.hoist([index]).known[index].splat(self.lanes)

    def store(self, stores: Iterable[int]) -> None:
        """Run store instructions, after every load that any of them needs."""
        contents = {index: self.value(self.schema.body[index].operands[0]) for index in stores}
        for index, content in contents.items():
            self.write(index, content)

    def _compute(self, index: int) -> Value:
        if index in self.supplied:
            return self.supplied[index](self)
        op, dtype, operands, _, literal, _ = self.schema.body[index]
        values = [self.known[operand] for operand in operands]
        if op is ops.LOAD:
            return self.read(index)
        if op is ops.GATHER:
            return self.read(index, values[0])
        if op is ops.SCALAR:
            return self.arguments.origins[index]
        if op is ops.IOTA:
            start, step = self.place(index), self.step(index, self.axis)
            return start + self.emit.vector(I64, range(self.lanes)) * step if self._moves(index) else start
        if literal is not None:
            return scalar.constant(self.emit, dtype, literal.value)
        if op is ops.CAST:
            return scalar.cast(values[0], self.schema.body[operands[0]].dtype, dtype)
        lanes = max(value.type.lanes for value in values)
        return scalar.apply(op, [value.splat(lanes) for value in values])

    # Memory

    def _stride(self, index: int, loop: int | None) -> Stride:
        strides = self.schema.body[index].strides
        return Stride.ZERO if loop is None or strides is None else strides[loop]

    def _moves(self, index: int) -> bool:
        return self.lanes > 1 and self._stride(index, self.axis) is not Stride.ZERO

    def step(self, index: int, loop: int | None) -> Value | int:
        """The elements by which an instruction's address moves in one iteration of `loop`."""
        stride = self._stride(index, loop)
        return self.arguments.strides[index][loop or 0] if stride is Stride.OTHER else stride.value

    def place(self, index: int) -> Value:
        """The address of the first lane, or an iota's value there, as far as this point's loops go."""
        place, counted = self.places.get(index) or (self.arguments.origins[index], frozenset())
        for loop in sorted(self.counters.keys() - counted, reverse=self.is_crowded):
            stride, counter = self._stride(index, loop), self.counters[loop]
            if stride is not Stride.ZERO:
                move = counter if stride is Stride.ONE else counter * self.arguments.strides[index][loop]
                element = scalar.memory_type(self.schema.body[index].dtype)
                place = place.at(element, move) if place.type == POINTER else place + move.to(I64)
        return place

    def read(self, index: int, shift: Value | None = None) -> Value:
        """The elements at an instruction's address, each moved on by its lane of `shift`."""
        dtype = self.schema.body[index].dtype
        element = scalar.memory_type(dtype)
        is_shifted_whole = shift is None or shift.type.lanes == 1
        if is_shifted_whole and not self._moves(index):
            loaded = self.place(index).at(element, 0 if shift is None else shift).load(element)
        elif is_shifted_whole and self._stride(index, self.axis) is Stride.ONE:
            address = self.place(index).at(element, 0 if shift is None else shift)
            loaded = address.load(element.times(self.lanes), self.mask)
        elif shift is None and self.lanes >= 8:
            loaded = self._read_strided(index, element)
        else:
            loaded = self._read_lanes(index, element, shift)
        return scalar.from_memory(loaded, dtype)

    def _read_lanes(self, index: int, element: Type, shift: Value | None = None) -> Value:
        """Single loads beat gather instructions on most CPUs, and every target has them."""
        loaded = self.emit.constant(element.times(self.lanes), 0)
        for lane, address in enumerate(self.lane_addresses(index, shift)):
            loaded = loaded.with_lane(lane, address.load(element))
        return loaded

    def _read_strided(self, index: int, element: Type) -> Value:
        """Whole vectors and a shuffle serve a stride of 2, as in pooling, and that of -1, as in `flip`."""
        emit, lanes, vector = self.emit, self.lanes, element.times(self.lanes)
        step, place = emit.coerce(self.step(index, self.axis), I64), self.place(index)
        loaded = Variable(emit.constant(vector, 0))
        with emit.when(step.eq(2)):
            low, high = place.load(vector), place.at(element, lanes - 1).load(vector)  # none past the last
            loaded.set(low.shuffle([*range(0, lanes, 2), *range(lanes + 1, 2 * lanes, 2)], high))
        with emit.when(step.eq(-1)):
            loaded.set(place.at(element, 1 - lanes).load(vector).shuffle(range(lanes)[::-1]))
        with emit.when(step.ne(2) & step.ne(-1)):
            loaded.set(self._read_lanes(index, element))
        return loaded.get()

    def write(self, index: int, value: Value) -> None:
        stored = scalar.to_memory(value, self.schema.body[index].dtype)
        if self._stride(index, self.axis) is Stride.ONE:
            self._store_vector(index, stored)
            return
        for lane, address in enumerate(self.lane_addresses(index)):
            address.store(stored.lane(lane))

    def _store_vector(self, index: int, stored: Value) -> None:
        place, nbytes = self.place(index), stored.type.size * self.lanes
        if (
            self.skips_cache is None
            or self.mask is not None
            or nbytes < 16
            or not self.schema.body[index].is_fresh
        ):
            place.store(stored, self.mask)
            return
        with self.emit.block() as done:  # a small kernel pays one test for this
            with self.emit.when(self.skips_cache), self.emit.when((place.to(I64) & nbytes - 1).eq(0)):
                place.store_past_cache(stored)
                done.take()
            place.store(stored)

    def lane_addresses(self, index: int, shift: Value | None = None) -> Iterator[Value]:
        element, first = scalar.memory_type(self.schema.body[index].dtype), self.place(index)
        for lane in range(self.lanes):
            address = first.at(element, self.step(index, self.axis) * lane)
            yield address if shift is None else address.at(element, shift.lane(lane))
