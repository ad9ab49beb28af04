"""The Markdown report: the table, the hardware, the method and what went wrong."""

import statistics

from tabulate import tabulate

from benchmarks.gpu import COPY, LONG_SUM, ROUGH
from benchmarks.limits import Limits
from benchmarks.measure import CANCELLATION, REFERENCE, Row
from benchmarks.queued import BATCH_SECONDS
from benchmarks.suite import MEAN_TARGETS
from benchmarks.workload import ROUND_CALLS, ROUND_SECONDS, TOLERANCE, Target

CHECK = (
    f"Results are checked against PyTorch eager: floats within {TOLERANCE:g} of the value plus "
    f"{TOLERANCE * CANCELLATION:g} of the largest value"
)
METHODS = {
    "cpu": (
        f"A round is the median of at least {ROUND_CALLS} calls and {ROUND_SECONDS} s, one decoded text, "
        f"or one first call in a new process. Training memory is the rise of a new process's peak resident "
        f"size, and its ratio is PyTorch's over lazyt's.\n{CHECK}, integers and tokens exactly."
    ),
    "cuda": (
        f"A round is the mean of about {BATCH_SECONDS} s of back-to-back calls between two waits. "
        "Bandwidth counts each input read once and each output written once. "
        "lazyt's masked_select leaves its count on the GPU, where PyTorch's waits for it.\n"
        f"{CHECK}, on about a million evenly spread elements. The tolerance is {LONG_SUM:g} for sums of "
        f"a whole tensor and {ROUGH:g} for bfloat16 and TF32, and the mask operations must be exact."
    ),
}


def report(
    rows: list[Row], engines: list[str], rounds: int, device: str, machine: str, limits: Limits | None = None
) -> str:
    headers = ["Workload", *engines, "lazyt's speed", "Target", "Verdict"]
    lines = [
        [row.workload.name, *(cell(row, engine) for engine in engines), *comparison(row)] for row in rows
    ]
    if device == "cuda":
        limit = next(rate(row, REFERENCE) for row in rows if row.workload.name == COPY)
        headers += ["Bandwidth", "Target", "Verdict"]
        lines = [[*line, *bandwidth(row, limit)] for line, row in zip(lines, rows, strict=True)]
    if limits:
        headers.append("Share of limit")
        lines = [[*line, share_of_limit(row, limits)] for line, row in zip(lines, rows, strict=True)]
        machine += f" Its limits: {limits}."
    method = f"Each figure is the median of {rounds} interleaved rounds ± their median absolute deviation."
    problems = "\n".join(
        f"- {row.workload.name}, {engine}: {reason}"
        for row in rows
        for engine, reason in (row.errors | row.mismatches).items()
    )
    table = tabulate(lines, headers, tablefmt="github")
    return "\n\n".join(filter(None, [table, means(rows), machine, f"{method} {METHODS[device]}", problems]))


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
    if (ratio := row.ratio()) is None:
        return "-", describe(target), "-"
    verdict = "-"
    if target.ratio is not None:
        # A peer that did not run might have been the fastest.
        is_whole = all(peer in row.rounds for peer in target.peers)
        verdict = "missed" if ratio < target.ratio else "met" if is_whole else "-"
    return f"{ratio:.2f}x {row.fastest_peer()}", describe(target), verdict


def share_of_limit(row: Row, limits: Limits) -> str:
    if row.work is None or "lazyt" not in row.rounds:
        return "-"
    return f"{limits.least_seconds(row.work) / row.seconds('lazyt'):.0%}"


def means(rows: list[Row]) -> str:
    lines = []
    for group, target in MEAN_TARGETS.items():
        if ratios := [ratio for row in rows if row.workload.group == group and (ratio := row.ratio())]:
            mean = statistics.geometric_mean(ratios)
            lines.append(f"{group}: a geometric mean of {mean:.2f}x over {len(ratios)} (target {target}x).")
    return "\n".join(lines)


def describe(target: Target) -> str:
    if target.ratio is not None:
        return f"{target.ratio}x {target.peers[0] if len(target.peers) == 1 else 'fastest peer'}"
    return "-"


def bandwidth(row: Row, limit: float | None) -> tuple[str, str, str]:
    """lazyt's rate and its share of a copy's, which is `limit`; the target; and whether it is met."""
    least = row.workload.target.bandwidth
    target = "-" if least is None else f"{least:.0%}"
    achieved = limit if row.workload.name == COPY else rate(row, "lazyt")
    if achieved is None:
        return "-", target, "-"
    figure = f"{achieved / 1e12:.2f} TB/s"
    if limit is None:
        return figure, target, "-"
    share = achieved / limit
    return (
        f"{figure}, {share:.0%} of copy",
        target,
        "-" if least is None else "met" if share >= least else "missed",
    )


def rate(row: Row, engine: str) -> float | None:
    """Bytes a second, if memory limits the workload and the engine ran it."""
    traffic = row.workload.traffic
    return traffic / row.seconds(engine) if traffic and engine in row.rounds else None
