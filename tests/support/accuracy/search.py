"""Looks for a function's greatest error."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

import lazyt
from accuracy import inputs
from accuracy.inputs import FLOAT64

CHUNK = 1 << 16  # its arrays stay in the cache
SUSPECTS = 16
HAS_LONG_DOUBLE = np.finfo(np.longdouble).nmant >= 63  # the references need it


class Worst(NamedTuple):
    error: float
    operands: tuple[float, ...]


def ulp_errors(actual, exact, form, floor=0):
    """A complex error is that of the worse part, in the last place of the magnitude."""
    if np.iscomplexobj(exact):
        return np.maximum(
            *[ulp_errors(part(actual), part(exact), form, abs(exact)) for part in (np.real, np.imag)]
        )
    size = np.clip(np.fmax(abs(exact), floor), form.tiny, form.max)
    # An infinity stands for every number from the next after the greatest.
    beyond = np.fmax(abs(exact), exact.dtype.type(2) ** (form.bias + 1))
    actual = np.where(np.isinf(actual), np.copysign(beyond, actual), actual)
    errors = np.ldexp(abs(actual - exact), form.fraction_bits + 1 - np.frexp(size)[1])
    agree = (actual == exact) | (np.isnan(actual) & np.isnan(exact))
    return np.where(agree, 0, np.where(np.isnan(errors), np.inf, errors))


def in_lazyt(function, form, operands):
    result = function(lazyt, *[lazyt.from_numpy(each).to(getattr(lazyt, form.name)) for each in operands])
    return result.to(lazyt.complex128 if result.is_complex() else lazyt.float64).numpy()


def in_pytorch(function, form, operands):
    """A half is computed as a float32, which PyTorch does not always do."""
    result = function(torch, *map(form.computed_in.tensor, operands))
    return result.to(torch.complex128 if result.is_complex() else torch.float64).numpy()


def errors(function, form, operands, is_screening=False):
    """Screening takes lazyt's own float64 for exact, which is fast and only serves to pick suspects."""
    operands = np.ascontiguousarray(operands)
    is_special = ((operands == 0) | ~np.isfinite(operands)).any(axis=0)
    if function.like_pytorch:
        is_special |= function.like_pytorch(form.computed_in, *operands)
    is_counted = function.domain(form.computed_in, *operands) if function.domain else np.True_
    if is_screening:
        exact, is_counted = in_lazyt(function, FLOAT64, operands), is_counted & ~is_special
    else:
        exact = function.exact(*np.where(is_special | ~is_counted, 2, operands).astype(np.longdouble))
        exact[is_special & is_counted] = in_pytorch(function, form, operands[:, is_special & is_counted])
    floor = function.floor(form.computed_in, *operands) if function.floor else 0
    if function.spread:
        floor = abs(exact) * function.spread(form.computed_in, *operands)
    found = ulp_errors(in_lazyt(function, form, operands), exact, form, np.where(is_special, 0, floor))
    return np.where(is_counted, found, 0).astype(float)


def sample(function, form, count, seed=0):
    return form.rounded(np.array(function.operands(np.random.default_rng(seed), count, form)))


def with_special_values(form, operands):
    return (
        np.hstack([operands, inputs.special_values(form, len(operands))]) if len(operands) < 3 else operands
    )


def worst_of(function, form, operands):
    found = errors(function, form, operands)
    return Worst(found.max(), tuple(operands[:, found.argmax()].tolist()))


def _chunks(function, form, stride):
    """Every `stride`th float32, or every half. A function of several operands gets an eighth as many."""
    stride = (stride * function.thinning | 1) if form.bits == 32 else 1
    if function.operands is inputs.singles:
        for start in range(0, 1 << form.bits, CHUNK * stride):
            yield form.from_bits(np.arange(start, min(start + CHUNK * stride, 1 << form.bits), stride))[None]
    else:
        for seed in range(max(2, (1 << form.bits) // stride // CHUNK // 8)):
            yield sample(function, form, CHUNK, seed)


def _binade(form, number):
    """Every float32 with this sign and exponent."""
    first = int(np.float32(number).view(np.uint32)) & -(1 << form.fraction_bits)
    for start in range(first, first + (1 << form.fraction_bits), CHUNK):
        yield form.from_bits(np.arange(start, start + CHUNK))[None]


def _suspects(function, form, chunks, is_screening):
    """The operands with the greatest errors, of which at most four are from one chunk."""
    kept = []
    for operands in chunks:
        found = errors(function, form, operands, is_screening)
        kept += [(found[at], *operands[:, at]) for at in np.argpartition(found, -4)[-4:]]
    return np.array(sorted(kept, key=lambda row: row[0])[-SUSPECTS:]).T[1:]


def _neighbours(form, suspects, count, rng):
    for suspect in suspects.T[:, :, None]:
        near = form.rounded(inputs.nudged(rng, suspect.repeat(count, 1), form))
        yield np.hstack([suspect, np.where(rng.random(near.shape) < 1 / len(suspect), near, suspect)])


def greatest_error(function, form, stride):
    """Sweep the whole range, search around the worst places, and measure those with the reference."""
    rng, is_screening = np.random.default_rng(0), form is not FLOAT64
    if is_screening:
        chunks, count = _chunks(function, form, stride), 8192 if form.bits == 32 else 256
        checked = sample(function, form, function.points // 32)  # in case float64 shares a fault
    else:
        chunks = np.array_split(sample(function, form, function.points), SUSPECTS, axis=1)
        checked, count = sample(function, form, 0), function.points // 256
    suspects = _suspects(function, form, chunks, is_screening)
    if form.bits == 32 and len(suspects) == 1:
        suspects = _suspects(function, form, chain([suspects], _binade(form, suspects[0, -1])), is_screening)
    for _ in range(2):
        suspects = _suspects(function, form, _neighbours(form, suspects, count, rng), is_screening)
    return worst_of(function, form, with_special_values(form, np.hstack([suspects, checked])))
