"""The mode that LAZYT_TEST_GUARDS switches on catches what it should."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import guards
import lazyt
from engine import normal, same
from lazyt._core import primitives
from lazyt.ir import layout
from lazyt.ir.device import CPU


def test_fresh_memory_is_poison_and_right_kernels_never_show_it(monkeypatch):
    guards.install(monkeypatch)
    partly_written = primitives.uninitialised(layout.contiguous((3,)), lazyt.float32, CPU)
    partly_written[1] = 5
    same(partly_written, np.float32([np.nan, 5, np.nan]))
    for size in range(60, 70):
        a = np.round(normal(7, size) * 3)
        same(lazyt.tensor(a) @ lazyt.tensor(a).t() + lazyt.tensor(a).sum(1), a @ a.T + a.sum(1))


@pytest.mark.parametrize("offset", [-1, 1])
def test_a_kernel_that_reads_one_element_outside_a_buffer_ends_the_process(offset):
    script = f"""if True:
        import resource, types, guards, lazyt
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        guards.install(types.SimpleNamespace(setattr=setattr))
        for x in [lazyt.tensor([1.0] * 37) for _ in range(3)]:
            lazyt._core.primitives.view(x, x._access.layout._replace(offset={offset})).sum().item()
    """
    path = os.pathsep.join([str(Path(guards.__file__).parent), *sys.path])
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, check=False)
    assert done.returncode == -signal.SIGSEGV
