"""The worked examples of CONTRIBUTING.md apply to today's tree, and pass their tests there."""

import os
import re
import shutil
import subprocess
import sys

from pages import ROOT, blocks

SAMPLES = "tests/lazyt/ops/test_samples.py"


def apply(diff, root):
    """The page's diffs have no line numbers. A hunk with nothing to replace goes at the file's end."""
    header, body = diff.split("\n", 1)
    path = root / header.removeprefix("+++ ")
    text = path.read_text() if path.exists() else ""
    for hunk in re.split(r"(?m)^@@.*\n", body):
        old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] != sign) for sign in "+-")
        assert not old or text.count(old) == 1, f"{header} does not have, just once:\n{old}"
        text = text.replace(old, new) if old else text + new
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_the_worked_examples_work(tmp_path):
    for folder in ("lazyt", "ir", "backends", "tests/support"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
    (tmp_path / SAMPLES).parent.mkdir(parents=True)
    for file in ("pyproject.toml", "tests/conftest.py", SAMPLES):
        shutil.copy2(ROOT / file, tmp_path / file)
    changed = [apply(diff, tmp_path) for diff in blocks("CONTRIBUTING.md", "diff")]

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "LAZYT_TEST_SAMPLES": "all"}
        command = [sys.executable, "-m", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("ruff", "check", *changed)
    run("ruff", "format", "--check", *changed)
    report = run("pytest", "-rp", "-m", "not gpu", "-k", "norm_except_dim or has_a_row or negations")
    assert re.findall(r"PASSED \S+::(\w+)", report) == [
        "test_two_negations_cancel",
        "test_a_view_between_them_stays",
        "test_agrees_with_pytorch",
        "test_refuses_what_pytorch_refuses_and_names_itself",
        "test_every_exported_operation_has_a_row",
    ]
