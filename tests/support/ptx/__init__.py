"""A PTX interpreter: it runs GPU kernels without a GPU, and reports what hardware would let pass.

    memory = Memory()
    address = memory.allocate(1024)
    report = Module(text, memory).launch("fill", (2, 1, 1), (128, 1, 1), 0, [address.to_bytes(8, "little")])
    memory.read(address, 1024)

`parser` turns text into kernels, whose opcodes `instructions` defines. `scheduler` runs many threads at once,
one NumPy element each, in the order that `flow` gives. `spaces` checks each memory access as it happens, and
`races` checks them against each other afterwards. `Kind` lists the faults that are found.

It shares no code with the compiler that it judges. It is stricter than hardware in that only barriers order
accesses, a thread that has exited is still expected at barriers, and variables have no more alignment than
they declare. It knows nothing of time, of register pressure, or of how tensor cores round their sums.
"""

from ptx.faults import Fault, Kind, Unsupported
from ptx.memory import Memory
from ptx.module import Module
from ptx.report import Report

__all__ = ["Fault", "Kind", "Memory", "Module", "Report", "Unsupported"]
