"""No public name appears or disappears by accident.

public_names.txt lists them. LAZYT_TEST_UPDATE=1 adds new ones, but only an edit of that file removes one.
"""

import textwrap

import pytest

import lazyt
from pages import assert_current, read
from public import MODULES, names_of

PINNED = "tests/public_names.txt"
OWNERS = MODULES | {"lazyt.Tensor": lazyt.Tensor, "lazyt.nn.Module": lazyt.nn.Module}


def pinned():
    paragraphs = [paragraph.split() for paragraph in read(PINNED).split("\n\n")]
    return {owner.removesuffix(":"): names for owner, *names in filter(None, paragraphs)}


@pytest.mark.parametrize("module", MODULES)
def test_a_module_shows_just_what_it_exports(module):
    shown, exported = names_of(MODULES[module]), MODULES[module].__all__
    assert [name for name in shown if name not in exported and f"{module}.{name}" not in MODULES] == []
    assert [name for name in exported if not hasattr(MODULES[module], name)] == []


def test_the_public_names_are_those_that_are_pinned():
    present = {path: names_of(owner) for path, owner in sorted(OWNERS.items())}
    gone = [f"{path}.{n}" for path, names in pinned().items() for n in {*names} - {*present.get(path, ())}]
    assert gone == [], "programs may use these"
    paragraphs = [
        f"{path}:\n{textwrap.indent(textwrap.fill(' '.join(names), 106), '    ')}\n"
        for path, names in present.items()
    ]
    assert_current(PINNED, "\n".join(paragraphs))
