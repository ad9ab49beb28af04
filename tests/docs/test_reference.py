"""docs/operators.md and the tables of docs/api.md come from the code. LAZYT_TEST_UPDATE=1 renews them."""

import argparse
import dataclasses
import inspect
import operator
import re
from enum import Enum
from types import SimpleNamespace

import pytest

import lazyt
from lazyt import _cli
from pages import ROOT, assert_current, read
from public import MODULES, is_operation, names_of

API, OPERATORS = "docs/api.md", "docs/operators.md"
OPERATOR_MODULES = ("lazyt.nn.functional", "lazyt.linalg", "lazyt.special", "lazyt.signal.windows")
INTRODUCTION = """# Operators

Every operation that lazyt has, under PyTorch's name and with its arguments. A test generates this page from
the code. [Semantics](semantics.md#differences-from-pytorch) lists the differences,
[Porting](porting.md#coverage) what is missing, and the [API reference](api.md) all other names.
"""
# A comment that names an owner, and may choose among its members, stands before each generated table.
GENERATED = re.compile(r"^(<!-- (lazyt[\w.]*)(?:: ([\w ]+))? -->\n)(?:\|.*\n)*", re.MULTILINE)


def find(path):
    return operator.attrgetter(path)(SimpleNamespace(lazyt=lazyt))


def summary(member):
    # `inspect.getdoc` would give a class without a docstring that of its base.
    text = member.__doc__ if inspect.isclass(member) else inspect.getdoc(member)
    assert text, f"{member} needs a docstring"
    return " ".join(text.split("\n\n")[0].split())


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def operations(owner):
    return {
        name: inspect.getattr_static(owner, name) for name in names_of(owner) if is_operation(owner, name)
    }


def chosen_for_api(path):
    choices = [names for _, owner, names in GENERATED.findall(read(API)) if owner == path]
    return " ".join(choices).split()


def test_the_operator_table_is_current():
    top, methods = (
        {name: each for name, each in operations(find(path)).items() if name not in chosen_for_api(path)}
        for path in ("lazyt", "lazyt.Tensor")
    )
    known, rows = methods | top, []
    for name in sorted(known, key=str.lower):
        if not (name.endswith("_") and name[:-1] in known):
            forms = [kind for kind, group in (("f", top), ("m", methods)) if name in group]
            rows.append([f"`{name}`", " ".join(forms + ["i"] * (f"{name}_" in known)), summary(known[name])])
    sections = {"lazyt and Tensor": table(["Name", "Function, method, in place", "Does"], rows)}
    for path in OPERATOR_MODULES:
        rows = [[f"`{name}`", summary(each)] for name, each in operations(find(path)).items()]
        sections[path] = table(["Name", "Does"], rows)
    assert_current(OPERATORS, INTRODUCTION + "".join(f"\n## {k}\n\n{text}" for k, text in sections.items()))


class Spelt(str):
    __repr__ = str.__str__


def default_of(parameter):
    value = parameter.default
    if value is parameter.empty or type(value) in (type(None), bool, int, float, str, tuple, lazyt.dtype):
        return value
    return Spelt(getattr(value, "__name__", None) or getattr(value, "name", "..."))


def call_of(name, member, is_method):
    """Without annotations, which an editor shows."""
    if isinstance(member, property) or (inspect.isclass(member) and issubclass(member, Exception | Enum)):
        return name
    parameters = [
        each.replace(annotation=each.empty, default=default_of(each))
        for each in inspect.signature(member).parameters.values()
    ]
    return f"{name}{inspect.Signature(parameters[is_method:])}"


def api_table(match):
    comment, path, chosen = match.groups()
    owner = find(path)
    members = {name: getattr(owner, name) for name in (chosen.split() if chosen else names_of(owner))}
    rows = [
        [f"`{call_of(name, member, inspect.isclass(owner))}`", summary(member)]
        for name, member in members.items()
        if callable(member) or isinstance(member, property)
    ]
    assert rows, comment
    return comment + table([f"`{path}`", "Meaning"], rows)


def test_the_tables_of_the_api_reference_are_current():
    assert_current(API, GENERATED.sub(api_table, read(API)))


def quoted_words(*pages):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`(.*?)`", "".join(map(read, pages))))))


@pytest.mark.parametrize("path", [*MODULES, "lazyt.Tensor", "lazyt.nn.Module"])
def test_every_public_name_is_in_the_reference(path):
    known = quoted_words(API, OPERATORS)
    assert [name for name in names_of(find(path)) if not {name, name.removesuffix("_")} & known] == []


def test_every_operation_has_a_docstring():
    found = [operations(find(path)) for path in ("lazyt", "lazyt.Tensor", *OPERATOR_MODULES)]
    assert [name for each in found for name, member in each.items() if not inspect.getdoc(member)] == []


def test_every_counter_is_in_the_reference():
    assert {field.name for field in dataclasses.fields(lazyt.stats())} <= quoted_words(API)


def test_every_environment_variable_is_in_the_reference():
    files = [path for folder in ("lazyt", "ir", "backends") for path in (ROOT / folder).rglob("*.py")]
    used = {name for path in files for name in re.findall(r'"(LAZYT_(?!TEST)\w+)"', path.read_text("utf-8"))}
    assert used == {word for word in quoted_words(API) if word.startswith("LAZYT_")}


def words_of(parser):
    for action in parser._actions:
        yield from action.option_strings
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from (name, *words_of(command))


def test_every_command_and_option_is_in_the_manual():
    assert set(words_of(_cli._parser())) - quoted_words(API, "docs/cache.md") == {"-h"}
