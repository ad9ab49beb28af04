"""Examines entries for those who inspect or manage the cache. A job never comes here."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from lazyt.backends.cache import entries, files
from lazyt.backends.cache.entries import Contents
from lazyt.backends.cache.files import File
from lazyt.backends.cache.keys import Identity
from lazyt.backends.cpu.target import host
from lazyt.ir.errors import LazytError

Status = Literal["current", "foreign", "stale", "damaged", "untrusted"]

_NOTHING = Contents(Identity("", (), "unknown", "unknown"), 0.0, b"", b"")


class Examined(NamedTuple):
    file: File
    status: Status
    contents: Contents
    entry: bytes


def examine(file: File) -> Examined:
    try:
        entry, is_trusted = files.read(file.path)
    except FileNotFoundError:
        raise
    except OSError:
        entry, is_trusted = b"", False
    contents = entries.decode(file.key, entry)
    if contents is None:
        return Examined(file, "damaged", _NOTHING, entry)
    return Examined(file, _status(contents.identity) if is_trusted else "untrusted", contents, entry)


def _status(identity: Identity) -> Status:
    if identity.is_stale:
        return "stale"
    return "current" if identity.is_for_gpu or identity.target == host() else "foreign"


def examine_all(present: Iterable[File]) -> Iterator[Examined]:
    """One at a time, since together they may take gigabytes."""
    for file in present:
        with contextlib.suppress(FileNotFoundError):  # another process has evicted it
            yield examine(file)


def find(folder: Path, prefix: str) -> Examined:
    """The one entry whose key starts so."""
    matches = sorted(file for file in files.scan(folder) if prefix and file.key.startswith(prefix.lower()))
    if len(matches) > 1:
        keys = ", ".join(file.key[: max(12, len(prefix) + 4)] for file in matches[:3])
        more = ", ..." * (len(matches) > 3)
        raise LazytError(f"the key {prefix!r} is ambiguous: {len(matches)} keys start so ({keys}{more})")
    found = next(examine_all(matches), None)
    if found is None:
        raise LazytError(f"no key in {folder} starts with {prefix!r}")
    if found.status == "damaged":
        raise LazytError(f"the entry {found.file.key[:12]} is damaged")
    return found
