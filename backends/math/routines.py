"""The routine for each operation on floats that is more than an instruction or two."""

from __future__ import annotations

from collections.abc import Callable

from lazyt.backends.emit import Value
from lazyt.ir.ops import Op

ROUTINES: dict[Op, Callable[..., Value]] = {}
