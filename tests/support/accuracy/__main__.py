"""Prints each math function's greatest error in ULP, and fails if one is past its bound."""

import argparse
import math
import sys
from fnmatch import fnmatch

import numpy as np
import torch

import lazyt
from accuracy import search
from accuracy.functions import FUNCTIONS, HALF_BOUND
from accuracy.inputs import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from targets import RUNNABLE, generating_for

COLUMNS = {"float32": [FLOAT32], "float64": [FLOAT64], "halves": [FLOAT16, BFLOAT16]}


def cell(name, column, options):
    """The greatest error as text, and whether it is within the bound."""
    function, found = FUNCTIONS[name], []
    if column == "halves" and not function.has_halves:
        return "", True
    bound = dict(zip(COLUMNS, [*function.bounds, HALF_BOUND], strict=True))[column]
    for target in options.targets:
        with generating_for(target):
            for form in COLUMNS[column]:
                error, operands = search.greatest_error(function, form, options.stride)
                found.append(error)
                if options.verbose or error > bound:
                    print(f"{name} in {form.name} on {target}: {error:.4g} at {operands}", file=sys.stderr)
    worst = max(found)
    return f"{math.ceil(100 * worst) / 100 if worst < 1e9 else worst:g} ({bound})", worst <= bound


def main():
    parser = argparse.ArgumentParser("accuracy", description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="functions, which may have wildcards")
    parser.add_argument("--stride", type=int, default=127, help="between float32 bit patterns; 1 takes all")
    parser.add_argument("--targets", nargs="+", choices=["host", *RUNNABLE], default=["host", RUNNABLE[0]])
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=list(COLUMNS))
    parser.add_argument("--verbose", action="store_true", help="say where each greatest error is")
    options = parser.parse_args()
    names = [name for name in FUNCTIONS if any(fnmatch(name, pattern) for pattern in options.names)]
    if not names or options.stride < 1:
        parser.error("the stride must be positive" if names else "no function has such a name")
    if not search.HAS_LONG_DOUBLE:
        parser.error("the references need a long double that is wider than float64")
    np.seterr(all="ignore")
    for library in (lazyt, torch):
        library.set_num_threads(1)  # NumPy's share of the work dominates
    print(f"| Function | {' | '.join(options.columns)} |\n|---{'|---' * len(options.columns)}|")
    is_within = True
    for name in names:
        texts, verdicts = zip(*[cell(name, column, options) for column in options.columns], strict=True)
        print(f"| `{name}` | {' | '.join(texts)} |", flush=True)
        is_within &= all(verdicts)
    return not is_within


if __name__ == "__main__":
    sys.exit(main())
