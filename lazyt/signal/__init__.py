"""Signal processing."""

import typing as _typing

from lazyt import _missing
from lazyt.signal import windows

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)

__all__ = ["windows"]
