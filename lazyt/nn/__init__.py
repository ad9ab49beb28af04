"""Building blocks of neural networks."""

from lazyt.nn import functional

__all__ = ["functional"]
