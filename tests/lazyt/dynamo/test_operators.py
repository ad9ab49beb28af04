"""Each operator of Core ATen runs through the back end and is compared with eager."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves, tree_map_only

from lazyt._dynamo.decompositions import decompositions
from lazyt._dynamo.partition import Program
from lazyt._dynamo.table import _ADAPTERS

aten = torch.ops.aten
generator = torch.Generator().manual_seed(0)


def floats(*shape):
    return torch.randn(shape, generator=generator)


def ints(high, *shape):
    return torch.randint(high, shape, generator=generator)


x, y, row, mask = floats(3, 4), floats(3, 4), floats(4), floats(3, 4) > 0
line, image, volume = floats(2, 4, 7), floats(2, 4, 7, 6), floats(1, 2, 5, 4, 6)
places, labels = ints(4, 3, 4), torch.tensor([2, 0, 1])
peaks = aten.max_pool2d_with_indices(image, [3, 2], [2, 1], [1, 0])
layer_moments = aten.native_layer_norm(x, [4], row, row, 1e-5)[1:]
group_moments = aten.native_group_norm(line, row, row, 2, 4, 7, 2, 1e-5)[1:]
UNARY = (
    "abs acos acosh alias asin asinh atan atanh ceil clone cos cosh elu erf exp expm1 floor gelu hardtanh "
    "isinf isnan leaky_relu log log10 log1p log2 mean neg prod reciprocal relu round rsqrt sigmoid sign sin "
    "sinh sqrt tan tanh trunc sym_numel sym_storage_offset sym_is_contiguous lift_fresh_copy"
)
WITH_NUMBERS = "add div eq fill fmod ge gt le lt mul ne remainder sub"
BITWISE = "bitwise_and bitwise_or bitwise_xor"
# Each row is an overload's name and its arguments. A dict at the end holds the keywords.
CALLS = {
    "elementwise": [
        *[(name, x) for name in UNARY.split()],
        *[(f"{name}.Scalar", x, 0.5) for name in WITH_NUMBERS.split()],
        *[(f"{name}.Tensor", x, y[0, 0] if name == "fill" else y) for name in WITH_NUMBERS.split()],
        *[(f"{name}.Scalar", places, 2) for name in BITWISE.split()],
        *[(f"{name}.Tensor", places, places.flip(0)) for name in BITWISE.split()],
        *[(name, x, y) for name in ("atan2", "maximum", "minimum", "max.other", "min.other", "copy")],
        *[(f"logical_{name}", mask, places) for name in ("and", "or", "xor")],
        ("logical_not", mask),
        ("bitwise_not", places),
        ("_to_copy", x * 4, {"dtype": torch.int32}),
        ("clamp", x, None, 0.5),
        ("clamp.Tensor", x, y),
        ("div.Scalar_mode", places, -3, {"rounding_mode": "floor"}),
        ("div.Tensor_mode", x, y, {"rounding_mode": "trunc"}),
        ("pow.Scalar", 2, x),
        ("pow.Tensor_Scalar", x, 3),
        ("pow.Tensor_Tensor", x.abs(), y),
        ("where.self", mask, x, row),
    ],
    "shapes": [
        ("arange.start_step", 1, 9, 3),
        ("as_strided", x, [2, 2], [1, 3], 1),
        ("as_strided_scatter", x, y[:2, :2], [2, 2], [1, 3], 1),
        ("cat", [x, y], 1),
        ("col2im", floats(1, 4, 6), [3, 4], [2, 2], [1, 1], [0, 0], [1, 1]),
        ("constant_pad_nd", x, [1, -1, 0, 2], 7),
        ("diagonal", x, 1),
        ("diagonal_scatter", x, row[:3], 1),
        ("expand", row, [2, -1]),
        ("flip", x, [1]),
        ("full", [2], 3),
        ("full_like", x, 2),
        ("permute", x, [1, 0]),
        *[(f"reflection_pad{n}d", each, [1, 2] * n) for n, each in enumerate((line, image, volume), 1)],
        *[(f"replication_pad{n}d", each, [1, 2] * n) for n, each in enumerate((line, image, volume), 1)],
        ("repeat", x, [2, 1, 2]),
        ("scalar_tensor", 2),
        ("select.int", x, 1, -1),
        ("select_scatter", x, row, 0, 1),
        ("slice.Tensor", x, 1, -3, 1 << 62, 2),
        ("slice_scatter", x, y[:, :2], 1, 1, None, 2),
        ("split_with_sizes", x, [1, 3], 1),
        ("squeeze.dim", volume, 0),
        ("squeeze.dims", volume, [0, 1]),
        ("sym_size.int", x, 1),
        ("sym_stride.int", x, 0),
        ("unfold", x, 1, 2, 1),
        ("unsqueeze", x, -1),
        ("view", x, [2, -1]),
        ("view.dtype", x, torch.int16),
        ("view_as_complex", x.view(6, 2)),
    ],
    "indexing": [
        ("_embedding_bag", x, labels, torch.tensor([0, 2]), False, 1),
        ("embedding", x, labels),
        ("embedding_dense_backward", x, torch.tensor([1, 1, 0]), 4, 0, False),
        ("gather", x, 1, places),
        ("index.Tensor", line, [None, labels, labels]),
        ("index_put", x, [labels], row),
        ("index_put", line, [None, places[0]], line, True),
        ("index_put", line, [labels % 2, None, labels], x, True),
        ("index_select", x, 1, labels),
        ("masked_scatter", x, mask, y),
        ("nonzero", mask),
        ("scatter.src", x, 1, labels[:, None], y),
        ("scatter.value", x, 1, places, 2),
        ("scatter_add", x, 1, places, y),
        ("scatter_reduce.two", x, 1, places, y, "amax", {"include_self": False}),
        ("sort", x, 0, True),
        ("sort.stable", places, {"stable": True}),
        ("topk", x, 2),
    ],
    "reductions": [
        *[(name, x, [1], True) for name in ("amax", "amin", "mean.dim", "sum.dim_IntList", "var.dim")],
        *[(name, x, 1) for name in ("argmax", "argmin", "cumsum", "max.dim", "min.dim", "prod.dim_int")],
        ("_cdist_forward", x, y, 1.0, None),
        ("_local_scalar_dense", x[0, 0]),
        ("_pdist_forward", x),
        ("addmm", row, x.t(), y, {"beta": 2, "alpha": 3}),
        ("any", mask),
        ("any.dim", mask, 0),
        ("any.dims", mask, []),
        ("bmm", line, line.mT),
        ("mm", x, y.t()),
        ("sum.dim_IntList", x, []),
        ("var.correction", x, None, {"correction": 0}),
    ],
    "layers": [
        ("_adaptive_avg_pool2d", image, [3, 4]),
        ("_adaptive_avg_pool2d_backward", floats(2, 4, 3, 4), image),
        ("_adaptive_avg_pool3d", volume, [2, 3, 4]),
        ("_log_softmax", x, 1, False),
        ("_native_batch_norm_legit", line, row, row, row.clone(), row.abs(), True, 0.1, 1e-5),
        ("_native_batch_norm_legit.no_stats", line, None, row, True, 0.1, 1e-5),
        ("_native_batch_norm_legit_no_training", line, row, None, row, row.abs(), 0.1, 1e-5),
        ("_safe_softmax", x.index_fill(0, labels[:1], -torch.inf), 1),
        ("_softmax", x, 0, False),
        ("adaptive_avg_pool1d", line, [3]),
        ("avg_pool1d", line, [2]),
        ("avg_pool2d", image, [3], [2], [1], True, False),
        ("avg_pool2d_backward", floats(2, 4, 4, 4), image, [3], [2], [1], True, False, None),
        ("avg_pool3d", volume, [2]),
        ("convolution", image, floats(6, 2, 3, 2), floats(6), [2], [1, 0], [1], False, [0], 2),
        (
            "convolution_backward",
            *(floats(2, 3, 5), line, floats(3, 4, 3), [3], [1], [0], [1], False, [0], 1, [True] * 3),
        ),
        ("grid_sampler_2d", image, floats(2, 3, 3, 2), 0, 0, False),
        ("max_pool2d_with_indices", image, [3, 2], [2, 1], [1, 0]),
        ("max_pool2d_with_indices_backward", peaks[0], image, [3, 2], [2, 1], [1, 0], [1], False, peaks[1]),
        ("max_pool3d_with_indices", volume, [2]),
        ("native_dropout", x, 0.5, False),
        ("native_group_norm", line, row, row, 2, 4, 7, 2, 1e-5),
        ("native_group_norm_backward", line.cos(), line, *group_moments, row, 2, 4, 7, 2, [True] * 3),
        ("native_layer_norm", x, [4], row, None, 1e-5),
        ("native_layer_norm_backward", y, x, [4], *layer_moments, row, row, [True] * 3),
        ("upsample_bilinear2d.vec", image, [9, 4], False, None),
        ("upsample_nearest2d.vec", image, None, [2.0, 1.5]),
    ],
    "lists": [
        ("_foreach_add.List", [x, row], [y, row], {"alpha": 3}),
        ("_foreach_addcdiv.ScalarList", [x, row], [y, row], [x, row], [2, 3]),
        ("_foreach_addcmul.Scalar", [x, row], [y, row], [x, row], 2),
        ("_foreach_lerp.Scalar", [x], [y], 0.1),
        ("_foreach_maximum.Scalar", [x], 0.5),
        ("_foreach_mul.Tensor", [x, row], y[0, 0]),
        ("_foreach_norm.Scalar", [x, row], 1),
        ("_foreach_pow.ScalarAndTensor", 2, [x, row]),
    ],
    "without fixed values": [
        ("empty.memory_format", [2, 3]),
        ("empty_strided", [2, 3], [1, 2]),
        ("rand", [5]),
        ("randn", [5]),
        ("randperm", 5),
    ],
}
LACKING = {"_fft_c2r", "_fft_r2c"}
NEVER_IN_GRAPHS = {"atan2.out", "resize_"}  # AOTAutograd rewrites them


def overload(name):
    packet, _, variant = name.partition(".")
    return getattr(getattr(aten, packet), variant or "default")


def called(name, *arguments):
    *arguments, keywords = arguments if isinstance(arguments[-1], dict) else (*arguments, {})
    results = overload(name)(*arguments, **keywords)
    return results[0] if name == "_embedding_bag" else results  # the rest is private to its gradient


@pytest.mark.parametrize("group", CALLS)
def test_operators(group):
    calls = CALLS[group]
    tensors = [each for each in tree_leaves(calls) if isinstance(each, torch.Tensor)]

    def function(*tensors):
        given = iter(tensors)
        return tuple(called(*call) for call in tree_map_only(torch.Tensor, lambda _: next(given), calls))

    def copies():
        return [each.clone() for each in tensors]

    graph = make_fx(function, decompositions(), tracing_mode="fake")(*copies())
    graph.graph.eliminate_dead_code()
    results = iter(tree_leaves(Program(graph, may_fall_back=False)(*copies())))
    for (name, *_), expected in zip(calls, function(*copies()), strict=True):
        for wanted in tree_leaves(expected):
            result = next(results)
            if group == "without fixed values":
                assert (result.shape, result.stride(), result.dtype) == (
                    wanted.shape,
                    wanted.stride(),
                    wanted.dtype,
                )
            else:
                torch.testing.assert_close(
                    result, wanted, equal_nan=True, msg=lambda text, name=name: f"{name}: {text}"
                )


def test_the_calls_cover_core_aten():
    names = [name[6:] for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    core = {name for name in names if torch.Tag.core in overload(name).tags}
    assert core - {call[0] for calls in CALLS.values() for call in calls} == LACKING | NEVER_IN_GRAPHS


def test_each_adapter_names_an_operator():
    for key in _ADAPTERS.keys() - {"transformers.grouped_mm_fallback"}:  # which exists once a model needs it
        namespace, name = (torch.ops.prims, key[6:]) if key.startswith("prims.") else (aten, key)
        packet, _, variant = name.partition(".")
        assert not variant or variant in getattr(namespace, packet).overloads()
        assert getattr(namespace, packet).overloads()
