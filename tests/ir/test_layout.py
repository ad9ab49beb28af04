import math
import random

import pytest
import torch

from lazyt.ir import layout
from lazyt.ir.errors import ShapeError
from lazyt.ir.layout import Layout


def layout_of(tensor):
    return Layout(tuple(tensor.shape), tensor.stride(), tensor.storage_offset())


def random_view(rng, shape):
    order = rng.sample(range(len(shape)), len(shape))
    steps = [rng.choice([1, 1, 1, 2]) for _ in shape]
    stored = [1 if rng.random() < 0.1 else size for size in shape]
    tensor = torch.empty([stored[d] * steps[d] for d in order]).permute(
        [order.index(d) for d in range(len(shape))]
    )
    return tensor[tuple(slice(None, None, step) for step in steps)].expand(shape)


def random_shape(rng):
    return tuple(rng.choice([1, 2, 3, 4, 6]) for _ in range(rng.randint(1, 4)))


def test_results_have_pytorchs_strides():
    rng = random.Random(0)
    for _ in range(3000):
        shape = random_shape(rng)
        a, b = random_view(rng, shape), random_view(rng, shape[rng.choice([0, 0, len(shape) - 1]) :])
        assert layout.elementwise(shape, [layout_of(a), layout_of(b)]) == layout_of(a + b)
        assert layout.preserved(layout_of(a)) == layout_of(a.clone())
        assert layout_of(a).is_contiguous() == a.is_contiguous()


def test_reshape_finds_a_view_exactly_when_pytorch_does():
    rng = random.Random(1)
    for _ in range(3000):
        tensor = random_view(rng, random_shape(rng))
        shape = [math.gcd(tensor.numel(), rng.choice([1, 2, 3, 4, 6]))]
        shape += [math.gcd(tensor.numel() // shape[0], rng.choice([1, 2, 3, 12]))]
        shape.insert(rng.randint(0, 2), tensor.numel() // math.prod(shape))
        try:
            expected = layout_of(tensor.view(shape))
        except RuntimeError:
            expected = None
        assert layout_of(tensor).reshape(tuple(shape)) == expected


def test_coalesce_merges_only_what_every_operand_walks_as_one():
    assert layout.coalesce((2, 1, 3, 4), [(12, 99, 4, 1), (3, 99, 1, 0)]) == ((6, 4), [(4, 1), (1, 0)])


def test_broadcast_error_names_the_dimension():
    with pytest.raises(ShapeError) as caught:
        layout.broadcast_shapes("add", (3, 4), (5,))
    assert str(caught.value) == "add: shapes (3, 4) and (5,) do not broadcast: dimension -1 has sizes 4 and 5"
