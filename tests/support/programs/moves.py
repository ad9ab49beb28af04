"""Steps that move elements: joins, gathers, scatters and selections."""

from programs.draft import require
from programs.maps import arithmetic


def join(draft, a):
    x = draft.value(a)
    dim = draft.dimension(x)
    if draft.choices.chance(0.6):  # a map that reads two equal halves computes them itself
        half = x.shape[dim] // 2
        swapped = f"[{a}.narrow({dim}, {half}, {half}), {a}.narrow({dim}, 0, {half})]"
        pair = draft.choices.one_of([swapped, f"[{a}, {draft.like(x, x.shape)}]"])
        name, dim = draft.choices.one_of([("cat", dim), ("cat", dim), ("stack", dim), ("stack", -1)])
        return arithmetic(draft, f"lib.{name}({pair}, {dim})")
    shape = [draft.numbers.randint(1, 4) if d == dim else size for d, size in enumerate(x.shape)]
    parts = [a, draft.shaped(shape), a][: draft.choices.one_of([2, 3])]
    return f"lib.cat([{', '.join(draft.choices.shuffled(parts))}], {dim})"


def rearrangement(draft, a):
    x, numbers = draft.value(a), draft.numbers
    dim, margins = draft.dimension(x), [numbers.randint(0, 2) for _ in range(4)]
    mode = draft.choices.one_of(["reflect", "replicate", "circular"])
    return draft.choices.one_of(
        [
            f"{a}.roll({numbers.randint(-5, 5)}, {dim})",
            f"F.pad({a}, {[margin - 1 for margin in margins[:2]]}, value=1)",
            f"F.pad({a}, {margins})",
            f"F.pad({a}, {margins[: 2 * max(1, x.ndim - 2)]}, '{mode}').contiguous()",
            f"{a}.repeat({[2 if d == dim else 1 for d in range(x.ndim)]})",
            f"{a}.repeat_interleave({numbers.randint(2, 3)}, {dim})",
            f"{a}.{draft.choices.one_of(['tril', 'triu'])}({numbers.randint(-1, 1)})",
        ]
    )


def gather(draft, a):
    x = draft.value(a)
    dim = draft.dimension(x)
    if draft.choices.chance(0.3):
        return f"{a}.gather({dim}, {draft.indices(x.shape, x.shape[dim])})"
    count = draft.choices.one_of([draft.numbers.randint(1, 5), x.shape[dim]])
    index = draft.indices((count,), x.shape[dim])
    return draft.choices.one_of(
        [
            f"{a}.index_select({dim}, {index})",
            f"{a}[{':, ' * dim}{index}]",
            f"{a}[{':, ' * dim}-1 - {index}]",
            f"{a}.take({index})",
        ]
    )


def scatter(draft, a):
    x = draft.value(a)
    dim = draft.dimension(x)
    size, source = x.shape[dim], draft.like(x, x.shape)
    template, bound = draft.choices.one_of(
        [
            (f"{{a}}.scatter({dim}, {{b}}, {{c}})", None),
            (f"{{a}}.scatter_add({dim}, {{b}}, {{c}})", f"sums({size + 1})"),
            (f"{{a}}.scatter_reduce({dim}, {{b}}, {{c}}, 'amax')", "SAME"),
            (f"{{a}}.scatter_reduce({dim}, {{b}}, {{c}}, 'prod')", f"products({size + 1})"),
            (f"{{a}}.index_add({dim}, {{b}}, {{c}})", f"updates({size + 1})"),
        ]
    )
    index = draft.indices((size,) if "index" in template else x.shape, size)
    return draft.folding(template, bound, a, index, source)


def selection(draft, a):
    x = draft.value(a)
    require(x.ndim)
    turn = ".mT" * (x.ndim > 1 and draft.choices.chance(0.4))  # such masks are scanned in bands
    mask, leading = draft.mask(x.shape) + turn, draft.mask(x.shape[: draft.dimension(x) + 1])
    if draft.choices.chance(0.25):
        return f"{a}{turn}.masked_scatter({mask}, {draft.like(x, (x.numel(),))})"
    chosen = draft.choices.one_of(
        [f"{a}[{leading}]", f"{a}{turn}.masked_select({mask})", f"{mask}.nonzero()"]
    )
    if draft.is_tracing or draft.choices.chance(0.4):  # a replay needs sizes that do not depend on the data
        return draft.folding("{a}.sum(0)", f"sums({x.numel()})", chosen)
    return chosen
