"""Random programs of views, writes and reads, realized, exported and dropped at random, agree with PyTorch.

For a longer search, set LAZYT_TEST_PROGRAMS to a multiple of the usual number of programs.
"""

import os

import pytest
import torch

from program_runner import disagreement, shrunk
from program_writer import write_program
from samples_gpu import IS_EXHAUSTIVE, share

ROUNDS = int(os.environ.get("LAZYT_TEST_PROGRAMS", "1"))
SCALES = (["tiny"] * 7 + ["wide"] * 4 + ["large"]) * 4 * ROUNDS


@pytest.fixture(autouse=True)
def threads(thread_count):
    """With repeated indices, the last write wins in PyTorch only if it has one thread."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    thread_count(3)
    yield
    torch.set_num_threads(before)


def programs():
    """A GPU runs every fourth."""
    for structure, scale in enumerate(SCALES):
        yield pytest.param("cpu", structure, scale)
        if IS_EXHAUSTIVE or structure % 4 == 3:
            yield pytest.param("cuda", structure, scale, marks=pytest.mark.gpu)


@pytest.mark.parametrize(("each_device", "structure", "scale"), list(programs()), indirect=["each_device"])
def test_a_random_program_agrees_with_pytorch_at_several_sizes(each_device, structure, scale):
    for variant in share(range(2 if scale == "large" else 3), 1 if scale == "large" else 2):
        program = write_program(structure, variant, scale)
        if fault := disagreement(program):
            pytest.fail(shrunk(program, fault), pytrace=False)
