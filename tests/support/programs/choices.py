"""Turns the bytes that Hypothesis draws into the decisions of one step of a program."""

import random
from bisect import bisect
from itertools import accumulate


class Choices:
    """One byte for each decision. A step that needs more goes on with a stream seeded by them."""

    def __init__(self, drawn):
        self._bytes, self._further = iter(drawn), random.Random(drawn)

    def _fraction(self):
        byte = next(self._bytes, None)
        return self._further.random() if byte is None else (byte + self._further.random()) / 256

    def chance(self, probability):
        return self._fraction() < probability

    def one_of(self, options):
        return options[int(self._fraction() * len(options))]

    def weighted(self, weights):
        totals = list(accumulate(weights.values()))
        return list(weights)[bisect(totals, self._fraction() * totals[-1])]

    def shuffled(self, options):
        return sorted(options, key=lambda _: self._fraction())
