"""Steps along dimensions: reductions, statistics, softmax, scans and sorts."""

import math

from programs.bounds import is_inexact
from programs.draft import kind_of, require


def _count(x, dims):
    return math.prod(x.shape[dim] for dim in dims) if x.ndim else 1


def folded(draft, a, dims, keepdim):
    """A sum or an extreme."""
    x = draft.value(a)
    name = draft.choices.one_of(["sum", "sum", "amax", "amin"]) if x.numel() and not x.is_complex() else "sum"
    bound = f"sums({_count(x, dims)})" if name == "sum" else "SAME_FOLD"
    return draft.folding(f"{{a}}.{name}({dims}, keepdim={keepdim})", bound, a)


def reduction(draft, a):
    x, keepdim = draft.value(a), draft.choices.chance(0.5)
    dims = draft.dimensions(x)
    if draft.choices.chance(0.6):
        return folded(draft, a, dims, keepdim)
    dim, count = dims[-1], _count(x, dims)
    template, kinds, bound = draft.choices.one_of(
        [
            (f"{{a}}.argmax({dim}, {keepdim})", "fi", None),
            (f"{{a}}.min({dim}, {keepdim}).indices", "fi", None),
            (f"{{a}}.max({dim}, {keepdim}).values", "fib", "SAME_FOLD"),
            (f"{{a}}.any({dims}, {keepdim})", "bfi", None),
            (f"{{a}}.all({dims}, {keepdim})", "bfi", None),
            (f"{{a}}.count_nonzero({dims})", "fibc", None),
            (f"{{a}}.prod({dim}, {keepdim})", "fic", f"products({count})"),
            (f"{{a}}.nansum({dims}, {keepdim})", "f", f"sums({count})"),
            ("{a}.sum()", "fibc", f"sums({x.numel()})"),
        ]
    )
    return draft.folding(template, bound, draft.of_kind(a, kinds))


def row_program(draft, a):
    """The shape of softmax and the norms, with arithmetic that is exact on whole numbers."""
    a, name = draft.of_kind(a, "fi"), draft.fresh()
    x = draft.value(a)
    dims = draft.dimensions(x)
    draft.value(centred := f"{a} - {folded(draft, a, dims, True)}")
    draft.add(f"{name} = {centred}")
    again = dims if draft.choices.chance(0.7) else draft.dimensions(x)
    return f"({name} + {folded(draft, f'{name}.fmod(5)', again, True)})"


def statistic(draft, a):
    a = draft.of_kind(a, "f")
    x, keepdim = draft.value(a), draft.choices.chance(0.5)
    dims = draft.dimensions(x)
    count, correction = _count(x, dims), draft.choices.one_of([0, 1])
    template, bound = draft.choices.one_of(
        [
            *[(f"{{a}}.mean({dims}, {keepdim})", f"means({count})")] * 2,
            (f"{{a}}.var({dims}, correction={correction}, keepdim={keepdim})", f"scaled({4 * count}, 2)"),
            (f"{{a}}.std({dims}, correction={correction}, keepdim={keepdim})", f"scaled({4 * count}, 1)"),
            (f"lib.linalg.vector_norm({{a}}, 2, {dims}, {keepdim})", f"scaled({count}, 1)"),
            (f"lib.linalg.vector_norm({{a}}, 1, {dims}, {keepdim})", f"sums({count})"),
            (f"{{a}}.logsumexp({dims}, {keepdim})", f"scaled({count}, 1)"),
        ]
    )
    return draft.step(template, bound, a)


def softmax(draft, a):
    a = draft.of_kind(a, "f")
    x = draft.value(a)
    dim = draft.dimensions(x)[-1]
    name, degree = draft.choices.one_of([("softmax", 0), ("softmax", 0), ("log_softmax", 1)])
    return draft.step(f"{{a}}.{name}({dim})", f"scaled({_count(x, [dim])}, {degree})", a)


def scan(draft, a):
    x = draft.value(a)
    dim = draft.dimensions(x)[-1]
    count = _count(x, [dim])
    template, kinds, bound = draft.choices.one_of(
        [
            *[(f"{{a}}.cumsum({dim})", "fibc", f"sums({count})")] * 4,
            (f"{{a}}.cumprod({dim})", "fic", f"products({count})"),
            (f"{{a}}.cummax({dim}).values", "fi", "SAME_FOLD"),
            (f"{{a}}.cummin({dim}).indices", "fi", None),
            (f"{{a}}.logcumsumexp({dim})", "f", f"scaled({4 * count}, 1)"),
        ]
    )
    return draft.folding(template, bound, draft.of_kind(a, kinds))


def sort(draft, a):
    a = draft.of_kind(a, "fi")
    x = draft.value(a)
    dim, descending = draft.dimension(x), draft.choices.chance(0.5)
    require(x.numel())
    count = draft.numbers.randint(1, min(x.shape[dim], 20))
    stable = f"{{a}}.sort(dim={dim}, descending={descending}, stable=True)"
    # PyTorch leaves open which of equal elements the others take, and so where their gradients go.
    others = [f"topk({count}, {dim}, {descending})", f"kthvalue({count}, {dim})", f"median({dim})"]
    if draft.is_tracking or draft.choices.chance(0.6):
        return draft.step(f"{stable}.{draft.choices.one_of(['values', 'indices'])}", None, a)
    if kind_of(x) == "i" and draft.choices.chance(0.3):
        return f"lib.searchsorted({a}.sort(-1).values.contiguous(), {draft.like(x, x.shape)}.contiguous())"
    return draft.step(f"{{a}}.{draft.choices.one_of(others)}.values", "SAME" if is_inexact(x) else None, a)
