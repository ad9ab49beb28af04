import re

import pytest
from PIL import Image

import train_digits
from ranks import launch


def percentage(output):
    (found,) = re.findall(r"([\d.]+)% of 360 held-out", output)
    return float(found)


def test_alone(tmp_path, capsys):
    train_digits.main([str(tmp_path / "loss.png")])
    output, progress = capsys.readouterr()
    assert percentage(output) >= 97 and "230/230" in progress
    with Image.open(tmp_path / "loss.png") as picture:
        assert picture.size == (1050, 600)


def test_under_mpiexec(tmp_path):
    job = launch(2, train_digits.__file__, "--epochs", 2, cwd=tmp_path)
    assert job.returncode == 0, job.stderr
    assert percentage(job.stdout) >= 90 and "in 2 processes" in job.stdout
    assert (tmp_path / "loss.png").is_file()


def test_bad_input(capsys):
    with pytest.raises(SystemExit):
        train_digits.main(["--epochs", "0"])
    assert "at least 1" in capsys.readouterr().err
