"""The matrix norms that iterate a fixed number of times, on the matrices that converge worst."""

import math

import numpy as np
import pytest

import lazyt
from engine import counting, normal


def with_singular_values(rows, dtype):
    """A 7 by 5 matrix for each row of values."""
    left, right = [normal(2, len(rows), size, 5, dtype=np.float64) for size in (7, 5)]
    u, v = [np.linalg.qr(x[0] + 1j * x[1] if "complex" in dtype else x[0]).Q for x in (left, right)]
    return (u * np.array(rows)[:, None] @ v.mT).astype(dtype)


SPECTRA = [
    [5, 4, 3, 2, 1],
    [1, 1, 1, 1, 1],
    [1, 0, 0, 0, 0],
    [0, 0, 0, 0, 0],
    [1, 1e-3, 1e-6, 1e-9, 1e-12],
    *[[1 + gap, 1, 0.5, 0.25 + gap, 0.25] for gap in (1e-2, 1e-5, 1e-9, 1e-13)],
    [1e30, 1e29, 1e28, 1e27, 1e26],
    [1e-26, 1e-27, 1e-28, 1e-29, 1e-30],
]


@pytest.mark.parametrize(
    ("dtype", "ord"),
    [("float64", "nuc"), ("float64", 2), ("float64", -2), ("float32", -2), ("complex64", "nuc")],
)
def test_singular_norms_are_as_accurate_as_a_decomposition(dtype, ord):
    a = with_singular_values(SPECTRA, dtype)
    values = np.linalg.svd(a.astype(np.complex128), compute_uv=False)
    expected = {"nuc": values.sum(1), 2: values[:, 0], -2: values[:, -1]}[ord]
    with counting() as grown:
        norms = lazyt.linalg.matrix_norm(lazyt.tensor(a), ord, (2, 1))
    assert grown.host_syncs == 0
    assert (abs(norms.numpy() - expected) <= 8 * np.finfo(dtype).eps * values.sum(1)).all()


def test_a_singular_norm_of_infinity_is_nan():
    assert math.isnan(lazyt.tensor([[1, 2], [math.inf, 3]]).norm("nuc").item())
