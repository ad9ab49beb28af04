"""Which writes are refused for overlap, and that the others read their inputs' old values."""

import math
import random
import threading

import numpy as np
import pytest

import lazyt
from engine import counting, same
from lazyt import OverlapError
from lazyt.ir import overlap
from samples_gpu import is_sparing, share
from write_forms import ALIGNED, FORMS, READ_FIRST, SPECIAL

pytestmark = pytest.mark.usefixtures("each_device")


def memory(dtype):
    """Values that are valid as indices and as divisors."""
    values = np.random.default_rng(0).integers(1, 4, 64)
    return lazyt.tensor(values > 1 if dtype is lazyt.bool else values, dtype=dtype).realize()


def window(base, shape, offset=0):
    """Every other element from `offset` on."""
    return base[offset::2][: math.prod(shape)].view(shape)


def assert_refused(base, write):
    before = base.tolist()
    with pytest.raises(OverlapError, match=r"^unsupported operation: .*\.clone\(\)"):
        write()
    assert base.is_realized and base.tolist() == before


@pytest.mark.parametrize("name", FORMS)
def test_a_destination_must_not_repeat_an_address(name):
    form = FORMS[name]
    base = memory(form.dtype)
    inputs = [window(memory(form.dtype), form.shape) for _ in form.roles]
    destinations = [base[:1].expand(form.shape)] + [base[:7].unfold(0, 4, 1)] * (len(form.shape) == 2)
    for destination in destinations:
        for mode in ("error", "copy"):
            with lazyt.overlap(mode):
                if form.may_repeat:
                    form.call(destination, *inputs)
                else:
                    assert_refused(base, lambda d=destination: form.call(d, *inputs))


PLACES = {
    "interleaved": lambda base, shape: window(base, shape, 1),
    "same": window,
    "shifted": lambda base, shape: window(base, shape, 2),
    "transposed": lambda base, shape: window(base, shape).t(),
    "broadcast": lambda base, shape: window(base, shape)[2].expand(shape),
}


@pytest.mark.parametrize(
    ("name", "position"), [(name, position) for name in FORMS for position in range(len(FORMS[name].roles))]
)
def test_an_input_may_share_addresses_only_as_its_role_allows(name, position):
    form = FORMS[name]

    def write(base, source):
        inputs = [window(memory(form.dtype), form.shape, 4) for _ in form.roles]
        inputs[position] = source
        form.call(window(base, form.shape), *inputs)
        return base

    role = form.roles[position]
    for place, view in PLACES.items():
        if place == "transposed" and len(form.shape) == 1:
            continue
        is_allowed = role == READ_FIRST or place == "interleaved" or (role, place) == (ALIGNED, "same")
        base = memory(form.dtype)
        source = view(base, form.shape)
        if not is_allowed:
            assert_refused(base, lambda base=base, source=source: write(base, source))
        with lazyt.overlap("error" if is_allowed else "copy"):
            write(base, source)
        # The elementwise forms share one write routine, whose values the tests below check.
        if name in SPECIAL and place in ("same", "shifted") and name in share(SPECIAL, 20):
            expected = write(memory(form.dtype), view(memory(form.dtype), form.shape)).numpy(force=True)
            # Another kernel may add up a softmax in another order.
            np.testing.assert_allclose(
                base.numpy(force=True), expected, rtol=1e-6 if "softmax" in name else 0
            )


def grid():
    return np.arange(1, 17, dtype=np.float32).reshape(4, 4)


@pytest.mark.parametrize(
    "statement",
    [
        "x /= x[:, :1]",
        "x[1:] += x[:-1]",
        "flat[2::2].add_(flat[:-2:2])",
        "flat.unfold(0, 3, 1).add_(1)",
        "x.masked_scatter_(x > 3, x)",
        "x[0].expand(4, 4).masked_scatter_(x > 3, lazyt.ones(16))",
        "lazyt.index_select(x + 1, 0, lazyt.tensor([1, 0]), out=x[0].expand(2, 4))",
        "x.diagonal().mul_(x[0])",
        "flat[:4].add_(flat.view(lazyt.int16)[:4])",
        "lazyt.add(x[1], 1, out=flat[2:2])",  # it would grow over its input
    ],
)
@pytest.mark.parametrize("wrap", [lambda run: run, lazyt.jit], ids=["plain", "jit"])
def test_refused(statement, wrap):
    x = lazyt.tensor(grid())
    run = wrap(lambda x: exec(statement, {"x": x, "flat": x.view(-1), "lazyt": lazyt}))
    before = lazyt.dump(x)
    with pytest.raises(OverlapError):
        run(x)
    assert lazyt.dump(x) == before
    same(x, grid())


@pytest.mark.parametrize(
    "statement",
    [
        "flat[::2] += flat[1::2]",
        "x[:, :2] *= x[:, 2:]",
        "x *= x",
        "x[None] += x",
        "x -= x[1, 1]",
        "x[:] = x[0]",
        "x[1:] = x[:-1]",
        "x[:, :-1] = x[:, 1:]",
        "x[...] = x.T",
        "x[[1, 2, 3]] = x[:3]",
        "x[:0] += x[0]",
        "x[[0, 2, 0]] = x[1:]",
    ],
)
@pytest.mark.parametrize("wrap", [lambda run: run, lazyt.jit], ids=["plain", "jit"])
def test_allowed_with_numpy_s_result(statement, wrap):
    def run(x):
        exec(statement, {"x": x, "flat": x.reshape(-1)})

    x, expected = lazyt.tensor(grid()), grid()
    wrap(run)(x)
    run(expected)
    same(x, expected)


def test_a_mask_and_a_scan_s_input_may_be_the_destination():
    mask, x = lazyt.tensor([True, False, True]), lazyt.tensor(grid())
    mask[mask] = False
    x.cumsum_(0)
    assert mask.tolist() == [False] * 3
    same(x, grid().cumsum(0))


def test_fill_and_zero_may_repeat_addresses():
    x = lazyt.arange(8)
    x[:5].unfold(0, 3, 1).fill_(9)
    x[6].expand(2, 3).zero_()
    assert x.tolist() == [9, 9, 9, 9, 9, 5, 0, 7]


def test_the_messages_name_the_operation_and_the_views():
    x = lazyt.zeros(3, 4)
    with pytest.raises(OverlapError) as shared:
        x[1:].div_(x[:2, 1:2])
    assert str(shared.value) == (
        "unsupported operation: div_ writes to float32 (2, 4) with strides (4, 1) and offset 4, which shares "
        "memory with its input float32 (2, 1) with strides (4, 1) and offset 1. Pass a .clone() of the input."
    )
    with pytest.raises(OverlapError) as repeated:
        x[1].expand(2, 4).exp_()
    assert str(repeated.value) == (
        "unsupported operation: exp_ writes to float32 (2, 4) with strides (0, 1) and offset 4, in which "
        "several elements share one memory location. Write to a .clone() of it."
    )
    assert issubclass(OverlapError, lazyt.LazytError) and issubclass(OverlapError, RuntimeError)


def test_a_refusal_runs_nothing_and_leaves_pending_work_as_it_was():
    x = lazyt.arange(4) + 1
    graph = lazyt.dump(x)
    with counting() as grown, pytest.raises(OverlapError):
        x[1:].add_(x[:-1])
    assert (lazyt.dump(x), grown.kernels_launched) == (graph, 0)


def test_past_the_work_limit_a_write_is_refused():
    rng = random.Random(0)
    strides = [rng.randrange(1 << 48, 1 << 49) for _ in range(40)]
    base = lazyt.empty(sum(strides) + 1, dtype=lazyt.uint8)  # never realized
    tangle, middle = base.as_strided((2,) * 40, strides), base[sum(strides) // 2]
    gave_up = f"may share .*gave up after {overlap.WORK_LIMIT:,} steps"
    with pytest.raises(OverlapError, match=gave_up):
        tangle.add_(1)
    with pytest.raises(OverlapError, match=gave_up):
        lazyt.amax(tangle, out=middle)


def shifted_add():
    x = lazyt.arange(1, 5)
    x[1:] += x[:-1]
    return x


def test_copy_mode_nests_and_ends_with_its_block():
    with pytest.raises(KeyError), lazyt.overlap("copy"):
        with lazyt.overlap("error"), pytest.raises(OverlapError):
            shifted_add()
        result = shifted_add()
        raise KeyError
    with pytest.raises(OverlapError):
        shifted_add()
    assert result.tolist() == [1, 3, 5, 7]
    with pytest.raises(ValueError, match="'copy' or 'error'"), lazyt.overlap("ignore"):
        pass


def test_copy_mode_belongs_to_one_thread():
    inside, checked = threading.Event(), threading.Event()
    results = []

    def copying():
        with lazyt.overlap("copy"):
            inside.set()
            checked.wait(60)
            results.append(shifted_add().tolist())

    thread = threading.Thread(target=copying)
    thread.start()
    try:
        assert inside.wait(60)
        with lazyt.overlap("copy"):
            pass
        with pytest.raises(OverlapError):
            shifted_add()
    finally:
        checked.set()
        thread.join()
    assert results == [[1, 3, 5, 7]]


def test_a_trace_made_in_copy_mode_is_not_replayed_outside_it():
    traced = lazyt.jit(shifted_add)
    with lazyt.overlap("copy"):
        assert traced().tolist() == [1, 3, 5, 7]
    with pytest.raises(OverlapError):
        traced()


@pytest.mark.parametrize(
    ("each_device", "is_shared"),
    [("cpu", False), ("cpu", True), pytest.param("cuda", False, marks=pytest.mark.gpu)],
    ids=["one storage", "two tensors on one array", "cuda"],
    indirect=["each_device"],
)
def test_random_pairs_of_views_are_judged_as_by_brute_force(each_device, is_shared):
    rng, verdicts, count = random.Random(0), [], 60 if is_sparing() else 600
    for _ in range(count):
        shape = [rng.randint(1, 4) for _ in range(rng.randint(1, 3))]
        layouts = [([rng.randint(0, 9) for _ in shape], rng.randint(0, 12)) for _ in range(2)]
        if rng.random() < 0.2:
            layouts[1] = layouts[0][0], layouts[rng.randint(0, 1)][1]
        written, read = [offset + np.tensordot(steps, np.indices(shape), 1) for steps, offset in layouts]
        values = np.arange(100) ** 2
        expected = values.copy()
        bases = [lazyt.from_numpy(values) for _ in layouts] if is_shared else [lazyt.tensor(values)] * 2
        destination, source = [base.as_strided(shape, *at) for base, at in zip(bases, layouts, strict=True)]
        repeats = np.unique(written).size < written.size
        verdicts.append(repeats or (np.isin(written, read).any() and (written != read).any()))
        if verdicts[-1]:
            assert_refused(bases[0], lambda d=destination, s=source: d.add_(s))
        if not repeats:
            with lazyt.overlap("copy" if verdicts[-1] else "error"):
                destination.add_(source)
            expected[written] += expected[read]
        same(bases[0], expected)
    assert count / 3 < sum(verdicts) < count * 2 / 3
