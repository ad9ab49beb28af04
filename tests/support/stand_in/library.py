"""Loads a shared library whose one symbol is an address in this process, with no need for a compiler.

The library holds no code: an absolute symbol is not moved with the file. Once it is loaded, `dlopen` of
its name finds it before any file.
"""

import ctypes
import mmap
import os
import struct
import sys
import tempfile
from itertools import accumulate
from pathlib import Path

HEADER, SEGMENT = struct.Struct("<20sIQQQIHHHHHH"), struct.Struct("<IIQQQQQQ")
SYMBOL, TAG = struct.Struct("<IBBHQQ"), struct.Struct("<qQ")
ET_DYN, PT_LOAD, PT_DYNAMIC, PT_GNU_STACK, READ_WRITE = 3, 1, 2, 0x6474E551, 6
DT_NULL, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_SONAME = 0, 4, 5, 6, 10, 11, 14
GLOBAL_FUNCTION, SHN_ABS = 0x12, 0xFFF1


def load(name, symbol, address):
    try:
        ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
    except OSError:
        with tempfile.TemporaryDirectory(prefix="lazyt-stand-in-") as folder:
            path = Path(folder, name)
            path.write_bytes(_image(name, symbol, address))
            ctypes.CDLL(str(path))
    else:
        raise RuntimeError(f"this process has already loaded a {name}")


def _image(name, symbol, address):
    """A 64-bit little-endian ELF file: headers, symbols, their hash table, strings and dynamic tags."""
    symbols = bytes(SYMBOL.size) + SYMBOL.pack(1, GLOBAL_FUNCTION, 0, SHN_ABS, address, 0)
    hashes = struct.pack("<5I4x", 1, 2, 1, 0, 0)  # one bucket, which holds symbol 1 of 2
    strings = f"\0{symbol}\0{name}\0".encode()
    strings += bytes(-len(strings) % 8)
    sizes = HEADER.size + 3 * SEGMENT.size, len(symbols), len(hashes), len(strings)
    symbols_at, hashes_at, strings_at, tags_at = accumulate(sizes)
    values = {
        DT_SONAME: len(symbol) + 2,
        DT_SYMTAB: symbols_at,
        DT_SYMENT: SYMBOL.size,
        DT_HASH: hashes_at,
        DT_STRTAB: strings_at,
        DT_STRSZ: len(strings),
        DT_NULL: 0,
    }
    tags = b"".join(TAG.pack(*pair) for pair in values.items())
    end = tags_at + len(tags)
    segments = [
        SEGMENT.pack(PT_LOAD, READ_WRITE, 0, 0, 0, end, end, mmap.PAGESIZE),
        SEGMENT.pack(PT_DYNAMIC, READ_WRITE, tags_at, tags_at, tags_at, len(tags), len(tags), 8),
        SEGMENT.pack(PT_GNU_STACK, READ_WRITE, 0, 0, 0, 0, 0, 16),  # or the stack must be executable
    ]
    with open(sys.executable, "rb") as python:
        identity = bytearray(python.read(20))  # the same class, byte order and machine
    identity[16] = ET_DYN
    header = HEADER.pack(identity, 1, 0, HEADER.size, 0, 0, HEADER.size, SEGMENT.size, len(segments), 0, 0, 0)
    return b"".join([header, *segments, symbols, hashes, strings, tags])
