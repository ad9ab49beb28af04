"""The text of a run: the lists by verdict, a line for each failure, and the summary."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator

from conformance.verdicts import GRADIENTS, VALUES, Finding, Settings, Verdict, worst

# Operator names that pass, with none wrong.
VALUES_TARGET, GRADIENTS_TARGET = 400, 290
WIDTH = 110
EXPLAINED = (Verdict.DIFFERS, Verdict.UNSUPPORTED, Verdict.RAISES, Verdict.WRONG)

Results = dict[str, list[Finding]]


def report(results: Results, settings: Settings, verbose: bool) -> str:
    """The worst comes last, where a terminal leaves it in sight."""
    sections = []
    for verdict in reversed(Verdict):
        names = sorted(name for name, findings in results.items() if worst(findings).verdict is verdict)
        if not names:
            continue
        lines = [f"{verdict.value} ({len(names)}):"]
        if verdict in EXPLAINED:
            for name in names:
                lines.append(_failure_line(name, results[name], settings))
                lines.extend(_details(results[name]) if verbose else ())
        else:
            lines.append(textwrap.indent(textwrap.fill(" ".join(names), WIDTH - 2), "  "))
        sections.append("\n".join(lines))
    return "\n\n".join(sections)


def summary(results: Results, settings: Settings, seconds: float, is_whole: bool) -> str:
    """The target is only judged if every counted operator ran, in the dtypes that it is set for."""
    counts = Counter(worst(findings).verdict for findings in results.values())
    samples = Counter(each.verdict for findings in results.values() for each in findings)
    usual, target = (GRADIENTS, GRADIENTS_TARGET) if settings.gradients else (VALUES, VALUES_TARGET)
    lines = [
        f"{title(settings)} of {len(results)} operators on {settings.device} "
        + f"in {', '.join(settings.dtypes)}, {seconds:.0f} s: "
        + ", ".join(f"{verdict.value} {counts[verdict]}" for verdict in reversed(Verdict)),
        f"{samples[Verdict.PASSES]} samples pass, and PyTorch refuses {samples[Verdict.UNTESTED]}.",
    ]
    if is_whole and set(settings.dtypes) == set(usual.dtypes):
        passes, wrong = counts[Verdict.PASSES], counts[Verdict.WRONG]
        standing = "met" if passes >= target and not wrong else "NOT met"
        lines.append(f"Target ({target} pass, none wrong): {standing}, with {passes} and {wrong}.")
    return "\n".join(lines)


def title(settings: Settings) -> str:
    return "Gradients" if settings.gradients else "Values"


def _failure_line(name: str, findings: list[Finding], settings: Settings) -> str:
    """A command that repeats the failure, with the first of the worst samples as its comment."""
    first = worst(findings)
    words = [name, "--dtypes", *([first.dtype] if first.dtype else settings.dtypes)]
    words += ["--gradients" if settings.gradients else "--values"]
    words += ["--device", settings.device] if settings.device != "cpu" else []
    words += ["--layouts"] if settings.layouts else []
    count = sum(each.verdict is first.verdict for each in findings)
    where = f" [{count} of {len(findings)}, first {first.sample}]" if first.sample else ""
    return f"  make conformance ARGS={shlex.quote(' '.join(words))}  # {first.reason}{where}"


def _details(findings: list[Finding]) -> Iterator[str]:
    for each in findings:
        if each.verdict is not Verdict.PASSES:
            yield f"    {each.verdict.value}: {each.dtype} {each.sample}"
            yield textwrap.indent((each.detail or each.reason).rstrip(), " " * 6)
