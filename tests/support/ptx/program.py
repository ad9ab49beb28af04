"""What the parser makes of a module: kernels as basic blocks of decoded instructions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Address(NamedTuple):
    """`[base+offset]`, where the base is a register or a variable."""

    base: str
    offset: int


# A name or a literal; several of them, for `{a, b}` and `a|b`; or an address.
Operand = str | tuple[str, ...] | Address


class Operation(NamedTuple):
    """What an opcode with its modifiers does."""

    run: Callable  # (threads, instruction) -> None
    # A letter an operand: d destination, s source, D and S several of them, a address. Alternatives have "|".
    signature: str
    since: int = 0  # the first sm_ that has it
    inexact: bool = False  # the ISA leaves its bits open
    # For an instruction that threads execute together: (threads, instruction) -> whose partners are all here.
    ready: Callable | None = None


class Instruction(NamedTuple):
    operation: Operation
    operands: tuple[Operand, ...]
    opcode: str
    line: int


@dataclass(eq=False)
class Block:
    """Instructions that run in a row. Only the first can make threads wait for each other.

    Threads go on to `taken` where `condition` holds and to `following` elsewhere. None is the kernel's end.
    """

    instructions: list[Instruction] = field(default_factory=list)
    condition: str | None = None
    taken: "Block | None" = None
    following: "Block | None" = None
    jump: str | None = None  # the opcode that ends the block, if one does
    line: int = 0  # of its end

    @property
    def successors(self) -> list["Block"]:
        return [block for block in (self.taken, self.following) if block is not None]


class Variable(NamedTuple):
    name: str
    space: str
    size: int | None  # None for dynamic shared memory
    alignment: int
    contents: bytes = b""


@dataclass(eq=False)
class Kernel:
    name: str
    parameters: list[Variable]
    limits: dict[str, tuple[int, ...]]  # by directive: maxntid, reqntid, minnctapersm, maxnreg
    variables: list[Variable] = field(default_factory=list)  # its own, and the module's that it names
    registers: dict[str, np.dtype] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)

    @property
    def parameter_sizes(self) -> list[int]:
        return [parameter.size for parameter in self.parameters]

    @property
    def static_shared_bytes(self) -> int:
        return sum(variable.size or 0 for variable in self.variables if variable.space == "shared")


class Program(NamedTuple):
    target: int  # 80 for sm_80
    variables: dict[str, Variable]
    kernels: dict[str, Kernel]


CARRY = "%carry"  # the flag of add.cc and addc, kept as a register that no text can name
SPECIAL_REGISTERS = frozenset(
    [f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]
    + [f"%lanemask_{relation}" for relation in ("eq", "lt", "le", "gt", "ge")]
    + ["%laneid", "%dynamic_smem_size", "WARP_SZ"]
)
