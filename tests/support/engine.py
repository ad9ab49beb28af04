"""What tests of the engine share: inputs, comparisons and counts."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

import lazyt


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def same(tensor, expected):
    """Equal in shape, dtype and every value. NaN matches NaN."""
    np.testing.assert_array_equal(tensor.cpu().numpy(), expected, strict=True)


def f32(values):
    return np.array(values, dtype=np.float32)


@contextmanager
def counting():
    """Gives an object that holds, after the block, how much each of the engine's counters grew."""
    grown = SimpleNamespace()
    lazyt.reset_stats()
    before = lazyt.stats().peak_bytes
    yield grown
    vars(grown).update(vars(lazyt.stats()), peak_bytes=lazyt.stats().peak_bytes - before)


def kernels(*tensors):
    """Realize the tensors, and return how many kernels that took."""
    with counting() as grown:
        lazyt.realize(*tensors)
    return grown.kernels_launched


def run_python(code, **environment):
    """The output of a script in a process of its own."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()
