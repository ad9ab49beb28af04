"""Programs whose results another CPU must reproduce. As a script, it saves them in the file that it is given.

It needs only lazyt's own dependencies. Inputs are made by exact arithmetic, so they are the same everywhere.
"""

import sys
from itertools import product
from unittest import mock

import numpy as np

import lazyt
from lazyt._core.primitives import elementwise
from lazyt.backends.cpu import banded_scans, kernels
from lazyt.backends.cpu.target import host
from lazyt.ir import dtypes, ops
from lazyt.nn import functional

ROUNDED = "rounded"  # starts the name of a result that depends on the order of a sum, and so on vector width
DTYPES = (*dtypes.REAL, dtypes.complex64, dtypes.complex128)
COUNT = 1001  # of each kind of operand; odd, so that every loop has a tail


def operands(dtype, arity):
    """Every combination of special values, arbitrary bits, and numbers of everyday sizes."""
    rng = np.random.default_rng(0)
    if dtype.is_complex:
        parts = operands(dtypes.real_of(dtype), 2 * arity)
        return [lazyt.complex(*parts[at : at + 2]).realize() for at in range(0, len(parts), 2)]
    if dtype is dtypes.bool:
        return [lazyt.tensor(rng.random(COUNT) < 0.5) for _ in range(arity)]
    if dtype in dtypes.HALVES:
        return [lazyt.tensor(rng.permutation(1 << 16).astype(np.int16)).view(dtype) for _ in range(arity)]
    if dtype.is_floating_point:
        info = np.finfo(dtype.name)
        edges = [0, 0.5, 1, 2.5, 2**31, 2**63, info.smallest_subnormal, info.max, np.inf, np.nan]
        edges = np.array([sign * float(each) for each in edges for sign in (1, -1)], dtype.name)
    else:
        edges = np.array([0, 1, -1, 2, 8 * dtype.itemsize, *dtypes.integer_range(dtype)]).astype(dtype.name)
    columns = []
    for grid in np.meshgrid(*[edges] * arity):
        bits = np.frombuffer(rng.bytes(COUNT * dtype.itemsize), dtype.name)
        everyday = np.ldexp(rng.random(COUNT) - 0.3, rng.integers(-3, 8, COUNT))
        everyday = (everyday if dtype.is_floating_point else everyday.astype(np.int64)).astype(dtype.name)
        columns.append(lazyt.tensor(np.concatenate([grid.ravel(), bits, everyday])))
    return columns


def maps():
    """Every elementwise primitive in every dtype that it takes, and every cast."""
    for op, dtype in product(ops.ALL, DTYPES):
        is_promoted = op.promotion is not ops.Promotion.EXPLICIT
        # Halves compute in float32, so two operations show their way there and back.
        is_repeat = dtype in dtypes.HALVES and op not in (ops.MUL, ops.EXP)
        if op.kind is ops.Kind.MAP and is_promoted and dtype.category in op.categories and not is_repeat:
            yield f"{op} {dtype.name}", elementwise(op, *operands(dtype, op.arity))
    for source in DTYPES:
        (x,) = operands(source, 1)
        yield f"where {source.name}", lazyt.where(lazyt.arange(len(x)) % 3 == 0, x, x.flip(0))
        for target in DTYPES:
            if target is not source and (target.is_complex or not source.is_complex):
                yield f"cast {source.name} {target.name}", x.to(target)


def small(*shape, dtype=dtypes.float32):
    """Small whole numbers, of which every order of summation is exact."""
    return lazyt.tensor(np.random.default_rng(shape).integers(-4, 5, shape)).to(dtype).realize()


def movements(dtype):
    x, y = (small(*shape, dtype=dtype) for shape in [(301, 277), (277, 301)])
    mask, rows = (small(301, 277, 1)[..., 0] > 0).realize(), (small(77, dtype=dtypes.int64) + 4).realize()
    yield "transpose", x.t().contiguous()
    yield "strided", x[:, ::2].flip(0) + y.t()[:, ::2]
    yield "narrow", small(4003, 3, dtype=dtype) * small(4003, 1, dtype=dtype)
    yield "gather", x[rows]
    yield "scatter", x.index_add(0, rows, x[:77])
    yield "select", x[mask]
    yield "expand", x.masked_scatter(mask, y)
    yield "banded select", x.t().masked_select(mask.t())
    yield "banded expand", x.clone().t().masked_scatter_(mask.t(), y)


def folds(dtype):
    x = small(301, 277, dtype=dtype)
    for dim in (0, 1):
        yield f"sum {dim}", x.sum(dim)
        yield f"cumsum {dim}", x.cumsum(dim)
    if not dtype.is_complex:
        yield "amax", x.amax(0)
        yield "sort", x.sort(stable=True).indices


def others(dtype):
    def of(*shape):
        return small(*shape, dtype=dtype)

    for rows, depth, columns in [(7, 17, 65), (130, 410, 150), (5, 4100, 7), (1, 300, 333), (333, 300, 1)]:
        yield f"product {rows} {depth} {columns}", of(rows, depth) @ of(depth, columns) + of(columns)
    yield "tiny products", of(700, 3, 3) @ of(700, 3, 4)
    yield "convolution", functional.conv2d(of(2, 5, 19, 21), of(17, 5, 3, 3), padding=1)
    yield "short rows", of(3001, 5).sum(1)
    yield "row batches", of(20_003, 19).argmax(1)
    yield "long row", of(300_001).sum()
    yield "short sort", of(99, 13).sort(stable=True).indices
    x = of(67, 131) / 3
    yield "running extreme", x.cummax(1).indices
    for name, result in {
        "softmax of rows": x.softmax(1),
        "softmax of columns": x.softmax(0),
        "layer norm": functional.layer_norm(x, [131]),
        "logcumsumexp": x.logcumsumexp(1),
        "attention": functional.scaled_dot_product_attention(*of(3, 1, 2, 131, 32) / 3, is_causal=True),
    }.items():
        yield f"{ROUNDED} {name}", result


def forms():
    """Every kernel form, at sizes that have tails and several tasks."""
    for family, chosen in [
        (movements, [dtypes.int8, dtypes.float16, dtypes.float32, dtypes.float64, dtypes.complex128]),
        (folds, DTYPES),
        (others, [dtypes.float32, dtypes.float64]),
    ]:
        for dtype in chosen:
            yield from ((f"{name} {dtype.name}", result) for name, result in family(dtype))
    for dtype in (*dtypes.HALVES, dtypes.int32, dtypes.complex64):
        yield f"product {dtype.name}", small(33, 70, dtype=dtype) @ small(70, 35, dtype=dtype)
    lazyt.manual_seed(0)
    yield "random", lazyt.randn(COUNT)


def threads():
    """Thousands of hand-overs between the caller and its workers, and a jitted step with gradients."""
    x = small(300, 1000)
    for count in (2, 5, 1):
        lazyt.set_num_threads(count)
        for _ in range(200):
            x.copy_(x.flip(0) + 1).realize()
        yield f"{count} threads", x.clone()
    weight = small(40, 30).requires_grad_()
    step = lazyt.jit(lambda batch: lazyt.autograd.grad((batch @ weight).relu().sum(), weight)[0])
    for number in range(3):
        yield f"step {number}", step(small(50, 40) + number)


def results():
    lazyt.set_num_threads(3)
    found, used, generator = {}, set(), kernels.generator
    with mock.patch.object(
        kernels, "generator", lambda schema: used.add(generator(schema)) or generator(schema)
    ):
        for family in (maps, forms, threads):
            for name, result in family():
                assert name not in found
                result = result.realize()
                found[name] = np.array((result.float() if result.dtype in dtypes.HALVES else result).numpy())
    missed = {*kernels.GENERATORS.values(), banded_scans} - used
    assert not missed, f"no program runs {missed}"
    return found


if __name__ == "__main__":
    np.savez(sys.argv[1], **results())
    launches = lazyt.stats().kernels_launched
    print(f"{host().cpu} ({host().triple}), NumPy {np.__version__}: {launches} kernel launches")
