"""What all GPU kernels share: their parameters and index arithmetic."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from math import prod
from typing import NamedTuple

from lazyt.backends import scalar
from lazyt.backends.body import Arguments
from lazyt.backends.cuda import intrinsics
from lazyt.backends.cuda.packs import Element, Pack
from lazyt.backends.cuda.tiling import MAX_EARLY_LOADS, Design, Tiling, Work
from lazyt.backends.emit import F32, F64, I32, I64, POINTER, U64, Module, Type, Value
from lazyt.ir import dtypes, ops
from lazyt.ir.schema import Schema, Stride

ARGUMENT = "argument"  # starts the name of an instruction's buffer, scalar or iota


class Signature(NamedTuple):
    """All that a kernel's code depends on, apart from the target."""

    schema: Schema
    design: Design
    is_wide: bool

    @property
    def name(self) -> str:
        return f"lazyt_{type(self.design).__name__}"

    def parameters(self) -> dict[str, Type]:
        index = I64 if self.is_wide else I32
        types = {"workspace": POINTER, "phase": I32, **dict.fromkeys(self.design.parameters, index)}
        for loop in range(self.schema.rank):
            types |= {f"size{loop}": index, f"reciprocal{loop}": U64}
        for number, (op, dtype, _, strides, _, _) in enumerate(self.schema.body):
            if op is ops.SCALAR:
                types[f"{ARGUMENT}{number}"] = {dtypes.float32: F32, dtypes.float64: F64}.get(dtype, I64)
            elif strides is not None:
                types[f"{ARGUMENT}{number}"] = I64 if op is ops.IOTA else POINTER
                types |= {
                    f"stride{number}_{d}": index for d, kind in enumerate(strides) if kind is Stride.OTHER
                }
        return types


def fixed_parameters(work: Work, tiling: Tiling) -> dict[str, int]:
    """The parameters that sizes decide, by their names in `Signature`. Of a pointer this is its offset."""
    values = dict(zip(tiling.design.parameters, tiling.parameters, strict=True))
    for loop, size in enumerate(work.sizes):
        values |= {f"size{loop}": size, f"reciprocal{loop}": (1 << 63) // size + 1}
    for number, (offset, strides) in enumerate(zip(work.offsets, work.strides, strict=True)):
        values[f"{ARGUMENT}{number}"] = offset
        values |= {f"stride{number}_{loop}": stride for loop, stride in enumerate(strides)}
    return values


class Share(NamedTuple):
    """A block's work: its part of the outer loops, and its chunk of the folded ones."""

    block: Value
    blocks: Value
    chunk: Value
    chunks: Value
    start: Value
    stop: Value


class Frame:
    """A kernel being emitted, with its inputs unpacked. Counters and sizes have the type `index`."""

    def __init__(self, module: Module, signature: Signature) -> None:
        schema, design, self._is_wide = signature
        self.schema, self.index = schema, I64 if self._is_wide else I32
        types = signature.parameters()
        self.emit = emit = module.function(signature.name, **types)
        self._given = given = dict(zip(types, emit.parameters, strict=True))
        is_fresh = all(each.is_fresh for each in schema.body if each.op in ops.STORES)
        reads = [
            number for number, each in enumerate(schema.body) if each.op in (ops.LOAD, *ops.READS_MEMORY)
        ]
        read_only = {f"{ARGUMENT}{number}" for number in reads if is_fresh}
        emit.make_gpu_kernel(design.max_threads, read_only)

        self.workspace, self.phase = given["workspace"], given["phase"]
        self.parameters = [given[name] for name in design.parameters]
        self.sizes = [given[f"size{loop}"] for loop in range(schema.rank)]
        self.thread, self.threads, self.block, self.blocks = (
            intrinsics.register(emit, name).to(self.index) for name in ("tid", "ntid", "ctaid", "nctaid")
        )
        arguments = Arguments()
        for number, (op, dtype, _, strides, _, _) in enumerate(schema.body):
            if op is ops.SCALAR:
                arguments.origins[number] = given[f"{ARGUMENT}{number}"].to(scalar.register_type(dtype))
            elif strides is not None:
                arguments.origins[number] = given[f"{ARGUMENT}{number}"]
                others = [loop for loop, kind in enumerate(strides) if kind is Stride.OTHER]
                arguments.strides[number] = {loop: given[f"stride{number}_{loop}"] for loop in others}
        is_crowded = len(schema.find(ops.LOAD)) > MAX_EARLY_LOADS
        self.origin = Element(emit, schema, arguments, schema.loops(), is_crowded=is_crowded)

    def constant(self, number: int) -> Value:
        return self.emit.constant(self.index, number)

    def volume(self, loops: Iterable[int]) -> Value:
        return self.emit.coerce(prod(self.sizes[loop] for loop in loops), self.index)

    def divide(self, count: Value, by: Value | int) -> tuple[Value, Value]:
        """The quotient and remainder of numbers that are not negative."""
        unsigned = Type("uint", self.index.bits)
        quotient = (count.to(unsigned) // (by.to(unsigned) if isinstance(by, Value) else by)).to(self.index)
        return quotient, count - quotient * by

    def unravel(self, position: Value, loops: Sequence[int]) -> dict[int, Value]:
        """The counters of `loops` in their iteration number `position`."""
        counters = {}
        for loop in reversed(loops[1:]):
            quotient = self._quotient(position, loop)
            position, counters[loop] = quotient, position - quotient * self.sizes[loop]
        return dict(sorted({**counters, **dict.fromkeys(loops[:1], position)}.items()))

    def _quotient(self, position: Value, loop: int) -> Value:
        if self._is_wide:
            return self.divide(position, self.sizes[loop])[0]
        # A GPU has no divider. With 63 bits in the reciprocal, this product is exact for 31-bit numbers.
        count, reciprocal = position.to(Type("uint", 32)).to(U64), self._given[f"reciprocal{loop}"]
        return ((count * (reciprocal >> 32) + (count * (reciprocal & 0xFFFFFFFF) >> 32)) >> 31).to(I32)

    def pack(
        self, base: Element, loops: Sequence[int], position: Value, count: int, mask: Value | None
    ) -> Pack:
        """`count` iterations of `loops`, from number `position` on."""
        first = base.at(self.unravel(position, loops)).only_if(mask)
        return Pack.starting(first, loops[-1] if loops else None, count)

    def share(self, is_cut: bool) -> Share:
        """For a design whose last parameters are `CHUNKING`."""
        blocks, length, chunks = self.parameters[-3:]
        zero, total = self.constant(0), self.volume(self.schema.folded)
        if not is_cut:
            return Share(self.block, blocks, zero, chunks, zero, total)
        chunk, block = self.divide(self.block, blocks)
        return Share(block, blocks, chunk, chunks, chunk * length, self.emit.min((chunk + 1) * length, total))

    def in_phase(self, number: int, is_cut: bool) -> AbstractContextManager[None]:
        """Code for one launch of a kernel that is cut into several, or for the only one."""
        return self.emit.when(self.phase.eq(number)) if is_cut else nullcontext()
