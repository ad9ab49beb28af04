"""Inspect and manage the compile cache. `lazyt cache ...` does the same from a shell.

A bad argument or setting is a `TypeError` or `ValueError`, a bad key or archive a `LazytError`, and a folder
or file that cannot be used an `OSError`.
"""

from __future__ import annotations

import builtins
import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, get_args

from lazyt._ops.signatures import typed
from lazyt.backends.cache import eviction, files, inventory, settings, store
from lazyt.backends.cache.inventory import Examined, Status
from lazyt.backends.cache.keys import THREAD_POOL
from lazyt.ir.errors import LazytError

__all__ = ["Entry", "Info", "clear", "diff", "export", "import_", "info", "list", "prune", "show", "verify"]
__dir__ = __all__.copy  # not the imports

_Order = Literal["last_used", "bytes", "compile_ms", "key", "target"]
_Stage = Literal["kernels", "llvm", "asm", "ptx"]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One file of the cache. Of a damaged one, only the key, size and time are known."""

    key: str
    schema: str
    target: str  # such as "x86_64/znver3" or "sm_90"
    bytes: int
    compile_ms: float
    last_used: datetime  # when a process last loaded it
    status: Status  # only a "current" entry can be loaded here
    lazyt_version: str
    llvm_version: str

    @property
    def is_kernel(self) -> bool:
        """Each CPU target has one entry that is not: the code of its thread pool."""
        return self.schema != THREAD_POOL


@dataclass(frozen=True, kw_only=True)
class Info:
    """The cache as a whole."""

    folder: Path
    bytes: int
    limit: int
    kernels: int
    by_target: Mapping[str, int]
    by_status: Mapping[str, int]
    problem: str | None  # why new kernels cannot be kept, if they cannot


def info() -> Info:
    """The folder, its size and limit, and its kernels by target and by status."""
    folder, limit, problem = settings.folder(), settings.limit(), store.problem()
    present = []
    with contextlib.suppress(OSError):  # which is the problem
        present = _entries(_everything())
    kernels = [entry for entry in present if entry.is_kernel]
    return Info(
        folder=folder,
        bytes=sum(entry.bytes for entry in present),
        limit=limit,
        kernels=len(kernels),
        by_target=dict(sorted(Counter(entry.target for entry in kernels).items())),
        by_status=dict(sorted(Counter(entry.status for entry in kernels).items())),
        problem=problem,
    )


@typed
def list(
    *, sort: _Order = "last_used", target: str = "", contains: str = "", status: Status | None = None
) -> builtins.list[Entry]:
    """The kernels, with the latest, largest or slowest first.

    `target` and `contains` choose those with that text in their target and in their schema.
    """
    _check_choice("sort", sort, _Order)
    if status is not None:
        _check_choice("status", status, Status)
    chosen = [
        entry
        for entry in _entries(_everything())
        if entry.is_kernel and target in entry.target and contains in entry.schema
        if status in (None, entry.status)
    ]
    return sorted(chosen, key=attrgetter(sort), reverse=sort not in ("key", "target"))


@typed
def show(key: str, stage: _Stage = "kernels") -> str:
    """An entry's schema, LLVM IR, assembly or PTX. Any unique prefix of its key will do."""
    _check_choice("stage", stage, _Stage)
    return _text(inventory.find(settings.folder(), key), stage)


@typed
def diff(first: str, second: str, stage: _Stage = "kernels") -> str:
    """The fields in which two entries differ, and a unified diff of their text at a stage."""
    from difflib import unified_diff

    from lazyt.backends.cache.differences import differences

    _check_choice("stage", stage, _Stage)
    here, there = (inventory.find(settings.folder(), key) for key in (first, second))
    texts = [_text(examined, stage).splitlines() for examined in (here, there)]
    names = f"{here.file.key[:12]} (here)", f"{there.file.key[:12]} (there)"
    lines = unified_diff(texts[0], texts[1], *names, lineterm="")
    return "\n".join([*differences(here.contents.identity, there.contents.identity), *lines])


def verify() -> builtins.list[Entry]:
    """Check every entry, and return those that are damaged or that others can write to. Nothing changes."""
    store.check_folder()
    return _entries(each for each in _everything() if each.status in ("damaged", "untrusted"))


@typed
def prune(
    *,
    max_size: int | str | None = None,
    older_than: timedelta | str | None = None,
    stale: bool = False,
    dry_run: bool = False,
) -> builtins.list[Entry]:
    """Remove entries and return them, or with `dry_run` only return them.

    Those go that `verify` finds, that have not been used for `older_than` (such as "30d"), and with `stale`
    those of other versions. Then the least recently used go until the rest fit in `max_size` (bytes, or
    such as "100MB"), which is the cache's limit by default.
    """
    limit = settings.limit() if max_size is None else settings.parse_size("max_size", max_size)
    cutoff = None if older_than is None else time.time() - settings.parse_age("older_than", older_than)
    store.check_folder()
    unwanted = {"damaged", "untrusted", "stale"} if stale else {"damaged", "untrusted"}
    present = {examined.file: _entry(examined) for examined in _everything()}
    doomed = {file for file, entry in present.items() if entry.status in unwanted}
    doomed |= {file for file in present if cutoff is not None and file.last_used < cutoff}
    doomed |= set(eviction.overflow(present.keys() - doomed, limit))
    if not dry_run:
        eviction.remove(settings.folder(), doomed)
    return [entry for file, entry in present.items() if file in doomed]


def clear() -> builtins.list[Entry]:
    """Remove every entry and return them. Running jobs go on, and other files in the folder stay."""
    store.check_folder()
    present = {examined.file: _entry(examined) for examined in _everything()}
    eviction.remove(settings.folder(), present, draft_seconds=0)
    return [*present.values()]


@typed
def export(path: str | os.PathLike[str], *, target: str = "") -> builtins.list[Entry]:
    """Write this version's entries to an archive, and return them. `target` chooses as in `list`."""
    from lazyt.backends.cache import archives

    store.check_folder()  # or its code would be trusted wherever it arrives
    sound = (each for each in _everything() if each.status in ("current", "foreign"))
    chosen = (each for each in sound if target in each.contents.identity.target_name)
    return _entries(archives.pack(path, chosen))


@typed
def import_(path: str | os.PathLike[str]) -> builtins.list[Entry]:
    """Add an archive's entries, and return them. They are executable code: import only what you trust."""
    from lazyt.backends.cache import archives

    keys = archives.unpack(path)
    return _entries(inventory.examine_all(file for file in files.scan(settings.folder()) if file.key in keys))


def _everything() -> Iterator[Examined]:
    return inventory.examine_all(sorted(files.scan(settings.folder())))


def _entries(examined: Iterable[Examined]) -> builtins.list[Entry]:
    return [*map(_entry, examined)]


def _entry(examined: Examined) -> Entry:
    file, identity = examined.file, examined.contents.identity
    return Entry(
        key=file.key,
        schema=identity.description,
        target=identity.target_name,
        bytes=file.nbytes,
        compile_ms=examined.contents.compile_ms,
        last_used=datetime.fromtimestamp(file.last_used, UTC),
        status=examined.status,
        lazyt_version=identity.lazyt_version,
        llvm_version=identity.llvm_version,
    )


def _text(examined: Examined, stage: _Stage) -> str:
    name, contents, identity = examined.file.key[:12], examined.contents, examined.contents.identity
    if stage == "kernels":
        return identity.description
    if not (source := contents.source):
        raise LazytError(f"the entry {name} is from another version of lazyt, and shows only its schema")
    if stage == "llvm":
        return source
    if stage != (last := "ptx" if identity.is_for_gpu else "asm"):
        raise LazytError(f"the entry {name} is for {identity.target_name}, whose last stage is {last}")
    if stage == "ptx":
        return contents.code.decode(errors="replace")
    from lazyt.backends.cache.assembly import assembly

    return assembly(source, identity.target)


def _check_choice(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise ValueError(f"{name}: expected one of {', '.join(get_args(choices))}, but got {value!r}")
