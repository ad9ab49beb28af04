"""Switches this process to the code of an older CPU, and tells what object code needs from outside."""

import os
import struct
from contextlib import contextmanager
from unittest import mock

from lazyt._core import plans
from lazyt.backends.cpu import kernels, target

RUNNABLE = [name for name, each in target.NAMED.items() if not target.lacking(each)]


@contextmanager
def generating_for(name):
    """As if the process had started with this `LAZYT_CPU_TARGET`. The name "host" changes nothing."""
    if name == "host":
        yield
        return
    try:
        with mock.patch.dict(os.environ, LAZYT_CPU_TARGET=name):
            _forget_code()
            yield
    finally:
        _forget_code()


def _forget_code():
    for each in (target.host, kernels.loaded, plans._bound, plans._variants):
        each.cache_clear()


def undefined_symbols(code):
    """The names that an ELF object leaves for the linker to find."""
    start, count = struct.unpack_from("<40xQ12xH", code)
    sections = [struct.unpack_from("<4xI16xQQI", code, start + 64 * number) for number in range(count)]
    offset, size, link = next(place for kind, *place in sections if kind == 2)  # the symbol table
    symbols, names = struct.iter_unpack("<I2xH16x", code[offset : offset + size]), code[sections[link][1] :]
    return [names[at:].partition(b"\0")[0].decode() for at, section in symbols if at and not section]
