"""Turns an `einsum` equation and its operands' shapes into a plan: aligned axes and an order of pairs."""

from __future__ import annotations

import re
import string
from collections import Counter
from functools import lru_cache
from itertools import combinations
from math import prod
from typing import NamedTuple, TypeAlias

from lazyt.ir.errors import LazytError, ShapeError
from lazyt.ir.layout import Shape

LETTERS = string.ascii_uppercase + string.ascii_lowercase
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")

# A letter, or a dimension under the ellipsis, counted from its end as -1, -2, ...
Label: TypeAlias = str | int
Axes: TypeAlias = frozenset[int]


class Step(NamedTuple):
    """Takes two operands out of the list, and puts their product at its front."""

    left: int
    right: int
    summed: Shape  # the axes that both have, and that nothing needs afterwards


class Plan(NamedTuple):
    """Each label is an axis, and those of the result come first. An axis of size 1 counts as absent."""

    rank: int
    result_rank: int
    axes: tuple[Shape, ...]  # for each operand, the axis of each dimension
    private: tuple[Shape, ...]  # for each operand, the axes to sum that no other has
    steps: tuple[Step, ...]


def _parts(term: str) -> tuple[str, str | None, str]:
    """The letters before the ellipsis, the ellipsis if there is one, and the letters after it."""
    match = _TERM.fullmatch(term)
    if not match:
        raise LazytError(f"einsum: the subscripts {term!r} must be letters, with at most one '...'")
    return match[1], match[2], match[3]


def _operand_labels(term: str, position: int, shape: Shape) -> list[Label]:
    before, ellipsis, after = _parts(term)
    spare = len(shape) - len(before) - len(after)
    if spare < 0 or (spare and not ellipsis):
        raise ShapeError(f"einsum: the subscripts {term!r} do not fit operand {position}, of shape {shape}")
    return [*before, *range(-spare, 0), *after]


def _result_labels(term: str | None, counts: Counter[Label]) -> list[Label]:
    unnamed = sorted(label for label in counts if isinstance(label, int))
    if term is None:
        return [*unnamed, *[letter for letter in LETTERS if counts[letter] == 1]]
    before, ellipsis, after = _parts(term)
    for letter in before + after:
        if letter not in counts:
            raise LazytError(f"einsum: the result's subscript {letter!r} is in no operand")
        if term.count(letter) > 1:
            raise LazytError(f"einsum: the result's subscript {letter!r} appears more than once")
    return [*before, *(unnamed if ellipsis else ()), *after]


def _label_sizes(labels: list[list[Label]], shapes: tuple[Shape, ...]) -> dict[Label, int]:
    sizes: dict[Label, int] = {}
    for own, shape in zip(labels, shapes, strict=True):
        for label, size in zip(own, shape, strict=True):
            repeated, known = shape[own.index(label)], sizes.get(label, 1)
            # A label broadcasts between operands, but not within one.
            if size != repeated or (size != known and 1 not in (size, known)):
                what = f"subscript {label!r}" if isinstance(label, str) else f"dimension {label} of '...'"
                raise ShapeError(
                    f"einsum: {what} has sizes {known if size == repeated else repeated} and {size}: "
                    f"got shapes {', '.join(map(str, shapes))}"
                )
            sizes[label] = known if size == 1 else size
    return sizes


def _schedule(operands: list[Axes], kept: Axes, sizes: Shape, is_greedy: bool) -> tuple[int, list[Step]]:
    """The count of multiplications and the steps: from left to right, or always shrinking the data most."""

    def volume(axes: Axes) -> int:
        return prod([sizes[axis] for axis in axes])

    def product(pair: tuple[int, int]) -> Axes:
        left, right = operands[pair[0]], operands[pair[1]]
        return frozenset([axis for axis in left | right if users[axis] > (axis in left) + (axis in right)])

    def growth(pair: tuple[int, int]) -> int:
        return volume(product(pair)) - volume(operands[pair[0]]) - volume(operands[pair[1]])

    cost, steps = 0, []
    while len(operands) > 1:
        users = Counter(axis for axes in (kept, *operands) for axis in axes)
        pair = min(combinations(range(len(operands)), 2), key=growth) if is_greedy else (0, 1)
        joined, result = operands[pair[0]] | operands[pair[1]], product(pair)
        cost += volume(joined)
        steps.append(Step(*pair, tuple(sorted(joined - result))))
        operands = [result, *[axes for position, axes in enumerate(operands) if position not in pair]]
    return cost, steps


@lru_cache(maxsize=1 << 12)
def plan(equation: str, shapes: tuple[Shape, ...]) -> Plan:
    """Check an equation against its operands' shapes, and choose how to evaluate it."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(shapes):
        raise LazytError(f"einsum: {equation!r} names {len(terms)} operands, but got {len(shapes)}")
    labels = [_operand_labels(term, position, shapes[position]) for position, term in enumerate(terms)]
    counts = Counter(label for own in labels for label in own)
    result = _result_labels(output if arrow else None, counts)
    order = result + [label for label in counts if label not in result]
    sizes = tuple(map(_label_sizes(labels, shapes).__getitem__, order))

    axes = tuple([tuple(map(order.index, own)) for own in labels])
    present = [
        frozenset(axis for axis, size in zip(own, shape, strict=True) if size != 1)
        for own, shape in zip(axes, shapes, strict=True)
    ]
    kept = frozenset(range(len(result)))
    owners = Counter(axis for own in present for axis in own - kept)
    private = tuple([tuple([axis for axis in sorted(own) if owners[axis] == 1]) for own in present])
    shared = [own.difference(alone) for own, alone in zip(present, private, strict=True)]
    schedules = [_schedule(shared, kept, sizes, is_greedy) for is_greedy in (False, True)]
    _, steps = min(schedules, key=lambda schedule: schedule[0])
    return Plan(len(order), len(result), axes, private, tuple(steps))
