"""The Hypothesis strategy for programs."""

import random
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from programs import statements
from programs.choices import Choices
from programs.comparison import quiet_pytorch
from programs.draft import Draft

# The three sizes of which a program's first tensors are made. Each is a range, or a list to choose from.
_TINY = [0, *[1] * 4, *[2, 3, 4] * 8, *[5, 6] * 4]
SCALES = {
    "tiny": (_TINY, _TINY, _TINY),
    "wide": (range(2, 10), [8, 15, 16, 17, 33], range(7, 71)),  # across the width of a vector
    "square": (range(2, 4), range(90, 131), range(90, 131)),  # tiles and bands
    "tall": (range(2, 4), range(5100, 5300), range(2, 17)),  # narrow maps and short rows
    "taller": (range(1, 2), range(20_000, 21_000), range(9, 25)),  # batches of rows
    "deep": (range(1, 3), range(6, 20), range(4100, 5000)),  # products that are cut
    "long": (range(1, 2), range(2, 5), range(66_000, 70_000)),  # rows that are cut
    "large": (range(2, 5), range(320, 341), range(320, 341)),  # work for every thread
    "huge": (range(2, 3), range(1200, 1300), range(1300, 1400)),  # stores that go past the cache
}


class Program(NamedTuple):
    statements: list[str]
    features: frozenset[str]


def write_program(scale, steps, numbers_seed):
    """Each step has bytes of its own, so a choice that other sizes change spoils only that step."""
    (start, *middle), numbers = steps, random.Random(numbers_seed)
    draft = Draft(Choices(start), numbers, [numbers.choice(sizes) for sizes in SCALES[scale]])
    with quiet_pytorch():
        for _ in range(draft.choices.one_of([1, 2])):
            statements.source(draft)
        for step in middle:
            draft.choices = Choices(step)
            draft.attempt(draft.choices.weighted(statements.STATEMENTS))
        draft.choices = Choices(start[::-1])
        statements.finish(draft)
    return Program(draft.statements, frozenset(draft.features))


def structures(count):
    """The bytes for each step of a program, and `count` seeds for its numbers."""
    steps = st.lists(st.binary(min_size=64, max_size=64), min_size=5, max_size=15, unique=True)
    return st.tuples(steps, st.lists(st.binary(min_size=24, max_size=24), min_size=count, max_size=count))


def draw_programs(scale, wanted, count, key):
    """So many structures, each as `count` programs that differ mostly in their numbers. `key` fixes them."""
    found, known = [], set()

    @seed(key)
    @settings(
        max_examples=10 * wanted,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(structures(count))
    def collect(structure):
        # Hypothesis follows most examples with near copies, whose kernels would be the same.
        if known.isdisjoint(structure[0]):
            found.append(structure)
        known.update(structure[0])

    collect()
    fresh = found[1 : wanted + 1]  # the first is the same for every key
    return [write_program(scale, steps, numbers) for steps, seeds in fresh for numbers in seeds]
