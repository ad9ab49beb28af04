import doctest
from pathlib import Path

import pytest

import lazyt

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/semantics.md", "docs/gpu.md", "docs/training.md"])
def test_the_examples_give_what_they_show(page, gpu):
    failed, tried = doctest.testfile(
        str(ROOT / page), False, globs={"lazyt": lazyt}, optionflags=doctest.ELLIPSIS
    )
    assert (failed, tried > 0) == (0, True)
