"""Time lazyt against PyTorch eager, torch.compile and JAX, check the results and print a Markdown table.

The run fails if a result is wrong or lazyt cannot run a workload. A missed target does not fail it.
"""

import argparse
import os
import sys

from benchmarks.engines import ENGINES
from benchmarks.measure import measure
from benchmarks.report import report
from benchmarks.suite import WORKLOADS
from benchmarks.worker import Worker


def main() -> int:
    cores = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("filters", nargs="*", help="run the workloads whose name contains any of these")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="default: all")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--threads", type=int, default=len(cores), help="default: %(default)s")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not 1 <= arguments.threads <= len(cores):
        parser.error(f"--threads must be from 1 to {len(cores)}")
    for text in arguments.filters:
        if not any(text in name for name in WORKLOADS):
            parser.error(f"no workload's name contains {text!r}; the names are:\n" + "\n".join(WORKLOADS))
    names = [name for name in WORKLOADS if any(text in name for text in arguments.filters or [""])]
    engines = [engine for engine in ENGINES if engine in arguments.engines]

    # JAX has no setting for its threads: it starts one for each core that it may use. Workers inherit these.
    os.sched_setaffinity(0, cores[: arguments.threads])
    workers = {engine: Worker(engine) for engine in ENGINES}
    rows = []
    try:
        for name in names:
            print(f"running {name}", file=sys.stderr)
            rows.append(measure(WORKLOADS[name], engines, workers, arguments.rounds))
    finally:
        for worker in workers.values():
            worker.stop()
    print(report(rows, engines, arguments.rounds, arguments.threads))
    return int(any(row.failed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
