"""Runs many random programs: `make soak`, or `PYTHONPATH=tests/support python -m programs.soak`.

The work comes in seeded parts, and each leaves a record. The same command takes up the parts that are left,
for as long as neither lazyt nor the generator has changed.
"""

import argparse
import gc
import hashlib
import json
import multiprocessing
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import pytest
from tabulate import tabulate

import guards
import padding
import stand_in
from programs import coverage, shrinking
from programs.comparison import Refused, disagreement
from programs.expressions import FAMILIES
from programs.strategies import draw_programs
from programs.values import KINDS
from programs.writes import WRITES

ROOT = Path(__file__).parents[3]
# A round of parts: the scale, the device, the number of structures, and the programs of each structure.
ROUND = [
    *[("tiny", "cpu", 50, 3), ("wide", "cpu", 40, 3)] * 2,
    *[(scale, "cpu", 20, 2) for scale in ("square", "tall")],
    *[(scale, "cuda", 20, 2) for scale in ("tiny", "wide")],
    *[(scale, "cpu", 10, 2) for scale in ("taller", "deep", "long", "large")],
    ("huge", "cpu", 2, 1),
]
FEATURES = [*[each.__name__ for each in (*FAMILIES, *WRITES)], "shared memory", "jit", "gradient"]
FEATURES += ["gradient under jit", *KINDS]


def code_digest():
    folders = [ROOT / "lazyt", ROOT / "ir", ROOT / "backends", Path(__file__).parent]
    files = sorted({path.resolve() for folder in folders for path in folder.rglob("*.py")})
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]


def prepare_worker():
    guards.install(pytest.MonkeyPatch())
    if stand_in.ensure():
        padding.poison()
    gc.freeze()  # or each full collection walks PyTorch


def run_part(folder, seed, number):
    scale, device, structures, count = ROUND[number % len(ROUND)]
    start, running = time.process_time(), folder / f"running-{number}.py"
    record = {
        "device": device,
        "clean": [],
        "failed": [],
        "refused": 0,
        "has": Counter(),
        "reached": Counter(),
    }
    for statements, features in draw_programs(scale, structures, count, f"{seed} {number}"):
        script = shrinking.script(statements, device)
        name = hashlib.sha256(script.encode()).hexdigest()[:12]
        running.write_text(script)  # it stays if the process dies
        try:
            with coverage.watching() as reached:
                fault = disagreement(statements, device)
        except Refused:  # with lazyt's rounding, a selection has another size than the program expects
            record["refused"] += 1
            continue
        record["failed" if fault else "clean"].append(name)
        record["has"].update(features)
        record["reached"].update(reached)
        if fault:
            (folder / f"failed-{name}.py").write_text(report := shrinking.report(statements, device, fault))
            print(report, flush=True)
    running.with_suffix(".json").write_text(json.dumps(record | {"seconds": time.process_time() - start}))
    running.with_suffix(".json").replace(folder / f"part-{number}.json")
    running.unlink()


def read_records(folder):
    return {
        int(path.stem.removeprefix("part-")): json.loads(path.read_text()) for path in folder.glob("part-*")
    }


def distinct(records, *outcomes):
    return {name for record in records for outcome in outcomes for name in record[outcome]}


def parts_left(records, wanted):
    """Enough of them for so many programs, unless some turn out to be refused or repeated."""
    missing, number = wanted - len(distinct(records.values(), "clean", "failed")), 0
    while missing > 0:
        if number not in records:
            _, _, structures, count = ROUND[number % len(ROUND)]
            missing -= structures * count
            yield number
        number += 1


def summary(records):
    tables = []
    for subject, field, names in ("Has", "has", FEATURES), ("Planned or ran", "reached", coverage.KNOWN):
        counts = sum((Counter(record[field]) for record in records), Counter())
        tables.append(tabulate([(name, counts[name]) for name in names], [subject, "Programs"]))
    on_gpu = distinct([record for record in records if record["device"] == "cuda"], "clean")
    totals = (
        f"{len(distinct(records, 'clean')):,} distinct programs agree ({len(on_gpu):,} on a GPU), "
        f"{len(distinct(records, 'failed')):,} do not, and PyTorch refused "
        f"{sum(record['refused'] for record in records):,}. "
        f"That took {sum(record['seconds'] for record in records) / 60:.1f} minutes of CPU time."
    )
    return "\n\n".join([*tables, totals])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000, help="0 only reports on the parts done")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--folder", type=Path, default=ROOT / "build/soak", help="for records and kernels")
    options = parser.parse_args()
    folder = options.folder / f"{code_digest()}-{options.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("LAZYT_CACHE_DIR", str(options.folder / "kernels"))
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn"), prepare_worker) as pool:
        try:
            while numbers := list(parts_left(read_records(folder), options.programs)):
                for part in as_completed([pool.submit(run_part, folder, options.seed, n) for n in numbers]):
                    part.result()
                    done = len(distinct(read_records(folder).values(), "clean", "failed"))
                    print(f"{done:,} of {options.programs:,} programs", flush=True)
        except BrokenProcessPool:
            sys.exit(f"A process died. Its program is one of {folder}/running-*.py")
        finally:
            pool.shutdown(cancel_futures=True)
    records = list(read_records(folder).values())
    print(summary(records))
    if distinct(records, "failed"):
        sys.exit(f"The programs that disagree are {folder}/failed-*.py")


if __name__ == "__main__":
    main()
