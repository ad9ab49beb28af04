"""What the tests of the torch.compile back end share."""

import copy

import torch
from torch.utils._pytree import tree_leaves

from engine import counting


def compiled(function, **keywords):
    torch.compiler.reset()
    return torch.compile(function, backend="lazyt", fullgraph=True, **keywords)


def same_as_eager(function, *inputs, **keywords):
    """Results have eager's values and strides, and inputs end up as they do there. Gives lazyt's counts."""
    twins = copy.deepcopy(inputs)
    expected = function(*twins)
    with counting() as grown:
        results = compiled(function, **keywords)(*inputs)
    torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(inputs, twins)
    for result, wanted in zip(tree_leaves(results), tree_leaves(expected), strict=True):
        if isinstance(wanted, torch.Tensor) and wanted.numel():
            assert result.stride() == wanted.stride()
    return grown


def relative_error(result, expected):
    return ((result - expected).abs().max() / expected.abs().max()).item()
