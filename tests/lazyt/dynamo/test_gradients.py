import copy

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from compiling import compiled

attention = F.scaled_dot_product_attention
IMAGE, VOLUME, HEADS = (2, 4, 9, 8), (1, 2, 5, 6, 4), (2, 4, 5, 8)
CASES = {
    "conv2d": (lambda x, w, b: F.conv2d(x, w, b, (2, 3), (1, 0), (2, 1), 2), IMAGE, (6, 2, 3, 2), (6,)),
    "transposed": (lambda x, w: F.conv_transpose1d(x, w, None, 3, 2, 1, 2, 2), (2, 4, 5), (4, 3, 3)),
    "attention": (
        lambda q, k, v: (
            attention(q, k, v, is_causal=True, enable_gqa=True),
            attention(q, q, q, torch.ones(5, 5, dtype=torch.bool).tril(-1), scale=0.3),  # masks a whole row
        ),
        *(HEADS, (2, 2, 7, 8), (2, 2, 7, 8)),
    ),
    "pooling": (
        lambda x, y: (
            F.max_pool2d(x, 3, 2, 1),
            F.adaptive_max_pool2d(x, (4, 3)),
            F.avg_pool3d(y, 3, 2, 1, ceil_mode=True),
            F.adaptive_avg_pool3d(y, (2, 4, 5)),
        ),
        *(IMAGE, VOLUME),
    ),
    "bags": (
        lambda w, scales: (
            *[
                F.embedding_bag(
                    torch.tensor([2, 0, 2, 1, 3]), w, torch.tensor([0, 0, 3]), mode=mode, padding_idx=1
                )
                for mode in ("mean", "max")
            ],
            F.embedding_bag(torch.tensor([[2, 0], [2, 1]]), w, mode="sum", per_sample_weights=scales),
        ),
        *((4, 3), (2, 2)),
    ),
    "others": (
        lambda x, length: (
            F.pad(x, (2, -1, 0, 3), "replicate"),
            x[0].masked_scatter(x[1, 0] > 0, x),
            torch._weight_norm(x, length, 0),
            F.grid_sample(x, x[..., :2] / 2, align_corners=False),
        ),
        *(IMAGE, (2, 1, 1, 1)),
    ),
    "distances": (lambda a, b: (torch.cdist(a, b), torch.cdist(a, b, 1), F.pdist(a, 3)), (4, 3), (5, 3)),
}


def with_gradients(function, inputs):
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    torch.manual_seed(1)
    return results, torch.autograd.grad(results, inputs, [torch.randn(each.shape) for each in results])


@pytest.mark.parametrize("name", CASES)
def test_gradients_match_eager(name):
    function, *shapes = CASES[name]
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    expected = with_gradients(function, inputs)
    torch.testing.assert_close(with_gradients(compiled(function), inputs), expected, rtol=1e-4, atol=1e-5)


def test_a_network_trains_as_in_eager():
    def train(network, loss):
        optimizer = torch.optim.SGD(network.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            loss(network, images, labels).backward()
            optimizer.step()
        return network.state_dict()

    def loss(network, images, labels):
        return F.cross_entropy(network(images), labels)

    torch.manual_seed(0)
    images, labels, nn = torch.randn(4, 2, 5, 5), torch.tensor([0, 2, 1, 2]), torch.nn
    network = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(36, 3))
    expected = train(copy.deepcopy(network), loss)
    torch.testing.assert_close(train(network, compiled(loss)), expected, rtol=1e-4, atol=1e-5)


def test_a_checkpoint_repeats_its_dropout():
    x = torch.ones(20, 30, requires_grad=True)
    result = compiled(lambda x: checkpoint(lambda x: F.dropout(x.t()), x, use_reentrant=False))(x)
    state = torch.get_rng_state()
    result.sum().backward()
    assert (result.unique().tolist(), x.grad.t().equal(result)) == ([0, 2], True)
    assert torch.get_rng_state().equal(state)
