"""How many kernels a program takes. Each one is also checked against PyTorch."""

import numpy as np
import pytest
import torch

import lazyt
from engine import counting, kernels, normal
from lazyt._core import evaluation, recording
from lazyt.ir import fusion, refusals
from lazyt.ir.program import from_graph
from lazyt.ir.simplify import simplify


def softmax(x, dim):
    odds = (x - x.amax(dim, keepdim=True)).exp()
    return odds / odds.sum(dim, keepdim=True)


def layer_norm(x, weight, bias):
    centred = x - x.mean(-1, keepdim=True)
    return centred / ((centred * centred).mean(-1, keepdim=True) + 1e-5).sqrt() * weight + bias


def gelu(xp, x):
    return xp.nn.functional.gelu(x)


def stencil(u):
    return u[:-2] + u[1:-1] * 2 + u[2:]


ROWS, ROW, SQUARE = (37, 70), (70,), (70, 70)
PROGRAMS = {
    "sibling reductions": (1, lambda xp, a: a.amax(1) - a.amin(1) + (a * a).mean(1), [ROWS]),
    "chain over views": (
        1,
        lambda xp, a, b, c: ((a.t() * b[:, ::2] + c).tanh() - a.t()[:1]).abs(),
        [(35, 37), ROWS, (35,)],
    ),
    "views of pending values": (
        1,
        lambda xp, a, b: ((a + 1).t()[3:, ::2] * 2).unsqueeze(0) + b[:19].exp(),
        [ROWS, ROW],
    ),
    "reshape of a broadcast": (
        1,
        lambda xp, a, b: (a + b).reshape(37, 7, 10).permute(2, 0, 1) * 2,
        [ROWS, ROW],
    ),
    "flattened transpose": (1, lambda xp, a: (a * 2).t().reshape(-1) + 1, [ROWS]),
    "casts and where": (1, lambda xp, a: xp.where(a > 0, a.long(), xp.arange(70)).half().float(), [ROWS]),
    "softmax": (1, lambda xp, a: a.softmax(-1), [ROWS]),
    "softmax by hand": (1, lambda xp, a: softmax(a * 3, -1), [ROWS]),
    "softmax down columns": (1, lambda xp, a: softmax(a, 0), [ROWS]),
    "softmax of a middle axis": (1, lambda xp, a: a.softmax(1), [(3, 20, 33)]),
    "softmax of one long row": (1, lambda xp, a: a.softmax(0), [(300_000,)]),
    "softmax of a transpose": (1, lambda xp, a: a.t().softmax(-1), [ROWS]),
    "log_softmax": (1, lambda xp, a: a.log_softmax(0), [ROWS]),
    "layer norm by hand": (
        1,
        lambda xp, a, r, w, b: layer_norm(a + r, w, b),
        [(2, *ROWS), (2, *ROWS), ROW, ROW],
    ),
    "layer norm with var": (
        1,
        lambda xp, a: (a - a.mean(1, keepdim=True)) / a.var(1, keepdim=True).sqrt(),
        [ROWS],
    ),
    "layer norm": (1, lambda xp, a, w: xp.nn.functional.layer_norm(a, ROWS, w, w), [(3, *ROWS), ROWS]),
    "rms norm by hand": (
        1,
        lambda xp, a, w: a * (a.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt() * w,
        [ROWS, ROW],
    ),
    "argmax": (1, lambda xp, a: (a * 2).argmax(1), [ROWS]),
    "distances by broadcasting": (
        1,
        lambda xp, a, b: (a[:, None] - b).square().sum(-1).sqrt(),
        [ROWS, SQUARE],
    ),
    "matmul, bias and gelu": (1, lambda xp, a, w, b: gelu(xp, a @ w + b), [ROWS, SQUARE, ROW]),
    "batched linear and relu": (
        1,
        lambda xp, a, w, b: xp.nn.functional.linear(a, w, b).relu(),
        [(2, *ROWS), SQUARE, ROW],
    ),
    "matmul into a transpose": (1, lambda xp, a, w: (a @ w).t().contiguous() + 1, [ROWS, SQUARE]),
    "matmul split into heads": (
        1,
        lambda xp, a, w: (a @ w).view(37, 7, 10).transpose(0, 1).contiguous(),
        [ROWS, SQUARE],
    ),
    "matmul of casts": (1, lambda xp, a, w: (a.double() @ w.double()).float(), [ROWS, SQUARE]),
    "vector times matrix": (1, lambda xp, a, w, b: gelu(xp, a @ w + b), [ROW, SQUARE, ROW]),
    "matrix times vector": (1, lambda xp, a, w, b: gelu(xp, w @ a + b), [ROW, SQUARE, ROW]),
    "two layers": (2, lambda xp, a, w: (a @ w / 8).relu() @ w, [ROWS, SQUARE]),
    "attention": (3, lambda xp, q, k: (q @ k.mT / 8).softmax(-1) @ k, [(2, *ROWS), (2, *ROWS)]),
    "sums along two axes": (2, lambda xp, a: a / a.sum(0).abs().add(1) - a.sum(1, keepdim=True), [ROWS]),
    "a slice across rows": (2, lambda xp, a, b: (a + b).view(-1)[5:200] * 2, [ROWS, ROW]),
    "three stencils": (3, lambda xp, a: stencil(stencil(stencil(a))), [ROW]),
    "an expensive row under a large broadcast": (2, lambda xp, a, b: a * b.sin(), [(1024, 1024), (1024,)]),
    "a write of a computed row": (1, lambda xp, a, b: a[3].add_(b.exp()), [ROWS, ROW]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_kernel_count(name):
    count, program, shapes = PROGRAMS[name]
    arrays = [normal(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    result = program(lazyt, *map(lazyt.tensor, arrays))
    assert kernels(result) == count
    np.testing.assert_allclose(
        result.numpy(), program(torch, *map(torch.tensor, arrays)), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize(
    ("count", "results"),
    [
        (1, lambda a: (a.amin(), a.amax(), (a * a).mean())),
        (1, lambda a: (a.sum(0), a.abs().amax(0))),
        (1, lambda a: (a.exp(), a > 0, a.double() * 3)),
        (2, lambda a: (a.sum(0), a.sum(1))),
        (2, lambda a: (a + 1, a.t().contiguous())),
        (2, lambda a: (peak := a.amax(1), (a * peak).amin(1))),
    ],
)
def test_results_that_walk_one_input_alike_share_a_kernel(count, results):
    a = normal(*SQUARE)
    ours = results(lazyt.tensor(a))
    lazyt.reset_stats()
    lazyt.realize(*ours)
    assert lazyt.stats().kernels_launched == count
    for result, expected in zip(ours, results(torch.tensor(a)), strict=True):
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-5, atol=1e-5)


def test_a_sibling_reads_the_values_from_before_a_write():
    a = normal(*ROWS)
    x = lazyt.tensor(a)
    before = x + 1
    x[3] = 0
    after = x + 1
    lazyt.realize(before, after)
    np.testing.assert_array_equal(before.numpy(), a + 1)
    assert after[3].tolist() == [1] * ROWS[1]


def test_a_wanted_value_is_stored_by_the_kernel_that_reads_it():
    a = normal(*ROWS)
    shifted = lazyt.tensor(a) + 1
    peak = shifted.amax(1)
    scaled = shifted / peak[:, None]
    assert kernels(shifted, peak, scaled) == 1
    np.testing.assert_array_equal(peak.numpy(), (a + 1).max(1))
    np.testing.assert_array_equal(scaled.numpy(), shifted.numpy() / (a + 1).max(1, keepdims=True))


def test_a_reader_of_part_of_a_wanted_value_does_not_store_it():
    whole = lazyt.arange(8).realize() + 1
    part = whole[:4] * 2
    assert kernels(whole, part) == 2
    assert (whole.tolist(), part.tolist()) == ([1, 2, 3, 4, 5, 6, 7, 8], [2, 4, 6, 8])


def test_a_long_chain_is_cut_into_kernels_that_repeat():
    x = lazyt.tensor([1.0, 2.0])
    for _ in range(3001):
        x = 7 - x
    with counting() as grown:
        assert x.tolist() == [6, 5]
    assert 3001 / refusals.MAX_COST <= grown.kernels_launched <= 30
    assert grown.kernels_compiled <= 3


def test_a_value_read_twice_at_every_step_is_not_recomputed_exponentially():
    x = lazyt.ones(80, dtype=lazyt.float64).realize()
    for _ in range(60):
        x = x[1:] + x[:-1]
    assert kernels(x) <= 60
    assert x.tolist() == [2.0**60] * 20


def test_fusion_changes_no_bit():
    def program(x, y, step):
        product = step(x * y)
        total = step(step(product + x).half())
        return step(step(total * total).float().exp()) / y

    x, y = lazyt.tensor(normal(1003)), lazyt.tensor(normal(1003, seed=1))
    fused, unfused = program(x, y, lambda t: t), program(x, y, lambda t: t.realize())
    assert kernels(fused) == 1
    assert fused.numpy().tobytes() == unfused.numpy().tobytes()


def test_each_refusal_is_recorded_with_its_reason():
    x = lazyt.tensor(normal(*SQUARE))
    result = (x.exp() @ x).softmax(1)
    graph, roles = evaluation.survey([recording.read(result)])
    values = from_graph([node.spec for node in graph.nodes], graph.wiring, roles)
    assert {
        group.anchor.op.name: group.refusals[group.anchor] for group in fusion.fuse(simplify(values))
    } == {
        "exp": "a matrix product reads it many times",
        "dot": "it needs loops of its own shape",
        "mul": "it is a result",
    }
