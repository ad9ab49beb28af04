"""Where to measure. Each kind of input is a function of a generator, a count and a `Format`."""

from itertools import product
from typing import NamedTuple

import numpy as np
import torch


class Format(NamedTuple):
    """A float dtype. Its numbers travel as float64."""

    name: str
    bits: int
    fraction_bits: int
    bias: int

    @property
    def tiny(self):
        return 2.0 ** (1 - self.bias)

    @property
    def max(self):
        return (2 - 2.0**-self.fraction_bits) * 2.0**self.bias

    @property
    def computed_in(self):
        return FLOAT32 if self.bits < 32 else self

    def tensor(self, numbers):
        return torch.tensor(numbers).to(getattr(torch, self.name))

    def rounded(self, numbers):
        return self.tensor(numbers).double().numpy()

    def from_bits(self, patterns):
        words = torch.from_numpy(patterns.astype(f"i{self.bits // 8}"))
        return words.view(getattr(torch, self.name)).double().numpy()


FLOAT16, BFLOAT16 = Format("float16", 16, 10, 15), Format("bfloat16", 16, 7, 127)
FLOAT32, FLOAT64 = Format("float32", 32, 23, 127), Format("float64", 64, 52, 1023)
FORMATS = {form.name: form for form in (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)}


def special_values(form, arity):
    least = form.tiny * 2.0**-form.fraction_bits
    values = [0, least, form.tiny, 0.5, 1, 2, form.max, np.inf, np.nan]
    return np.array(list(product([sign * each for each in values for sign in (1.0, -1.0)], repeat=arity))).T


def nudged(rng, numbers, form):
    """Each number moved by anything from one place to its own size."""
    shape = np.shape(numbers)
    return numbers * (1 + rng.uniform(-1, 1, shape) * 2 ** rng.uniform(-form.fraction_bits, 0, shape))


def every_exponent(rng, count, form):
    """Evenly over the signs and the exponents, those of subnormals too."""
    exponents = np.arange(1 - form.bias - form.fraction_bits, form.bias + 1)
    chosen = np.resize(rng.permutation(2 * len(exponents)), count)
    return np.ldexp(rng.uniform(1, 2, count) * (-1) ** chosen, exponents[chosen // 2])


def numbers(rng, count, form):
    """Every exponent, the everyday range, and the places where functions are hard or routines change tack."""
    overflow, underflow = np.log(form.max), (form.bias + form.fraction_bits - 1) * np.log(2)
    landmarks = [0.5, 0.5**0.5, 1, 2**0.5, 2, 3, 4, 8, 10, 2**17, 2**28, 2**40, form.bias]
    landmarks += [overflow, underflow, overflow**0.5, underflow**0.5]
    share = count // 8
    parts = [
        rng.uniform(0, 2, share),
        rng.uniform(0, 16, share),
        2 ** rng.uniform(-30, 45, share),
        nudged(rng, rng.choice(landmarks, share), form),
    ]
    signed = np.concatenate(parts) * rng.choice([-1, 1], 4 * share)
    return rng.permutation(np.concatenate([every_exponent(rng, count - 4 * share, form), signed]))


def singles(rng, count, form):
    return [numbers(rng, count, form)]


def pairs(rng, count, form):
    """Unrelated numbers, numbers of like size, and numbers with a small difference."""
    x = numbers(rng, count, form)
    others = [numbers(rng, count, form), x * rng.uniform(-3, 3, count), x + rng.normal(0, 10, count)]
    return [x, np.choose(rng.integers(0, 3, count), others)]


def two_pairs(rng, count, form):
    return [*pairs(rng, count, form), *pairs(rng, count, form)]


def powers(rng, count, form):
    """Random pairs mostly overflow, so most of these aim at every size of result."""
    x, other = pairs(rng, count, form)
    aimed = rng.uniform(-1.2, 1.1, count) * form.bias / np.log2(abs(x))
    return [x, np.choose(rng.integers(0, 3, count), [other, aimed, np.round(aimed)])]


def zeta_operands(rng, count, form):
    kind, (any_s, any_q) = rng.integers(0, 4, count), np.abs(pairs(rng, count, form))
    s = [
        1 + any_s,
        1 + 2 ** rng.uniform(-10, 5, count),
        2 ** rng.uniform(3, 9, count),
        rng.integers(2, 9, count),
    ]
    aimed = 2 ** (rng.uniform(-1, 1, count) * form.bias / s[2])
    q = [any_q, 2 ** rng.uniform(-10, 20, count), aimed, -(2 ** rng.uniform(-10, 20, count))]
    return [np.choose(kind, s), np.choose(kind, q)]


def gamma_operands(rng, count, form):
    kind, (any_a, any_x) = rng.integers(0, 4, count), np.abs(pairs(rng, count, form))
    a = np.choose(kind, [any_a, *2 ** rng.uniform([-30, -2, -2], [4, 16, 24], (count, 3)).T])
    near = abs(a + np.sqrt(a) * rng.normal(0, 1, count) * 2 ** rng.uniform(-4, 4, count))
    return [a, np.choose(kind, [any_x, 2 ** rng.uniform(-12, 9, count), near, near])]
