"""Run PyTorch's OpInfo samples through lazyt, and give each operator name the verdict of its worst sample.

Values and gradients get separate verdicts.
Random, uninitialised, sparse and private operators are not counted. The run fails if a result is wrong, or
if lazyt raises anything but NotImplementedError. A missed target does not fail it.
Ctrl-C reports the operators that are done.
"""

import argparse
import sys
import time
from dataclasses import replace

import lazyt
from conformance.catalogue import counted_names
from conformance.counting import selected
from conformance.operators import examine
from conformance.report import Results, report, summary, title
from conformance.verdicts import GRADIENTS, VALUES, Settings, worst
from conformance.workers import run_all
from lazyt.ir.dtypes import BY_NAME


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    add, default = parser.add_argument, "default: %(default)s"
    add("patterns", nargs="*", help="names or shell patterns, such as gelu or 'special.*'; default: all")
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--values", action="store_true", help="compare only values")
    part.add_argument("--gradients", action="store_true", help="compare only gradients")
    usual = f"of the values ({' '.join(VALUES.dtypes)}), or of --gradients ({' '.join(GRADIENTS.dtypes)})"
    add("--dtypes", nargs="+", choices=BY_NAME, metavar="DTYPE", help=usual)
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


def chosen_parts(arguments: argparse.Namespace) -> list[Settings]:
    values, gradients = (
        replace(usual, device=arguments.device, layouts=arguments.layouts, timeout=arguments.timeout)
        for usual in (VALUES, GRADIENTS)
    )
    first, *rest = (
        [gradients] if arguments.gradients else [values] if arguments.values else [values, gradients]
    )
    return [replace(first, dtypes=tuple(arguments.dtypes or first.dtypes)), *rest]


def main() -> int:
    arguments = parse_arguments()
    counted = counted_names()
    names = sorted({name for pattern in arguments.patterns or ["*"] for name in selected(counted, pattern)})
    parts: dict[Settings, Results] = {settings: {} for settings in chosen_parts(arguments)}
    tasks = [(name, settings) for settings in parts for name in names]
    seconds, last = dict.fromkeys(parts, 0.0), time.monotonic()
    try:
        for (name, settings), findings in run_all(examine, tasks, arguments.jobs):
            parts[settings][name] = findings
            seconds[settings] += time.monotonic() - last
            last = time.monotonic()
            show_progress(f"{title(settings)}, {len(parts[settings])} of {len(names)}: {name}")
    except KeyboardInterrupt:
        return 130
    finally:
        show_progress("")
        for settings, results in parts.items():
            print(f"== {title(settings)} ==", report(results, settings, arguments.verbose), "", sep="\n")
        for settings, results in parts.items():
            print(summary(results, settings, seconds[settings], len(results) == len(counted)))
    return int(any(worst(each).verdict.is_failure for results in parts.values() for each in results.values()))


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main())
