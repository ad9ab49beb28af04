"""Says why two kernels have different keys.

It works on descriptions, the text of `printer.schema_text`, which is all that an entry keeps of a schema.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from lazyt.backends.cache.keys import Identity

MAX_NAMED = 4  # of the operations or CPU features in one line


class Step(NamedTuple):
    """An instruction's fields as text."""

    name: str
    op: str
    dtype: str
    literal: str
    operands: str
    strides: str
    is_in_place: str


class Outline(NamedTuple):
    design: dict[str, str]  # of a GPU kernel
    form: str
    rank: str
    steps: list[Step]


def operations(description: str) -> Counter[str]:
    """Casts are left out: they follow from the dtypes, which are the better explanation."""
    named = re.findall(r"^  (?:v\d+: \w+ = )?(?:fresh )?(?:([a-z]\w*)[ (])?", description, re.MULTILINE)
    return Counter(name or "literal" for name in named if name != "cast")


def summary(description: str) -> str:
    """One line for a listing, such as `map float32: mul tanh`."""
    _, form, _, steps = outline(description)
    if not steps:
        return description
    dtypes = dict.fromkeys(step.dtype for step in steps if step.op == "load") or [steps[-1].dtype]
    work = dict.fromkeys(step.op for step in steps if step.op not in ("load", "store", "scalar", "literal"))
    return f"{form} {','.join(dtypes)}: {' '.join(work) or 'copy'}"


def outline(description: str) -> Outline:
    heading, *body = description.split("\n  ")
    design, _, loops = heading.rpartition("\n")
    form, _, counters = loops.partition("(")
    outer, folded = counters.count("i"), counters.count("r")
    rank = f"{outer + folded} ({folded} folded)" if folded else str(outer)
    return Outline(_design(design), form, rank, [_step(number, line) for number, line in enumerate(body)])


def _design(line: str) -> dict[str, str]:
    """From a line such as `Map(pack=4, unroll=2), 32-bit counters`."""
    if not line:
        return {}
    fields = {name: field for field, name in re.findall(r"((\w+)=(?:\([^)]*\)|[^,)]*))", line)}
    return {"class": line.partition("(")[0], **fields, "counters": line.rpartition(", ")[2]}


def _step(number: int, line: str) -> Step:
    result, _, value = line.rpartition(" = ")
    op = _first(r"^(?:v\d+: \w+ = )?(?:fresh )?([a-z]\w*)[ (]", line) or "literal"
    is_write = not line.startswith(f"v{number}:")
    return Step(
        name=f"the {op} in line {number}" if is_write else f"v{number}",
        op=op,
        dtype=_first(r"(\w+)\[", line) or result.rpartition(" ")[2],
        literal=value if op == "literal" else _first(r"\((?!v\d)(\w+),", value) or "none",
        operands=", ".join(re.findall(r"\bv\d+", value)),
        strides=_first(r"(\[.*\])", line),
        is_in_place="yes" if is_write and "fresh " not in line else "no",
    )


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""


def differences(here: Identity, there: Identity) -> Iterator[str]:
    """A line for each field that differs, causes before their effects."""
    if here.description != there.description:
        unexplained = ["schema: written differently"] * (here.is_for_gpu == there.is_for_gpu)
        yield from list(_in_descriptions(here.description, there.description)) or unexplained
    if there.target and here.target:  # the earliest entries record neither a target nor versions
        yield from _in_targets(here, there)
        yield from _contrast("LLVM version", here.llvm_version, there.llvm_version)
    yield from _contrast("lazyt version", here.lazyt_version, there.lazyt_version)


def _in_descriptions(here: str, there: str) -> Iterator[str]:
    ours, theirs = outline(here), outline(there)
    yield from _surplus("operations", operations(here), operations(there))
    yield from _in_dtypes(ours.steps, theirs.steps)
    yield from _contrast("form", ours.form, theirs.form)
    yield from _contrast("rank", ours.rank, theirs.rank)
    if operations(here) == operations(there):
        yield from _in_steps(ours.steps, theirs.steps, has_same_loops=ours.rank == theirs.rank)
    shared = [name for name in ours.design if name in theirs.design]
    for name in shared:
        yield from _contrast("design", ours.design[name], theirs.design[name])


def _in_dtypes(here: list[Step], there: list[Step]) -> Iterator[str]:
    """Names the first argument whose dtype differs, since the dtypes of the rest follow."""
    ours, theirs = ([step.dtype for step in steps if step.strides] for steps in (here, there))
    if len(ours) != len(theirs) or ours == theirs:
        ours, theirs = ([step.dtype for step in steps] for steps in (here, there))
    if [step.op for step in here] == [step.op for step in there] or set(ours) != set(theirs):
        yield from _first_contrast(("dtype", *pair) for pair in zip(ours, theirs, strict=False))


def _in_steps(here: list[Step], there: list[Step], has_same_loops: bool) -> Iterator[str]:
    pairs = list(zip(here, there, strict=False))
    if any(a.op != b.op for a, b in pairs):
        yield from _first_contrast((f"operation of {a.name}", a.op, b.op) for a, b in pairs)
        return
    yield from _first_contrast(("literal", a.literal, b.literal) for a, b in pairs)
    yield from _first_contrast((f"operands of {a.name}", a.operands, b.operands) for a, b in pairs)
    if has_same_loops:
        yield from _first_contrast((f"strides of {a.name}", a.strides, b.strides) for a, b in pairs)
    yield from _first_contrast(("written in place", a.is_in_place, b.is_in_place) for a, b in pairs)


def _in_targets(here: Identity, there: Identity) -> Iterator[str]:
    if here.target_name != there.target_name:
        yield from _contrast("target", here.target_name, there.target_name)
    else:
        ours, theirs = (re.findall(r"\+([^,]+)", each.target[-1]) for each in (here, there))
        features = list(_surplus("target", Counter(ours), Counter(theirs)))
        yield from features or _first_contrast(
            ("target", *pair) for pair in zip(here.target, there.target, strict=False)
        )


def _contrast(field: str, here: str, there: str) -> Iterator[str]:
    if here != there:
        yield f"{field}: {here} here, {there} there"


def _first_contrast(fields: Iterable[tuple[str, str, str]]) -> Iterator[str]:
    return islice((line for field in fields for line in _contrast(*field)), 1)


def _surplus(field: str, here: Counter[str], there: Counter[str]) -> Iterator[str]:
    sides = [("has", here - there, there), ("lacks", there - here, here)]
    if parts := [f"{verb} {_names(extra, common)}" for verb, extra, common in sides if extra]:
        yield f"{field}: {', '.join(parts)}"


def _names(extra: Counter[str], common: Counter[str]) -> str:
    names = [f"{count} more {name}" if name in common else name for name, count in extra.items()]
    if len(names) > MAX_NAMED:
        names[MAX_NAMED - 1 :] = [f"{len(names) - MAX_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
