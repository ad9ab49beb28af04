"""`make gpu-check` with made-up steps on a made-up machine, and its refusals where there is no GPU."""

import os
import re
import subprocess
import sys

import pytest

from benchmarks.gpu_check import __main__ as gpu_check
from benchmarks.gpu_check import running, stages
from benchmarks.gpu_check.report import reference_note
from benchmarks.gpu_check.running import ROOT, Stage, Step


def script(name, source, **options):
    return Step(name, [sys.executable, "-S", "-c", source], **options)


@pytest.fixture
def check(monkeypatch, tmp_path, capsys):
    """Runs stages, and gives the exit code and the report, with single spaces in its tables."""
    monkeypatch.setattr(gpu_check, "describe_gpu", lambda: "A made-up GPU.")

    def run(*stages):
        path = tmp_path / "new" / "report.md"
        code = gpu_check.check(list(stages), tmp_path, path)
        assert path.read_text() in capsys.readouterr().out
        return code, re.sub(" +", " ", path.read_text())

    return run


def test_a_missing_tool_is_no_failure(check):
    steps = [script("tests", "print('3 passed')"), Step("memcheck", ["no-such-sanitizer"])]
    benchmark = script("benchmark", "print('| softmax | missed |')", prints_markdown=True)
    code, text = check(Stage(steps, 60), Stage([benchmark], 60))
    assert code == 0
    assert text.startswith("# GPU check: passed\n\nA made-up GPU.")
    assert re.search(r"\| tests \| passed \| \d+ s \| 3 passed \|", text)
    assert "| memcheck | skipped | 0 s | no-such-sanitizer is not on the PATH |" in text
    assert text.endswith("## The benchmark\n\n| softmax | missed |\n")


def test_a_failure_shows_its_tail_and_stops_nothing(check):
    failing = script("tests", "print(*range(1000), sep='\\n'); raise SystemExit('1 failed')")
    code, text = check(Stage([failing], 60), Stage([script("later", "")], 60))
    assert code == 1
    assert text.startswith("# GPU check: FAILED")
    assert "\n999\n1 failed\n```" in text
    assert "\n500\n" not in text
    assert "| later | passed |" in text


def test_a_late_step_may_report_and_then_is_ended_with_its_children(check, monkeypatch, tmp_path):
    monkeypatch.setattr(running, "GRACE_SECONDS", 0.5)
    lock = f"import fcntl; file = open({str(tmp_path / 'lock')!r}, 'w'); fcntl.flock(file, fcntl.LOCK_EX)\n"
    stubborn = lock + (
        "import os, signal, time\n"
        "signal.signal(signal.SIGINT, lambda *_: print('the rows so far'))\n"
        "os.fork(); time.sleep(60)"
    )
    code, text = check(Stage([script("late", stubborn)], 2), Stage([script("next", lock)], 30))
    assert code == 1
    assert "| late | OUT OF TIME |" in text
    assert "the rows so far" in text
    assert "| next | passed |" in text  # so nothing held the lock


def test_another_release_of_pytorch_is_pointed_out():
    assert reference_note("2.13.0+cu130") == ""
    assert "follow PyTorch 2.13.0, but here it is 2.11.0+cu130" in reference_note("2.11.0+cu130")


def without_gpu(*command):
    environment = os.environ | running.ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_without_a_gpu_the_check_stops_with_lazyts_reason(tmp_path):
    result = without_gpu("make", "gpu-check", f"PYTHON={sys.executable}", f"REPORT={tmp_path}/report.md")
    assert result.returncode != 0
    assert "error: device 'cuda:0' is not available: " in result.stderr
    assert not any(tmp_path.iterdir())


def test_its_tests_refuse_the_stand_in():
    result = without_gpu(*stages.PYTEST, stages.DRIVER_TESTS)
    assert result.returncode != 0
    assert "would have run on the stand-in" in result.stderr


def test_the_sanitized_tests_exist():
    result = without_gpu(sys.executable, "-m", "pytest", "--collect-only", *stages.SANITIZED_TESTS)
    assert result.returncode == 0, result.stderr
