"""Each primitive's derivative against finite differences, to second order."""

import numpy as np
import pytest

import lazyt
from engine import normal
from lazyt._core import primitives, tape
from lazyt.ir import ops
from lazyt.nn import functional

STEP = 1e-6
MAPS = [op for op in ops.ALL if op.kind is ops.Kind.MAP and op.promotion.name in ("COMMON", "FLOAT")]
MAPS = [op for op in MAPS if ops.Category.FLOAT in op.categories]
ONLY_SECOND = (ops.ZETA, ops.IGAMMA, ops.IGAMMAC)
PLACES, MASK = [[0, 2, 0], [0, 1, 2]], [[True, False, True], [False, True, True], [True, False, False]]


def with_zeros(x):
    """Two elements of a row are zero, and still depend on `x`."""
    zeros = np.zeros((3, 3))
    zeros[0, 1:] = zeros[1, 0] = 1
    return x - lazyt.tensor(normal(3, 3, dtype=np.float64) * zeros)


def written(x):
    result = x.clone()
    result[1:, 0] = x[0, :2] * x[1, 1]
    return result


def pairs(x):
    z = lazyt.complex(x[0], x[1])
    return lazyt.view_as_real((z * z / (z + 3)).exp()) * z.abs().unsqueeze(1)


OTHERS = {
    ops.COPY: lambda x: x.t().contiguous(),
    ops.CAST: lambda x: x.to(lazyt.complex128).real,
    ops.WHERE: lambda x: x.where(lazyt.tensor(MASK), x.t()),
    ops.COMPLEX: pairs,
    ops.REAL: pairs,
    ops.IMAG: pairs,
    ops.GATHER: lambda x: x.gather(0, lazyt.tensor(PLACES)),
    ops.SUM: lambda x: x.sum(0),
    ops.PROD: lambda x: with_zeros(x).prod(1),
    ops.AMIN: lambda x: x.amin(1),
    ops.AMAX: lambda x: x.amax(0),
    ops.DOT: lambda x: x[:2] @ x.t(),
    ops.ATTEND: lambda x: functional.scaled_dot_product_attention(x[:2], x, x.t(), x[1:]),
    ops.CUMSUM: lambda x: x.cumsum(1),
    ops.CUMPROD: lambda x: with_zeros(x).cumprod(1),
    ops.CUMMIN: lambda x: lazyt._core.scans.scan(ops.CUMMIN, x, 1),
    ops.CUMMAX: lambda x: lazyt._core.scans.scan(ops.CUMMAX, x, 0),
    ops.LOGCUMSUMEXP: lambda x: x.logcumsumexp(1),
    ops.EXPAND: lambda x: x.masked_scatter(lazyt.tensor(MASK), x.t()),
    ops.COMPACT: lambda x: x[lazyt.tensor(MASK)],
    ops.WRITE: written,
    ops.PUT: lambda x: x.scatter(0, lazyt.tensor(PLACES[:1]), x.t()),
    ops.UPDATES[ops.ADD]: lambda x: x.scatter_add(0, lazyt.tensor(PLACES), x.t()),
    ops.UPDATES[ops.MUL]: lambda x: x.scatter_reduce(0, lazyt.tensor(PLACES), with_zeros(x), "prod"),
    ops.UPDATES[ops.MINIMUM]: lambda x: x.scatter_reduce(0, lazyt.tensor(PLACES), x.t() * 2, "amin"),
    ops.UPDATES[ops.MAXIMUM]: lambda x: x.scatter_reduce(0, lazyt.tensor(PLACES), x.t() * 2, "amax"),
}


def check(function, point, orders=2):
    """Along one random direction. The derivative along it is the function for the next order."""
    direction = lazyt.tensor(normal(*point.shape, seed=1, dtype=np.float64))

    def derivative(x, order, creates):
        if not order:
            y = function(x)
            return (y * (y + lazyt.tensor(normal(*y.shape, seed=2, dtype=np.float64)))).sum()
        (gradient,) = lazyt.autograd.grad(derivative(x, order - 1, True), x, create_graph=creates)
        return (gradient * direction).sum()

    def at(shift, order):
        return derivative((lazyt.tensor(point) + shift * direction).requires_grad_(), order, False).item()

    for order in range(1, orders + 1):
        slope = (at(STEP, order - 1) - at(-STEP, order - 1)) / (2 * STEP)
        assert at(0.0, order) == pytest.approx(slope, rel=1e-6, abs=1e-7)


def test_every_primitive_that_gives_floats_is_checked():
    exact = (ops.Kind.BUFFER, ops.Kind.SOURCE, ops.Kind.ACCESS)
    inexact = [op for op in ops.ALL if op.kind not in exact and op.categories & ops.FIELDS]
    inexact = {op for op in inexact if op.promotion is not ops.Promotion.COMPARE} - {ops.ORDINAL}
    assert inexact == {*MAPS, *OTHERS}
    assert inexact - tape.DERIVATIVES.keys() == {ops.ATTEND}  # its one caller has the rules


@pytest.mark.parametrize("op", MAPS, ids=repr)
def test_a_map(op):
    def function(x):
        first = x[0].detach() * 0 + 2.5 if op in ONLY_SECOND else x[0]
        return primitives.elementwise(op, *[first, x[1]][: op.arity]) + x[1]

    check(function, np.array([[0.3, 0.6, 0.85], [0.7, 0.25, 0.4]]) + (op is ops.ACOSH))


@pytest.mark.parametrize("op", [op for op in OTHERS if op not in (ops.REAL, ops.IMAG)], ids=repr)
def test_another_primitive(op):
    check(OTHERS[op], normal(3, 3, dtype=np.float64), 1 if op is ops.UPDATES[ops.MUL] else 2)


def test_what_has_no_derivative_says_so():
    x = lazyt.full((2,), 2.5, requires_grad=True)
    with pytest.raises(NotImplementedError, match="igamma has no derivative"):
        lazyt.igamma(x, x.detach()).sum().backward()
    with pytest.raises(NotImplementedError, match="create_graph does not support an indexed product"):
        x.scatter_reduce(0, lazyt.tensor([0]), x, "prod").sum().backward(create_graph=True)


@pytest.mark.parametrize("dtype", [lazyt.float16, lazyt.bfloat16])
def test_the_gradients_of_halves_that_meet_at_an_index_are_added_in_float32(dtype):
    x = lazyt.zeros(2, dtype=dtype, requires_grad=True)
    x.gather(0, lazyt.zeros(3072, dtype=lazyt.int64)).sum().backward()
    assert (x.grad.dtype, x.grad.tolist()) == (dtype, [3072, 0])
