"""Where the cache is and how large it may grow, and the sizes and ages that users write."""

from __future__ import annotations

import os
import re
from datetime import timedelta
from functools import cache
from pathlib import Path

DEFAULT_LIMIT = 500_000_000

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_BYTES = {"": 1} | {
    prefix + binary: (1024 if binary else 1000) ** power
    for power, prefix in enumerate("kmgt", start=1)
    for binary in ("", "i")
}


def folder() -> Path:
    """Raises `OSError` if there is no such place."""
    if chosen := os.environ.get("LAZYT_CACHE_DIR"):
        return _absolute(chosen)
    import platformdirs

    try:
        return _absolute(platformdirs.user_cache_dir("lazyt"))
    except RuntimeError as error:
        raise OSError("this user has no home folder") from error


@cache  # so that a relative path does not follow `os.chdir`
def _absolute(name: str) -> Path:
    if (expanded := os.path.expanduser(name)).startswith("~"):
        raise OSError(f"there is no home folder for {name}")
    return Path(expanded).absolute()


def limit() -> int:
    """In bytes. Raises `ValueError` for a setting that is no size."""
    chosen = os.environ.get("LAZYT_CACHE_LIMIT")
    return parse_size("LAZYT_CACHE_LIMIT", chosen) if chosen else DEFAULT_LIMIT


def parse_size(name: str, size: int | str) -> int:
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *([kmgt]i?|)b?", str(size).strip().lower())
    if not found:
        raise ValueError(f"{name}: expected a size such as 500MB, 2GiB or 0, but got {size!r}")
    return round(float(found[1]) * _BYTES[found[2]])


def parse_age(name: str, age: timedelta | str) -> float:
    """In seconds. A bare number is refused, since it could mean days as well."""
    if isinstance(age, timedelta) and age >= timedelta():
        return age.total_seconds()
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *([smhdw])", str(age).strip())
    if not found:
        raise ValueError(f"{name}: expected an age such as 90s, 45m, 12h, 30d or 2w, but got {age!r}")
    return float(found[1]) * _SECONDS[found[2]]


def size_text(nbytes: int) -> str:
    for unit, scale in ("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if nbytes >= scale:
            return f"{nbytes / scale:.1f} {unit}"
    return f"{nbytes} B"
