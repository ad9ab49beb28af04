"""Each design of GPU kernel, at the sizes where its loops change: tails, teams, tiles and chunks."""

import itertools
import re

import numpy as np
import pytest
import torch

import lazyt
from engine import normal, same
from lazyt.backends.cuda import kernels, maps, tiling
from samples_gpu import IS_EXHAUSTIVE

pytestmark = pytest.mark.usefixtures("on_gpu")

SHAPES = [(3, n) for n in (2, 16, 17, 64, 129, 520, 2049, 8192, 40_001, 40_004)]
SHAPES += [(20_001, 3), (9000, 8), (117, 333), (300, 20), (40, 1200), (5, 4200)]


def whole(*shape, dtype=np.float32, seed=0):
    """Small integers, for which every order of summation is exact."""
    return np.round(normal(*shape, seed=seed) * 3).astype(dtype)


def kinds(designs, *fields):
    return {(type(each).__name__, *[getattr(each, field, None) for field in fields]) for each in designs}


def test_maps(designs):
    for rows, columns in SHAPES:
        a, b, c = normal(rows, columns), normal(columns, rows), normal(rows, 2 * columns)
        x, y, z = map(lazyt.tensor, (a, b, c))
        same(x * 2 + x[0] - x[:, :1], a * 2 + a[0] - a[:, :1])
        same((x + y.t() * z[:, ::2]).double(), (a + b.T * c[:, ::2]).astype(np.float64))
        same((x > 0) ^ (x > 1), (a > 0) ^ (a > 1))
        z[:, 1::2], c[:, 1::2] = x, a
        z[1:, 1:], c[1:, 1:] = 5, 5
        same(z, c)
    assert kinds(designs, "pack") == {("Map", 1), ("Map", 2), ("Map", 4), ("TransposingMap", None)}


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "int32", "float64", "complex64", "complex128"])
def test_maps_at_every_alignment_and_length(dtype):
    a = whole(3, 40, 48, dtype=dtype)
    x = lazyt.tensor(a)
    for start, stop in [(0, 1), (0, 15), (0, 5001), (1, 4000), (2, 4000), (8, 4103), (16, 33)]:
        same(x.view(-1)[start:stop] * x.view(-1)[start:stop], a.ravel()[start:stop] * a.ravel()[start:stop])
    same(x.transpose(1, 2).contiguous(), a.transpose(0, 2, 1))
    same(x.view(40, 3, 48).permute(2, 1, 0).contiguous(), a.reshape(40, 3, 48).T)


def test_a_map_strides_over_a_grid_that_is_too_small(monkeypatch, replanning):
    monkeypatch.setattr(maps, "MAX_BLOCKS", 3)
    a = normal(30_003)
    same(lazyt.tensor(a) + 1, a + 1)
    same(lazyt.tensor(a).view(-1, 3)[:, 1:] + 1, a.reshape(-1, 3)[:, 1:] + 1)


@pytest.mark.parametrize("dim", [0, 1])
def test_row_programs(dim, designs):
    for shape in SHAPES:
        a = normal(*shape)
        x, exact = lazyt.tensor(a), torch.tensor(a).double()
        np.testing.assert_allclose(x.abs().sum(dim).cpu(), exact.abs().sum(dim), rtol=1e-6)
        np.testing.assert_allclose(x.softmax(dim).cpu(), exact.softmax(dim), rtol=3e-6)
        same(x.argmin(dim), a.argmin(dim))
        same((x > 3).any(dim), (a > 3).any(dim))
        same(x.to(lazyt.int8).sum(dim), a.astype(np.int8).sum(dim))
    streamed = {("StreamedRows", dim == 0, is_cut) for is_cut in (False, True)}
    assert kinds(designs, "is_across", "is_cut") == streamed | (
        {("ResidentRows", None, None), ("StreamedRows", True, False)}
        if dim
        else set()  # short rows go across
    )


def test_reductions_over_dimensions_that_do_not_merge():
    for shape in [(5, 7, 9), (100, 3, 400), (2, 200, 101)]:
        a = whole(*shape)
        x = lazyt.tensor(a)
        same(x.sum((0, 2)), a.sum((0, 2)))
        same(x[:, 1:].sum((0, 1)), a[:, 1:].sum((0, 1)))
        same(x[..., 1:].sum(), np.array(a[..., 1:].sum()))
        same(x - x.amax(1, keepdim=True), a - a.max(1, keepdims=True))
        same(x - x.amax((0, 2), keepdim=True), a - a.max((0, 2), keepdims=True))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float64", "complex64", "complex128"])
def test_reductions_of_every_width_also_in_place(dtype):
    for shape in [(6, 32), (2, 70_000), (4000, 16)]:
        a = (whole(*shape) / 3).round().astype(dtype)
        for dim in (0, 1):
            x, total = lazyt.tensor(a), lazyt.tensor(a.take(0, dim))
            total += (x * total.unsqueeze(dim)).sum(dim, dtype=x.dtype)
            x[1:] -= x[1:].sum(dim, keepdim=True, dtype=x.dtype)
            wide = a.astype(np.complex128 if "complex" in dtype else np.int64)
            same(total, a.take(0, dim) + (wide * wide.take([0], dim)).sum(dim).astype(dtype))
            same(x[1:], a[1:] - wide[1:].sum(dim, keepdims=True).astype(dtype))


def test_a_long_float32_sum_stays_accurate():
    x = lazyt.tensor(np.float32(0.7)).expand(1 << 21) * lazyt.ones(1 << 21).realize()
    assert x.sum().item() == pytest.approx(float(np.float32(0.7)) * (1 << 21), rel=1e-6)


def factor(rows, columns, flip, dtype):
    array = whole(*((columns, rows) if flip else (rows, columns)), dtype=np.float64)
    tensor = lazyt.tensor(array).to(dtype).realize()
    return (array.T, tensor.t()) if flip else (array, tensor)


LAYOUTS = ["rows by columns", "rows by rows", "columns by columns", "columns by rows"]


PRODUCTS = [*itertools.product(["float32", "bfloat16", "tf32"], LAYOUTS)]


@pytest.mark.parametrize(
    ("precision", "layout"),
    [*PRODUCTS[:: 1 if IS_EXHAUSTIVE else 3], ("float16", LAYOUTS[1]), ("float64", LAYOUTS[0])],
    indirect=["precision"],
)
def test_matrix_products(precision, layout, designs, monkeypatch):
    dtype = getattr(lazyt, precision.replace("tf32", "float32"))
    flips = layout.startswith("columns"), layout.endswith("rows")
    monkeypatch.setattr(kernels.gemm, "ENOUGH_TILES", 4)
    sizes = [(24, 72, 40), (136, 200, 264), (33, 1100, 35)]
    if not any(flips):
        sizes += [(2, 2, 2), (17, 3, 47), (131, 67, 133), (40, 1088, 32), (1, 300, 333), (336, 304, 1)]
    for rows, depth, columns in sizes:
        (a, x), (b, y) = factor(rows, depth, flips[0], dtype), factor(depth, columns, flips[1], dtype)
        expected = torch.tensor(a @ b + b[0]).to(getattr(torch, dtype.name)).double().numpy()
        same(lazyt.addmm(y[0], x, y).cpu().double(), expected)
    has_tensor_cores = precision not in ("float32", "float64") and lazyt.cuda.get_device_capability() >= (
        8,
        0,
    )
    name = "TensorCoreProduct" if has_tensor_cores else "RegisterProduct"
    products = [each for each in designs if hasattr(each, "side")]
    assert kinds(products, "is_cut") == {(name, False), (name, True)}
    assert flips[0] or len(kinds(products, "side")) == 2


def test_batches_of_sliced_and_broadcast_matrices(precision):
    dtype = getattr(lazyt, precision.replace("tf32", "float32"))
    a, b = (whole(3, 2, 24, 48) / 3).round(), (whole(2, 16, 40) / 3).round()
    x, y = (lazyt.tensor(each).to(dtype).realize() for each in (a, b))
    same((x[..., 16:32] @ y).relu().float(), np.maximum(a[..., 16:32] @ b, 0))
    same((x[..., :3, 1:5] @ y[:, :4, :5]).float(), a[..., :3, 1:5] @ b[:, :4, :5])
    same((lazyt.tensor(a.astype(np.int8)).view(-1, 16).to(dtype) @ y[0]).float(), a.reshape(-1, 16) @ b[0])


def test_thin_products_take_no_tiles(designs):
    a, b = whole(3000, 3), whole(5, 9, 64)
    same(lazyt.tensor(a) @ lazyt.tensor(a[:3]), a @ a[:3])
    same(lazyt.tensor(b) @ lazyt.tensor(b).mT, b @ b.mT)
    assert [each.is_across for each in designs] == [True, False]


def test_an_indexed_write_counts_its_lines_and_not_its_threads():
    x = lazyt.zeros(300, 2).realize().index_add_(1, lazyt.zeros(16).long(), lazyt.ones(300, 16))
    assert "mul i32 %v" in (text := lazyt.dump(x, stage="llvm").split("@lazyt_Scatter")[1])
    assert not re.search(r"mul i32 %v\d+, 256", text)  # which would overflow from 2**26 lines on


def test_tiles_run_in_groups_of_rows():
    a, b = whole(11 * 64 - 3, 3), whole(3, 130)
    same(lazyt.tensor(a) @ lazyt.tensor(b), a @ b)


def test_tf32_is_used_only_by_products_that_were_called_while_it_was_allowed():
    a = np.float32(1 + 2**-12) * np.eye(32, dtype=np.float32)
    x, identity = lazyt.tensor(a), lazyt.eye(32).realize()
    jitted = lazyt.jit(lambda: x @ identity)
    exact = [x @ identity, jitted()]
    lazyt.set_float32_matmul_precision("high")
    rounded = [x @ identity, jitted()]
    lazyt.set_float32_matmul_precision("highest")
    for result in [*exact, jitted()]:
        same(result, a)
    for result in rounded:
        same(result, a.round() if lazyt.cuda.get_device_capability() >= (8, 0) else a)


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
def test_compaction_and_expansion(dtype):
    for shape in SHAPES[::2]:
        a, marks = (normal(*shape) * 30).astype(dtype), normal(*shape, seed=1) > 0
        x, mask = lazyt.tensor(a), lazyt.tensor(marks)
        same(x[mask], a[marks])
        same(x.t()[mask.t()], a.T[marks.T])
        expected = a.copy()
        expected[marks] = a.ravel()[: marks.sum()]
        same(x.masked_scatter(mask, x.view(-1)[: marks.sum()]), expected)


@pytest.mark.parametrize("dim", [0, 1])
def test_scans(dim, designs):
    for shape in SHAPES:
        a = whole(*shape)
        same(lazyt.tensor(a).cumsum(dim), a.cumsum(dim))
        same(lazyt.tensor(a).long().cumsum(dim) + 1, a.astype(np.int64).cumsum(dim) + 1)
    assert {("TeamScan", False), ("TeamScan", True)} <= kinds(designs, "is_cut")


def test_a_running_product_keeps_its_order():
    a = np.array([0, 1e200, 1e200, 1e200] * 40)
    same(lazyt.tensor(a).cumprod(0), np.zeros_like(a))


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("places", [3, 1000])
def test_indexed_writes_keep_their_order(dim, places):
    for shape in [(3, 2), (2, 17), (3, 1100), (1100, 2), (70, 133)]:
        a = normal(*shape)
        positions = np.random.default_rng(0).integers(0, min(shape[dim], places), shape[dim])
        index = (slice(None),) * dim + (positions,)
        x, y, replaced, added = lazyt.zeros(shape), lazyt.zeros(shape), np.zeros_like(a), np.zeros_like(a)
        x[index], replaced[index] = lazyt.tensor(a), a
        y.index_add_(dim, lazyt.tensor(positions), lazyt.tensor(a))
        np.add.at(added, index, a)
        same(x, replaced)
        same(y, added)


def test_the_fullest_kernels_fit_in_registers():
    a = whole(200, 6, 64, dtype=np.float64)
    parts, numbers = [lazyt.tensor(each) for each in a], [lazyt.tensor(each) for each in a[:, 0, 0]]
    same(sum(parts), a.sum(0))
    same(sum(numbers, parts[0]), a[0] + a[:, 0, 0].sum())
    for dim in (0, 1):
        x, expected = sum(parts[:60]), a[:60].sum(0)
        for n in range(8):
            x, expected = x - x.amax(dim, True) + parts[n], expected - expected.max(dim, keepdims=True) + a[n]
        same(x, expected)
        same(sum(parts[:120]).cumsum(dim), a[:120].sum(0).cumsum(dim))
        same(sum(parts[:120]).amax(dim), a[:120].sum(0).max(dim))
    same(lazyt.ones(6, 6).double() @ parts[0] + sum(parts[:120]), a[0].sum(0) + a[:120].sum(0))
    same(
        lazyt.zeros(2, 64).double().index_add(0, lazyt.ones(6).long(), sum(parts[:120]))[1],
        a[:120].sum((0, 1)),
    )


def test_every_form_with_64_bit_counters(monkeypatch, replanning):
    monkeypatch.setattr(tiling, "NARROW_LIMIT", 0)
    a, rows = whole(40, 1200), np.arange(40) % 7
    x, added = lazyt.tensor(a), a.copy()
    np.add.at(added, rows, a)
    same(x + x[0], a + a[0])
    same(x.t().contiguous(), a.T)
    same(x - x.amax(1, keepdim=True), a - a.max(1, keepdims=True))
    same(x.sum(0) + x.sum(), a.sum(0) + a.sum())
    same(x.cumsum(0) + x.cumsum(1), a.cumsum(0) + a.cumsum(1))
    same(x[x > 0], a[a > 0])
    same(x.index_add(0, lazyt.tensor(rows), x), added)
    same(x @ x.t(), a @ a.T)
    same(x[:, :24].half() @ x[:24, :32].half(), (a[:, :24] @ a[:24, :32]).astype(np.float16))


def test_more_rows_than_a_grid_has_blocks_share_them():
    points = lazyt.zeros(4096).realize().expand(50_000, 4096)
    gaps = lazyt.zeros(50_000, 1, 1).realize() - lazyt.zeros(50_000, 1).realize() + points
    for result in gaps.abs().sum(2), gaps.var(2):
        assert "lazyt_StreamedRows" in lazyt.dump(result, stage="llvm")


def test_elements_that_lie_more_than_four_gigabytes_apart(gpu):
    from lazyt._core import primitives
    from lazyt.ir import layout

    x = primitives.uninitialised(layout.contiguous((5, 1 << 30)), lazyt.int8, lazyt.get_default_device())
    x[:, -3:] = lazyt.arange(15).view(5, 3)
    x.realize()
    assert x[:, -3:].sum(0).tolist() == [30, 35, 40]
    assert x.view(-1)[lazyt.tensor([5 * (1 << 30) - 1])].tolist() == [14]
