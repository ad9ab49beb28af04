"""A size that depends on data stays pending through elementwise operations, reductions and masked writes."""

import numpy as np
import pytest
import torch

import lazyt
import lazyt.nn.functional as F
from engine import counting, f32, normal, same
from samples_check import FAMILIES, assert_same, over
from samples_elementwise import ACTIVATIONS, ARITHMETIC, COMPLEX, FUNCTIONS, LOGIC
from samples_folds import REDUCTIONS
from samples_gpu import finish, is_on_gpu, share
from samples_kit import Sample, T
from samples_shapes import COPIES

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("each_device")]
KEPT = [True, False, True, True, False]
CONVERSIONS = (
    "clone",
    "Tensor.to",
    "Tensor.type",
    "Tensor.type_as",
    "Tensor.long",
    "Tensor.half",
    "Tensor.cfloat",
)
# These give Python values or views.
NOT_ELEMENTWISE = ("allclose", "equal", "real", "imag", "view_as_real", "view_as_complex", "is_complex")
ELEMENTWISE = [
    *[
        row
        for row in ARITHMETIC + FUNCTIONS + LOGIC + COMPLEX + ACTIVATIONS
        if row.name not in NOT_ELEMENTWISE
    ],
    *[row for row in COPIES if row.name in CONVERSIONS],
]


def flattened(result):
    return list(result) if isinstance(result, tuple) else [result]


def agree(row, program, with_values=True):
    """`program(library)` gives PyTorch's result or error, and lazyt runs and reads nothing to build it."""
    try:
        expected = program(torch)
    except FAMILIES as error:
        with pytest.raises(next(family for family in FAMILIES if isinstance(error, family))):
            finish(*flattened(program(lazyt)))
        return False
    got = program(lazyt)
    assert lazyt.stats().kernels_launched == lazyt.stats().host_syncs == 0
    if with_values:
        lazyt.realize(*flattened(got))
        assert_same(row, got, expected, True)
    return True


def on_selected_rows(function, sample, dtype, kept=KEPT):
    """The sample with each matrix of five rows replaced by a selection of them."""

    def program(library):
        (args, kwargs), mask = sample.build(library, dtype), library.tensor(kept)
        lazyt.reset_stats()
        selected = [arg[mask] if getattr(arg, "shape", ())[-2:-1] == (5,) else arg for arg in args]
        return function(library)(*selected, **kwargs)

    return program


def with_five_rows(sample):
    def resized(arg):
        return T((5, 17), "contiguous", arg.values, arg.dtype) if isinstance(arg, T) and arg.shape else arg

    return Sample(*map(resized, sample.args), **sample.kwargs)


def forms_of(samples):
    """One sample for each way to call the operation."""
    forms = {}
    for sample in samples:
        kinds = [bool(arg.shape) if isinstance(arg, T) else type(arg) for arg in sample.args]
        if True in kinds and "memory_format" not in sample.kwargs:  # a layout needs the true sizes
            forms.setdefault((*kinds, *map(str, sample.kwargs.items())), sample)
    return forms.values()


def is_elementwise(row, sample):
    """`where` with one argument is `nonzero`, and a copy to the CPU needs its true size."""
    if row.name == "where":
        return bool(sample.args[1:])
    return not (is_on_gpu() and ("'cpu'" in repr(sample) or "'torch.IntTensor'" in repr(sample)))


@over(ELEMENTWISE)
def test_every_elementwise_operation_takes_a_selection(row):
    samples = [with_five_rows(sample) for sample in forms_of(row.samples) if is_elementwise(row, sample)]
    programs = [on_selected_rows(row.function, each, dtype) for each in samples for dtype in row.dtypes]
    outcomes = [agree(row, program, row in share(ELEMENTWISE, 16)) for program in programs]
    assert any(outcomes)


@over(REDUCTIONS)
@pytest.mark.parametrize("kept", [KEPT, [False] * 5], ids=["some", "none"])
def test_every_reduction_takes_a_selection(row, kept):
    x = T((5, 17), values=row.samples[0].args[0].values) if row.name != "norm" else T((5, 17))
    options = [{"dim": 0}, {"dim": 1}]
    options += [{}] * (row.name != "logsumexp")
    options += [{"dim": dim, "keepdim": True} for dim in (0, 1) if row.name != "count_nonzero"]
    options += [{"p": p, "dim": 0} for p in (0, 1, -1.5, np.inf, -np.inf) if row.name == "norm"]
    for each in share(options, 2, row.name):
        assert agree(row, on_selected_rows(row.function, Sample(x, **each), "float32", kept)) or not any(kept)


def test_a_position_in_a_selection_of_columns_skips_the_padding():
    data, kept = normal(4, 5, 3), np.array(KEPT)
    data[2, 3, 1], data[3, 1, 0] = 9, 99
    with counting() as grown:
        position = lazyt.tensor(data)[:, lazyt.tensor(kept)].argmax()
    assert (grown.host_syncs, position.item()) == (0, data[:, kept].argmax())


def positive_mean(x):
    return (x[x > 0] * 2).mean()


def test_the_mean_of_a_selection_is_one_plan_and_one_read():
    data = normal(1000)
    with counting() as grown:
        result = positive_mean(lazyt.tensor(data))
    assert (grown.kernels_launched, grown.host_syncs) == (0, 0)
    with counting() as grown:
        assert result.item() == pytest.approx((data[data > 0] * 2).mean(), rel=1e-6)
    assert grown.host_syncs == 1


def test_a_replay_finds_the_count_afresh():
    jitted = lazyt.jit(positive_mean)
    for seed in range(3):
        data = normal(100, seed=seed)
        with counting() as grown:
            result = jitted(lazyt.tensor(data))
        assert grown.host_syncs == 0
        assert result.item() == pytest.approx((data[data > 0] * 2).mean(), rel=1e-6)


WRITES = {
    "from a function": lambda x, m, _: x.__setitem__(m, x[m].exp2().floor() - 1),
    "by an equal mask": lambda x, m, _: x.__setitem__(x > 0, x[x > 0] * 2),
    "augmented": lambda x, m, _: x.__setitem__(m, x[m].__iadd__(1)),
    "with inplace=True": lambda x, m, relu: x.__setitem__(~m, relu(x[~m], inplace=True)),
    "columns": lambda x, m, _: x.__setitem__((..., m[0]), -x[:, m[0]]),
    "one row for all": lambda x, m, _: x.__setitem__(m[:, 0] | True, x[x[:, 0] == x[0, 0]]),
    "masked_scatter_": lambda x, m, _: x.masked_scatter_(m.flip(0), x[m] * 3),
    "masked_scatter_ from rows": lambda x, m, _: x[0].masked_scatter_(m[0], x[x[:, 0] == x[1, 0]]),
}


@pytest.mark.parametrize("wrap", [lambda function: function, lazyt.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("name", WRITES)
def test_a_masked_write_takes_a_selection(name, wrap):
    write = wrap(lambda x, mask: [WRITES[name](x, mask, F.relu), None][1])
    for seed in range(2):
        x, expected = (library.tensor(normal(5, 17, seed=seed)) for library in (lazyt, torch))
        WRITES[name](expected, expected > 0, torch.nn.functional.relu)
        with counting() as grown:
            write(x, x > 0)
        assert grown.host_syncs == 0
        same(x, expected.numpy())


def test_selections_of_unequal_counts_fail_as_data_and_write_nothing():
    x = lazyt.tensor([1.0, 2.0, 3.0, 4.0])
    x[x > 1] = x[x > 2]
    with pytest.raises(lazyt.ShapeError, match="selects 3 positions, but the value has 2"):
        x.tolist()
    x.masked_scatter_(x > 1, x[x > 2])
    with pytest.raises(lazyt.ShapeError, match="selects 3 elements, but the source has only 2"):
        x.tolist()
    same(x, f32([1, 2, 3, 4]))


def test_only_a_selected_zero_divisor_is_an_error():
    x, nothing = lazyt.tensor([3, 0, 0, 4]), lazyt.zeros(4, dtype=lazyt.bool)
    assert (12 // x[x != 0]).tolist() == [4, 3]
    assert (x[nothing] % 0).tolist() == (x[nothing] // x[1]).tolist() == []
    for failing in (12 // x[x < 4], x[x > 0] // 0, x[x > 0].fmod(x[1])):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            failing.tolist()


def test_the_maximum_of_an_empty_selection_fails_at_the_read():
    x = lazyt.ones(3)
    peak = x[x < 0].max()
    with pytest.raises(RuntimeError, match=r"max: the selection has no elements.*test_selections.py"):
        peak.item()


def test_anything_else_reads_the_count():
    x = lazyt.arange(6)
    odd = x[x % 2 == 1]
    assert (odd + lazyt.tensor([10, 20, 30])).tolist() == [11, 23, 35]
    assert lazyt.cat([x[x > 3], x[x < 1]]).tolist() == [4, 5, 0]
    assert x[(x > 3).nonzero(as_tuple=True)].tolist() == [4, 5]
    with pytest.raises(lazyt.ShapeError, match=r"\(2,\) and \(6,\)"):
        x[x > 3] + x
