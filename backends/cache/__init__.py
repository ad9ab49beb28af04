"""Compiled code on disk. It only saves time, so nothing that is wrong with it stops a job.

`lazyt.cache` is its public face.
"""

from lazyt.backends.cache.keys import identify, key
from lazyt.backends.cache.nearest import Standing, note_alive, standing
from lazyt.backends.cache.store import fetch

__all__ = ["Standing", "fetch", "identify", "key", "note_alive", "standing"]
