"""Building blocks of neural networks."""

from typing import TYPE_CHECKING

from lazyt._missing import lacking
from lazyt.nn import functional

if not TYPE_CHECKING:
    __getattr__ = lacking(__name__)

__all__ = ["functional"]
