"""Matrix products whose rows, columns or depth are several loops. Small integers make every sum exact."""

import itertools

import numpy as np
import pytest
import torch

import lazyt
from engine import kernels, normal, same
from lazyt.backends.cuda import gemm, tiling
from lazyt.backends.cuda.products import Product
from samples_gpu import IS_EXHAUSTIVE

pytestmark = pytest.mark.usefixtures("on_gpu")

# The operation, the input's and the weight's shapes, whether their channels come last, and the options.
CASES = {
    "ragged": ("conv2d", (2, 3, 9, 11), (67, 3, 3, 2), False, {"padding": 1}),
    "strided": ("conv2d", (2, 5, 13, 12), (20, 5, 3, 3), False, {"stride": 2}),
    "pointwise": ("conv2d", (3, 16, 4, 8), (24, 16, 1, 1), False, {}),
    "grouped": ("conv2d", (2, 12, 8, 9), (18, 4, 2, 3), False, {"groups": 3, "dilation": (3, 2)}),
    "channels last": ("conv2d", (2, 8, 9, 7), (24, 8, 3, 3), True, {"padding": 1}),
    "ragged channels last": ("conv2d", (2, 6, 9, 7), (22, 3, 2, 3), True, {"groups": 2, "dilation": 2}),
    "deep": ("conv1d", (2, 250, 20), (12, 250, 5), False, {}),
    "volume": ("conv3d", (2, 3, 5, 4, 6), (9, 3, 2, 3, 2), False, {"stride": (2, 1, 1)}),
    "transposed": ("conv_transpose2d", (2, 6, 5, 7), (6, 10, 4, 4), False, {"stride": 2, "padding": 1}),
    "transposed channels last": ("conv_transpose2d", (2, 8, 5, 6), (8, 16, 3, 2), True, {"dilation": 2}),
}


def operands(shape, precision, channels_last=False):
    """PyTorch's tensor in float64, and lazyt's."""
    array = np.round(normal(*shape, dtype=np.float64))
    x = lazyt.tensor(array, device="cpu").to(getattr(lazyt, precision.replace("tf32", "float32")))
    return torch.tensor(array), x.movedim(1, -1).contiguous().cuda().movedim(
        -1, 1
    ) if channels_last else x.cuda()


def check(precision, name, input_shape, weight_shape, channels_last, options):
    (a, x), (b, weight) = (operands(each, precision, channels_last) for each in (input_shape, weight_shape))
    expected = getattr(torch, name)(a, b, **options)
    c, bias = operands(expected.shape[1:2], precision)
    expected = (expected + c.view(-1, *[1] * (a.ndim - 2))).to(getattr(torch, x.dtype.name)).relu()
    same(getattr(lazyt, name)(x, weight, bias, **options).relu().cpu().double(), expected.double().numpy())


def products(designs):
    return [each for each in designs if isinstance(each, Product)]


EVERY = list(itertools.product(["float32", "float64", "float16", "bfloat16", "tf32"], CASES))
USUAL = [("float32", "deep"), ("float64", "ragged channels last")]  # the tests below add to these


@pytest.mark.parametrize(("precision", "case"), EVERY if IS_EXHAUSTIVE else USUAL, indirect=["precision"])
def test_convolutions(precision, case, designs):
    check(precision, *CASES[case])
    assert [each.is_cut for each in products(designs)] == [case == "deep"]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"], indirect=True)
def test_aligned_windows_take_the_large_tile(precision, designs, monkeypatch):
    monkeypatch.setattr(gemm, "ENOUGH_TILES", 1)
    check(precision, "conv2d", (2, 16, 11, 10), (72, 16, 3, 3), True, {})
    (design,) = products(designs)
    assert design.side == 128 and len(design.first.side) == 3


@pytest.mark.parametrize("precision", ["tf32"], indirect=True)
def test_an_aligned_transposed_convolution_fits_in_registers(precision, monkeypatch, replanning):
    monkeypatch.setattr(gemm, "ENOUGH_TILES", 1)
    check(precision, "conv_transpose2d", (2, 8, 7, 8), (8, 72, 3, 3), True, {})


def test_a_weight_is_read_as_one_matrix_and_the_maps_are_fused(designs):
    x, weight, bias = (operands(shape, "float32")[1] for shape in [(2, 4, 9, 9), (20, 4, 3, 3), (20,)])
    assert kernels(lazyt.conv2d(x, weight, bias).relu()) == 1
    (design,) = products(designs)
    assert (len(design.first.depth), design.first.pack, len(design.second.depth)) == (1, 4, 3)


def test_sliced_matrices_with_64_bit_counters(monkeypatch, replanning):
    monkeypatch.setattr(tiling, "NARROW_LIMIT", 0)
    (a, x), (b, y) = operands((5, 20, 24), "float32"), operands((24, 40), "float32")
    same(x[:, 3:] @ y, (a[:, 3:] @ b).float().numpy())
