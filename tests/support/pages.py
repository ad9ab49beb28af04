"""The manual's pages, and the code on them."""

import doctest
import os
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
IS_UPDATING = os.environ.get("LAZYT_TEST_UPDATE") == "1"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, *languages):
    return [code for language, code in FENCE.findall(read(page)) if language in languages]


def run_session(page, code, names):
    """Run the `>>>` lines of a block in `names`, and require what it shows."""
    session, report = doctest.DocTestParser().get_doctest(code, {}, page, None, 0), []
    session.globs = names
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    failed, tried = runner.run(session, out=report.append, clear_globs=False)
    assert tried and not failed, "".join(report)


def assert_current(path, text):
    """LAZYT_TEST_UPDATE=1 rewrites a file that is generated from the code."""
    if IS_UPDATING:
        (ROOT / path).write_text(text, "utf-8")
    assert read(path) == text, f"LAZYT_TEST_UPDATE=1 renews {path}"
