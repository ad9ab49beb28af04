"""What tests of the compile cache share. Their entries hold made-up code, and so take no time to make."""

import contextlib
import hashlib
import json
import os
import time
import warnings

from lazyt.backends import cache
from lazyt.backends.cache import entries, files, settings, store
from lazyt.backends.cpu.target import host

NOBODY = 65534
SCHEMA = "map(i0)\n  v0: float32 = load float32[one]\n  v1: float32 = {}(v0)\n  fresh store float32[one] = v1"

# Compiles one kernel, and prints how many were compiled and how many loaded.
JOB = """
    import lazyt
    assert (lazyt.tensor([1.0, 2.0]) * 2 + 1).tolist() == [3, 5]
    print(lazyt.stats().kernels_compiled, lazyt.stats().disk_hits)
"""


def identity(op="tanh", **changes):
    return cache.identify(SCHEMA.format(op), host())._replace(**changes)


def path_of(identity):
    return settings.folder() / f"{identity.key}.kernel"


def is_hit(op="tanh", nbytes=100):
    """Takes a kernel through the cache as a job does."""
    code = op.encode().ljust(nbytes, b"\n")
    found, was_cached = cache.fetch(identity(op), lambda: f"; {op}", lambda source: code)
    assert found == code
    return was_cached


def plant(op="tanh", *, nbytes=100, days=0, compile_ms=1.0, source="; made up", **changes):
    """Writes an entry as another process or version might have, and returns its key."""
    planted = identity(op, **changes)
    files.write(
        store.writable_folder(), planted.key, entries.encode(planted, compile_ms, bytes(nbytes), source)
    )
    age(path_of(planted), days)
    return planted.key


def plant_line(line, key="a" * 64):
    """An entry with a right checksum and any line of JSON."""
    rest = line.encode() + b"\ncode"
    files.write(store.writable_folder(), key, hashlib.sha256(key.encode() + rest).digest() + rest)
    return key


def plant_earliest_format(op="tanh"):
    return plant_line(json.dumps({"schema": SCHEMA.format(op)}))


def age(path, days):
    os.utime(path, (time.time() - 86400 * days,) * 2)


def snapshot(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@contextlib.contextmanager
def every_warning():
    """Gives a list that holds, after the block, its warnings' messages. Python merges none of them."""
    messages = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield messages
    messages += [str(warning.message) for warning in caught]


@contextlib.contextmanager
def without_privileges():
    """Root may write anywhere, so it becomes another user for the block."""
    before = os.geteuid()
    os.seteuid(before or NOBODY)
    try:
        yield
    finally:
        os.seteuid(before)
