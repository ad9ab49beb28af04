"""Runs lazyt on emulated CPUs, and compares each result with that of this machine's own code."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emulation import arm, programs


class Cpu(NamedTuple):
    architecture: str
    model: str  # as qemu names it
    twin: str  # a target of this machine's that has FMA or lacks it too, and so gives the same bits


CPUS = {
    "armv8": Cpu("aarch64", "cortex-a53", "avx2"),
    "sse3": Cpu("x86_64", "qemu64", "x86-64"),  # only for NumPy before 2.4
    "nehalem": Cpu("x86_64", "Nehalem", "x86-64"),
}


def run(python, folder, name, target=""):
    """The results of the programs under this command for Python."""
    variables = {
        "LAZYT_CACHE_DIR": str(folder / "cache"),
        "LAZYT_CPU_TARGET": target,
        "PYTHONPATH": str(arm.CHECKOUT),
    }
    path = folder / f"{name}.npz"
    subprocess.run([*python, programs.__file__, path], env=os.environ | variables, check=True)
    return np.load(path)


def emulated_python(cpu, folder):
    if not shutil.which(qemu := f"qemu-{cpu.architecture}"):
        sys.exit(f"{qemu} is missing: install the package qemu-user")
    root, python = arm.python(folder) if cpu.architecture == "aarch64" else ("/", sys.executable)
    return [qemu, "-cpu", cpu.model, "-L", root, python]


def difference(name, actual, expected):
    """Zeros must agree in sign, and one NaN is as good as another."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape} instead of {expected.dtype}{expected.shape}"
    actual, expected = (each.ravel().view(each.real.dtype) for each in (actual, expected))
    if name.startswith(programs.ROUNDED):
        is_right = abs(actual - expected) <= 8 * np.finfo(actual.dtype).eps * abs(expected).max()
    else:
        bits = f"u{actual.itemsize}"
        is_right = (actual.view(bits) == expected.view(bits)) | ((actual != actual) & (expected != expected))
    wrong = np.flatnonzero(~is_right)
    return (
        f"{len(wrong)} differ: {actual[wrong[:3]]} instead of {expected[wrong[:3]]}" if len(wrong) else None
    )


def main():
    parser = argparse.ArgumentParser("emulation", description=__doc__)
    parser.add_argument("--cpus", nargs="+", choices=CPUS, default=["armv8"])
    parser.add_argument("--folder", type=Path, default=arm.CHECKOUT / "build/emulation", help="for downloads")
    options, failures = parser.parse_args(), 0
    folder = options.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    for name in options.cpus:
        python = emulated_python(CPUS[name], folder)
        expected = run([sys.executable], folder, f"{name}-twin", CPUS[name].twin)
        actual = run(python, folder, name)
        problems = {key: why for key in expected if (why := difference(key, actual[key], expected[key]))}
        for key, why in problems.items():
            print(f"{key}: {why}")
        print(f"{name}: {len(expected) - len(problems)} of {len(expected)} results agree", flush=True)
        failures += len(problems)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
