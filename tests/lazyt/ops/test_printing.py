"""Tensors print as PyTorch's do."""

import itertools
import math
import random
import tracemalloc

import numpy as np
import pytest
import torch

import lazyt
from engine import counting
from lazyt.ir import dtypes

NAN, INF = math.nan, math.inf


@pytest.fixture(autouse=True)
def default_options():
    yield
    set_options(profile="default")


def set_options(**options):
    lazyt.set_printoptions(**options)
    torch.set_printoptions(**options)


def both(array, name=None):
    """The array as a tensor of each library, in the dtype `name`."""
    name = name or array.dtype.name
    reference = torch.tensor(array).to(getattr(torch, name))
    if name == "bfloat16":
        return lazyt.tensor(reference.float().numpy()).bfloat16(), reference
    return lazyt.tensor(reference.numpy()), reference


def assert_prints_alike(x, reference):
    assert repr(x) == str(x) == repr(reference).replace("torch", "lazyt")
    assert f"{x}" == f"{reference}".replace("torch", "lazyt")


def random_values(rng, shape):
    values = rng.standard_normal(shape) * 10.0 ** rng.choice([0, 0, 1, 2, -3, -6, 4, 9, 30])
    style = rng.integers(5)
    if style == 0:
        values = np.round(values)
    elif style == 1:  # within a factor of 1000
        values = np.copysign(np.abs(values) + np.abs(values).max(initial=0) / 50, values)
    elif style == 2:
        values = rng.integers(-20, 200, shape).astype(float)
    special = rng.choice([0.0, -0.0, NAN, INF, -INF], shape)
    return np.where(rng.random(shape) < rng.choice([0, 0, 0.2, 1]), special, values)


def random_options(rng):
    choices = {
        "precision": [0, 1, 2, 7, 12],
        "threshold": [0, 5, 30, INF],
        "edgeitems": [0, 1, 2, 4],
        "linewidth": [1, *range(20, 130)],
        "profile": ["default", "short", "full"],
        "sci_mode": [True, False],
    }
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.4}


@pytest.mark.parametrize("name", [dtype.name for dtype in dtypes.ALL])
def test_random_tensors_and_options(name):
    rng, numbers = random.Random(name), np.random.default_rng(list(name.encode()))
    for _ in range(150):
        set_options(**random_options(rng))  # on top of the earlier ones
        rank = rng.randint(0, 4)
        shape = rng.choices([0, 1, 2, 3, 5, 7, 30 if rank < 3 else 4], [1, 4, 5, 5, 5, 5, 5], k=rank)
        values = random_values(numbers, shape)
        if "complex" in name:
            values = np.stack([values, random_values(numbers, shape)], -1).view(complex)[..., 0]
        elif "float" not in name:
            values = numbers.integers(-(2**62), 2**62, shape) >> rng.choice([0, 40, 55, 61])
        order, steps = (
            rng.sample(range(rank), rank),
            [slice(None, None, rng.choice([1, 1, 2])) for _ in shape],
        )
        assert_prints_alike(*[x.permute(order)[tuple(steps)] for x in both(np.asarray(values), name)])


@pytest.mark.parametrize("sci_mode", [None, True, False])
def test_each_side_of_every_change_of_notation(sci_mode):
    set_options(sci_mode=sci_mode)
    numbers = [
        0.0,
        -0.0,
        1.0,
        0.5,
        500.0,
        1000.0,
        1001.0,
        1e8,
        1e8 + 1,
        1e-4,
        9.9e-5,
        5e-324,
        1e308,
        NAN,
        -INF,
    ]
    for pair in itertools.combinations_with_replacement(numbers, 2):
        assert_prints_alike(*both(np.array(pair)))


@pytest.mark.parametrize("edgeitems", [0, 3])
def test_suffixes_wrap_at_the_same_width(edgeitems):
    for linewidth, shape in itertools.product(range(10, 70), [(), (5,), (2, 3), (0, 3)]):
        set_options(linewidth=linewidth, edgeitems=edgeitems)
        assert_prints_alike(*both(np.ones(shape, np.int16)))


def test_a_summary_starts_past_the_threshold_and_ignores_what_it_hides():
    for count in (1000, 1001):
        values = np.arange(count, dtype=np.float32)
        values[500] = 1e-20
        assert_prints_alike(*both(values))


def test_pending_results_and_selections_print():
    x, reference = both(np.arange(-3, 9, dtype=np.float32).reshape(3, 4))
    assert_prints_alike(x[x > 2] / 4, reference[reference > 2] / 4)
    for pending in (x + 1, x.bfloat16()):
        repr(pending)
        assert pending.is_realized


@pytest.mark.parametrize("name", ["float32", "bfloat16", "complex64"])
def test_a_billion_expanded_elements_cost_only_their_edges(name):
    x, reference = [each.expand(1000, 1000, 1000) for each in both(np.arange(1000.0), name)]
    repr(x.realize()[0, 0, :2])
    tracemalloc.start()
    try:
        with counting() as grown:
            printed = repr(x)
        python_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert printed == repr(reference).replace("torch", "lazyt")
    assert grown.peak_bytes < 1 << 16
    assert python_bytes < 1 << 22  # bfloat16 may compile its cast


def test_a_billion_stored_elements_cost_only_their_edges():
    array = np.zeros((1000, 1000, 1000), np.int8)  # its pages exist only once they are touched
    array[-1, -1, -1] = 7
    with counting() as grown:
        assert_prints_alike(lazyt.from_numpy(array).mT, torch.from_numpy(array).mT)
    assert (grown.kernels_launched, grown.peak_bytes) == (0, 0)


def test_a_0_dim_tensor_takes_a_number_s_format():
    for value, specification in [(2.5, "8.3f"), (255, "#x"), (1 - 2j, ".1f"), (True, "")]:
        assert format(lazyt.tensor(value), specification) == format(torch.tensor(value), specification)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"precision": -1}, ValueError),
        ({"edgeitems": 1.5}, TypeError),
        ({"linewidth": "wide"}, TypeError),
        ({"profile": "long"}, lazyt.LazytError),
    ],
)
def test_a_bad_option_is_refused_and_changes_nothing(options, error):
    with pytest.raises(error, match=f"set_printoptions: {next(iter(options))}"):
        lazyt.set_printoptions(threshold=0, sci_mode=True, **options)
    assert repr(lazyt.arange(7.0)) == "tensor([0., 1., 2., 3., 4., 5., 6.])"
