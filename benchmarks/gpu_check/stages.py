"""What the check runs, and by when. The last deadline leaves time to report within 8 minutes."""

import os
import sys

from benchmarks.gpu_check.running import Stage, Step

PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "benchmarks.gpu_check.hardware_only"]
DRIVER_TESTS = "tests/backends/cuda/test_driver.py"

# The driver compiles each kernel on the CPU, so workers pay. But each holds a context of about 0.5 GB,
# and the contexts take turns on the GPU. Two cores are left for the sanitizers.
WORKERS = max(1, min(len(os.sched_getaffinity(0)) - 2, 12))

# Between them these launch every design of kernel, both whole and cut into chunks.
SANITIZED_TESTS = [
    f"tests/backends/cuda/test_designs.py::test_{name}"
    for name in [
        "maps",
        "row_programs",
        "matrix_products",
        "compaction_and_expansion",
        "scans",
        "indexed_writes_keep_their_order",
    ]
]


def sanitizer(tool: str) -> Step:
    options = {
        "tool": tool,
        "error-exitcode": 1,
        "target-processes": "application-only",
        "launch-timeout": 0,  # importing PyTorch can outlast the default
        "report-api-errors": "no",  # lazyt checks each status, and the bindings probe for newer functions
        "show-backtrace": "device",  # the host's is Python's interpreter
        "print-limit": 10,
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    return Step(tool, ["compute-sanitizer", *flags, *PYTEST, *SANITIZED_TESTS])


def tests() -> Step:
    selection = ["-m", "gpu", f"--ignore={DRIVER_TESTS}", "--continue-on-collection-errors"]
    return Step("tests", [*PYTEST, *selection, f"--numprocesses={WORKERS}", "--dist=worksteal"])


BENCHMARK = Step("benchmark", [sys.executable, "-m", "benchmarks", "--device=cuda"], prints_markdown=True)

STAGES = [
    # Alone, since one test asks for all of the GPU's memory.
    Stage([Step("driver", [*PYTEST, DRIVER_TESTS])], deadline=60),
    Stage([tests(), sanitizer("memcheck"), sanitizer("racecheck")], deadline=250),
    Stage([BENCHMARK], deadline=450),
]
