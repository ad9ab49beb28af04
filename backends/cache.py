"""Compiled code on disk: one file an entry, written atomically and checked before use.

An entry is a SHA-256 of its key and the rest, a line of JSON that describes it, and the code. The cache only
saves time, so a damaged entry is a miss and a folder that cannot be written is no error.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

SUFFIX = ".kernel"
_DIGEST_BYTES = 32


def folder() -> Path:
    if chosen := os.environ.get("LAZYT_CACHE_DIR"):
        return Path(chosen).expanduser()
    import platformdirs

    return Path(platformdirs.user_cache_dir("lazyt"))


def generator_files() -> list[Path]:
    """The source that turns a schema into code. Composite operations are no part of it."""
    backends = Path(__file__).parent
    described = [
        backends.parent / "ir" / f"{name}.py" for name in ("dtypes", "graph", "ops", "printer", "schema")
    ]
    return [*sorted(backends.rglob("*.py")), *described]


@cache
def _generator_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in generator_files())).hexdigest()


def key(description: str, target: tuple[str, ...]) -> str:
    parts = [description, _generator_digest(), llvm.llvm_version_info, target]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()  # the key too, so that a renamed entry is a miss


def read(key: str) -> bytes | None:
    try:
        entry = (folder() / f"{key}{SUFFIX}").read_bytes()
    except OSError:
        return None
    checksum, content = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return content.partition(b"\n")[2] if checksum == _checksum(key, content) else None


def write(key: str, description: str, code: bytes) -> None:
    content = json.dumps({"schema": description}).encode() + b"\n" + code
    draft = folder() / f"{key}.{os.getpid()}.{threading.get_ident()}.draft"
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)  # whoever can write here can run code
        draft.write_bytes(_checksum(key, content) + content)
        draft.replace(folder() / f"{key}{SUFFIX}")
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def fetch(description: str, target: tuple[str, ...], compile: Callable[[], bytes]) -> tuple[bytes, bool]:
    """The described code, from the cache if it is there, and whether it was."""
    name = key(description, target)
    code = read(name)
    if code is not None:
        return code, True
    code = compile()
    write(name, description, code)
    return code, False


def entries() -> list[Path]:
    return list(folder().glob(f"*{SUFFIX}"))
