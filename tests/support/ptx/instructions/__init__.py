"""The instruction set, a family to a module. Importing a module enters its opcodes in the table."""

from ptx.instructions import (  # noqa: F401
    async_copies,
    atomics,
    barriers,
    bits,
    conversions,
    floats,
    integers,
    loads,
    moves,
    tensor_cores,
    warps,
)
from ptx.instructions.table import decode

__all__ = ["decode"]
