"""Time lazyt against PyTorch eager, torch.compile and JAX, check the results and print a Markdown table.

The run fails if a result is wrong or lazyt cannot run a workload. A missed target does not fail it.
Ctrl-C prints the rows that are done.
"""

import argparse
import os
import sys

from benchmarks.chart import draw
from benchmarks.engines import ENGINES, GPU_ENGINES
from benchmarks.gpu import COPY
from benchmarks.limits import Limits, measure_limits
from benchmarks.machine import describe_cpu, describe_gpu
from benchmarks.measure import Row, measure
from benchmarks.report import report
from benchmarks.suite import SUITES
from benchmarks.worker import Worker

CORES = sorted(os.sched_getaffinity(0))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("filters", nargs="*", help="run the workloads whose name contains any of these")
    parser.add_argument("--device", choices=SUITES, default="cpu", help="default: %(default)s")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, help="default: all that the device has")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--threads", type=int, default=len(CORES), help="default: %(default)s")
    parser.add_argument("--chart", metavar="FILE", help="draw the ratios as SVG or PNG")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not 1 <= arguments.threads <= len(CORES):
        parser.error(f"--threads must be from 1 to {len(CORES)}")
    names = SUITES[arguments.device]
    for text in arguments.filters:
        if not any(text in name for name in names):
            parser.error(f"no workload's name contains {text!r}; the names are:\n" + "\n".join(names))
    known = ENGINES if arguments.device == "cpu" else GPU_ENGINES
    if not set(arguments.engines or ()) <= set(known):
        parser.error(f"the engines on {arguments.device} are {', '.join(known)}")
    arguments.engines = [engine for engine in known if engine in (arguments.engines or known)]
    return arguments


def main() -> int:
    arguments = parse_arguments()
    device, engines, rounds = arguments.device, arguments.engines, arguments.rounds
    machine = describe_cpu(arguments.threads) if device == "cpu" else describe_gpu()
    rows = [
        Row(workload)
        for name, workload in SUITES[device].items()
        if name == COPY or any(text in name for text in arguments.filters or [""])
    ]

    # JAX has no setting for its threads: it starts one for each core that it may use. Workers inherit these.
    os.sched_setaffinity(0, CORES[: arguments.threads])
    workers = {engine: Worker(engine, device) for engine in ENGINES}
    limits = measure_limits(arguments.threads) if device == "cpu" else None
    try:
        for number, row in enumerate(rows):
            print(f"running {row.workload.name}", file=sys.stderr)
            rows[number] = measure(row.workload, engines, workers, rounds)
        if limits:  # a shared machine may have been busy at first
            limits = Limits(*map(max, limits, measure_limits(arguments.threads)))
        if arguments.chart:
            draw(rows, arguments.chart)
    except KeyboardInterrupt:
        return 130
    finally:
        # First, since an interrupted engine may be slow to stop.
        print(report(rows, engines, rounds, device, machine, limits), flush=True)
        for worker in workers.values():
            worker.stop()
    return int(any(row.failed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
