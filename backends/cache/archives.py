"""Moves entries between machines, as a ZIP file that holds them unchanged beside a manifest.

Users store archives, so a change that an older lazyt would misread needs a new `FORMAT`.
"""

from __future__ import annotations

import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from lazyt.backends.cache import entries, eviction, files, settings, store
from lazyt.backends.cache.inventory import Examined
from lazyt.ir.errors import LazytError

FORMAT = 1
MANIFEST = "lazyt-cache.json"

# What zipfile and json raise for senseless bytes. `RuntimeError` covers the refusals below too.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


def pack(path: str | os.PathLike[str], chosen: Iterable[Examined]) -> Iterator[Examined]:
    """Yields each entry as it is written."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        sizes = {}
        for examined in chosen:
            name = examined.file.key + files.SUFFIX
            archive.writestr(name, examined.entry)
            sizes[name] = len(examined.entry)
            yield examined
        archive.writestr(MANIFEST, json.dumps({"format": FORMAT, "sizes": sizes}))


def unpack(path: str | os.PathLike[str]) -> set[str]:
    """Adds an archive's entries to the cache and returns their keys. If any fails a check, none is added."""
    limit = settings.limit()
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            members = _members(archive, limit)
            for member in members:
                _entry(archive, member)
        except _DAMAGE as error:
            raise LazytError(f"cannot import {os.fspath(path)}: {error}") from error
        return _add(archive, members, store.writable_folder(), limit)


def _add(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], folder: Path, limit: int) -> set[str]:
    try:
        for member in members:
            files.write(folder, _key(member), _entry(archive, member))
    finally:
        eviction.note_growth(folder, sum(member.file_size for member in members), limit)
    return set(map(_key, members))


def _members(archive: zipfile.ZipFile, limit: int) -> list[zipfile.ZipInfo]:
    """The entries, whose names and sizes are as they should be."""
    sizes = _listed_sizes(archive)
    members = [member for member in archive.infolist() if member.filename != MANIFEST]
    for member in members:
        if not re.fullmatch(files.ENTRY_NAME, member.filename):
            raise LazytError(f"{member.filename!r} is not the name of an entry")
    if sizes != {member.filename: member.file_size for member in members} or len(sizes) != len(members):
        raise LazytError("its names or sizes differ from those in its manifest")
    if (total := sum(member.file_size for member in members)) > limit:
        needed, allowed = settings.size_text(total), settings.size_text(limit)
        raise LazytError(f"it holds {needed}, but the cache's limit is {allowed}; raise LAZYT_CACHE_LIMIT")
    return members


def _listed_sizes(archive: zipfile.ZipFile) -> dict[str, object]:
    has_manifest = MANIFEST in archive.namelist()
    match json.loads(_read(archive, archive.getinfo(MANIFEST))) if has_manifest else None:
        case {"format": int(found)} if found > FORMAT:
            raise LazytError(f"it has format {found}, and this lazyt reads format {FORMAT}; upgrade lazyt")
        case {"format": int(), "sizes": dict(sizes)}:
            return sizes
    raise LazytError("it was not made by `lazyt cache export`")


def _entry(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    entry = _read(archive, member)
    if entries.decode(_key(member), entry) is None:
        raise LazytError(f"the entry {_key(member)[:12]} does not match its checksum")
    return entry


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Never expands more than the stated size, which zipfile can promise only for these two methods."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise LazytError(f"{member.filename!r} is compressed in an unknown way")
    if member.file_size > entries.MAX_BYTES:
        raise LazytError(f"{member.filename!r} is too large, at {settings.size_text(member.file_size)}")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _key(member: zipfile.ZipInfo) -> str:
    return member.filename.removesuffix(files.SUFFIX)
