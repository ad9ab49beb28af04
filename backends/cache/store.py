"""The way of a kernel through the cache. Whatever goes wrong on it is a miss, and at most one warning."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, time_ns

from lazyt.backends.cache import entries, eviction, files, settings, trust
from lazyt.backends.cache.keys import Identity

_warned: set[str] = set()


class UntrustedFolder(OSError):
    """Somebody else could put code there."""


def fetch(
    identity: Identity, generate: Callable[[], str], compile: Callable[[str], bytes]
) -> tuple[bytes, bool]:
    """The code, from the cache if it is there, and whether it was. `generate` gives its LLVM IR."""
    key = identity.key
    if (code := read(key)) is not None:
        with contextlib.suppress(OSError):  # a read-only cache still serves
            # The file system's own clock ticks too rarely to order the entries that one job loads.
            os.utime(files.entry_path(settings.folder(), key), ns=(time_ns(),) * 2)
        return code, True
    start = perf_counter()
    source = generate()
    code = compile(source)
    _keep(key, entries.encode(identity, round(1e3 * (perf_counter() - start), 2), code, source))
    return code, False


def read(key: str) -> bytes | None:
    """An entry's code, if it is whole and can be trusted. This changes nothing."""
    try:
        entry, is_trusted = files.read(files.entry_path(trusted_folder(), key))
    except OSError:
        return None  # if the folder is at fault, the write that follows says so
    contents = entries.decode(key, entry) if is_trusted else None
    return contents.code if contents else None


def trusted_folder() -> Path:
    """Raises `FileNotFoundError` if there is none yet."""
    folder = settings.folder()
    if objection := trust.objection(folder):
        raise UntrustedFolder(
            f"the compile cache {folder} is not used, since {objection} and kernels are executable code. "
            f"Set LAZYT_CACHE_DIR to a folder of your own, such as {folder}/{os.geteuid()}"
        )
    return folder


def check_folder() -> None:
    """Raises if the folder exists and cannot be trusted."""
    with contextlib.suppress(FileNotFoundError):
        trusted_folder()


def writable_folder() -> Path:
    with contextlib.suppress(FileNotFoundError):
        return trusted_folder()
    os.makedirs(os.path.realpath(settings.folder()), mode=0o700, exist_ok=True)
    return trusted_folder()  # somebody else may have made it first


def problem() -> str | None:
    """Why a write would fail, as far as that shows without one."""
    try:
        check_folder()
    except OSError as error:
        return str(error) if isinstance(error, UntrustedFolder) else _reason(error)
    folder = settings.folder()
    closest = next(path for path in (folder, *folder.parents) if path.exists())
    if not closest.is_dir():
        return f"{closest} is not a folder"
    return None if os.access(closest, os.W_OK | os.X_OK) else f"{closest} is read-only"


def _keep(key: str, entry: bytes) -> None:
    if len(entry) > (limit := _limit()):
        return
    try:
        folder = writable_folder()
        with contextlib.suppress(FileNotFoundError):  # the cache is being cleared
            files.write(folder, key, entry)
            eviction.note_growth(folder, len(entry), limit)
    except UntrustedFolder as error:
        _warn_once("LAZYT_CACHE_DIR", str(error))
    except OSError as error:
        _warn_once(
            "LAZYT_CACHE_DIR",
            f"the compile cache cannot be written, so the next run will compile again: {_reason(error)}. "
            "LAZYT_CACHE_DIR chooses another folder.",
        )


def _reason(error: OSError) -> str:
    """Names the folder, where the error would name a draft or nothing."""
    try:
        return f"{settings.folder()}: {error.strerror or error}"
    except OSError:
        return str(error)


def _limit() -> int:
    try:
        return settings.limit()
    except ValueError as error:
        _warn_once("LAZYT_CACHE_LIMIT", f"{error}. Using {settings.size_text(settings.DEFAULT_LIMIT)}.")
        return settings.DEFAULT_LIMIT


def _warn_once(variable: str, message: str) -> None:
    """Once for each value of the setting that is at fault."""
    if (setting := f"{variable}={os.environ.get(variable)}") not in _warned:
        _warned.add(setting)
        # No line of the user's program, or of this one, is to blame.
        warnings.warn_explicit(message, RuntimeWarning, "lazyt.cache", 0)
