"""`make mutants`, or `PYTHONPATH=tests/support python -m mutants`. It fails if a fault survives."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.util import cache_from_source
from pathlib import Path

from mutants.faults import FAULTS, TESTS

ROOT = Path(__file__).parents[3]
LIMIT_SECONDS = 1800


def first_failure(tree, tests):
    """The test that fails or ends the process, or None if all pass."""
    environment = os.environ | {"PYTHONPATH": str(tree)}
    environment.pop("LAZYT_CACHE_DIR", None)
    command = [sys.executable, "-m", "pytest", "--exitfirst", "--verbose", "--tb=no", "-rN", *tests]
    done = subprocess.run(
        command, cwd=tree, env=environment, capture_output=True, text=True, timeout=LIMIT_SECONDS
    )
    started = re.findall(r"^(tests/\S+::\w+(?:\[.*?\])?)(?: |$)", done.stdout, re.MULTILINE)
    if not started:
        sys.exit(f"pytest ran no test:\n{done.stdout}{done.stderr}")
    return started[-1] if done.returncode else None


def rewrite(path, source):
    path.write_text(source)
    Path(cache_from_source(path)).unlink(missing_ok=True)  # it goes by whole seconds and the size


def catcher(tree, fault, tests):
    path = tree / fault.path
    source = path.read_text()
    rewrite(path, fault.planted_in(source))
    test = first_failure(tree, tests)
    rewrite(path, source)
    return test


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the faults that have one in their area or description")
    parser.add_argument("--tests", nargs="+", help="run these in place of each area's own")
    options = parser.parse_args()
    words = options.words or [""]
    chosen = [each for each in FAULTS if any(word in f"{each.area}: {each.description}" for word in words)]
    if not chosen:
        parser.error(f"no fault has any of {words}. The areas are {list(TESTS)}.")
    catchers = []
    with tempfile.TemporaryDirectory(prefix="lazyt-mutants-") as folder:
        ignored = shutil.ignore_patterns(".*", "build", "__pycache__")
        tree = shutil.copytree(ROOT, Path(folder, "tree"), symlinks=True, ignore=ignored)
        for fault in chosen:
            test = catcher(tree, fault, options.tests or TESTS[fault.area])
            catchers += [test] if test else []
            print(f"{fault.area}: {fault.description}\n    {test or 'SURVIVED'}", flush=True)
        if catchers and (test := first_failure(tree, catchers)):
            sys.exit(f"{test} fails without a fault too")
    print(f"{len(catchers)} of {len(chosen)} faults were caught")
    sys.exit(len(catchers) < len(chosen))


main()
