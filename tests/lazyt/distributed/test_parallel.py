from pathlib import Path

import pytest

from ranks import launch


@pytest.mark.parametrize("count", [1, 2])
def test_data_parallel_training(count):
    job = launch(count, Path(__file__).with_name("training_job.py"))
    assert (job.returncode, job.stdout.count("passed")) == (0, count), job.stderr
