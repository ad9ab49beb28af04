"""What lets one test serve both devices, and keeps its run on a GPU short.

Without hardware every kernel is interpreted and assembled, so a GPU takes a share of the cases that the CPU
takes. With LAZYT_TEST_GPU=all it takes every one.
"""

import os
import zlib

import lazyt

IS_EXHAUSTIVE = os.environ.get("LAZYT_TEST_GPU") == "all"
TAKES_EVERY_SAMPLE = os.environ.get("LAZYT_TEST_SAMPLES") == "all"


def is_brief(row):
    return row.is_composite and not TAKES_EVERY_SAMPLE


def is_on_gpu():
    return lazyt.get_default_device().type == "cuda"


def is_sparing():
    return is_on_gpu() and not IS_EXHAUSTIVE


def share(cases, count, key=""):
    """All cases, or when sparing `count` evenly spaced ones. Each `key` has its own first case."""
    cases = list(cases)
    if not is_sparing() or len(cases) <= count:
        return cases
    start = zlib.crc32(repr(key).encode())
    return [cases[(start + step * len(cases) // count) % len(cases)] for step in range(count)]


def finish(*tensors):
    """Realize and wait. The CPU raises a data error in the first step, and a GPU in the second."""
    lazyt.realize(*tensors)
    if is_on_gpu():
        lazyt.cuda.synchronize()
