"""Puts each of the CPU's buffers between two pages that cannot be touched, and fills it with poison.

Buffers take turns to end at the one page and to start at the other. So a kernel that strays by a byte ends
the process, and one that reads what it never wrote gets a NaN or -1. A plan's temporaries share one buffer,
with the workspace at its end. Each thread's scratch memory has guards too.
"""

import ctypes
import itertools
import mmap

from lazyt.backends.cpu import memory, runtime
from lazyt.backends.memory import Buffer

POISON = 0xFF
PAGE = mmap.PAGESIZE

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_take, _give = Buffer.__init__, Buffer.__del__
_is_at_end = itertools.cycle([True, True, False])  # so that a loop's buffers change sides


def guarded(nbytes, is_at_end=True):
    """An address, and the object that owns the memory there."""
    inner = -(-nbytes // PAGE) * PAGE
    pages = mmap.mmap(-1, inner + 2 * PAGE, mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + PAGE
    assert _protect(start - PAGE, PAGE, 0) == _protect(start + inner, PAGE, 0) == 0
    ctypes.memset(start, POISON, inner)
    return start + (inner - nbytes) * is_at_end, pages


def install(patch):
    """`patch` is a `pytest.MonkeyPatch`. A buffer still takes a block from the pool, which counts it."""

    def take_guarded(buffer, pool, nbytes):
        _take(buffer, pool, nbytes)
        if pool is memory.pool:
            address, pages = guarded(nbytes, next(_is_at_end))
            buffer.owner, buffer.address = (buffer.address, pages), address

    def __del__(buffer, give=_give):  # globals may be gone at exit
        if hasattr(buffer, "owner"):
            buffer.address, _ = buffer.owner
        give(buffer)

    patch.setattr(Buffer, "__init__", take_guarded)
    patch.setattr(runtime, "allocate", guarded)
    Buffer.__del__ = __del__  # guarded buffers may outlive the patch
