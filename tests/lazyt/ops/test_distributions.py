"""What every random operation promises, and the distribution of each."""

import copy
import itertools
import math
import pickle

import numpy as np
import pytest

import lazyt
import lazyt.nn.functional as F
from engine import counting, kernels, same

COUNT = 100_000

# Each takes a matrix of probabilities.
MAPS = {
    "randint": lambda x: lazyt.randint(-5, 1000, x.shape, device=x.device),
    "randint_like": lambda x: lazyt.randint_like(x, 1 << 40, dtype=lazyt.int64),
    "rand_like": lazyt.rand_like,
    "randn_like": lazyt.randn_like,
    "bernoulli_": lambda x: x.clone().bernoulli_(0.3),
    "normal": lambda x: lazyt.normal(x, 2.0),
    "uniform_": lambda x: x.clone().uniform_(-2, 3),
    "exponential_": lambda x: x.clone().exponential_(2),
    "cauchy_": lambda x: x.clone().cauchy_(),
    "geometric_": lambda x: x.clone().geometric_(0.2),
    "dropout": F.dropout,
    "alpha_dropout": lambda x: F.alpha_dropout(x, 0.2, True),
    "rrelu": lambda x: F.rrelu(-x, training=True),
}
DRAWS = {
    **MAPS,
    "bernoulli": lazyt.bernoulli,
    "dropout1d": F.dropout1d,
    "randperm": lambda x: lazyt.randperm(x.numel(), device=x.device),
    "multinomial": lambda x: x.multinomial(3),
    "multinomial again": lambda x: x.multinomial(20, replacement=True),
    "gumbel_softmax": lambda x: F.gumbel_softmax(x, hard=True),
}


@pytest.fixture(autouse=True)
def seeded():
    lazyt.manual_seed(5)


def probabilities(*shape):
    return lazyt.tensor(np.random.default_rng(0).random(shape, np.float32))


def from_seed(function, *args):
    lazyt.manual_seed(5)
    return function(*args).cpu().numpy()


def assert_frequencies(draws, shares):
    """Of 0, 1, ..., each within 4.5 standard deviations. A share of 0 must never come."""
    draws, shares = np.asarray(draws).astype(int).ravel(), np.array(shares) / sum(shares)
    counts, expected = np.bincount(draws, minlength=len(shares)), shares * len(draws)
    assert (abs(counts - expected) <= 4.5 * np.sqrt(expected * (1 - shares))).all(), (counts, expected)


@pytest.mark.parametrize("name", MAPS)
def test_a_draw_fuses_into_its_reader(name):
    x = probabilities(40, 50)
    with counting() as grown:
        result = MAPS[name](x) * x
    assert (grown.kernels_launched, grown.host_syncs, kernels(result)) == (0, 0, 1)


@pytest.mark.parametrize(
    "name", ["randint_like", "exponential_", "dropout", "randperm", "multinomial", "multinomial again"]
)
@pytest.mark.usefixtures("cpu_with_fma")
def test_a_gpu_draws_the_same_numbers(gpu, name):
    x = probabilities(40, 50)
    np.testing.assert_array_equal(from_seed(DRAWS[name], x.cuda()), from_seed(DRAWS[name], x), strict=True)


@pytest.mark.parametrize("name", ["dropout", "bernoulli", "randperm", "multinomial", "multinomial again"])
def test_any_number_of_threads_draws_the_same_numbers(thread_count, name):
    x, results = probabilities(400, 500), []
    for count in (1, 3):
        thread_count(count)
        results.append(from_seed(DRAWS[name], x))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    "name", [name for name in DRAWS if name not in MAPS] + ["dropout", "randint", "uniform_"]
)
def test_each_replay_draws_what_a_plain_call_would(name):
    x, traces = probabilities(40, 50), []
    replay = lazyt.jit(lambda x: traces.append(None) or DRAWS[name](x))
    plain, replayed = (
        from_seed(lambda function=function: lazyt.stack([function(x).realize() for _ in range(3)]))
        for function in (DRAWS[name], replay)
    )
    np.testing.assert_array_equal(replayed, plain)
    assert len(traces) == 1 and (replayed[1] != replayed[2]).any()


def test_a_generator_has_a_stream_of_its_own():
    expected = from_seed(lazyt.rand, 8)
    lazyt.manual_seed(5)
    own = lazyt.Generator().manual_seed(5)
    same(lazyt.rand(8, generator=own), expected)
    same(lazyt.rand(8), expected)
    assert own.initial_seed() == lazyt.initial_seed() == 5
    assert own.seed() == own.initial_seed() != 5


def test_a_state_resumes_the_stream():
    own = lazyt.Generator().manual_seed(-1)
    lazyt.rand(3, generator=own)
    state, twins = own.get_state(), [copy.deepcopy(own), pickle.loads(pickle.dumps(own))]
    expected = lazyt.rand(5, generator=own).numpy()
    lazyt.set_rng_state(state)
    assert lazyt.equal(lazyt.get_rng_state(), state) and lazyt.initial_seed() == 2**64 - 1
    for generator in (None, own.set_state(state), *twins):
        same(lazyt.rand(5, generator=generator), expected)


def test_a_replay_advances_a_captured_generator():
    own = lazyt.Generator().manual_seed(5)
    draw = lazyt.jit(lambda: lazyt.rand(2, generator=own))
    same(lazyt.cat([draw(), draw(), lazyt.rand(2, generator=own)]), from_seed(lazyt.rand, 6))


NORMAL = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)


@pytest.mark.parametrize(
    ("draw", "cumulative"),
    [
        (lambda x: x.uniform_(-2, 3), lambda x: (x + 2) / 5),
        (lambda x: x.normal_(1, 3), lambda x: NORMAL((x - 1) / 3)),
        (lambda x: lazyt.normal(x + 1, x + 3), lambda x: NORMAL((x - 1) / 3)),
        (lambda x: x.log_normal_(1, 0.5), lambda x: NORMAL((np.log(x) - 1) / 0.5)),
        (lambda x: x.exponential_(2), lambda x: 1 - np.exp(-2 * x)),
        (lambda x: x.cauchy_(1, 2), lambda x: np.arctan((x - 1) / 2) / np.pi + 0.5),
        (lambda x: F.rrelu(x - 1, 0.1, 0.5, True), lambda x: (x + 0.5) / 0.4),
        (lambda x: lazyt.randint(-(2**62), 2**63 - 1, x.shape), lambda x: (x + 2.0**62) / (3 * 2.0**62)),
    ],
)
def test_continuous_distributions(draw, cumulative):
    values = np.sort(draw(lazyt.zeros(COUNT)).numpy().astype(float))
    distance = abs(cumulative(values) - np.arange(COUNT) / COUNT).max()
    assert distance < 1.95 / math.sqrt(COUNT)  # Kolmogorov-Smirnov, at one in a thousand


@pytest.mark.parametrize(
    ("draw", "shares"),
    [
        (lambda x: lazyt.randint(3, 10, x.shape) - 3, [1] * 7),
        (lambda x: x.byte().random_(), [1] * 256),
        (lambda x: x.bool().random_(), [1, 1]),
        (lambda x: x.bernoulli_(0.3), [7, 3]),
        (lambda x: x.bernoulli_(1), [0, 1]),
        (lambda x: (x + 0.25).bernoulli(), [3, 1]),
        (lambda x: x.bernoulli(), [1, 0]),
        (lambda x: x.geometric_(0.5).clamp(max=4), [0, 4, 2, 1, 1]),
        (lambda x: F.dropout(x + 1, 0.75), [3, 0, 0, 0, 1]),
        (lambda x: x.new_tensor([0, 1, 0, 2, 5, 0]).multinomial(COUNT, True), [0, 1, 0, 2, 5, 0]),
        (lambda x: x.new_tensor([3e38, 0, 1e38]).expand(COUNT, 3).multinomial(1), [3, 0, 1]),
        (lambda x: F.gumbel_softmax(x.new_tensor([1, 3]).log().expand(COUNT, 2), 0.5, True)[:, 1], [1, 3]),
    ],
)
def test_discrete_distributions(draw, shares):
    assert_frequencies(draw(lazyt.zeros(COUNT)), shares)


def test_multinomial_without_replacement_draws_from_what_is_left():
    weights = [1, 2, 5]
    first, second = lazyt.tensor(weights).float().expand(COUNT, 3).multinomial(2).numpy().T
    pairs = itertools.product(enumerate(weights), repeat=2)
    assert_frequencies(first * 3 + second, [(i != j) * a * b / (8 - a) for (i, a), (j, b) in pairs])


def test_every_permutation_is_equally_likely():
    orders = list(itertools.permutations(range(3)))
    assert_frequencies([orders.index(tuple(lazyt.randperm(3).tolist())) for _ in range(600)], [1] * 6)
    long = lazyt.randperm(COUNT).numpy()
    np.testing.assert_array_equal(np.sort(long), np.arange(COUNT))
    assert_frequencies(long * 4 // COUNT * 4 + np.arange(COUNT) * 4 // COUNT, [1] * 16)
    assert lazyt.randperm(0).shape == (0,) and lazyt.randperm(256, dtype=lazyt.uint8).max() == 255


def test_alpha_dropout_keeps_the_mean_and_the_variance():
    values = F.alpha_dropout(lazyt.randn(COUNT), 0.3, True).numpy()
    assert (values.mean(), values.var()) == pytest.approx((0, 1), abs=0.02)


@pytest.mark.parametrize(
    ("layer", "rank", "leading"),
    [(F.dropout1d, 2, 1), (F.dropout1d, 3, 2), (F.dropout2d, 4, 2), (F.dropout3d, 4, 1)],
)
def test_channels_are_dropped_whole(layer, rank, leading):
    channels = layer(lazyt.ones((20, 5, 3, 2)[:rank])).flatten(leading).numpy()
    assert (channels == channels[..., :1]).all() and set(channels.flat) == {0, 2}


def test_dropout_at_its_limits_and_in_place():
    x = lazyt.ones(4, 50).t()
    assert F.dropout(x, 0.0) is x is F.dropout(x, training=False) and not F.dropout(x, 1.0).any()
    result, kept = lazyt.native_dropout(x, 0.5, True)
    assert result.stride() == x.stride() and lazyt.equal(result, kept * 2.0)
    assert F.dropout(x, inplace=True) is x and set(x.numpy().flat) == {0, 2}


def test_a_fill_follows_the_logical_order_of_any_view():
    x = lazyt.zeros(6, 8)
    same(lazyt.tensor(from_seed(x[:, ::2].t().uniform_)), from_seed(lazyt.rand, 4, 6))
    assert not x[:, 1::2].any()


@pytest.mark.parametrize(
    ("name", "error", "call"),
    [
        ("randint", RuntimeError, lambda x: lazyt.randint(3, 3, (2,))),
        ("randint", RuntimeError, lambda x: lazyt.randint(300, (2,), dtype=lazyt.uint8)),
        ("randperm", RuntimeError, lambda x: lazyt.randperm(-1)),
        ("randperm", RuntimeError, lambda x: lazyt.randperm(2050, dtype=lazyt.half)),
        ("randperm", TypeError, lambda x: lazyt.randperm(2, generator=5)),
        ("multinomial", RuntimeError, lambda x: x.multinomial(4)),
        ("multinomial", RuntimeError, lambda x: x.multinomial(0, True)),
        ("multinomial", RuntimeError, lambda x: x.long().multinomial(1)),
        ("normal_", RuntimeError, lambda x: x.normal_(0, -1)),
        ("uniform_", RuntimeError, lambda x: x.uniform_(1, 0)),
        ("unsupported operation", RuntimeError, lambda x: x.expand(2, 3).uniform_()),
        ("bernoulli_", RuntimeError, lambda x: x.bernoulli_(1.5)),
        ("dropout", ValueError, lambda x: F.dropout(x, -0.1)),
        ("set_rng_state", RuntimeError, lambda x: lazyt.set_rng_state(x.byte())),
    ],
)
def test_a_bad_argument_is_refused_at_the_call_and_spends_nothing(name, error, call):
    before = lazyt.get_rng_state()
    with pytest.raises(error, match=f"^{name}:"):
        call(lazyt.ones(3))
    assert lazyt.equal(lazyt.get_rng_state(), before)


@pytest.mark.parametrize("row", [[1, -1], [1, math.inf], [1, math.nan], [0, 0]])
@pytest.mark.parametrize("replacement", [False, True])
def test_bad_weights_raise_when_the_draw_is_read(row, replacement):
    drawn = lazyt.tensor([[1.0, 2.0], row]).multinomial(2, replacement)
    with pytest.raises(lazyt.LazytError, match="multinomial: the weights"):
        drawn[0].tolist()


def test_bad_parameters_in_tensors_raise_when_the_draw_is_read():
    for name, drawn in [
        ("bernoulli", lazyt.tensor([1.5]).bernoulli()),
        ("normal", lazyt.normal(0, -lazyt.ones(2))),
    ]:
        with pytest.raises(lazyt.LazytError, match=name):
            drawn.tolist()
