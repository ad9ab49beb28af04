"""Views of an expression, which give programs their layouts."""

from programs.draft import dtype_of
from programs.values import INTEGERS

KINDS = {"permute": 4, "slice": 6, "select": 2, "reshape": 4, "flip": 2}
KINDS |= dict.fromkeys(["expand", "unfold", "diagonal", "bits"], 1)


def viewed(draft, expression, counts=(0, 0, 0, 1, 1, 2)):
    for _ in range(draft.choices.one_of(counts)):
        expression += _view_of(draft, draft.value(expression))
    return expression


def _view_of(draft, x):
    choices, numbers = draft.choices, draft.numbers
    kind = choices.weighted(KINDS)
    if not x.ndim or not x.numel():
        return "[None]"
    dim = draft.dimension(x)
    size = x.shape[dim]
    if kind == "slice":
        cuts = [draft.cut(n) if d == dim or choices.chance(0.3) else ":" for d, n in enumerate(x.shape)]
        return f"[{', '.join(cuts)}]"
    if kind == "select":
        return f".select({dim}, {numbers.randrange(size)})"
    if kind == "reshape":
        factor = numbers.choice([n for n in range(2, min(size, 100)) if size % n == 0] or [1])
        merged = (*x.shape[:dim], -1, *x.shape[dim + 2 :])
        split = (*x.shape[:dim], factor, -1, *x.shape[dim + 1 :])
        return f".reshape({choices.one_of([(-1,), tuple(x.shape)[::-1], merged, split])})"
    if kind == "expand":
        return f".unsqueeze({dim}).expand({(*x.shape[:dim], numbers.randint(2, 3), *x.shape[dim:])})"
    if kind == "unfold":
        return f".unfold({dim}, {numbers.randint(1, min(size, 4))}, {numbers.randint(1, 4)})"
    if kind == "diagonal" and x.ndim > 1:
        return f".diagonal({numbers.randint(-1, 1)}, {dim}, {(dim + 1) % x.ndim})"
    if kind == "flip":
        return f".flip({dim})"
    if kind == "bits" and x.is_complex():
        return choices.one_of([".real", ".imag"])
    if kind == "bits" and dtype_of(x) in INTEGERS and x.stride(-1) == 1 and x.shape[-1] > 1:
        return f".view({choices.one_of(INTEGERS)})"
    return f".permute({choices.shuffled(range(x.ndim))})"
