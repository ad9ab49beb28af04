"""Norms and products of vectors and matrices."""

import typing as _typing

from lazyt import _missing
from lazyt._ops.linalg_norms import *
from lazyt._ops.linalg_products import *

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)

__all__ = sorted(name for name in globals() if name[0] != "_")
