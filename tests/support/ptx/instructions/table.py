"""The table from opcodes to operations. An opcode is known only if a pattern matches every modifier."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np

from ptx.program import Operation

INTEGER = "[su](?:16|32|64)"
BITS = "b(?:16|32|64)"

_FAMILIES: list[tuple[re.Pattern, Callable]] = []


def opcodes(pattern: str):
    """Register a function from the pattern's groups to an operation, or to None if they do not go together.

    A dot in the pattern is just a dot.
    """

    def register(build: Callable[..., Operation | None]):
        _FAMILIES.append((re.compile(pattern.replace(".", r"\.")), build))
        return build

    return register


@cache
def decode(opcode: str) -> Operation | None:
    for pattern, build in _FAMILIES:
        if match := pattern.fullmatch(opcode):
            return build(*match.groups())
    return None


def pure(compute: Callable[..., np.ndarray], *dtypes: np.dtype, **traits) -> Operation:
    """An operation that sets its first operand to a function of the others, which are read as `dtypes`."""

    def run(threads, instruction):
        operands = instruction.operands
        threads.registers[operands[0]] = compute(*map(threads.read, operands[1:], dtypes))

    return Operation(run, "d" + "s" * len(dtypes), **traits)
