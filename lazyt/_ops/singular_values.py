"""The matrix norms that are made of singular values: their sum, the greatest and the least.

Each comes from an iteration of matrix products in float64, whose length depends on the dtype alone, so
nothing is read back. A singular value or a gap that is too small to converge is also too small to change the
result, whose error is a few roundings of the matrix's Frobenius norm.

The iterations find directions in which the norm is stationary, so its derivative need not pass through them.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lazyt._core import primitives, tape
from lazyt._core.primitives import cast, elementwise
from lazyt._ops import complexes
from lazyt._ops.arguments import describe
from lazyt._ops.folds import Fold
from lazyt._ops.forms import ONE, ZERO, contiguous_result
from lazyt._ops.ramps import on_diagonal
from lazyt.ir import dtypes, ops
from lazyt.ir.errors import DTypeError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

_MATRIX = (-2, -1)
_BITS = {dtypes.float32: 30, dtypes.float64: 58}  # the mantissa, and a margin for large matrices
_MAX_STRETCH = 1.6  # nearer to sqrt(3), a step would shrink large singular values and lose their digits
_SHIFT = 2.0**-20  # keeps the Gram matrix of zeros from being zero


def _adjoint(x: Tensor) -> Tensor:
    return complexes.conj(x).mT


def _identity(x: Tensor) -> Tensor:
    return cast(on_diagonal(x.shape[-1], x.device), x.dtype)


def _frobenius(x: Tensor) -> Tensor:
    return abs(x).norm(dim=_MATRIX, keepdim=True)


def _unless_zero(divisor: Tensor) -> Tensor:
    return elementwise(ops.WHERE, divisor == ZERO, ONE, divisor)


def _polar_factor(x: Tensor, bits: int) -> Tensor:
    """`x` with its singular values, which are at most 1, raised to 1, by scaled Newton-Schulz steps."""
    identity, least = _identity(x), 2.0**-bits
    while 1 - least > 2.0**-50:
        stretch = min(math.sqrt(3 / (1 + least + least**2)), _MAX_STRETCH)
        linear, cubic = 1.5 * stretch, 0.5 * stretch**3
        x = x @ (identity * linear - _adjoint(x) @ x * cubic)
        least = linear * least - cubic * least**3
    return x


def _dominant(positive: Tensor, bits: int) -> Tensor:
    """The projection on a positive definite matrix's top eigenvectors, scaled to a Frobenius norm of 1."""
    for _ in range(bits):
        positive = positive @ _adjoint(positive)
        positive = positive / _frobenius(positive)
    return positive


def _of_tall(x: Tensor, ord: float | str, bits: int) -> Tensor:
    """For matrices with at least as many rows as columns, and elements of magnitude at most 1."""
    unit = (x / _unless_zero(_frobenius(x))).detach()
    if ord == 2:
        return _frobenius(x @ _dominant(_adjoint(unit) @ unit + _identity(x) * _SHIFT, bits))
    rotation = _polar_factor(unit, bits)
    if ord == "nuc":
        return complexes.real((complexes.conj(rotation) * x).sum(_MATRIX, keepdim=True))
    # This product has the singular values themselves. The Gram matrix's squares would lose the small ones.
    return _frobenius(x @ _dominant(_identity(x) * 2 - _adjoint(rotation) @ unit, bits))


def _first_order_only(g: Tensor) -> Tensor:
    if tape.mode.is_enabled:
        raise NotImplementedError("backward: create_graph does not support the matrix norms 'nuc', 2 and -2")
    return g


@tape.derivative(norms=_first_order_only)
def _of_fixed_vectors(norms: Tensor) -> Tensor:
    """The singular vectors have no history, which leaves the first derivative right and no other."""
    return primitives.copy(norms)


def _at_zero(x: Tensor, ord: float | str) -> Tensor:
    """Zeros, whose derivative is PyTorch's for a matrix of zeros. Its singular vectors are the axes."""
    trace = complexes.real(x.diagonal(0, *_MATRIX).sum(-1))[..., None, None]
    is_zero = (x == ZERO).all(_MATRIX, keepdim=True)
    return elementwise(ops.WHERE, is_zero, trace if ord == "nuc" else trace / x.shape[-1], ZERO)


def singular_norm(fold: Fold, input: Tensor, ord: float | str) -> Tensor:
    """The norm of order "nuc", 2 or -2 of the matrices in the fold's two dimensions."""
    name, dtype = fold.name, dtypes.real_of(input.dtype)
    if len(fold.dims) != 2:
        raise ShapeError(f"{name}: a matrix has 2 dimensions, but got {fold.dims} of {describe(input)}")
    if dtype not in _BITS:
        raise DTypeError(f"{name}: order {ord!r} needs single or double precision, but got {describe(input)}")
    dims = sorted(fold.dims, key=lambda d: -input.shape[d])
    if not input.shape[dims[1]]:
        zeros = fold(ops.SUM, abs(input))
        return fold.unless_empty(zeros, input, IndexError) if ord == -2 else zeros
    x = cast(input, dtypes.promote(input.dtype, dtypes.float64)).movedim(dims, _MATRIX)
    peak = _unless_zero(abs(x).amax(_MATRIX, keepdim=True)).detach()
    norms = _of_tall(x / peak, ord, _BITS[dtype]) * peak
    if tape.is_recording(x):
        norms = _of_fixed_vectors(norms + _at_zero(x, ord))
    return contiguous_result(fold.shaped(norms.movedim(_MATRIX, dims)), dtype)
