"""The error for a name that lazyt lacks.

Callers define `__getattr__` under `if not TYPE_CHECKING`, or type checkers would accept every typo.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import NoReturn


def missing(owner: str, name: str) -> AttributeError:
    """`owner` is "lazyt.Tensor", or the name of a public module."""
    message = f"{owner} has no attribute {name!r}"
    if not name.startswith("_"):  # those are mostly probes for a protocol, which should fail fast
        message += f". If PyTorch has torch{owner.removeprefix('lazyt')}.{name}, lazyt does not support it."
        message += _suggestion(owner, name)
    return AttributeError(message, name=name)  # without `name`, a traceback would add a second suggestion


def lacking(module: str) -> Callable[[str], NoReturn]:
    """The `__getattr__` of a public module."""

    def refuse(name: str) -> NoReturn:
        raise missing(module, name)

    return refuse


@lru_cache(maxsize=1 << 10)  # a program may ask `hasattr` at every step
def _suggestion(owner: str, name: str) -> str:
    from difflib import get_close_matches

    known = dir(sys.modules["lazyt"].Tensor) if owner == "lazyt.Tensor" else sys.modules[owner].__all__
    matches = get_close_matches(name, [each for each in known if not each.startswith("_")], 1, cutoff=0.75)
    return f" Did you mean {matches[0]!r}?" if matches else ""
