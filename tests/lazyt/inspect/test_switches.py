"""LAZYT_DEBUG and LAZYT_EAGER."""

import re

import pytest

import lazyt
from engine import counting, run_python
from lazyt._core import switches
from lazyt.ir.pipeline import REWRITES

LOGGED = """
    import sys
    sys.stderr = sys.stdout
    import lazyt
    for size in (2, 3):
        x = lazyt.tensor([[1.0] * size] * size)
        (x.exp() @ x).realize()
"""


def test_a_line_for_each_kernel_that_compiles_or_runs(tmp_path):
    for loading in ("compiled", "loaded"):
        lines = [
            line.split() for line in run_python(LOGGED, LAZYT_DEBUG=1, LAZYT_CACHE_DIR=tmp_path).splitlines()
        ]
        assert [line[1] for line in lines] == [loading] * 2 + ["ran"] * 4
        assert [line[2] for line in lines] == [lines[0][2], lines[1][2]] * 3
        assert " ".join(lines[-1][5:]) == "cpu contraction over 3 x 3 x 3 (dot) <string>:7"


def test_the_ir_after_each_pass_once_for_each_plan():
    titles = re.findall(r"^lazyt: (a.*)", run_python(LOGGED, LAZYT_DEBUG=2), re.MULTILINE)
    passes = [*[rewrite.__name__ for rewrite in REWRITES], "fusion", "memory", "lower"]
    assert titles == ["a new graph on cpu", *[f"after {name}" for name in passes]]


@pytest.mark.parametrize(("setting", "count"), [("", 0), ("0", 0), ("off", 0), (" True", 4), ("verbose", 0)])
def test_settings_as_people_write_them(setting, count):
    output = run_python(LOGGED, LAZYT_DEBUG=setting)
    assert output.count("lazyt: ran") == count
    assert ("LAZYT_DEBUG='verbose' is ignored" in output) == (setting == "verbose")


def test_the_environment_switches_eager_mode_on():
    assert run_python("import lazyt; print((lazyt.ones(2) + 1).is_realized)", LAZYT_EAGER=1) == "True"


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(switches, "is_eager", True)


def test_eager_operations_run_at_their_call_and_jit_steps_aside(eager, each_device):
    seen = []

    @lazyt.jit
    def step(x):
        x[0] += 1
        results = [x, x.softmax(0), x[x > 1], lazyt.cat([x, x]), lazyt.rand(2), x @ x]
        seen.append(x[0].item())
        return results

    x = lazyt.arange(3.0)
    results = step(x) + step(x)
    with counting() as grown:
        lazyt.realize(*results)
    assert (seen, grown.kernels_launched, all(each.is_realized for each in results)) == ([1, 2], 0, True)


def test_eager_data_errors_come_at_the_call_and_write_nothing(eager, each_device):
    x, bad = lazyt.arange(3), lazyt.tensor([0, 7])
    with pytest.raises(IndexError, match="index 7"):
        x[bad]
    with pytest.raises(IndexError, match="index 7"):
        x[bad] = 9
    with pytest.raises(RuntimeError, match=r"(?i)zero"):
        x //= x
    with pytest.raises(lazyt.ShapeError, match="selects 2"):
        x.masked_scatter_(x > 0, bad[:1])
    assert x.tolist() == [0, 1, 2]
