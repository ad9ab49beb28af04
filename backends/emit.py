"""A small typed builder of LLVM IR text. No other module knows LLVM's syntax.

A `Value` is a scalar or a vector of some number of lanes. Its operators take Python numbers, and a
scalar beside a vector is broadcast, so one routine serves a vector loop, its scalar tail and a GPU thread.
Nothing is ever marked fast-math.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lazyt.ir.errors import InternalError


class Type(NamedTuple):
    """An LLVM type, plus the signedness that LLVM keeps on instructions. A complex number is just bits."""

    kind: Literal["bool", "int", "uint", "float", "bfloat", "complex", "pointer", "global", "shared"]
    bits: int
    lanes: int = 1

    def times(self, lanes: int) -> Type:
        return self if lanes == self.lanes else Type(self.kind, self.bits, lanes)

    @property
    def size(self) -> int:
        """Bytes in one lane."""
        return self.bits // 8

    @property
    def alignment(self) -> int:
        """What NumPy promises of an array's elements."""
        return self.size // 2 if self.kind == "complex" else self.size

    @property
    def suffix(self) -> str:
        """The type as overloaded intrinsics spell it."""
        element = {"float": f"f{self.bits}", "pointer": "p0"}.get(self.kind, f"i{self.bits}")
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def __str__(self) -> str:
        return _spell_type(self)


@cache
def _spell_type(type: Type) -> str:
    if type.kind == "float":
        element = {16: "half", 32: "float", 64: "double"}[type.bits]
    else:
        names = {
            "bfloat": "bfloat",
            "pointer": "ptr",
            "global": "ptr addrspace(1)",
            "shared": "ptr addrspace(3)",
        }
        element = names.get(type.kind, f"i{type.bits}")
    return element if type.lanes == 1 else f"<{type.lanes} x {element}>"


BOOL = Type("bool", 1)
I8, I16, I32, I64 = (Type("int", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Type("uint", bits) for bits in (8, 16, 32, 64))
F16, F32, F64 = (Type("float", bits) for bits in (16, 32, 64))
BF16 = Type("bfloat", 16)  # only to round to
POINTER = Type("pointer", 64)
GLOBAL, SHARED = Type("global", 64), Type("shared", 64)  # for the GPU intrinsics that name a kind of memory

Operand: TypeAlias = "Value | int | float"


class Features(NamedTuple):
    """What a target does in hardware. Routines that lack a feature must not ask LLVM for it."""

    fma: bool
    float16_casts: bool  # between float16 and float32
    bfloat16_casts: bool = False  # from float32, with subnormal numbers kept
    rounding: bool = True  # to whole numbers


class Value:
    """The result of an instruction, or a constant."""

    __slots__ = ("emit", "text", "type")

    def __init__(self, emit: Function, type: Type, text: str) -> None:
        self.emit, self.type, self.text = emit, type, text

    def __str__(self) -> str:
        return f"{_spell_type(self.type)} {self.text}"

    def __bool__(self) -> bool:
        raise InternalError("a generated value has no truth at compile time")

    def __add__(self, other: Operand) -> Value:
        return self.emit.binary("fadd", "add", "add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.emit.binary("fsub", "sub", "sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.emit.binary("fsub", "sub", "sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.emit.binary("fmul", "mul", "mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self.emit.binary("fdiv", None, None, self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.emit.binary("fdiv", None, None, other, self)

    def __floordiv__(self, other: Operand) -> Value:
        """Integer division that rounds towards zero, and traps on a zero divisor."""
        return self.emit.binary(None, "sdiv", "udiv", self, other)

    def __mod__(self, other: Operand) -> Value:
        return self.emit.binary(None, "srem", "urem", self, other)

    def __and__(self, other: Operand) -> Value:
        return self.emit.binary(None, "and", "and", self, other)

    def __or__(self, other: Operand) -> Value:
        return self.emit.binary(None, "or", "or", self, other)

    def __xor__(self, other: Operand) -> Value:
        return self.emit.binary(None, "xor", "xor", self, other)

    def __lshift__(self, other: Operand) -> Value:
        return self.emit.binary(None, "shl", "shl", self, other)

    def __rshift__(self, other: Operand) -> Value:
        return self.emit.binary(None, "ashr", "lshr", self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Value:
        return self.emit.instruction(self.type, f"fneg {self}") if self.type.kind == "float" else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        if self.type.kind == "float":
            return self.emit.intrinsic("fabs", self)
        return self.emit.select(self < 0, -self, self)

    # Comparisons with NaN are false, except `ne`.
    def __lt__(self, other: Operand) -> Value:
        return self.emit.compare("olt", "slt", "ult", self, other)

    def __le__(self, other: Operand) -> Value:
        return self.emit.compare("ole", "sle", "ule", self, other)

    def __gt__(self, other: Operand) -> Value:
        return self.emit.compare("ogt", "sgt", "ugt", self, other)

    def __ge__(self, other: Operand) -> Value:
        return self.emit.compare("oge", "sge", "uge", self, other)

    def eq(self, other: Operand) -> Value:
        return self.emit.compare("oeq", "eq", "eq", self, other)

    def ne(self, other: Operand) -> Value:
        return self.emit.compare("une", "ne", "ne", self, other)

    def is_nan(self) -> Value:
        return self.ne(self)

    def to(self, element: Type) -> Value:
        """Convert each lane's value. A float outside an integer type's range gives an arbitrary value."""
        source, target = self.type, element.times(self.type.lanes)
        if source.kind == "float" and target.kind in ("float", "bfloat"):
            opcode = "fpext" if target.bits > source.bits else "fptrunc"
        elif source.kind == "float":
            opcode = "fptosi" if target.kind == "int" else "fptoui"
            # Freezing keeps LLVM from spreading the poison of an out-of-range lane.
            return self.emit.instruction(target, f"freeze {self._cast(opcode, target)}")
        elif target.kind == "float":
            opcode = "sitofp" if source.kind == "int" else "uitofp"
        elif target in (GLOBAL, SHARED):
            opcode = "addrspacecast"
        elif "pointer" in (source.kind, target.kind):
            opcode = "ptrtoint" if source.kind == "pointer" else "inttoptr"
        else:
            opcode = "trunc" if target.bits < source.bits else "sext" if source.kind == "int" else "zext"
        return self._cast(opcode, target)

    def bitcast(self, element: Type) -> Value:
        """The same bits as lanes of `element`, however many of them that makes."""
        return self._cast("bitcast", element.times(self.type.bits * self.type.lanes // element.bits))

    def _cast(self, opcode: str, target: Type) -> Value:
        if str(target) == str(self.type):
            return Value(self.emit, target, self.text)
        return self.emit.instruction(target, f"{opcode} {self} to {target}")

    def splat(self, lanes: int) -> Value:
        """This scalar in every lane. A value that has the lanes already is returned as it is."""
        if self.type.lanes == lanes:
            return self
        if self.type.lanes != 1:
            raise InternalError(f"cannot broadcast {self.type} to {lanes} lanes")
        vector = self.type.times(lanes)
        first = self.emit.instruction(vector, f"insertelement {vector} poison, {self}, i32 0")
        return first.shuffle([0] * lanes)

    def lane(self, index: int | Value) -> Value:
        if self.type.lanes == 1:
            return self
        position = index if isinstance(index, Value) else f"i32 {index}"
        return self.emit.instruction(self.type.times(1), f"extractelement {self}, {position}")

    def with_lane(self, index: int | Value, scalar: Value) -> Value:
        if self.type.lanes == 1:
            return scalar
        position = index if isinstance(index, Value) else f"i32 {index}"
        return self.emit.instruction(self.type, f"insertelement {self}, {scalar}, {position}")

    def shuffle(self, lanes: Sequence[int], other: Value | None = None) -> Value:
        """The chosen lanes of this vector followed by `other`."""
        if len(lanes) == 1 and other is None:
            return self.lane(lanes[0])
        second = f"{self.type} poison" if other is None else other
        order = ", ".join(f"i32 {lane}" for lane in lanes)
        text = f"shufflevector {self}, {second}, <{len(lanes)} x i32> <{order}>"
        return self.emit.instruction(self.type.times(len(lanes)), text)

    def fold(self, combine: Callable[[Value, Value], Value]) -> Value:
        """All lanes combined, half with half."""
        value = self
        while (half := value.type.lanes // 2) > 0:
            value = combine(value.shuffle(range(half)), value.shuffle(range(half, 2 * half)))
        return value

    def any(self) -> Value:
        """Whether any lane of this mask is set."""
        return self if self.type.lanes == 1 else self.bitcast(Type("uint", self.type.lanes)).ne(0)

    def at(self, element: Type, index: Operand) -> Value:
        """The address `index` elements past this pointer."""
        if not isinstance(index, Value):
            if index == 0:
                return self
            index = self.emit.constant(I64, index)
        return self.emit.instruction(POINTER, f"getelementptr {element.times(1)}, {self}, {index}")

    def load(self, type: Type, mask: Value | None = None) -> Value:
        """Read consecutive lanes at this pointer. Those outside `mask` are not touched, and give zero."""
        if mask is None:
            return self.emit.instruction(type, f"load {type}, {self}, align {type.alignment}")
        return self.emit.call(
            f"llvm.masked.load.{type.suffix}.p0", type, [self, mask, self.emit.constant(type, 0)]
        )

    def store(self, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            self.emit.statement(f"store {value}, {self}, align {value.type.alignment}")
        else:
            self.emit.call_void(f"llvm.masked.store.{value.type.suffix}.p0", [value, self, mask])

    def load_whole(self, type: Type) -> Value:
        """As `load`, from an address that is a multiple of all the lanes' size. That takes one access."""
        return self.emit.instruction(type, f"load {type}, {self}, align {type.size * type.lanes}")

    def store_whole(self, value: Value) -> None:
        self.emit.statement(f"store {value}, {self}, align {value.type.size * value.type.lanes}")

    def store_past_cache(self, value: Value) -> None:
        """As `store_whole`, without fetching the line. It is not ordered with other stores."""
        self.emit.statement(
            f"store {value}, {self}, align {value.type.size * value.type.lanes}, !nontemporal !{{i32 1}}"
        )

    def prefetch(self) -> None:
        """Start to bring this address into the cache. It need not be a valid one."""
        read, locality, data = (self.emit.constant(I32, number) for number in (0, 3, 1))
        self.emit.call_void("llvm.prefetch.p0", [self, read, locality, data])

    def atomic_load(self) -> Value:
        return self.emit.instruction(I64, f"load atomic i64, {self} seq_cst, align 8")

    def atomic(self, operation: Literal["add", "xchg"], operand: Operand) -> Value:
        """Update the int64 at this pointer, and return what it held."""
        value = self.emit.coerce(operand, I64)
        return self.emit.instruction(I64, f"atomicrmw {operation} {self}, {value} seq_cst")


class Variable:
    """A mutable local. LLVM turns it into registers and phi nodes."""

    def __init__(self, initial: Value) -> None:
        self._emit, self.type = initial.emit, initial.type
        self._slot = self._emit.allocate(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return self._emit.instruction(self.type, f"load {self.type}, {self._slot}")

    def set(self, value: Operand) -> None:
        self._emit.statement(f"store {self._emit.coerce(value, self.type)}, {self._slot}")


class Module:
    """Functions and constant tables that compile together."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.functions: list[Function] = []
        self.globals: dict[str, str] = {}

    def function(self, name: str, **parameters: Type) -> Function:
        """Start a function that returns nothing."""
        self.functions.append(Function(self, name, parameters))
        return self.functions[-1]

    def __str__(self) -> str:
        return "\n".join([*map(str, self.functions), *self.globals.values(), ""])


class Function:
    """Appends instructions to one function; by convention it is called `emit`.

    `instruction`, `statement`, `binary` and `compare` take LLVM's syntax, and so are for this module alone.
    """

    def __init__(self, module: Module, name: str, parameters: dict[str, Type]) -> None:
        self.module, self.name, self.features = module, name, module.features
        self.parameters = [Value(self, type, f"%{label}") for label, type in parameters.items()]
        self._convention, self._attributes = "", "nounwind"
        self._read_only: Collection[str] = ()
        self._locals: list[str] = []
        self._lines: list[str] = []
        self._names = 0

    def __str__(self) -> str:
        parameters = ", ".join(
            f"{each.type}{' noalias readonly' * (each.text[1:] in self._read_only)} {each.text}"
            for each in self.parameters
        )
        head = f"define {self._convention}void @{self.name}({parameters}) {self._attributes} {{"
        return "\n".join([head, "entry:", *self._locals, *self._lines, "  ret void", "}"])

    def make_gpu_kernel(self, max_threads: int, read_only: Collection[str]) -> None:
        """Nothing may write where the `read_only` parameters point."""
        self._convention, self._read_only = "ptx_kernel ", read_only
        # Without the second limit, ptxas may spill registers to fit more blocks on a multiprocessor.
        self._attributes += f' "nvvm.maxntid"="{max_threads}" "nvvm.minctasm"="1"'

    # Instructions

    def _name(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def statement(self, text: str) -> None:
        self._lines.append(f"  {text}")

    def instruction(self, type: Type, text: str) -> Value:
        name = self._name("%v")
        self._lines.append(f"  {name} = {text}")
        return Value(self, type, name)

    def allocate(self, type: Type) -> Value:
        name = self._name("%local")
        self._locals.append(f"  {name} = alloca {type}")
        return Value(self, POINTER, name)

    def constant(self, type: Type, number: float) -> Value:
        text = _spell(type, number)
        return Value(self, type, text if type.lanes == 1 else f"splat ({type.times(1)} {text})")

    def vector(self, element: Type, numbers: Sequence[float]) -> Value:
        """A constant with one lane per number."""
        if len(numbers) == 1:
            return self.constant(element, numbers[0])
        return Value(self, element.times(len(numbers)), f"<{_spell_all(element, numbers)}>")

    def table(self, name: str, element: Type, numbers: Sequence[float]) -> Value:
        """A pointer to a constant array, which the module holds once per name."""
        if name not in self.module.globals:
            array = f"[{len(numbers)} x {element}] [{_spell_all(element, numbers)}]"
            self.module.globals[name] = f"@{name} = private unnamed_addr constant {array}, align 64"
        return Value(self, POINTER, f"@{name}")

    def shared_memory(self, name: str, nbytes: int = 0) -> Value:
        """A pointer to memory that a block of GPU threads shares. With no size, the launch gives one."""
        array = f"addrspace(3) global [{nbytes} x i8]"
        definition = f"internal {array} undef" if nbytes else f"external {array}"
        self.module.globals[name] = f"@{name} = {definition}, align 128"
        return Value(self, POINTER, f"addrspacecast ({SHARED} @{name} to ptr)")

    def coerce(self, operand: Operand, type: Type) -> Value:
        if not isinstance(operand, Value):
            return self.constant(type, operand)
        if operand.type == type:
            return operand
        if operand.type[:2] != type[:2]:
            raise InternalError(f"expected {type!r} but got {operand.type!r}")
        return operand.splat(type.lanes)

    def unify(self, *operands: Operand, lanes: int = 1) -> list[Value]:
        """The operands as values of one type. At least one of them must be a `Value`."""
        types = [operand.type for operand in operands if isinstance(operand, Value)]
        common = types[0].times(max(lanes, *(type.lanes for type in types)))
        return [self.coerce(operand, common) for operand in operands]

    def binary(
        self, real: str | None, signed: str | None, unsigned: str | None, a: Operand, b: Operand
    ) -> Value:
        a, b = self.unify(a, b)
        opcode = {"float": real, "int": signed}.get(a.type.kind, unsigned)
        if opcode is None:
            raise InternalError(f"no instruction like {real or signed} for {a.type}")
        return self.instruction(a.type, f"{opcode} {a}, {b.text}")

    def compare(self, real: str, signed: str, unsigned: str, a: Operand, b: Operand) -> Value:
        a, b = self.unify(a, b)
        opcode = {"float": f"fcmp {real}", "int": f"icmp {signed}"}.get(a.type.kind, f"icmp {unsigned}")
        return self.instruction(BOOL.times(a.type.lanes), f"{opcode} {a}, {b.text}")

    def select(self, condition: Value, chosen: Operand, other: Operand) -> Value:
        chosen, other = self.unify(chosen, other, lanes=condition.type.lanes)
        return self.instruction(
            chosen.type, f"select {condition.splat(chosen.type.lanes)}, {chosen}, {other}"
        )

    def min(self, a: Operand, b: Operand) -> Value:
        """The smaller operand, or `b` if either is NaN."""
        a, b = self.unify(a, b)
        return self.select(a < b, a, b)

    def max(self, a: Operand, b: Operand) -> Value:
        """The greater operand, or `b` if either is NaN."""
        a, b = self.unify(a, b)
        return self.select(a > b, a, b)

    def fma(self, a: Operand, b: Operand, c: Operand) -> Value:
        """`a * b + c`, rounded once if the target can and twice if not."""
        a, b, c = self.unify(a, b, c)
        return self.intrinsic("fma", a, b, c) if self.features.fma and a.type.kind == "float" else a * b + c

    def intrinsic(
        self,
        name: Literal["fabs", "sqrt", "fma", "floor", "ceil", "trunc", "roundeven", "ctpop"],
        *operands: Operand,
    ) -> Value:
        """An intrinsic that every target with its `Features` has. Others call libm or kill the process."""
        values = self.unify(*operands)
        return self.call(f"llvm.{name}.{values[0].type.suffix}", values[0].type, values)

    def _callee(self, callee: str | Value, result: str, arguments: Sequence[Value]) -> str:
        if isinstance(callee, str) and callee.startswith("llvm."):
            types = ", ".join(str(argument.type) for argument in arguments)
            self.module.globals[callee] = f"declare {result} @{callee}({types})"
        name = f"@{callee}" if isinstance(callee, str) else callee.text
        return f"call {result} {name}({', '.join(map(str, arguments))})"

    def call(self, callee: str | Value, result: Type, arguments: Sequence[Value]) -> Value:
        """Call an intrinsic or a function pointer."""
        return self.instruction(result, self._callee(callee, str(result), arguments))

    def call_for_several(
        self, callee: str, element: Type, count: int, arguments: Sequence[Value]
    ) -> list[Value]:
        """Call an intrinsic that has `count` results."""
        record, name = f"{{{', '.join([str(element)] * count)}}}", self._name("%v")
        self.statement(f"{name} = {self._callee(callee, record, arguments)}")
        return [self.instruction(element, f"extractvalue {record} {name}, {n}") for n in range(count)]

    def call_void(self, callee: str | Value, arguments: Sequence[Value]) -> None:
        """Call an intrinsic, a function pointer or a function of this module."""
        self.statement(self._callee(callee, "void", arguments))

    # Control flow. A value made inside a block is not valid after it: carry it out in a `Variable`.

    def _label(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def _jump(self, label: str, then_start: str) -> None:
        self.statement(f"br label %{label}")
        self._label(then_start)

    def _continue_if(self, condition: Value, otherwise: str, rarely: bool = False) -> None:
        passed = self._name("then")
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rarely else ""
        self.statement(f"br {condition}, label %{passed}, label %{otherwise}{weights}")
        self._label(passed)

    @contextmanager
    def when(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        """Code that runs if `condition` holds. If it `rarely` does, it yields its registers to the rest."""
        after = self._name("endif")
        self._continue_if(condition, after, rarely)
        yield
        self._jump(after, after)

    @contextmanager
    def forever(self) -> Iterator[Exit]:
        """A loop that runs until its `Exit` is taken."""
        head, after = self._name("loop"), self._name("endloop")
        self._jump(head, head)
        yield Exit(self, after)
        self._jump(head, after)

    @contextmanager
    def block(self) -> Iterator[Exit]:
        """Code that its `Exit` can leave early."""
        after = self._name("endblock")
        yield Exit(self, after)
        self._jump(after, after)

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """Count as `range` does, for a positive step. With constant bounds the counter is an int64."""
        type = next((each.type for each in (start, stop, step) if isinstance(each, Value)), I64)
        first = self.coerce(start, type)
        counter, head, after = Variable(first), self._name("loop"), self._name("endloop")
        self.statement(f"br {first < stop}, label %{head}, label %{after}")
        self._label(head)
        # The generators hoist addresses themselves. Freezing hides the counter from LLVM's strength
        # reduction, which would take a third of the compile time to do it again.
        index = self.instruction(type, f"freeze {counter.get()}")
        yield index
        following = index + step
        counter.set(following)
        self.statement(f"br {following < stop}, label %{head}, label %{after}")  # one branch an iteration
        self._label(after)


class Exit(NamedTuple):
    """The way out of a loop or a block."""

    emit: Function
    label: str

    def unless(self, condition: Value) -> None:
        self.emit._continue_if(condition, self.label)

    def take(self) -> None:
        self.emit._jump(self.label, self.emit._name("unreached"))


def _spell(element: Type, number: float) -> str:
    if element.kind != "float":
        half = 1 << element.bits - 1
        return str((int(number) + half) % (2 * half) - half)
    if element.bits == 32:
        with np.errstate(over="ignore"):
            number = float(np.float32(number))
    return f"0x{struct.pack('>d', number).hex().upper()}"


def _spell_all(element: Type, numbers: Sequence[float]) -> str:
    return ", ".join(f"{element} {_spell(element, number)}" for number in numbers)
