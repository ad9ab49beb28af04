"""`lazyt info`: what a bug report needs. It works when the rest does not."""

from __future__ import annotations

import os
import platform
from importlib import metadata

import llvmlite.binding as llvm

import lazyt
from lazyt._cli import cache_commands
from lazyt._cli.terminal import table
from lazyt.backends.cache.keys import generator_version
from lazyt.backends.cpu.target import host
from lazyt.ir.errors import DeviceError

Rows = list[tuple[str, str]]

PACKAGES = ("llvmlite", "numpy", "cuda-bindings", "torch")
FEATURES_PER_ROW = 12


def run() -> int:
    """Print versions, CPU features, threads and GPU status, for a bug report."""
    table([*_versions(), *_cpu(), *_gpus(), *_cache(), *_settings()])
    return 0


def _versions() -> Rows:
    return [
        ("lazyt", generator_version()),
        ("Python", f"{platform.python_version()} ({platform.python_implementation()})"),
        ("system", platform.platform()),
        ("LLVM", ".".join(map(str, llvm.llvm_version_info))),
        *[(name, _installed(name)) for name in PACKAGES],
    ]


def _installed(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _cpu() -> Rows:
    try:
        cpu = host()
    except DeviceError as error:
        return [("CPU", str(error))]
    features = [flag[1:] for flag in cpu.flags.split(",") if flag.startswith("+")]
    starts = range(0, len(features) or 1, FEATURES_PER_ROW)
    return [
        ("CPU", f"{cpu.cpu} ({cpu.triple}), {8 * cpu.vector_bytes}-bit vectors"),
        *[("" if at else "features", " ".join(features[at : at + FEATURES_PER_ROW])) for at in starts],
        ("threads", f"{lazyt.get_num_threads()} of {os.cpu_count()} logical cores"),
    ]


def _gpus() -> Rows:
    from lazyt.backends.cuda import bindings
    from lazyt.backends.cuda.target import for_capability

    try:
        cuda = bindings.initialise()
        release = bindings.checked(cuda.cuDriverGetVersion)
        # No context is made: a GPU that another job fills would have no room for one.
        gpus = [bindings.Gpu(cuda, index) for index in range(bindings.checked(cuda.cuDeviceGetCount))]
        rows = [("GPU driver", f"CUDA {release // 1000}.{release % 1000 // 10}")]
        for gpu in gpus:
            major, minor = gpu.capability
            facts = f"{gpu.name}, compute capability {major}.{minor}, {gpu.total_bytes / 2**30:.0f} GiB"
            usable = f"{facts}, target {for_capability(major).name}"
            rows.append((f"cuda:{gpu.index}", f"unusable: {why}" if (why := gpu.defect()) else usable))
    except DeviceError as error:
        return [("GPU", f"unavailable: {error}")]
    return rows


def _cache() -> Rows:
    try:
        return [(f"cache {name}", value) for name, value in cache_commands.overview()]
    except (lazyt.LazytError, OSError, ValueError) as error:
        return [("cache", f"unavailable: {error}")]


def _settings() -> Rows:
    others = ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES")
    return sorted(item for item in os.environ.items() if item[0].startswith("LAZYT_") or item[0] in others)
