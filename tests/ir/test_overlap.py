import itertools
import random

import pytest

from lazyt.ir import overlap
from lazyt.ir.layout import Layout


def positions(layout):
    indices = itertools.product(*map(range, layout.shape))
    return [
        layout.offset + sum(i * s for i, s in zip(index, layout.strides, strict=True)) for index in indices
    ]


def random_layout(rng):
    rank, widest = rng.randint(0, 4), rng.choice([4, 12, 60])
    shape = tuple(rng.choice([0, 1, 2, 2, 3, 3, 4, 5, 7]) for _ in range(rank))
    return Layout(shape, tuple(rng.randint(-2, widest) for _ in range(rank)), rng.randint(0, 40))


@pytest.mark.parametrize("seed", range(4))
def test_answers_equal_brute_force(seed):
    rng, verdicts = random.Random(seed), set()
    for _ in range(2500):
        a, b = random_layout(rng), random_layout(rng)
        meet, repeat = bool(set(positions(a)) & set(positions(b))), len(set(positions(a))) < a.size
        assert overlap.intersect(a, b) is meet, (a, b)
        assert overlap.repeats(a) is repeat, a
        verdicts.add((meet, repeat))
    assert len(verdicts) == 4


def test_views_of_different_dtypes_compare_by_bytes():
    words = overlap.in_bytes(Layout((4,), (2,)), 4)
    assert overlap.intersect(words, overlap.in_bytes(Layout((4,), (8,), 3), 1))
    assert not overlap.intersect(words, overlap.in_bytes(Layout((4,), (8,), 4), 1))


def test_huge_interleaved_views_are_settled_at_once(monkeypatch):
    monkeypatch.setattr(overlap, "WORK_LIMIT", 10)
    n = 10**6
    assert overlap.intersect(Layout((n, n), (2 * n, 2)), Layout((n, n), (2 * n, 2), 1)) is False
    assert overlap.intersect(Layout((n, 5), (10, 1)), Layout((n, 5), (10, 1), 5)) is False
    assert overlap.intersect(Layout((n,), (7,)), Layout((n,), (11,), 3)) is True
    assert overlap.repeats(Layout((n, n), (3, 3 * n + 1))) is False


@pytest.mark.parametrize("itemsize", [1, 4, 16])
def test_long_slices_with_unlike_steps_are_settled_in_bytes_too(monkeypatch, itemsize):
    monkeypatch.setattr(overlap, "WORK_LIMIT", 100)
    even, odd = (
        overlap.in_bytes(Layout((10**7,), (step,), start), itemsize) for step, start in [(6, 0), (4, 1)]
    )
    assert overlap.intersect(even, odd) is False


def test_a_hard_case_gives_up_at_the_work_limit():
    rng = random.Random(0)
    strides = tuple(rng.randrange(1 << 50, 1 << 51) for _ in range(40))
    assert overlap.intersect(Layout((2,) * 40, strides), Layout((), (), sum(strides) // 2)) is None
