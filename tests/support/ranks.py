"""Starts a program on several ranks of this machine."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
TIMEOUT = 300


def launch(count, *arguments, cwd=None):
    """Run Python on `count` ranks. A job that hangs fails the test."""
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    command = [mpiexec, "-n", str(count), sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests" / "support")])}
    environment.pop("OMP_NUM_THREADS", None)
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=cwd, env=environment, text=True, **pipes) as job:
        try:
            output, errors = job.communicate(timeout=TIMEOUT)
        finally:
            job.terminate()  # which, unlike a kill, mpiexec passes on to the ranks
    return subprocess.CompletedProcess(command, job.returncode, output, errors)
