"""The Markdown report: the table, the hardware, the method and what went wrong."""

import platform
import re
import statistics
from importlib.metadata import version
from pathlib import Path

from tabulate import tabulate

from benchmarks.measure import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE, Row
from benchmarks.workload import ROUND_CALLS, ROUND_SECONDS, Target


def report(rows: list[Row], engines: list[str], rounds: int, threads: int) -> str:
    table = tabulate(
        [[row.workload.name, *(cell(row, engine) for engine in engines), *comparison(row)] for row in rows],
        headers=["Workload", *engines, "lazyt's speed", "Target", "Verdict"],
        tablefmt="github",
    )
    method = (
        f"Each figure is the median of {rounds} interleaved rounds ± their median absolute deviation. "
        f"A round is the median of at least {ROUND_CALLS} calls and {ROUND_SECONDS} s, one decoded text, "
        "or one first call in a new process.\n"
        f"Results are checked against PyTorch eager: floats within {RELATIVE_TOLERANCE:g} of the value plus "
        f"{ABSOLUTE_TOLERANCE:g} of the largest value, integers and tokens exactly."
    )
    problems = "\n".join(
        f"- {row.workload.name}, {engine}: {reason}"
        for row in rows
        for engine, reason in (row.errors | row.mismatches).items()
    )
    return "\n\n".join([table, hardware(threads), method, problems]).rstrip()


def cell(row: Row, engine: str) -> str:
    if engine in row.mismatches:
        return "WRONG RESULT"
    if engine in row.errors:
        return "cannot run"
    if engine not in row.rounds:
        return "-"
    seconds = row.seconds(engine)
    deviation = statistics.median(abs(sample - seconds) for sample in row.rounds[engine])
    return f"{row.workload.show(seconds)} ±{deviation / seconds:.0%}"


def comparison(row: Row) -> tuple[str, str, str]:
    """lazyt's speed against the fastest of the target's peers that ran, the target, and whether it is met."""
    target = row.workload.target
    if "lazyt" not in row.rounds:
        return "-", describe(target), "-"
    seconds = row.seconds("lazyt")
    peers = [peer for peer in target.peers if peer in row.rounds]
    speed = verdict = "-"
    if peers:
        fastest = min(peers, key=row.seconds)
        ratio = row.seconds(fastest) / seconds
        speed = f"{ratio:.2f}x {fastest}"
        if target.ratio is not None:
            # A peer that did not run might have been the fastest.
            verdict = "missed" if ratio < target.ratio else "met" if len(peers) == len(target.peers) else "-"
    if target.seconds is not None:
        verdict = "met" if seconds <= target.seconds else "missed"
    return speed, describe(target), verdict


def describe(target: Target) -> str:
    if target.seconds is not None:
        return f"at most {target.seconds * 1e3:g} ms"
    if target.ratio is not None:
        return f"{target.ratio}x {target.peers[0] if len(target.peers) == 1 else 'fastest peer'}"
    return "-"


def hardware(threads: int) -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{name} {version(name)}" for name in ("llvmlite", "torch", "jax", "transformers"))
    return (
        f"{model[1] if model else platform.machine()}, threads: {threads}; "
        f"Python {platform.python_version()}, {versions}."
    )
