"""Where in the user's code an operation was called. Noting that is cheap, and the line is found later."""

from __future__ import annotations

import linecache
import os
from collections.abc import Iterable
from functools import lru_cache
from sys import _getframe
from types import CodeType, FrameType
from typing import NamedTuple, TypeAlias

# Every operation walks up through these, and a frame's globals are quicker to reach than its file.
PACKAGES = frozenset(
    {
        "lazyt",
        "lazyt._autograd",
        "lazyt._checkpoints",
        "lazyt._core",
        "lazyt._dynamo",
        "lazyt._inspect",
        "lazyt._nn",
        "lazyt._ops",
        "lazyt._ops.nn",
        "lazyt.distributed",
        "lazyt.nn",
        "lazyt.nn.utils",
        "lazyt.optim",
        "lazyt.signal",
        "lazyt.utils",
        "lazyt.utils.data",
    }
)

Site: TypeAlias = tuple[CodeType, int]  # and the offset of the calling instruction


def user_frame() -> tuple[FrameType, int]:
    """The innermost frame outside lazyt, and its `stacklevel` as seen from the caller."""
    frame, level = _getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") in PACKAGES:
        frame, level = frame.f_back, level + 1
    return frame, level


def user_site(skipped: int = 1) -> Site:
    """The `skipped` innermost frames, this function's first, must be lazyt's own."""
    frame = _getframe(skipped)
    while frame.f_globals.get("__package__") in PACKAGES and (caller := frame.f_back):
        frame = caller
    return frame.f_code, frame.f_lasti


class SourceLine(NamedTuple):
    """A line of the user's code."""

    path: str
    number: int

    @property
    def text(self) -> str:
        """Empty if Python does not have the source."""
        return printable(linecache.getline(self.path, self.number).strip())

    def __str__(self) -> str:
        return printable(f"{os.path.basename(self.path)}:{self.number}")


def brief(lines: Iterable[SourceLine]) -> str:
    """As in model.py:7,9 train.py:30."""
    files: dict[str, list[SourceLine]] = {}
    for line in sorted(lines):
        files.setdefault(line.path, []).append(line)
    return " ".join(
        ",".join([str(first), *[str(each.number) for each in rest]]) for first, *rest in files.values()
    )


def line_of(site: Site) -> SourceLine:
    return SourceLine(site[0].co_filename, _line_number(*site))


@lru_cache(maxsize=1 << 12)
def _line_number(code: CodeType, offset: int) -> int:
    return next(
        (line for start, end, line in code.co_lines() if start <= offset < end and line), code.co_firstlineno
    )


def printable(text: str) -> str:
    """With control characters and stray bytes spelt out, so that they cannot act on a terminal or a file."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
