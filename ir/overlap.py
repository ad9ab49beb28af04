"""Exact tests of whether views share memory.

Two elements meet where a sum of strides times indices hits a target, which is a bounded knapsack problem.
Real layouts are settled in a few steps; past `WORK_LIMIT` steps the answer is None, for "cannot tell".
"""

from __future__ import annotations

from math import gcd

from lazyt.ir.layout import Layout

WORK_LIMIT = 100_000


def in_bytes(layout: Layout, itemsize: int, address: int = 0) -> Layout:
    """The layout of every byte of a view, so that views of different dtypes or buffers compare."""
    strides = [stride * itemsize for stride in layout.strides]
    return Layout((*layout.shape, itemsize), (*strides, 1), address + layout.offset * itemsize)


def intersect(a: Layout, b: Layout) -> bool | None:
    """Whether an element of `a` and an element of `b` lie at one position."""
    if not a.size or not b.size:
        return False
    # Counting up from a's lowest position and down from b's highest makes every term positive.
    dimensions = zip(a.shape + b.shape, a.strides + b.strides, strict=True)
    terms = [(abs(stride), size - 1) for size, stride in dimensions if stride and size > 1]
    return _reachable(b.extent()[1] - a.extent()[0], terms)


def repeats(layout: Layout) -> bool | None:
    """Whether two elements of `layout` lie at one position."""
    if layout.is_dense():
        return False
    shape, strides, _ = layout.permute(layout.memory_order())
    # Two such elements first differ in some dimension, and one of them can be moved to its start.
    for d, size in enumerate(shape):
        first = Layout(shape[d + 1 :], strides[d + 1 :])
        others = Layout((size - 1, *first.shape), strides[d:], strides[d])
        if (verdict := intersect(first, others)) is not False:
            return verdict
    return False


def _reachable(target: int, terms: list[tuple[int, int]]) -> bool | None:
    """Whether `target` is a sum that takes each (step, limit) term's step at most `limit` times."""
    merged: list[tuple[int, int]] = []
    for step, limit in sorted(terms):
        if merged and step % merged[-1][0] == 0 and step // merged[-1][0] <= merged[-1][1] + 1:
            unit, count = merged.pop()  # the finer term fills every gap between this one's steps
            merged.append((unit, count + limit * step // unit))
        else:
            merged.append((step, limit))
    # The last term is tried first. The bytes of an element are few, and would hide the other terms' divisor.
    if merged and merged[0][1] < 64:
        merged.append(merged.pop(0))
    # What the first n terms can make: multiples of divisors[n], up to reaches[n].
    reaches, divisors = [0], [0]
    for step, limit in merged:
        reaches.append(reaches[-1] + step * limit)
        divisors.append(gcd(divisors[-1], step))

    def choices(count: int, rest: int) -> range:
        """What may remain of `rest` for the first `count - 1` terms, once the next has taken its share."""
        step, limit = merged[count - 1]
        least, most = max(0, -((reaches[count - 1] - rest) // step)), min(limit, rest // step)
        period = divisors[count - 1] // divisors[count] or 1
        wanted = rest // divisors[count] * pow(step // divisors[count], -1, period)
        least += (wanted - least) % period
        return range(rest - least * step, rest - most * step - 1, -step * period)

    if not 0 <= target <= reaches[-1] or (merged and target % divisors[-1]):
        return False
    stack = [iter([target])]
    for _ in range(WORK_LIMIT):
        rest = next(stack[-1], None)
        if rest == 0:
            return True
        if rest is not None:
            stack.append(iter(choices(len(merged) + 1 - len(stack), rest)))
        elif stack.pop() and not stack:
            return False
    return None
