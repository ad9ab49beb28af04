"""Names code by all that it depends on, so that code for another CPU, LLVM or generator is never found."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm

THREAD_POOL = "thread pool"  # the description of the one entry that is no kernel

_LLVM_VERSION = ".".join(map(str, llvm.llvm_version_info))
_IMPORTED_AT = time.time()


class Identity(NamedTuple):
    description: str
    target: tuple[str, ...]  # the fields of a `CpuTarget` or a `GpuTarget`
    lazyt_version: str  # with a digest of the code generator
    llvm_version: str

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()

    @property
    def is_for_gpu(self) -> bool:
        return self.target_name.startswith("sm_")

    @property
    def is_stale(self) -> bool:
        return (self.lazyt_version, self.llvm_version) != (generator_version(), _LLVM_VERSION)

    @property
    def target_name(self) -> str:
        match self.target:
            case (triple, cpu, _):
                return f"{triple.partition('-')[0]}/{cpu}"
            case (generation, _):
                return generation
        return "unknown"


def identify(description: str, target: tuple[str, ...]) -> Identity:
    """What this process would make of a description."""
    return Identity(description, tuple(target), generator_version(), _LLVM_VERSION)


def key(description: str, target: tuple[str, ...]) -> str:
    return identify(description, target).key


def generator_files() -> list[Path]:
    """The source that turns a schema into an entry. Composites and the cache's upkeep are no part of it."""
    here = Path(__file__).parent
    compiler = [*here.parent.rglob("*.py"), *(here.parents[1] / "ir").glob("*.py")]
    return sorted(path for path in compiler if path.parent != here or path.name == "entries.py")


@cache
def generator_version() -> str:
    digest = hashlib.sha256()
    for path in generator_files():
        digest.update(path.read_bytes())
        if _IMPORTED_AT < path.stat().st_mtime <= time.time():
            # This process may run the old code, whose kernels must not pass for those of the new.
            digest.update(os.urandom(16))
    return f"{sys.modules['lazyt'].__version__}+{digest.hexdigest()[:16]}"
