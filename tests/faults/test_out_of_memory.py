"""Running out of memory changes nothing, and the engine goes on."""

import numpy as np
import pytest

import lazyt
from engine import normal, run_python, same
from lazyt import nn
from lazyt.backends.cpu.memory import pool

A = np.round(normal(64, 64) * 3)


def out_of_reach(x):
    """A number that depends on `x`, by way of a stored tensor that no machine has room for."""
    return (x.flatten()[0] + lazyt.arange(2.0**50)).cumsum(0).amax()


@pytest.fixture
def refusing(monkeypatch):
    """Gives a function that has the pool refuse a block if `condition(capacity)`."""

    def refuse(condition):
        def take(capacity):
            if condition(capacity):
                raise lazyt.OutOfMemoryError
            return type(pool).take(pool, capacity)

        monkeypatch.setattr(pool, "take", take)

    return refuse


def test_the_error_gives_the_size_and_is_of_both_kinds_that_programs_catch():
    x = lazyt.zeros(2**50)
    for kind in (MemoryError, RuntimeError):
        with pytest.raises(
            kind, match="out of memory on the CPU: 4,503,599,627,370,496 bytes were asked for"
        ):
            x.realize()
    assert (x[:3] + 1).tolist() == [1, 1, 1]


def step(x, y):
    x[3] += 1
    y.copy_((y @ x).cumsum(0) % 7)
    return y.sum(1), x * 2


@pytest.mark.parametrize("wrap", [lambda function: function, lazyt.jit], ids=["plain", "jit"])
def test_whichever_allocation_fails_the_work_can_be_done_later(refusing, wrap):
    function, changed = wrap(step), A + np.float32(np.arange(64) == 3)[:, None]
    expected, failures = (A @ changed).cumsum(0) % 7, 0
    for allowed in [99, 99, *range(6)]:
        x, y, results, left = lazyt.tensor(A), lazyt.tensor(A), None, iter(range(allowed))
        refusing(lambda _, left=left: next(left, None) is None)
        try:
            results = function(x, y)
            lazyt.realize(*results, x, y)
        except lazyt.OutOfMemoryError:
            failures += 1
        refusing(lambda _: False)
        sums, _ = results or function(x, y)
        same(sums, expected.sum(1))
        same(x, changed)
        same(y, expected)
    assert failures >= 3


@pytest.mark.parametrize("wrap", [lambda function: function, lazyt.jit], ids=["plain", "jit"])
def test_a_reader_that_is_out_of_reach_does_not_stop_a_write(wrap):
    x = lazyt.tensor(A)
    reader = x[0] + out_of_reach(lazyt.ones(1))
    wrap(lambda x: x[1].zero_())(x)
    same(x, A * np.float32(np.arange(64) != 1)[:, None])
    with pytest.raises(lazyt.OutOfMemoryError):
        reader.realize()


def test_a_result_that_is_out_of_reach_fails_no_other_work():
    kept, batch = out_of_reach(lazyt.ones(1)), np.ones(1 << 22, np.float32)
    means = [lazyt.tensor(batch).mean() for _ in range(20)]  # enough that lazyt computes unasked
    assert [each.item() for each in means] == [1] * 20
    assert not kept.is_realized


@pytest.mark.parametrize("wrap", [lambda function: function, lazyt.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("failing_turn", [0, 2])
def test_training_goes_on_after_a_batch_that_is_too_large(refusing, wrap, failing_turn):
    def train(sizes):
        lazyt.manual_seed(0)
        model = nn.Sequential(nn.Linear(8, 64), nn.Linear(64, 8), nn.BatchNorm1d(8))
        optimizer = lazyt.optim.Adam(model.parameters())

        @wrap
        def turn(batch):
            optimizer.zero_grad()
            model(batch).sin().mean().backward()
            optimizer.step()

        for size in sizes:
            batch = lazyt.tensor(normal(size, 8))
            if size < 1000:
                turn(batch)
            else:
                with pytest.raises(lazyt.OutOfMemoryError):
                    turn(batch)
        state = model.state_dict()
        del state["2.num_batches_tracked"]  # which needs no memory to count the batch
        return {name: each.tolist() for name, each in state.items()}

    refusing(lambda capacity: capacity > 1 << 20)
    sizes = [16, 17, 18]
    assert train([*sizes[:failing_turn], 20_000, *sizes[failing_turn:]]) == train(sizes)


def test_idle_memory_is_given_back_before_a_real_limit_refuses():
    script = """
        import resource, lazyt
        fill = lambda megabytes: lazyt.ones(megabytes << 18).realize()
        fill(1)
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (300 << 20),) * 2)
        fill(200)
        held = fill(150)
        try:
            fill(190)
        except lazyt.OutOfMemoryError:
            del held
            print(fill(190).is_realized)
    """
    assert run_python(script, OMP_NUM_THREADS=1) == "True"
