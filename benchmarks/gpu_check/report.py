"""The Markdown report: the machine, each step's outcome, the end of each failure's log, and the figures."""

import tomllib

from tabulate import tabulate

from benchmarks.gpu_check.running import ROOT, Outcome
from benchmarks.machine import version

TAIL_LINES = 60
LINE_LENGTH = 240


def report(machine: str, outcomes: list[Outcome]) -> str:
    failures = [outcome for outcome in outcomes if outcome.failed]
    table = tabulate(
        [[each.step.name, each.verdict.value, f"{each.seconds:.0f} s", summary(each)] for each in outcomes],
        headers=["Step", "Outcome", "Time", "Last line"],
        tablefmt="github",
    )
    parts = [
        f"# GPU check: {'FAILED' if failures else 'passed'}",
        machine,
        reference_note(version("torch")),
        table,
        *(
            f"## The end of {each.step.name}.log\n\n```\n{tail(each.log, TAIL_LINES)}\n```"
            for each in failures
        ),
        *(f"## The {each.step.name}\n\n{each.markdown.strip()}" for each in outcomes if each.markdown),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def reference_note(installed: str) -> str:
    """A warning if PyTorch is not the release that the tests were written against."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    (pinned,) = [each.removeprefix("torch==") for each in extras["dev"] if each.startswith("torch==")]
    if installed.partition("+")[0] == pinned:
        return ""
    return (
        f"The tests follow PyTorch {pinned}, but here it is {installed}: "
        "a failure may be a difference between the two."
    )


def summary(outcome: Outcome) -> str:
    """pytest and the sanitizer both end with their counts."""
    return "" if outcome.markdown else tail(outcome.log, 1).strip("=! ").replace("|", "\\|")


def tail(log: str, count: int) -> str:
    return "\n".join(line[:LINE_LENGTH] for line in log.strip().splitlines()[-count:])
