"""Run stages of commands against the clock, and keep what they print."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys
import time
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from tempfile import TemporaryFile

ROOT = Path(__file__).parents[2]
GRACE_SECONDS = 8  # for an interrupted step to print what it has

ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
    "PYTHONUNBUFFERED": "1",
    "OMP_NUM_THREADS": "1",  # or PyTorch starts a thread for each core in each worker
}


@dataclass(frozen=True)
class Step:
    name: str
    command: list[str]
    prints_markdown: bool = False  # on stdout, which the report then holds whole


@dataclass(frozen=True)
class Stage:
    """Steps that run side by side. The deadline counts from the run's start, so spare time carries over."""

    steps: list[Step]
    deadline: float


class Verdict(Enum):
    PASSED = "passed"
    FAILED = "FAILED"
    TIMED_OUT = "OUT OF TIME"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Outcome:
    step: Step
    verdict: Verdict
    seconds: float
    log: str
    markdown: str = ""

    @property
    def failed(self) -> bool:
        return self.verdict in (Verdict.FAILED, Verdict.TIMED_OUT)


async def run_stages(stages: list[Stage], folder: Path) -> list[Outcome]:
    """A failure stops nothing: a later step may still have something to tell."""
    start, outcomes = time.monotonic(), []
    for stage in stages:
        outcomes += await asyncio.gather(*(run(step, start + stage.deadline, folder) for step in stage.steps))
    return outcomes


async def run(step: Step, deadline: float, folder: Path) -> Outcome:
    if not shutil.which(step.command[0]):
        return Outcome(step, Verdict.SKIPPED, 0, f"{step.command[0]} is not on the PATH")
    start, log = time.monotonic(), folder / f"{step.name}.log"
    print(f"running {step.name}, into {log}", file=sys.stderr)
    with log.open("wb") as output, TemporaryFile("w+", encoding="utf-8", errors="replace") as markdown:
        process = await asyncio.create_subprocess_exec(
            *step.command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=markdown if step.prints_markdown else output,
            stderr=output,
            cwd=ROOT,
            env=os.environ | ENVIRONMENT,
            start_new_session=True,
        )
        verdict = await supervise(process, deadline - start)
        markdown.seek(0)
        text = log.read_text(encoding="utf-8", errors="replace")
        return Outcome(step, verdict, time.monotonic() - start, text, markdown.read())


async def supervise(process: asyncio.subprocess.Process, seconds: float) -> Verdict:
    """At its limit a step gets Ctrl-C, on which pytest and the benchmark report what they have done."""
    try:
        return Verdict.FAILED if await asyncio.wait_for(process.wait(), seconds) else Verdict.PASSED
    except TimeoutError:
        signal_group(process, signal.SIGINT)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), GRACE_SECONDS)
        return Verdict.TIMED_OUT
    finally:
        signal_group(process, signal.SIGKILL)  # no straggler may run beside the benchmark


def signal_group(process: asyncio.subprocess.Process, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)
