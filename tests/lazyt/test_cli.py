import pytest

import lazyt
from lazyt import _cli


def test_demo_shows_each_stage_and_checks_its_result(capsys):
    assert _cli.main(["demo"]) == 0
    text = capsys.readouterr().out
    assert "= dot(" in text
    assert text.count("    kernel ") == 3
    assert "The result matches NumPy" in text
    assert "3 kernels launched, 0 compiled, 0 loaded from disk; plans built: 0" in text
    assert "entries" in text


def test_version_and_an_unknown_command(capsys):
    for arguments, status in (["--version"], 0), (["nonsense"], 2), ([], 2):
        with pytest.raises(SystemExit, match=str(status)):
            _cli.main(arguments)
    assert capsys.readouterr().out == f"lazyt {lazyt.__version__}\n"
