"""Every block of Python in the manual runs, and gives what it shows."""

import pytest
import torch

import lazyt
from pages import PAGES, blocks, run_session
from ranks import launch

# Their blocks are files for their commands: see test_contributing, test_debugging_page and test_cli.
TESTED_AS_A_WHOLE = {"CONTRIBUTING.md", "docs/debugging.md", "docs/cache.md"}


def case(page):
    uses_gpu = any("cuda" in code for code in blocks(page, "python"))
    return pytest.param(page, uses_gpu, marks=[pytest.mark.gpu] * uses_gpu, id=page)


@pytest.mark.parametrize(
    ("page", "uses_gpu"),
    [case(page) for page in PAGES if page not in TESTED_AS_A_WHOLE and blocks(page, "python")],
)
def test_the_examples_give_what_they_show(page, uses_gpu, request, tmp_path, monkeypatch):
    if uses_gpu:
        request.getfixturevalue("gpu")
    monkeypatch.chdir(tmp_path)
    torch.save({"weight": torch.ones(2)}, "model.pt")  # which docs/interop.md converts
    names = {"lazyt": lazyt, "__name__": "__main__"}
    for code in blocks(page, "python"):
        if code.startswith(">>>"):
            run_session(page, code, names)
        elif "init_process_group" in code:
            job = launch(2, "-c", code)
            assert (job.returncode, job.stderr) == (0, "")
        else:
            exec(code, names)


@pytest.mark.parametrize("page", PAGES)
def test_no_python_hides_in_another_kind_of_block(page):
    others = blocks(page, "", "py", "pycon", "sh", "text")
    assert [code for code in others if code.startswith((">>>", "import ", "from "))] == []
