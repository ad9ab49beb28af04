"""Statements that write through a view, with a verdict on overlap that is found by brute force."""

import numpy as np

from programs.draft import dtype_of, kind_of, require
from programs.folds import folded
from programs.maps import FUNCTION
from programs.views import viewed


def _addresses(x):
    grids = np.indices(x.shape, sparse=True)
    steps = sum(grid * stride for grid, stride in zip(grids, x.stride(), strict=True))
    return np.asarray(x.data_ptr() + steps * x.element_size())


def _conflicts(destination, source):
    """Whether an elementwise write must refuse this input."""
    if not source.ndim or destination.untyped_storage().data_ptr() != source.untyped_storage().data_ptr():
        return False
    written, read = _addresses(destination), _addresses(source)
    if written.size == read.size and source.dtype == destination.dtype and (written == read).all():
        return False
    written = written[..., None] + np.arange(destination.element_size())
    return np.isin(written, read[..., None] + np.arange(source.element_size())).any()


def write(draft):
    name = draft.variable()
    a = viewed(draft, name, (0, 1, 1, 2))
    x = draft.value(a)
    if x.numel() and np.bincount((_addresses(x) - x.data_ptr()).ravel() // x.element_size()).max() > 1:
        require(not draft.is_tracking)  # PyTorch shares the gradient among the elements that meet
        fills = draft.is_tracing or draft.choices.chance(0.6)
        return draft.add(f"{a}.fill_(1)" if fills else f"refused(lambda: {a}.copy_(lib.ones(())))")
    kind = draft.choices.weighted(WRITES)
    draft.features.append(kind.__name__)
    draft.add(kind(draft, a, x, lambda expression: draft.typed(expression, dtype_of(x)), name))
    return draft.value(name)


def assignment(draft, a, x, typed, beside):
    b = draft.operand(x.shape, beside)
    b = typed(b) if kind_of(x) == "i" or kind_of(draft.value(b)) == "c" else b
    number = draft.numbers.randint(0, 5)
    forms = {f"{a}[...] = first({b})": 3, f"{a}.copy_(first({b}))": 2, f"{a}.fill_({number})": 1}
    return draft.choices.weighted(forms | {f"{a}.zero_()": 0.5})


def update(draft, a, x, typed, beside):
    b, c = typed(draft.operand(x.shape, beside)), typed(draft.shaped(x.shape, beside))
    dim = draft.dimensions(x)[-1]
    if x.is_complex():
        template = f"{{a}}.{draft.choices.one_of(['add_', 'mul_'])}({{b}})"
        return f"with copying(): {draft.step(template, 'ulps(4)', a, f'first({b})')}"
    statement, inputs = draft.choices.one_of(
        [
            (f"{a}.add_(first({b}))", [b]),
            (f"{a}.sub_(first({b}))", [b]),
            (f"{a}.mul_(first({b}))", [b]),
            (f"{a}.add_({draft.numbers.randint(1, 5)})", []),
            (f"{a}.lt_(first({b}))", [b]),
            (f"{a}.sub_({typed(folded(draft, a, [dim], True))})", []),
            (draft.folding(f"{{a}}.cumsum_({dim})", f"sums({x.shape[dim] if x.ndim else 1})", a), []),
            (draft.step("{a}.tanh_()", FUNCTION, a), []),
            (f"lib.add(first({b}), first({c}), out={a})", [b, c]),
        ]
    )
    if draft.is_tracing:  # a replay may get other aliases
        return f"with copying(): {statement}"
    if not any(_conflicts(x, draft.value(each)) for each in inputs):
        return statement
    is_refused = draft.choices.chance(0.3) and kind_of(x) != "b" and "near" not in statement
    return f"refused(lambda: {statement})" if is_refused else f"with copying(): {statement}"


def masked_write(draft, a, x, typed, beside):
    require(x.ndim)
    mask, number = draft.mask(x.shape, beside), draft.numbers.randint(0, 1)
    depth = draft.dimension(x) + 1
    leading, rest = draft.mask(x.shape[:depth], beside), typed(draft.shaped(x.shape[depth:], beside))
    spread = draft.truth(draft.operand(x.shape, beside))
    shape = draft.choices.one_of([x.shape, x.shape[::-1], (x.numel(),)])
    source, turn = typed(draft.shaped(shape, beside)), ".mT" * (x.ndim > 1)
    return draft.choices.one_of(
        [
            f"with copying(): {a}.masked_fill_(first({spread}), {number})",
            f"{a}[{mask}] = {number}",
            f"{a}[{leading}] = first({rest})",
            f"{a}[{mask}] = {typed(draft.shaped(x.shape, beside))}[{mask}]",
            f"{a}[{mask}] += 2" if not x.is_complex() else f"{a}[{mask}] = 2j",
            f"with copying(): {a}.masked_scatter_(first({spread}), first({source}))",
            f"with copying(): {a}{turn}.masked_scatter_({mask}{turn}, first({source}))",
        ]
    )


def indexed_write(draft, a, x, typed, beside):
    dim, count = draft.dimension(x), draft.numbers.randint(1, 5)
    index = draft.indices((count,), x.shape[dim])
    shape = [count if d == dim else size for d, size in enumerate(x.shape)]
    b, c = typed(draft.operand(shape, beside)), f"first({typed(draft.shaped(shape, beside))})"
    places, bound, to_front = draft.indices(shape, x.shape[dim]), f"sums({count + 1})", f".movedim({dim}, 0)"
    statement = draft.choices.one_of(
        [
            f"{a}[{':, ' * dim}{index}] = first({b})",
            f"{a}[{':, ' * dim}{index}] {'=' if x.is_complex() else '+='} {b}.clone()",
            f"{a}.scatter_({dim}, {places}, {c})",
            draft.folding(f"{{a}}.scatter_add_({dim}, {{b}}, {{c}})", bound, a, places, c),
            draft.folding("{a}.index_put_(({b},), {c}, True)", bound, a + to_front, index, c + to_front),
        ]
    )
    return (
        statement if statement.startswith(f"{a}[") and " = " in statement else f"with copying(): {statement}"
    )


WRITES = {assignment: 3, update: 4, masked_write: 2, indexed_write: 2}
