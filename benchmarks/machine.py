"""What a run ran on, in a sentence."""

import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path


def describe_cpu(threads: int) -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    software = versions("llvmlite", "torch", "jax", "transformers")
    return f"{model[1] if model else platform.machine()}, threads: {threads}; {software}."


def describe_gpu() -> str:
    """Ends the process, with lazyt's reason, if there is no GPU to use."""
    import lazyt  # not at the top, since an engine's process imports only that engine

    try:
        major, minor = lazyt.cuda.get_device_capability()
    except lazyt.DeviceError as error:
        raise SystemExit(f"error: {str(error).removeprefix('get_device_capability: ')}") from None
    software = versions("llvmlite", "cuda-bindings", "numpy", "torch", "triton")
    return f"{lazyt.cuda.get_device_name()}, sm_{major}{minor}, driver {driver_version()}; {software}."


def driver_version() -> str:
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader", "--id=0"]
    try:
        return subprocess.check_output(query, text=True, timeout=10).strip()
    except (OSError, subprocess.SubprocessError):
        return "unknown"


def versions(*packages: str) -> str:
    return ", ".join(
        [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in packages)]
    )


def version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "absent"
