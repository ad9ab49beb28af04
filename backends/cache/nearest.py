"""Tells whether a kernel would be compiled and which known one comes closest, and changes nothing."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import time
import weakref
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from lazyt.backends.cache import entries, files, store
from lazyt.backends.cache.keys import Identity, identify

_TICK_SECONDS = 0.02  # two changes within a tick of the clock give a folder the same time


class Standing(NamedTuple):
    key: str
    state: Literal["loaded", "on disk", "missing"]
    nearest: str | None = None  # for a miss, the key of the most similar kernel on disk or in this process
    difference: str | None = None  # "here" is the kernel that was asked for, and "there" the nearest


class _Candidate(NamedTuple):
    key: str
    identity: Identity
    operations: int  # a set of bits, so that thousands are compared in a millisecond


_alive: dict[weakref.ref[object], Identity] = {}
_bits: defaultdict[tuple[str, int], int] = defaultdict(itertools.count().__next__)


def note_alive(code: object, identity: Identity) -> None:
    """The kernel counts as loaded while `code` lives."""
    _alive[weakref.ref(code, _alive.pop)] = identity


def standing(description: str, target: tuple[str, ...]) -> Standing:
    from lazyt.backends.cache.differences import differences

    wanted, alive = identify(description, target), list(_alive.values())
    key = wanted.key
    if wanted in alive:
        return Standing(key, "loaded")
    if store.read(key) is not None:
        return Standing(key, "on disk")
    on_disk = _on_disk()
    if key in on_disk:
        return Standing(key, "missing", key, "entry: damaged, or others can write to it")
    nearest = _nearest(_own_candidate(wanted), [*on_disk.values(), *map(_own_candidate, alive)])
    if nearest is None:
        return Standing(key, "missing")
    return Standing(
        key, "missing", nearest.key, next(differences(wanted, nearest.identity), "entry: renamed")
    )


def _nearest(wanted: _Candidate, known: list[_Candidate]) -> _Candidate | None:
    """Among the kernels whose operations differ least, the one whose other details do."""
    kernels = [each for each in known if each.operations]
    distances = [(each.operations ^ wanted.operations).bit_count() for each in kernels]
    least, details = min(distances, default=0), _details(wanted.identity)

    def rank(other: _Candidate) -> tuple[bool, int, str]:
        is_other_kernel = other.identity.description != wanted.identity.description
        return is_other_kernel, len(details ^ _details(other.identity)), other.key

    closest = (each for each, distance in zip(kernels, distances, strict=True) if distance == least)
    return min(closest, key=rank, default=None)


@lru_cache(maxsize=8192)
def _details(identity: Identity) -> frozenset[object]:
    description, target, lazyt_version, llvm_version = identity
    return frozenset([*description.splitlines(), target, (lazyt_version, llvm_version)])


def _candidate(key: str, identity: Identity) -> _Candidate:
    from lazyt.backends.cache.differences import operations

    counts = operations(identity.description).items()
    bits = sum(1 << _bits[name, nth] for name, count in counts for nth in range(count))
    return _Candidate(key, identity, bits)


@lru_cache(maxsize=8192)
def _own_candidate(identity: Identity) -> _Candidate:
    return _candidate(identity.key, identity)


def _on_disk() -> dict[str, _Candidate]:
    try:
        folder = store.trusted_folder()
        changed_at, now = folder.stat().st_mtime, time.time()
        return _survey(folder, changed_at if abs(now - changed_at) > _TICK_SECONDS else now)
    except OSError:
        return {}


@lru_cache(maxsize=1)
def _survey(folder: Path, changed_at: float) -> dict[str, _Candidate]:
    """One look at the folder serves until an entry comes or goes."""
    found = (_stored_candidate(f"{folder}/{name}") for name in os.listdir(folder))
    return {each.key: each for each in found if each}


@lru_cache(maxsize=1 << 15)
def _stored_candidate(path: str) -> _Candidate | None:
    if re.fullmatch(files.ENTRY_NAME, name := os.path.basename(path)):
        with contextlib.suppress(OSError), files.open_entry(path) as file:
            file.seek(entries.CHECKSUM_BYTES)
            identity = entries.identity_in(file.readline(entries.MAX_BYTES))
            return _candidate(name.removesuffix(files.SUFFIX), identity)
    return None
