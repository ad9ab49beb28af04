"""A replay follows the modules that it traced."""

import copy

import numpy as np
import pytest

import lazyt
from lazyt import nn


def counted(function):
    """The jitted function, and a list that grows at each trace."""
    traces = []
    return lazyt.jit(lambda *args: traces.append(1) or function(*args)), traces


def close(a, b):
    np.testing.assert_allclose(a.detach().numpy(), b.detach().numpy(), 1e-5, 1e-6)


@pytest.mark.parametrize("momentum", [0.1, None])
def test_a_training_step_is_traced_once(momentum):
    def step(module, x):
        module.zero_grad()
        loss = nn.MSELoss()(module(x), x)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(module.parameters(), 0.5)
        with lazyt.no_grad():
            for parameter in module.parameters():
                parameter -= 0.1 * parameter.grad
        return norm

    module = nn.Sequential(nn.Linear(2, 2, bias=False), nn.BatchNorm1d(2, momentum=momentum))
    twin, (jitted, traces) = copy.deepcopy(module), counted(step)
    for x in lazyt.randn(3, 4, 2).realize():
        close(jitted(module, x), step(twin, x))
    for key, value in twin.state_dict().items():
        close(module.state_dict()[key], value)
    assert len(traces) == 1 and module[1].num_batches_tracked == 3


@pytest.mark.parametrize(
    "change",
    [
        "m.train()",
        "m[2].training = True",
        "m[1].negative_slope = 0.5",
        "m[0].weight = nn.Parameter(lazyt.full((1,), 3.0))",
        "m[0].weight.data = lazyt.full((1,), 3.0)",
        "m.load_state_dict({'0.weight': lazyt.ones(1)})",
        "m.append(nn.Tanh())",
        "m._modules['1'] = nn.Identity()",
        "del m[1]",
        "m[1].register_forward_hook(lambda module, args, y: y + 1)",
        "handle.remove()",
    ],
)
@lazyt.no_grad()
def test_a_change_to_a_module_is_never_missed(change):
    m, x = nn.Sequential(nn.PReLU(), nn.LeakyReLU(), nn.Dropout(1.0)).eval(), -lazyt.ones(2)
    handle = m[0].register_forward_pre_hook(lambda module, args: args[0] * 2)
    jitted, traces = counted(m.forward)
    before = jitted(x).tolist()
    assert jitted(x).tolist() == before and len(traces) == 1
    exec(change, {"m": m, "handle": handle, "nn": nn, "lazyt": lazyt})
    assert jitted(x).tolist() == m(x).tolist() != before


def test_each_mode_keeps_its_replay():
    module = nn.Dropout(1.0)
    jitted, traces = counted(module)
    assert [jitted(lazyt.ones(1)).item() for mode in [True, False] * 2 if module.train(mode)] == [0, 1] * 2
    assert len(traces) == 2


def test_a_function_that_sets_the_mode_sets_it_every_time():
    module = nn.Dropout(1.0)
    jitted, traces = counted(lambda x: module.eval()(x))
    for _ in range(3):
        module.train()
        assert jitted(lazyt.ones(1)).item() == 1 and not module.training
    assert len(traces) == 1


def test_a_module_made_in_the_function_costs_no_trace():
    jitted, traces = counted(lambda x: nn.Sequential(nn.ReLU(), nn.Dropout()).eval()(x))
    assert [jitted(lazyt.full((1,), each)).item() for each in (-1.0, 2.0)] == [0, 2]
    assert len(traces) == 1
