"""docs/operators.md is generated from the code. LAZYT_TEST_UPDATE=1 rewrites it."""

import inspect
import operator
import os
from pathlib import Path

import lazyt

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"
MODULES = ("nn.functional", "linalg", "special", "signal.windows")
INTRODUCTION = """# Operators

Every operation that lazyt has, under PyTorch's name and with its arguments. A test generates this page from
the code. [Semantics](semantics.md#differences-from-pytorch) lists the differences, and
[Porting](porting.md#coverage) what is missing.
"""


def functions(owner, names):
    found = {name: inspect.getattr_static(owner, name, None) for name in names if name[0] != "_"}
    return {name: each for name, each in found.items() if inspect.isfunction(each) or type(each) is property}


def summary(function):
    return " ".join(inspect.getdoc(function).split("\n\n")[0].split()).replace("|", "\\|")


def table(heading, columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return f"\n## {heading}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def page():
    top, methods = functions(lazyt, lazyt.__all__), functions(lazyt.Tensor, dir(lazyt.Tensor))
    known = methods | top
    rows = []
    for name in sorted(known, key=str.lower):
        if not (name.endswith("_") and name[:-1] in known):
            forms = [kind for kind, group in (("f", top), ("m", methods)) if name in group]
            rows.append([f"`{name}`", " ".join(forms + ["i"] * (f"{name}_" in known)), summary(known[name])])
    text = INTRODUCTION + table("lazyt and Tensor", ["Name", "Function, method, in place", "Does"], rows)
    for path in MODULES:
        module = operator.attrgetter(path)(lazyt)
        found = sorted(functions(module, module.__all__).items())
        text += table(
            f"lazyt.{path}", ["Name", "Does"], [[f"`{name}`", summary(each)] for name, each in found]
        )
    return text


def test_every_operation_has_a_docstring():
    owners = [lazyt, lazyt.Tensor, *[operator.attrgetter(path)(lazyt) for path in MODULES]]
    found = [item for owner in owners for item in functions(owner, dir(owner)).items()]
    assert [name for name, each in found if not inspect.getdoc(each)] == []


def test_the_page_is_current():
    if os.environ.get("LAZYT_TEST_UPDATE") == "1":
        PAGE.write_text(page())
    assert PAGE.read_text() == page()
