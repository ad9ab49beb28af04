"""`cat` and `stack` of two equal halves fuse into a map that reads them."""

import numpy as np
import pytest
import torch

import lazyt
from engine import counting, kernels, normal, same


def rotary(xp, x, c):
    half = x.shape[-1] // 2
    return x * c + xp.cat([-x[..., half:], x[..., :half]], -1) * c.flip(0)


def interleaved(xp, x, c):
    return x * c + xp.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)


def swap_in_place(xp, x, c):
    x = x + 1
    x[1] = xp.cat([x[1, :, 9:], x[1, :, :9]], -1) * c
    return x


def overwritten_half(xp, x, c):
    joined = xp.cat([c, c + 1])
    c[0] = 5
    return joined * c[0, 0]


def long_chain(xp, x, c):
    y = xp.cat([x, x.flip(0)])
    for _ in range(200):
        y = 1 - y
    return y


def filled_by_hand(xp, x, c):
    y = xp.empty(2, 7, 18)
    y[0] = c
    early = y[0] * 2
    y[1] = x[0]
    return y + early


PROGRAMS = {
    "rotary": (1, rotary),
    "interleaved": (1, interleaved),
    "heads": (1, lambda xp, x, c: rotary(xp, x.transpose(0, 1), c[:3])),
    "first dimension": (1, lambda xp, x, c: xp.cat([x, c.expand(3, 7, 18)]) * 2),
    "middle dimension": (1, lambda xp, x, c: xp.cat([x * x, x.flip(1)], 1) - xp.arange(14)[:, None]),
    "transposed reader": (1, lambda xp, x, c: xp.cat([c, x[0]], 1).t().contiguous() + 1),
    "transposed halves": (1, lambda xp, x, c: xp.cat([x.mT, x.mT * 2], 1) + 1),
    "single elements": (1, lambda xp, x, c: xp.stack([x[0, 0, 0], c[1, 1]]) * 3),
    "promoted": (1, lambda xp, x, c: xp.cat([x[0] > 0, c.double()]) + 1),
    "two joins": (1, lambda xp, x, c: xp.cat([x, -x], -1) * xp.cat([-x, x + c], -1)),
    "crossed joins": (3, lambda xp, x, c: xp.cat([x[0], c]).view(7, 36) * xp.cat([c, x[1]], 1)),
    "joins of rows and of columns": (
        3,
        lambda xp, x, c: xp.cat([x[0], c]) * xp.cat([x[1].view(14, 9), c.view(14, 9)], 1),
    ),
    "gathered half": (None, lambda xp, x, c: xp.cat([c[xp.arange(7) // 2], c]) * 2),
    "summed halves": (None, lambda xp, x, c: xp.cat([x[:2].sum(0), x.sum(0)]) * 2),
    "nested": (3, lambda xp, x, c: xp.cat([xp.cat([c, -c]), x[:2].flatten(0, 1)]) * 2),
    "before a product": (3, lambda xp, x, c: xp.cat([c, -c]) + x.view(-1, 18)[:14] @ x.view(-1, 18)[:18]),
    "after a product": (2, lambda xp, x, c: x.view(-1, 18)[:14] @ x.view(-1, 18)[:18] + xp.cat([c, -c])),
    "unequal": (3, lambda xp, x, c: xp.cat([x[..., 8:], x[..., :8]], -1) * 2),
    "three pieces": (4, lambda xp, x, c: xp.cat([c, c, c]) * 2),
    "partly read": (3, lambda xp, x, c: xp.cat([c, -c])[1:] * 2),
    "broadcast": (3, lambda xp, x, c: xp.cat([c[:, 9:], c[:, :9]], 1) * x),
    "folded": (3, lambda xp, x, c: xp.cat([c, -c * 2]).sum(1)),
    "swapped in place": (None, swap_in_place),
    "overwritten half": (None, overwritten_half),
    "long chain": (None, long_chain),
    "filled by hand": (None, filled_by_hand),
}


def whole_numbers(*shapes, dtype="float32"):
    return [np.round(normal(*shape) * 9).astype(dtype) for shape in shapes]


@pytest.mark.parametrize("name", PROGRAMS)
def test_results_and_kernel_counts(name):
    count, program = PROGRAMS[name]
    arrays = whole_numbers((3, 7, 18), (7, 18))
    result = program(lazyt, *map(lazyt.tensor, arrays))
    assert count in (kernels(result), None)
    same(result, program(torch, *map(torch.tensor, arrays)).numpy())


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64", "complex64"])
def test_dtypes_and_sizes_with_one_compile(dtype, each_device):
    for number, (rows, columns) in enumerate([(7, 18), (5, 64), (3, 262), (301, 70)]):
        arrays = whole_numbers((3, rows, columns), (rows, columns), dtype=dtype)
        result = rotary(lazyt, *[lazyt.tensor(each, device=each_device) for each in arrays])
        with counting() as grown:
            same(result, rotary(torch, *map(torch.tensor, arrays)).numpy())
        assert each_device != "cpu" or not number or grown.kernels_compiled == 0


def test_a_fused_join_can_still_be_read_through_a_pending_reader():
    (a,) = whole_numbers((7, 18))
    x = lazyt.tensor(a)
    doubled = lazyt.cat([x, -x]) * 2
    assert kernels(doubled + 1) == 1
    x[0] = 0
    same(doubled, np.concatenate([a, -a]) * 2)


def test_a_failed_half_raises():
    x = lazyt.ones(7, 18)
    with pytest.raises(IndexError):
        (lazyt.cat([x[lazyt.arange(7) + 1], x]) * 2).realize()


@pytest.mark.parametrize("program", [rotary, interleaved])
def test_gradients(program):
    arrays, gradients = whole_numbers((3, 7, 18), (7, 18)), []
    for xp in (lazyt, torch):
        leaves = [xp.tensor(each, requires_grad=True) for each in arrays]
        gradients.append(xp.autograd.grad(program(xp, *leaves).square().sum(), leaves))
    for ours, theirs in zip(*gradients, strict=True):
        same(ours, theirs.numpy())


def test_views_of_the_plan_show_one_kernel():
    x = lazyt.tensor(normal(7, 18))
    result = rotary(lazyt, x, x + 1)
    assert "kernel 1" not in lazyt.dump(result, stage="kernels") + str(lazyt.explain(result))
    assert lazyt.dump(result, stage="dot").startswith("digraph")
