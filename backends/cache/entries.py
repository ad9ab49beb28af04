"""An entry's bytes: a SHA-256 of its key and the rest, a line of JSON, the code, and the compressed LLVM IR.

The checksum and the line's `schema` are the same in every version of lazyt, so that each can tell another's
entries from damaged ones. Nothing else in the line is taken for granted.
"""

from __future__ import annotations

import hashlib
import json
import math
import sys
import zlib
from typing import Any, NamedTuple, TypeVar

from lazyt.backends.cache.keys import Identity

CHECKSUM_BYTES = 32
MAX_BYTES = 64 << 20  # far more than the largest kernel takes

_Field = TypeVar("_Field")


class Contents(NamedTuple):
    identity: Identity
    compile_ms: float
    code: bytes  # an object file, or PTX
    packed_source: bytes

    @property
    def source(self) -> str:
        """The LLVM IR, or nothing if the entry holds none."""
        try:
            return zlib.decompressobj().decompress(self.packed_source, MAX_BYTES).decode(errors="replace")
        except zlib.error:
            return ""


def encode(identity: Identity, compile_ms: float, code: bytes, source: str) -> bytes:
    header = {
        "schema": identity.description,
        "target": identity.target,
        "lazyt": identity.lazyt_version,
        "llvm": identity.llvm_version,
        "compile_ms": compile_ms,
        "code_bytes": len(code),
    }
    # Level 1 takes 0.3 ms. The default takes three times that, to save a quarter.
    rest = b"".join([json.dumps(header).encode(), b"\n", code, zlib.compress(source.encode(), level=1)])
    return _checksum(identity.key, rest) + rest


def decode(key: str, entry: bytes) -> Contents | None:
    """What an entry holds, or None if it is damaged."""
    checksum, rest = entry[:CHECKSUM_BYTES], entry[CHECKSUM_BYTES:]
    if checksum != _checksum(key, rest):
        return None
    line, _, payload = rest.partition(b"\n")
    header = _header(line)
    end = _field(header, "code_bytes", len(payload))
    compile_ms = recorded if math.isfinite(recorded := _field(header, "compile_ms", 0.0)) else 0.0
    return Contents(_identity(header), compile_ms, payload[:end], payload[end:])


def identity_in(line: bytes) -> Identity:
    """For a search, which reads only the line of JSON and so checks nothing."""
    return _identity(_header(line))


def _checksum(key: str, rest: bytes) -> bytes:
    return hashlib.sha256(key.encode() + rest).digest()  # the key too, so that a renamed entry is a miss


def _header(line: bytes) -> dict[str, Any]:
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return header if isinstance(header, dict) else {}


def _field(header: dict[str, Any], name: str, default: _Field) -> _Field:
    value = header.get(name)
    return value if isinstance(value, type(default)) else default


def _identity(header: dict[str, Any]) -> Identity:
    # Thousands of entries name the same kilobyte of CPU features.
    target = tuple(sys.intern(str(part)) for part in _field(header, "target", list[object]()))
    versions = _field(header, "lazyt", "unknown"), _field(header, "llvm", "unknown")
    return Identity(_field(header, "schema", ""), target, *versions)
