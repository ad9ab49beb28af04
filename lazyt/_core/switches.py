"""The environment variables for debugging, which are read at import."""

from __future__ import annotations

import os
import warnings

_WORDS = {"": 0, "false": 0, "no": 0, "off": 0, "true": 1, "yes": 1, "on": 1}


def _level(name: str) -> int:
    setting = os.environ.get(name, "").strip().lower()
    if setting.isdecimal():
        return int(setting)
    if setting not in _WORDS:
        warnings.warn(f"{name}={os.environ[name]!r} is ignored: expected a number such as 1", stacklevel=2)
    return _WORDS.get(setting, 0)


debug_level = _level("LAZYT_DEBUG")
is_eager = bool(_level("LAZYT_EAGER"))  # each operation runs at its call, and `jit` only calls its function
