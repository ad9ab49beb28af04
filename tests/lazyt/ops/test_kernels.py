"""Composites fuse as they are written, and neither sizes nor the user's numbers are compiled in."""

import numpy as np
import pytest

import lazyt
import lazyt.nn.functional as F

KERNELS = {
    "gelu": (1, lambda x, n: F.gelu(x + x[0], approximate="tanh")),
    "floor_divide": (1, lambda x, n: x // n),
    "clamp": (1, lambda x, n: x.clamp(-n, n).add(x, alpha=n) ** (n + 4)),
    "activations": (1, lambda x, n: F.softplus(F.elu(F.leaky_relu(x, n), n), n)),
    "masked_fill": (1, lambda x, n: x.masked_fill(x > n, n).tril(int(n))),
    "softmax": (1, lambda x, n: (x * n).softmax(-1)),
    "half softmax": (1, lambda x, n: x.half().log_softmax(-1)),
    "layer_norm": (1, lambda x, n: F.layer_norm(x + x, x.shape[1:], x[0], x[1], eps=n)),
    "rms_norm": (1, lambda x, n: F.rms_norm(x, x.shape[1:], x[0], eps=n)),
    "normalize": (1, lambda x, n: F.normalize(x, eps=n)),
    "argmax": (1, lambda x, n: x.argmax(-1)),
    "flat argmax": (1, lambda x, n: x.argmin()),
    "var": (1, lambda x, n: x.var(-1, correction=n)),
    "logsumexp": (1, lambda x, n: x.logsumexp(-1)),
    "linear": (1, lambda x, n: F.relu(F.linear(x, x, x[:, 0]))),
    "ramps": (1, lambda x, n: lazyt.linspace(0, n, len(x)) + lazyt.arange(n, n + len(x) - 0.5)),
    "embedding": (2, lambda x, n: F.embedding(lazyt.tensor([1] * len(x)), x) * n),
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_count_and_reuse(name, each_device):
    count, program = KERNELS[name]
    # Both shapes are in the same size and alignment classes, by which a GPU chooses a kernel's design.
    for round, (shape, number) in enumerate([((21, 75), 2.5), ((23, 79), 7.25)]):
        x = lazyt.tensor(np.ones(shape, np.float32))
        lazyt.reset_stats()
        program(x, number).realize()
        stats = lazyt.stats()
        assert stats.kernels_launched == count
        assert not round or stats.kernels_compiled + stats.disk_hits + stats.plans_built == 0


def test_contiguous_and_idle_casts_touch_no_graph():
    x = lazyt.ones(2, 3) * 2
    assert x.contiguous() is x.float() is x.to("cpu") is x
    assert not x.is_realized
