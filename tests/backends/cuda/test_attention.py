"""The attention kernel, at the sizes where its tiles and slices end, against PyTorch in float64."""

import numpy as np
import pytest
import torch

import lazyt
import stand_in
from engine import counting, normal, same
from lazyt.backends.cuda import tiling
from lazyt.backends.cuda.attention import Attention
from lazyt.ir.schema import MAX_HEAD_SIZE
from lazyt.nn.functional import scaled_dot_product_attention as attend
from samples_gpu import share

pytestmark = pytest.mark.usefixtures("on_gpu")

reference = torch.nn.functional.scaled_dot_product_attention
# Results are of the order of 1, and halves round only them.
TOLERANCES = {"float32": 1e-5, "float64": 1e-13, "float16": 2e-3, "bfloat16": 2e-2}


def operands(queries, keys, features, outputs, dtype="float32", heads=(2, 2)):
    shapes = (heads[0], queries, features), (heads[1], keys, features), (heads[1], keys, outputs)
    arrays = [normal(2, *shape, seed=seed, dtype=np.float64) for seed, shape in enumerate(shapes)]
    return [lazyt.tensor(each, device="cpu").to(getattr(lazyt, dtype)).cuda() for each in arrays]


def exact(x):
    x = x.cpu()
    return torch.tensor((x.double() if x.is_floating_point() else x).numpy())


def check(*tensors, **options):
    result, expected = attend(*tensors, **options), reference(*map(exact, tensors), **options)
    np.testing.assert_allclose(exact(result), expected, rtol=0, atol=TOLERANCES[result.dtype.name])


def test_any_sizes_share_one_kernel(designs):
    for sizes in [(2, 2, 2, 2), (64, 64, 33, 63), (65, 131, 7, 5), (3, 97, 65, 3)]:
        check(*operands(*sizes))
    assert len(set(designs)) == 1 and isinstance(designs[0], Attention)


def test_the_widest_head():
    query, key, value = operands(3, 5, MAX_HEAD_SIZE, MAX_HEAD_SIZE, heads=(1, 1))
    check(query, key, value, scale=0.01)
    expected = attend(query, key, value).cpu().numpy()
    same(query.copy_(attend(query, key, value)), expected)  # every block still reads the old queries


def test_causal_masks_with_grouped_heads():
    for dtype in ["float64", *share(["float32", "float16", "bfloat16"], 1)]:
        for queries, keys in [(70, 70), (5, 67), (67, 5)]:
            check(*operands(queries, keys, 24, 72, dtype, (4, 2)), is_causal=True, enable_gqa=True)


def test_padding_masks_skip_whole_tiles_and_leave_zeros_for_a_query_without_keys():
    query, key, value = operands(66, 200, 8, 8)
    kept = np.ones((2, 1, 66, 200), dtype=bool)
    kept[0, ..., :128], kept[0, ..., 150:], kept[1, ..., 64:128], kept[:, :, [3, 64, 65]] = [False] * 4
    mask = lazyt.tensor(kept)
    check(query, key, value, mask)
    spoiled = [exact(each).float().numpy() for each in (key, value)]
    spoiled[0][0, :, 150:] = spoiled[1][:, :, 64:128] = np.nan
    same(attend(query, *map(lazyt.tensor, spoiled), mask), attend(query, key, value, mask).cpu().numpy())


def test_biases_with_operands_that_lie_the_other_way():
    query, key, value = (each.cpu().mT.contiguous().cuda().mT for each in operands(9, 130, 6, 5))
    bias = normal(130, 9).T + np.arange(130, dtype=np.float32) // 64 * np.float32([[-20], [20], [0]] * 3)
    bias[1, :70], bias[2], bias[3, 5], bias[4, 100] = -np.inf, -np.inf, np.nan, np.inf
    check(query, key, value, lazyt.tensor(bias.T.copy()).t())


def test_dropout_and_maps_are_fused_and_no_scores_are_stored(monkeypatch, replanning):
    monkeypatch.setattr(tiling, "NARROW_LIMIT", 0)  # so that some test has 64-bit counters
    tensors, results = operands(70, 70, 4, 4), []
    for device in ("cuda", "cpu"):  # which draw the same numbers
        query, key, value = (each.to(device) for each in tensors)
        lazyt.manual_seed(1)
        with counting() as grown:
            results.append((attend(query, key, value, dropout_p=0.5) + query).relu().realize())
        assert grown.kernels_launched == 1 and grown.peak_bytes < 70 * 70 * 4
    np.testing.assert_allclose(*map(exact, results), rtol=0, atol=TOLERANCES["float32"])


@pytest.mark.skipif(stand_in.ensure() is None, reason="only the interpreter counts traffic")
def test_accesses_coalesce_and_avoid_bank_conflicts(on_gpu, monkeypatch):
    tensors = operands(64, 64, 64, 256, heads=(1, 1))
    lazyt.cuda.synchronize()
    monkeypatch.setattr(on_gpu, "profile", True)
    attend(*tensors).cpu()
    _, report = on_gpu.reports[-1]
    assert report.global_loads.efficiency == report.global_stores.efficiency == 1
    assert not report.shared_loads.conflicts + report.shared_stores.conflicts
