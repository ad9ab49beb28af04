"""Which operators a run takes, how it survives them, and what it prints."""

import pytest

from conformance.counting import is_counted, selected
from conformance.report import report, summary
from conformance.verdicts import GRADIENTS, Finding, Settings, Verdict, worst
from conformance.workers import run_all

# A module of its own, since a worker imports its function by name.
OPERATORS = """
import os, time
from conformance.verdicts import Finding, Verdict

def examine(name, settings):
    if name == "crash":
        os._exit(1)
    time.sleep(60 if name == "hang" else 0)
    return [Finding(Verdict.PASSES)]
"""


@pytest.mark.parametrize(
    "name", ["randn", "nn.functional.dropout2d", "empty_like", "sparse.mm", "_chunk_cat"]
)
def test_what_is_not_counted(name):
    assert not is_counted(name)


def test_operators_and_lookalikes_are_counted():
    assert all(map(is_counted, ["__radd__", "__rand__", "masked_fill", "slice_scatter", "fft.fft"]))


def test_a_pattern_may_leave_out_the_module():
    names = ["softmax", "log_softmax", "nn.functional.gelu", "special.i1"]
    assert selected(names, "gelu") == ["nn.functional.gelu"]
    assert selected(names, "softmax") == ["softmax"]
    assert selected(names, "special.*") == ["special.i1"]


def test_a_crash_or_a_hang_loses_one_operator(tmp_path, monkeypatch):
    (tmp_path / "made_up_operators.py").write_text(OPERATORS)
    monkeypatch.syspath_prepend(tmp_path)
    from made_up_operators import examine

    results = run_all(examine, [(name, Settings(timeout=1)) for name in ("crash", "hang", "fine")], jobs=1)
    verdicts = {name: worst(findings).verdict for (name, _), findings in results}
    assert verdicts == {"crash": Verdict.RAISES, "hang": Verdict.RAISES, "fine": Verdict.PASSES}


def test_one_wrong_sample_decides_and_is_reproducible():
    wrong = Finding(Verdict.WRONG, "values of result", dtype="int64", sample="sample 1: add(2)")
    results = {"add": [Finding(Verdict.PASSES), wrong], "sub": [Finding(Verdict.PASSES)]}
    assert report(results, Settings(), verbose=False) == (
        "passes (1):\n  sub\n\nWRONG (1):\n"
        "  make conformance ARGS='add --dtypes int64 --values'  "
        "# values of result [1 of 2, first sample 1: add(2)]"
    )
    assert summary(results, Settings(), 1, is_whole=True).endswith("NOT met, with 1 and 1.")


def test_gradients_have_their_own_target_and_command():
    results = {str(number): [Finding(Verdict.PASSES)] for number in range(290)}
    text = summary(results, GRADIENTS, 1, is_whole=True)
    assert text.startswith("Gradients of 290 operators on cpu in float64")
    assert text.endswith("Target (290 pass, none wrong): met, with 290 and 0.")
    results["add"] = [Finding(Verdict.WRONG, dtype="float64")]
    assert summary(results, GRADIENTS, 1, is_whole=True).endswith("NOT met, with 290 and 1.")
    assert "ARGS='add --dtypes float64 --gradients'" in report(results, GRADIENTS, verbose=False)
