from functools import cache

import numpy as np
import pytest
import torch

import lazyt
from benchmarks.networks import CNN, MLP, Transformer, initialised, training_step
from engine import counting

NETWORKS = [
    MLP(32, (20, 48, 48, 10)),
    CNN(16, 8, (3, 8, 8)),
    Transformer(4, length=8, vocabulary=24, width=32, heads=2, layers=2),
]


def train(network, library, wrap=lambda step: step):
    """The losses of 50 steps, on a new batch each, and the state that they leave."""
    model, random = initialised(network, library), np.random.default_rng(1)
    step = wrap(training_step(network, library, model))

    def losses(count):
        return [step(*map(library.tensor, network.batch(random))).item() for _ in range(count)]

    first = losses(5)
    with counting() as grown:
        rest = losses(45)
    assert grown.kernels_compiled == grown.plans_built == 0
    return first + rest, {name: np.array(each.tolist()) for name, each in model.state_dict().items()}


reference = cache(lambda network: train(network, torch))


@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: type(network).__name__)
@pytest.mark.parametrize("is_jitted", [False, True], ids=["plain", "jit"])
def test_training_follows_pytorch(network, is_jitted):
    runs = []

    def jit(step):
        return lazyt.jit(lambda *batch: runs.append(None) or step(*batch))

    losses, state = train(network, lazyt, jit) if is_jitted else train(network, lazyt)
    expected_losses, expected_state = reference(network)
    assert len(runs) <= 2
    assert np.mean(expected_losses[-5:]) < 0.85 * np.mean(expected_losses[:5])
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-4)
    assert list(state) == list(expected_state)
    for name, expected in expected_state.items():
        np.testing.assert_allclose(state[name], expected, rtol=1e-4, atol=1e-4, err_msg=name)
