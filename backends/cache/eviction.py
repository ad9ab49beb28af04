"""Keeps the cache within its limit, without a look at every file for each write.

Each writer appends a byte to one tally file for each kilobyte that it adds. Appending is atomic, so the
tally's length estimates the size of the cache for all processes. Only when that passes the limit is the
folder scanned, and then enough goes that the next scan is far away.
"""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path

from lazyt.backends.cache import files
from lazyt.backends.cache.files import File

TALLY = "lazyt.tally"
BYTES_PER_MARK = 1000
KEPT_SHARE = 0.9  # of the limit
ABANDONED_SECONDS = 3600  # a draft lives for less than a millisecond, unless its writer is killed


def note_growth(folder: Path, nbytes: int, limit: int) -> None:
    """Counts new entries, and evicts if they pass the limit."""
    with open(folder / TALLY, "ab", buffering=0, opener=files.open_own) as tally:
        is_new = tally.tell() == 0  # and so knows nothing of the entries that were here before
        tally.write(bytes(_marks(nbytes)))
        before = tally.tell()
        if is_new or before * BYTES_PER_MARK > limit:
            kept_bytes = _evict(folder, limit)
            meanwhile = max(0, tally.seek(0, os.SEEK_END) - before)
            tally.truncate(_marks(kept_bytes) + meanwhile)


def remove(folder: Path, doomed: Iterable[File], draft_seconds: float = ABANDONED_SECONDS) -> None:
    """Removes entries at a user's wish. The tally goes too, so that the next writer counts afresh."""
    for file in doomed:
        files.remove(file.path)
    _remove_drafts(folder, draft_seconds)
    for tally in files.scan(folder, re.escape(TALLY)):
        files.remove(tally.path)


def overflow(present: Iterable[File], limit: int) -> list[File]:
    """The least recently used files, without which the rest fit."""
    excess, total = [], 0
    for file in sorted(present, key=attrgetter("last_used"), reverse=True):
        total += file.nbytes
        if total > limit:
            excess.append(file)
    return excess


def _remove_drafts(folder: Path, older_than: float) -> None:
    for draft in files.scan(folder, files.DRAFT_NAME):
        if time.time() - draft.last_used >= older_than:
            files.remove(draft.path)


def _evict(folder: Path, limit: int) -> int:
    """Returns the bytes that remain."""
    _remove_drafts(folder, ABANDONED_SECONDS)
    present = files.scan(folder)
    excess = overflow(present, int(KEPT_SHARE * limit)) if _total(present) > limit else []
    for file in excess:
        files.remove(file.path)
    return _total(present) - _total(excess)


def _total(some: Iterable[File]) -> int:
    return sum(file.nbytes for file in some)


def _marks(nbytes: int) -> int:
    return math.ceil(nbytes / BYTES_PER_MARK)
