import doctest
import io
import json
import os
import re
import shlex
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

import lazyt
from caches import SCHEMA, identity, path_of, plant, plant_earliest_format, plant_line
from engine import run_python
from lazyt import _cli
from lazyt.backends.cpu.target import host

COMMANDS = ["info", "list", "show", "diff", "verify", "prune", "clear", "export", "import"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Gives a function that runs a command on a new cache, checks its status, and returns its output.

    That is the one line on stderr, if there is any.
    """
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("LAZYT_CACHE_LIMIT", raising=False)
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        try:
            found = _cli.main(shlex.split(command))
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == status, err
        assert not err or (out, err.count("\n"), bool(status)) == ("", 1, True)
        return out or err

    return run


def test_demo_shows_each_stage_and_checks_its_result(capsys):
    assert _cli.main(["demo"]) == 0
    text = capsys.readouterr().out
    assert "= dot(" in text
    assert text.count("    kernel ") == 3
    assert "The result matches NumPy" in text
    assert "3 kernels launched, 0 compiled, 0 loaded from disk; plans built: 0" in text
    assert "lazyt cache list" in text


def test_version(run):
    assert run("--version") == f"lazyt {lazyt.__version__}\n"


@pytest.mark.parametrize(
    "command", ["", "demo", "info", "run", "cache", *[f"cache {name}" for name in COMMANDS]]
)
def test_every_command_has_help(command, run):
    usage, description, *_ = run(f"{command} --help").split("\n\n")
    assert usage.startswith(f"usage: lazyt {command}")
    assert description.endswith(".")


@pytest.mark.parametrize(
    ("command", "status", "problem"),
    [
        ("", 2, "required"),
        ("nonsense", 2, "invalid choice"),
        ("cache", 2, "see `lazyt cache --help`"),
        ("cache show", 2, "required: KEY"),
        ("cache list --sort size", 2, "invalid choice"),
        ("cache prune --max-size big", 2, "--max-size: expected a size such as 500MB"),
        ("cache prune --older-than 30", 2, "--older-than: expected an age such as 90s"),
        ("cache show ff", 1, "no key"),
        ("cache diff ab0 ab", 1, "'ab' is ambiguous: 2 keys"),
        ("cache import absent.zip", 1, "No such file"),
        ("cache import .", 1, "Is a directory"),
        (f"cache import {shlex.quote(__file__)}", 1, "not a zip file"),
        ("cache export absent/warm.zip", 1, "No such file"),
    ],
)
def test_an_error_is_one_line_and_a_status(command, status, problem, run):
    for key in ("ab" + "0" * 62, "ab" + "1" * 62):
        plant_line("{}", key)
    assert problem in run(command, status)


def test_list_as_json(run):
    assert run("cache list --json") == "[]\n"
    small, large = plant("exp", days=1, compile_ms=2.5), plant("tanh", nbytes=9000, days=2)
    first, second = json.loads(run("cache list --json"))
    assert list(first)[:6] == ["key", "schema", "target", "bytes", "compile_ms", "last_used"]
    assert (first["key"], first["schema"], first["compile_ms"]) == (small, SCHEMA.format("exp"), 2.5)
    assert datetime.fromisoformat(first["last_used"]) == lazyt.cache.list()[0].last_used
    assert (second["key"], second["bytes"]) == (large, path_of(identity()).stat().st_size)
    for options in ("--reverse", "--sort bytes", "--contains tanh --status current --target /"):
        assert json.loads(run(f"cache list --json {options}"))[0] == second
    assert json.loads(run("cache info --json"))["by_status"] == {"current": 2}


def test_list_is_a_plain_line_for_each_kernel(run):
    plant(days=3, compile_ms=12.0)
    plant_line(json.dumps({"schema": SCHEMA.format("exp")}), "123456789e01" + "0" * 52)
    heading, number_like, line = (re.split(r"\s\s+", line) for line in run("cache list").splitlines())
    assert heading == ["KEY", "TARGET", "STATUS", "SIZE", "COMPILE", "LAST USED", "KERNEL"]
    assert number_like[:3] == ["123456789e01", "unknown", "stale"]
    assert line[4:] == ["12 ms", "3d ago", "map float32: tanh"]


def test_verify_fails_until_prune_has_run(run):
    key = plant()
    plant_earliest_format()
    assert run("cache verify") == "every entry is sound\n"
    path_of(identity()).write_bytes(b"")
    assert key[:12] in run("cache verify", 1)
    assert run("cache prune --dry-run").endswith("would remove 1 kernel (0 B)\n")
    assert run("cache prune") == "removed 1 kernel (0 B)\n"
    assert run("cache verify") == "every entry is sound\n"
    assert run("cache prune --stale --older-than 1w --max-size 1GB").startswith("removed 1 kernel")


def test_import_says_what_this_machine_cannot_load(run):
    plant(), plant(target=("riscv64-linux", "u74", ""))
    assert run("cache export warm.zip").startswith("exported 2 kernels")
    assert run("cache clear").startswith("removed 2 kernels")
    assert run("cache import warm.zip").endswith("\n1 kernel for another CPU will not be loaded here\n")


def test_control_characters_never_reach_the_terminal(run):
    noise = "\x1b[2J\x07\r\x9b\u202e\ud800"
    key = plant(
        description=f"map{noise}(i0)\n  v0: {noise}", target=(f"sm_{noise}\n", ""), source="\x1b[2J\r"
    )
    commands = ["info", "cache info", "cache list", "cache list --json", f"cache show {key} --stage llvm"]
    commands += [f"cache show {key}", f"cache diff {key} {plant()}", "cache prune --max-size 0 --dry-run"]
    outputs = [*map(run, commands), run(f"cache show {key} --stage asm", 1), run("cache '\x1b[2J'", 2)]
    for output in outputs:
        assert output.replace("\n", "").isprintable()
        assert re.search(r"\\(x|u00)1b", output)
    assert len(run("cache list").splitlines()) == 3


def test_a_terminal_that_has_only_ascii(run, monkeypatch):
    key = plant(description="größe")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert _cli.main(["cache", "show", key]) == 0
    assert sys.stdout.buffer.getvalue() == b"gr\\xf6\\xdfe\n"


@pytest.mark.parametrize("arguments", [["cache", "list"], ["--help"]])
def test_a_closed_pipe_is_quiet(arguments, run):
    plant()
    reading, writing = os.pipe()
    os.close(reading)
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, "-m", "lazyt", *arguments]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, env=buffered)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def rows(text):
    return dict(re.findall(r"^(\S.*?)  +(.*)$", text, re.MULTILINE))


def test_info_has_what_a_bug_report_needs(run, gpu, tmp_path, monkeypatch):
    facts = rows(run("info"))
    assert facts.keys() >= {"Python", "system", "LLVM", "llvmlite", "numpy", "features", "GPU driver"}
    assert facts["lazyt"].startswith(f"{lazyt.__version__}+")
    assert facts["CPU"].startswith(host().cpu)
    assert facts["threads"].startswith(f"{lazyt.get_num_threads()} of")
    assert facts["cuda:0"].startswith(lazyt.cuda.get_device_name(0))
    assert facts["cache folder"] == str(tmp_path / "cache")
    if gpu is not None:
        monkeypatch.setattr(gpu, "capability", (6, 1))
        assert "lazyt needs 7.5" in rows(run("info"))["cuda:1"]


def test_info_works_when_the_gpu_and_the_cache_do_not(run, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_LIMIT", "plenty")
    assert "LAZYT_CACHE_LIMIT: expected a size" in run("cache info", 2)
    without_extra = "import sys; sys.modules['cuda'] = None; from lazyt import _cli; _cli.main(['info'])"
    facts = rows(run_python(without_extra))
    assert facts["GPU"] == "unavailable: the cuda extra is missing; run pip install cuda-bindings"
    assert "expected a size" in facts["cache"]


PAGE = Path(__file__).parents[2] / "docs" / "cache.md"
KEY = r"\b(?=\d*[a-f])[0-9a-f]{12}(?:[0-9a-f]{52})?\b|\b\d{12}\b"
# What depends on the machine or the moment.
VARYING = [
    KEY,
    r"(x86_64|aarch64|arm64)/[\w-]+",
    r"(?<=folder) +.*",
    r" +[\d.]+ k?B\b|\([\d.]+ kB\)",
    r"\d+ ms|\d+[sm] ago",
    r'(?<="bytes": )\d+|(?<="compile_ms": )[\d.]+|(?<="last_used": )".*"|(?<=_version": )".*"',
]


def masked(text):
    return [re.sub("|".join(VARYING), " * ", " ".join(line.split())).split() for line in text.splitlines()]


def test_the_docs_show_real_output(run, tmp_path):
    page, keys, count = PAGE.read_text(), {}, 0
    (program,) = re.findall(r"```python\n# model.py\n(.*?)```", page, re.DOTALL)
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            if command == "python model.py":
                real = run_python(program)
            else:
                words = [keys.get(word, word) for word in command.removeprefix("lazyt ").split()]
                real = run(" ".join(words))
            assert masked(real) == masked(shown), f"$ {command}\n{real}"
            keys |= {
                ours[:4]: key
                for ours, key in zip(*[re.findall(KEY, each) for each in (shown, real)], strict=True)
            }
            count += 1
    assert count == page.count("\n$ ")
    examples = doctest.DocTestParser().get_doctest(
        page.replace("```", ""), {"lazyt": lazyt}, PAGE.name, None, 0
    )
    assert doctest.DocTestRunner().run(examples) == (0, page.count(">>> "))
