"""Run the GPU tests, compute-sanitizer and the benchmark on a real GPU, and write one Markdown report.

The run fails if a step fails or runs out of time. A missed speed target does not fail it.
"""

import argparse
import asyncio
import signal
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.gpu_check.report import report
from benchmarks.gpu_check.running import ROOT, Stage, run_stages
from benchmarks.gpu_check.stages import STAGES
from benchmarks.machine import describe_gpu

LOGS = ROOT / "build" / "gpu-check"


def check(stages: list[Stage], logs: Path, path: Path) -> int:
    machine = describe_gpu()
    for folder in (logs, path.parent):
        folder.mkdir(parents=True, exist_ok=True)
    path.write_text("# GPU check: unfinished\n")  # an unusable path fails now, and no old report stays
    outcomes = asyncio.run(run_stages(stages, logs))
    text = report(machine, outcomes)
    path.write_text(text, encoding="utf-8")
    print(f"{text}\nThe report is {path}, and the whole logs are in {logs}.")
    return int(any(outcome.failed for outcome in outcomes))


def main() -> int:
    names = [step.name for stage in STAGES for step in stage.steps]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument("--report", type=Path, default=LOGS / "report.md", help="default: %(default)s")
    arguments = parser.parse_args()
    stages = [
        replace(stage, steps=[step for step in stage.steps if step.name in arguments.steps])
        for stage in STAGES
    ]
    # Steps have sessions of their own, so however this process is stopped, it must live to end them.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        return check(stages, LOGS, arguments.report)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
