import doctest
from pathlib import Path

import lazyt


def test_the_examples_give_what_they_show():
    page = Path(__file__).parents[3] / "docs/interop.md"
    failed, tried = doctest.testfile(str(page), False, globs={"lazyt": lazyt})
    assert (failed, tried > 0) == (0, True)
