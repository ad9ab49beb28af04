"""The kinds of statement that a program is made of. Each function adds one, or a few, to a draft."""

import math
import re

from programs.draft import dtype_of, require
from programs.expressions import computed
from programs.folds import folded
from programs.views import viewed
from programs.writes import write


def source(draft):
    choices, sizes = draft.choices, draft.sizes
    if math.prod(sizes) > 20_000 or choices.chance(0.3):  # these were chosen to reach a form of kernel
        shape = choices.one_of([sizes, sizes, sizes[1:], choices.shuffled(sizes)])
    else:
        shape = choices.shuffled(sizes) if choices.chance(0.7) else [choices.one_of(sizes) for _ in sizes]
        shape = shape[: choices.weighted({0: 1, 1: 3, 2: 6, 3: 6})]
    shape, dtype = tuple(shape), draft.dtype(choices.weighted({"f": 11, "i": 6, "b": 1, "c": 2}))
    data = draft.data(shape, dtype)
    forms = {data: 8, f"lib.ones({shape}, dtype={dtype})": 0.5}
    forms[f"(lib.arange({math.prod(shape)}) % 7).view({shape}).to({dtype})"] = 1
    forms[f"borrowed(array{data.removeprefix('data')})"] = dtype != "bfloat16"
    draft.add(f"{draft.fresh()} = {choices.weighted(forms)}")


def define(draft):
    depth = draft.choices.one_of([0, 1, 1, 2, 2, 3])
    expression = viewed(draft, computed(draft, depth)) if depth else viewed(draft, draft.variable(), (1, 2))
    draft.value(expression)
    draft.add(f"{draft.fresh()} = {expression}")


def siblings(draft):
    """Results that walk one input in the same way."""
    a = viewed(draft, draft.of_kind(draft.variable(), "fi"))
    dims, names = draft.dimensions(draft.value(a)), [draft.fresh(), draft.fresh()]
    for name, operand in zip(names, [a, draft.choices.one_of([a, f"({a} * 2)"])], strict=True):
        draft.add(f"{name} = {folded(draft, operand, dims, False)}")
    if draft.choices.chance(0.5):
        draft.attempt(write)
    draft.add(f"realize({', '.join(names)})")


def observe(draft):
    names = ", ".join(dict.fromkeys(draft.variable() for _ in range(draft.choices.one_of([1, 2, 3]))))
    draft.add(f"{draft.choices.one_of(['see', 'realize'])}({names})")


def drop(draft):
    require(len(draft.variables()) > 1)
    draft.add(f"del {draft.choices.one_of(draft.variables() + draft.variables('a'))}")


def export(draft):
    arrays = draft.variables("a")
    if not arrays or draft.choices.chance(0.3):
        draft.add(f"{draft.fresh('a')} = exported({draft.variable()})")
    if arrays or draft.choices.chance(0.6):
        draft.add(f"{draft.choices.one_of(draft.variables('a'))}.flat[::2] = {draft.numbers.randint(0, 5)}")
    draft.features.append("shared memory")


def _some_work(draft, most):
    for _ in range(draft.choices.one_of(range(most)) + 1):
        draft.attempt(draft.choices.one_of([define, define, write]))


def jit(draft):
    _as_function(draft, lambda: _some_work(draft, 4), [write, define, observe, export])


def _as_function(draft, write_body, between):
    """Write a stretch of statements, then take it back and call it several times as a function."""
    start, before = len(draft.statements), draft.variables()
    known = draft.variables("v")
    draft.is_tracing = True
    write_body()
    draft.is_tracing = False
    made = [name for name in draft.variables("v") if name not in known]
    results = [name for name in made if name == made[-1] or draft.choices.chance(0.5)]
    body = draft.take_back(start)
    used = re.findall(r"\b[vg]\d+", " ".join(body))
    parameters = [name for name in before if name in used and draft.choices.chance(0.6)]
    function = draft.fresh("f")
    lines = [f"@jit\ndef {function}({', '.join(parameters)}):", *body, f"return [{', '.join(results)}]"]
    draft.add("\n    ".join(lines))
    for _ in range(4):  # the later calls may take the shortcut
        arguments = list(parameters)
        if arguments and draft.choices.chance(0.3):
            position, twin = draft.choices.one_of(range(len(arguments))), draft.fresh()
            draft.add(f"{twin} = twin({arguments[position]}, {8 * draft.numbers.randint(0, 2)})")
            arguments[position] = twin
        draft.add(f"[{', '.join(draft.fresh('v') for _ in results)}] = {function}({', '.join(arguments)})")
        if draft.choices.chance(0.5):
            draft.attempt(draft.choices.one_of(between))
    draft.features.append("gradient under jit" if draft.is_tracking else "jit")


def gradient(draft):
    """Leaves with tame values, some work on them, and a backward pass."""
    leaves = []
    for _ in range(draft.choices.one_of([1, 2])):
        a = viewed(draft, draft.of_kind(draft.variable(), "fc"))
        x = draft.value(a)
        tame = draft.data(x.shape, dtype_of(x)).replace("special", "real").replace("extreme", "real")
        tame = tame if x.is_complex() else f"{a}.nan_to_num().clamp(-4, 4)"
        leaves.append(draft.fresh("g"))
        draft.add(f"{leaves[-1]} = {tame}.detach().requires_grad_()")
    draft.is_tracking = True

    def differentiate():
        draft.add(f"{draft.fresh()} = {draft.variable()}.clone()")  # a leaf takes no write
        _some_work(draft, 4)
        output = [name for name in draft.variables() if draft.value(name).requires_grad][-1]
        arguments = f"{output}, [{', '.join(leaves)}], {draft.seed()}, {draft.choices.chance(0.5)}"
        draft.add(f"[{', '.join(draft.fresh('v') for _ in leaves)}] = gradients({arguments})")
        draft.add(f"{draft.fresh('v')} = {output}.detach()")

    def descend(draft):
        draft.add(f"with lib.no_grad(): {draft.choices.one_of(leaves)}.mul_(0.5)")

    if draft.choices.chance(0.3):
        _as_function(draft, differentiate, [descend])
    else:
        differentiate()
    draft.add(f"del {', '.join(draft.variables())}")
    draft.is_tracking = False
    draft.features.append("gradient")


def finish(draft):
    """Look at the variables in any order. What is dropped first is not kept when the rest is computed."""
    names = draft.choices.shuffled(draft.variables() + draft.variables("a"))
    dropped = draft.choices.one_of(range(len(names))) if draft.choices.chance(0.5) else 0
    draft.features += {dtype_of(draft.reference.names[name]) for name in draft.variables()}
    draft.statements += [f"del {name}" for name in names[:dropped]]
    if draft.choices.chance(0.5):
        draft.statements.append(f"realize({', '.join(name for name in names[dropped:] if name[0] == 'v')})")
    draft.statements += [f"see({name})" for name in names[dropped:]]


STATEMENTS = {define: 10, write: 7, observe: 2, drop: 3, export: 0.7, siblings: 0.7, jit: 1, gradient: 1.5}
