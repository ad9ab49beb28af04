"""The files that lazyt keeps in the cache's folder. Anything else there, a link included, is the user's.

An entry appears by a rename and never changes, so processes need no lock, and may die or fork at any point.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lazyt.backends.cache import entries, trust

SUFFIX = ".kernel"
ENTRY_NAME = r"[0-9a-f]{64}\.kernel"
DRAFT_NAME = r"[0-9a-f]{64}\.[0-9a-f.]+\.draft"


class File(NamedTuple):
    path: str
    nbytes: int
    last_used: float  # its modification time, since many systems record no access times

    @property
    def key(self) -> str:
        return os.path.basename(self.path).partition(".")[0]


def entry_path(folder: Path, key: str) -> str:
    return f"{folder}/{key}{SUFFIX}"


def scan(folder: Path, name: str = ENTRY_NAME) -> list[File]:
    """The files with such a name. Other processes may remove them, or the folder, at any time."""
    found, is_ours = [], re.compile(name).fullmatch
    with contextlib.suppress(FileNotFoundError), os.scandir(folder) as items:
        for item in items:
            with contextlib.suppress(FileNotFoundError):
                if is_ours(item.name) and item.is_file(follow_symlinks=False):
                    status = item.stat()
                    found.append(File(item.path, status.st_size, status.st_mtime))
    return found


def open_own(path: str, flags: int) -> int:
    """An opener that follows no link and waits for no pipe. Whatever the umask, only the owner may write."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644)


def open_entry(path: str) -> BinaryIO:
    return open(path, "rb", opener=open_own)


def read(path: str) -> tuple[bytes, bool]:
    """An entry's bytes, and whether they can be trusted. The open file is asked, so nobody can swap it."""
    with open_entry(path) as file:
        status = os.fstat(file.fileno())
        is_plausible = stat.S_ISREG(status.st_mode) and status.st_size <= entries.MAX_BYTES
        return file.read(status.st_size) if is_plausible else b"", trust.objection(file.fileno()) is None


def write(folder: Path, key: str, entry: bytes) -> None:
    # A random name, since containers that share a folder may share process ids too.
    draft = f"{folder}/{key}.{os.urandom(8).hex()}.draft"
    try:
        with open(draft, "xb", opener=open_own) as file:
            file.write(entry)
        os.replace(draft, entry_path(folder, key))
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise


def remove(path: str) -> None:
    Path(path).unlink(missing_ok=True)
