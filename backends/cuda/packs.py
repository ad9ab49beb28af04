"""A thread's share of a loop nest: single iterations, and packs of neighbours that use one wide access."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lazyt.backends import scalar
from lazyt.backends.body import Point
from lazyt.backends.cuda.tiling import ACCESS_BYTES, MAX_EARLY_LOADS
from lazyt.backends.emit import BOOL, U8, Type, Value, Variable
from lazyt.ir import ops
from lazyt.ir.dtypes import DType
from lazyt.ir.schema import Stride


def _raw_type(dtype: DType, count: int) -> Type:
    """Small elements travel as whole words, since the GPU's registers are no smaller."""
    nbytes = dtype.itemsize * count
    word = min(nbytes, 8 if dtype.itemsize >= 8 else 4)
    return Type("uint", 8 * word, nbytes // word)


def _masked(mask: Value | None, type: Type, produce: Callable[[], Value]) -> Value:
    if mask is None:
        return produce()
    result = Variable(mask.emit.constant(type, 0))
    with mask.emit.when(mask):
        result.set(produce())
    return result.get()


def load(address: Value, dtype: DType, count: int = 1, mask: Value | None = None) -> list[Value]:
    """Consecutive elements, from an address that is aligned for all of them. Without `mask` they are zero."""
    if count * dtype.itemsize > ACCESS_BYTES:
        second = address.at(U8, count // 2 * dtype.itemsize)
        return load(address, dtype, count // 2, mask) + load(second, dtype, count // 2, mask)
    element, type = scalar.memory_type(dtype), _raw_type(dtype, count)
    raw = _masked(mask, type, lambda: address.load_whole(type))
    if element.bits >= type.bits:
        elements = [(raw if count == 1 else raw.lane(n)).bitcast(element) for n in range(count)]
    else:
        places = [divmod(n * element.bits, type.bits) for n in range(count)]
        elements = [(raw.lane(word) >> shift).to(element) for word, shift in places]
    return [scalar.from_memory(each, dtype) for each in elements]


def store(address: Value, dtype: DType, values: Sequence[Value], mask: Value | None = None) -> None:
    """The reverse of `load`, for at most 16 bytes."""
    emit, type = address.emit, _raw_type(dtype, len(values))
    elements, word = [scalar.to_memory(each, dtype) for each in values], type.times(1)
    raw = elements[0].bitcast(word) if len(values) == 1 else emit.constant(type, 0)
    for n, element in enumerate(elements if len(values) > 1 else ()):
        lane, shift = divmod(n * element.type.bits, type.bits)
        bits = element.bitcast(Type("uint", element.type.bits)).to(word)
        raw = raw.with_lane(lane, raw.lane(lane) | bits << shift if shift else bits)
    if mask is None:
        address.store_whole(raw)
    else:
        with emit.when(mask):
            address.store_whole(raw)


@dataclass(frozen=True)
class Element(Point):
    """One iteration. Where its mask is false it touches no memory, so it may lie outside the loops."""

    def only_if(self, condition: Value | None) -> Element:
        if condition is None:
            return self
        return replace(self.at({}), mask=condition if self.mask is None else self.mask & condition)

    def hoisted(self, targets: Iterable[int]) -> Element:
        """A copy that knows what inner loops cannot change, if there are registers for that."""
        return self.at({}).hoist(() if self.is_crowded else targets)

    def unmasked(self) -> Element:
        """For code that runs only where the mask holds."""
        return replace(self.at({}), mask=None)

    @property
    def counts(self) -> Value:
        return self.emit.constant(BOOL, True) if self.mask is None else self.mask

    def address(self, index: int, shift: Value | None = None) -> Value:
        element = scalar.memory_type(self.schema.body[index].dtype)
        return self.place(index).at(element, 0 if shift is None else shift)

    def read(self, index: int, shift: Value | None = None) -> Value:
        return load(self.address(index, shift), self.schema.body[index].dtype, 1, self.mask)[0]

    def write(self, index: int, value: Value, shift: Value | None = None) -> None:
        store(self.address(index, shift), self.schema.body[index].dtype, [value], self.mask)

    def inside(self, identity: Value, value: Value) -> Value:
        """`value`, or `identity` if this iteration does not count."""
        return value if self.mask is None else self.emit.select(self.mask, value, identity)


class Pack(NamedTuple):
    """Neighbours along `axis`, which are all inside the loops or all outside."""

    elements: list[Element]
    axis: int | None

    @staticmethod
    def starting(first: Element, axis: int | None, count: int) -> Pack:
        others = [first.at({axis: first.counters[axis] + n}) for n in range(1, count) if axis is not None]
        return Pack([first, *others], axis)

    def at(self, counters: Mapping[int, Value], mask: Value | None = None) -> Pack:
        first, *others = (each.at(counters) for each in self.elements)
        first = first.only_if(mask)
        return Pack([first, *[replace(each, mask=first.mask) for each in others]], self.axis)

    def _stride(self, index: int) -> Stride:
        strides = self.elements[0].schema.body[index].strides
        return strides[self.axis] if strides and self.axis is not None else Stride.ZERO

    def learn(self, index: int, values: Sequence[Value]) -> None:
        for element, value in zip(self.elements, values, strict=True):
            element.known[index] = value

    def load(self, targets: Iterable[int]) -> None:
        """Issue the loads that `targets` need, so that they overlap with those of the next pack."""
        first, count = self.elements[0], len(self.elements)
        loads = [index for index in first.behind(targets) if first.schema.body[index].op is ops.LOAD]
        for index in loads[:MAX_EARLY_LOADS]:
            if self._stride(index) is Stride.ONE:
                self.learn(index, load(first.place(index), first.schema.body[index].dtype, count, first.mask))
            elif self._stride(index) is Stride.ZERO:
                self.learn(index, [first.read(index)] * count)
            else:
                self.learn(index, [element.read(index) for element in self.elements])

    def values(self, index: int) -> list[Value]:
        """An instruction's value in each element. What does not change along the axis is computed once."""
        self.load([index])
        first, *others = self.elements
        result = [first.value(index)]
        common = {i: value for i, value in first.known.items() if self.axis not in first.loops[i]}
        for element in others:
            element.known.update(common)
            result.append(element.value(index))
        return result

    def store(self, stores: Iterable[int]) -> None:
        """Run store instructions, after every load that any of them needs."""
        first = self.elements[0]
        contents = {index: self.values(first.schema.body[index].operands[0]) for index in stores}
        for index, values in contents.items():
            if self._stride(index) is Stride.ONE:
                store(first.place(index), first.schema.body[index].dtype, values, first.mask)
            else:
                for element, value in zip(self.elements, values, strict=True):
                    element.write(index, value)


class Sweep(NamedTuple):
    """A loop that `members` threads share: neighbours take neighbouring packs, so their accesses coalesce."""

    take: Callable[[Value, int, Value | None], Pack]  # from a position, a count and a mask
    member: Value
    members: Value | int
    pack: int
    unroll: int
    has_tail: bool = False  # the iterations need not be a multiple of `pack`

    def run(self, start: Value, stop: Value, targets: Sequence[int], visit: Callable[[Pack], None]) -> None:
        """`visit` gets each pack with the loads for `targets` under way."""
        whole = stop & -self.pack if self.has_tail else stop
        step = self.members * self.pack
        with start.emit.loop(start + self.member * self.pack, whole, step * self.unroll) as position:
            later = [position + step * n for n in range(1, self.unroll)]
            packs = [self.take(position, self.pack, None)]
            packs += [self.take(each, self.pack, each < whole) for each in later]
            for pack in packs:
                pack.load(targets)
            for pack in packs:
                visit(pack)
        if self.has_tail and self.pack > 1:
            self._replace(pack=1, unroll=1).run(whole, stop, targets, visit)
