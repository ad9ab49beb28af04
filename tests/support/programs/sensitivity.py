"""How far rounding can move the gradients of a backward pass.

The pass is linear in the gradients that flow through it. So it is run again with noise added after every
node, as large as many roundings of that node's greatest number. The gradients show how much the noise grows.
"""

import math

import torch

from programs.bounds import greatest

ROUNDINGS = 64
PROBES = 3


def limits(output, leaves, cotangent, greatest_saved):
    """For each leaf, the greatest error of any element. There is none if the pass meets NaN or infinity."""
    generator, is_finite = torch.Generator().manual_seed(0), [math.isfinite(greatest_saved)]

    def noise(like, size):
        return ROUNDINGS * torch.finfo(like.dtype).eps * max(1, greatest_saved) * size

    def disturbed(gradient, size):
        is_finite.append(bool(gradient.isfinite().all()))
        wobble = torch.randn(gradient.shape, dtype=gradient.dtype, generator=generator)
        return gradient + wobble * noise(gradient, max(size, greatest(gradient)))

    def disturb(results, given):
        size = max([greatest(each) for each in given if each is not None], default=0)
        return tuple(None if each is None else disturbed(each, size) for each in results)

    def run(start):
        return torch.autograd.grad(output, leaves, start, retain_graph=True, materialize_grads=True)

    clean = run(cotangent)
    hooks = [node.register_hook(disturb) for node in _nodes(output)]
    probes = [run(disturbed(cotangent, 0)) for _ in range(PROBES)]
    for hook in hooks:
        hook.remove()
    if not all(is_finite) or not all(x.isfinite().all() for probe in (clean, *probes) for x in probe):
        return [math.inf] * len(leaves)
    return [
        noise(x, greatest(x) + torch.finfo(x.dtype).tiny) + max(greatest(other - x) for other in others)
        for x, *others in zip(clean, *probes, strict=True)
    ]


def _nodes(output):
    found = [output.grad_fn] if output.grad_fn else []
    for node in found:
        found += {each: None for each, _ in node.next_functions if each is not None and each not in found}
    return [node for node in found if node.next_functions]
