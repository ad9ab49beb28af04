"""Run PyTorch's OpInfo samples through lazyt, and give each operator name the verdict of its worst sample.

Random, uninitialised, sparse and private operators are not counted. The run fails if a result is wrong, or
if lazyt raises anything but NotImplementedError. A missed target does not fail it.
Ctrl-C reports the operators that are done.
"""

import argparse
import sys
import time

import lazyt
from conformance.catalogue import counted_names
from conformance.counting import selected
from conformance.operators import examine
from conformance.report import Results, report, summary
from conformance.verdicts import Settings, worst
from conformance.workers import run_all
from lazyt.ir.dtypes import BY_NAME


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    add, default = parser.add_argument, "default: %(default)s"
    add("patterns", nargs="*", help="names or shell patterns, such as gelu or 'special.*'; default: all")
    add("--dtypes", nargs="+", choices=BY_NAME, default=Settings.dtypes, metavar="DTYPE", help=default)
    add("--device", choices=("cpu", "cuda"), default=Settings.device, help=f"lazyt's; {default}")
    add("--layouts", action="store_true", help="also compare the results' strides, and which are views")
    add("--jobs", type=int, default=1, help=f"processes; {default}")
    add("--timeout", type=float, default=Settings.timeout, help=f"seconds for one operator; {default}")
    add("--verbose", action="store_true", help="show each sample that does not pass, with its traceback")
    arguments = parser.parse_intermixed_args()
    if arguments.jobs < 1 or arguments.timeout <= 0:
        parser.error("--jobs and --timeout must be positive")
    if arguments.device == "cuda" and not lazyt.cuda.is_available():
        parser.error("there is no GPU: `lazyt info` says why")
    for pattern in arguments.patterns:
        if not selected(counted_names(), pattern):
            parser.error(f"no counted operator matches {pattern!r}: conformance/counting.py has the rule")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    settings = Settings(tuple(arguments.dtypes), arguments.device, arguments.layouts, arguments.timeout)
    counted = counted_names()
    names = sorted({name for pattern in arguments.patterns or ["*"] for name in selected(counted, pattern)})
    results: Results = {}
    start = time.monotonic()
    try:
        for name, findings in run_all(examine, names, settings, arguments.jobs):
            results[name] = findings
            show_progress(f"{len(results)} of {len(names)}: {name}")
    except KeyboardInterrupt:
        return 130
    finally:
        show_progress("")
        print(report(results, settings, arguments.verbose), end="\n\n")
        print(summary(results, settings, time.monotonic() - start, len(results) == len(counted)))
    return int(any(worst(findings).verdict.is_failure for findings in results.values()))


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main())
