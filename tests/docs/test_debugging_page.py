"""The commands in docs/debugging.md print what it shows. LAZYT_TEST_UPDATE=1 puts today's output there."""

import os
import re
import subprocess
import sys

from pages import IS_UPDATING, ROOT

PAGE = ROOT / "docs" / "debugging.md"
COMMAND = re.compile(r"(?<=```console\n)(\$ .*\n(?:> .*\n)*)((?s:.*?))(?=```)")


def steady(output):
    """Without keys, which depend on the machine, and times, which also order and pad a table's rows."""
    for varying in (r"\b[0-9a-f]{8}\b", r"[\d.]+ [um]?s\b", r"\d+% +[\d.]+ +[\d.]+", r"--+", r" +"):
        output = re.sub(varying, " ", output)
    return sorted(output.splitlines())


def test_the_output_is_current(tmp_path):
    text = PAGE.read_text()
    (tmp_path / "model.py").write_text(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    outputs = []
    for number, (command, _) in enumerate(COMMAND.findall(text)):
        script = re.sub(r"(?m)^[$>] ", "", command)
        environment = os.environ | {"PATH": path, "LAZYT_CACHE_DIR": str(tmp_path / f"cache{number}")}
        done = subprocess.run(
            script, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        outputs.append(done.stdout)
    if IS_UPDATING:
        fresh = iter(outputs)
        PAGE.write_text(COMMAND.sub(lambda match: match[1] + next(fresh), text))
    shown = [output for _, output in COMMAND.findall(PAGE.read_text())]
    assert len(shown) == 5
    assert list(map(steady, outputs)) == list(map(steady, shown))
