"""PyTorch's `utils`, of which lazyt has `data`."""

import typing as _typing

from lazyt import _missing
from lazyt.utils import data

__all__ = ["data"]

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)
