"""Reads PTX text. Whatever is not understood is refused here, even in code that would never run.

Operands stay strings, which the registers look up as they run: most instructions run only once, so
preparing them further would cost more than it saves. They are interned, as thousands of modules stay loaded.
"""

import re
from functools import cache, lru_cache
from sys import intern

from ptx.faults import Unsupported
from ptx.instructions import decode
from ptx.program import (
    CARRY,
    SPECIAL_REGISTERS,
    Address,
    Block,
    Instruction,
    Kernel,
    Operand,
    Program,
    Variable,
)
from ptx.values import INTEGER, LITERAL, PRED, TYPES, bits_type, encode_literal

_NAME = r"[%$\w]+"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_MODULE_ITEM = re.compile(
    rf"""\s*(?:
        \.version\s+\d+\.\d+ | \.address_size\s+64 | \.file\s[^\n]* | \.pragma\s[^;]*;
      | \.section\s+\.debug_\w+\s*\{{[^}}]*\}}
      | \.target\s+sm_(?P<target>\d+)a?(?:,\s*debug)?
      | (?:\.(?:visible|weak)\s+)?\.entry\s+(?P<entry>{_NAME})\s*\((?P<parameters>[^)]*)\)
        (?P<limits>[^{{]*)\{{
      | (?P<variable>(?:\.(?:visible|weak|extern)\s+)?\.(?:global|const|shared)\s[^;]*);
      | (?P<unknown>\S[^\n]*)
    )""",
    re.VERBOSE,
)
_STATEMENT = re.compile(
    rf"""\s*(?:
        (?:@(?P<guard>!?{_NAME})\s+)?(?P<opcode>[a-z][\w.]*(?:::[\w.]+)*)(?P<operands>\s[^;]*|);
      | (?P<label>{_NAME}):
      | (?P<brace>[{{}}])
      | \.loc\s[^\n]* | \.pragma\s[^;]*;
      | (?P<declaration>\.(?:reg|shared|local)\s[^;]*);
      | (?P<unknown>\S[^\n]*)
    )""",
    re.VERBOSE,
)
_VARIABLE = re.compile(
    rf"""(?:\.(?P<linkage>visible|weak|extern)\s+)?\.(?P<space>\w+)\s+(?:\.align\s+(?P<alignment>\d+)\s+)?
    \.(?P<type>\w+)\s+(?:\.ptr\s+(?:\.(?:global|shared|const)\s+)?(?:\.align\s+\d+\s+)?)?
    (?P<name>{_NAME})\s*(?:\[(?P<count>\d*)\])?\s*(?:=\s*\{{?(?P<values>[^{{}}]*)\}}?)?""",
    re.VERBOSE,
)
_REGISTERS = re.compile(r"\.reg\s+\.(\w+)\s+(.*)", re.DOTALL)
_LIMIT = re.compile(r"(maxntid|reqntid|minnctapersm|maxnreg)\s+(\d+(?:\s*,\s*\d+){0,2})\s*")
_OPERAND = re.compile(r"\{[^}]*\}|[^,]+")
_ADDRESS = re.compile(rf"\[({_NAME})(?:\+({INTEGER}))?\]")
_SHAPE_LETTERS = {str: "s", tuple: "S", Address: "a"}
_JUMPS = ("bra", "bra.uni", "ret", "ret.uni", "exit")


def parse(text: str, allow_inexact: bool) -> Program:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    target, variables, kernels = None, {}, {}
    position = 0
    while item := _MODULE_ITEM.match(text, position):
        position = item.end()
        if item["unknown"]:
            raise Unsupported(f"unknown directive: {item['unknown']}")
        if item["target"]:
            target = int(item["target"])
        elif item["variable"]:
            variable = _variable(item["variable"])
            variables[variable.name] = variable
        elif item["entry"]:
            if target is None:
                raise Unsupported("a kernel comes before .target")
            parameters = [_variable(each) for each in item["parameters"].split(",") if each.strip()]
            kernel = kernels[item["entry"]] = Kernel(item["entry"], parameters, _limits(item["limits"]))
            position = _BodyParser(kernel, target, allow_inexact).parse(text, position, variables)
    if target is None:
        raise Unsupported("the module has no .target")
    return Program(target, variables, kernels)


def _variable(text: str) -> Variable:
    match = _VARIABLE.fullmatch(text.strip())
    if not match or match["type"] not in TYPES:
        raise Unsupported(f"unknown declaration: {text.strip()[:100]}")
    name, space, dtype = match["name"], match["space"], TYPES[match["type"]]
    alignment = int(match["alignment"] or dtype.itemsize)
    if match["linkage"] == "extern":
        if space != "shared":
            raise Unsupported(f"{name} is defined in another module")
        return Variable(name, space, None, alignment)
    values = match["values"].replace(",", " ").split() if match["values"] else []
    if not all(map(LITERAL.fullmatch, set(values))):
        raise Unsupported(f"the initialiser of {name} has more than numbers")
    size = dtype.itemsize * (len(values) if match["count"] == "" else int(match["count"] or 1))
    contents = b"".join(encode_literal(value, dtype) for value in values)
    return Variable(name, space, size, alignment, contents)


def _limits(text: str) -> dict[str, tuple[int, ...]]:
    limits = {}
    for directive in filter(str.strip, text.split(".")):
        match = _LIMIT.fullmatch(directive)
        if not match:
            raise Unsupported(f"unknown directive: .{directive.strip()}")
        limits[match[1]] = tuple(map(int, match[2].split(",")))
    return limits


@lru_cache(maxsize=1024)
def _numbered(stem: str, count: int) -> list[str]:
    return [intern(f"{stem}{number}") for number in range(count)]


@cache
def _shapes(signature: str) -> list[str]:
    """A signature as the parser sees it, which cannot tell sources from destinations."""
    return signature.replace("d", "s").replace("D", "S").split("|")


class _BodyParser:
    """Cuts one kernel's statements into basic blocks."""

    def __init__(self, kernel: Kernel, target: int, allow_inexact: bool):
        self.kernel, self.target, self.allow_inexact = kernel, target, allow_inexact
        self.block = Block()
        kernel.blocks.append(self.block)
        self.labels: dict[str, Block] = {}
        self.branches: list[tuple[Block, str]] = []
        self.names: set[str] = set()  # in any operand
        self.scopes: list[dict[str, str]] = [{}]  # new names for the registers of inner scopes
        self.line = 0

    def parse(self, text: str, start: int, module_variables: dict[str, Variable]) -> int:
        """Returns where the body ends."""
        self.line = 1 + text.count("\n", 0, start)
        for statement in _STATEMENT.finditer(text, start):
            end = statement.end()
            self.line += text.count("\n", start, end)
            start = end
            guard, opcode, operands, label, brace, declaration, unknown = statement.groups()
            if opcode:
                self._statement(guard, opcode, operands)
            elif label:
                self._label(label)
            elif declaration:
                self._declare(declaration)
            elif unknown:
                raise self._refusal(f"unknown statement: {unknown}")
            elif brace == "{":
                self.scopes.append(dict(self.scopes[-1]))
            elif brace == "}":
                self.scopes.pop()
                if not self.scopes:
                    self._link(module_variables)
                    return end
        raise self._refusal(f"the body of {self.kernel.name} does not end")

    def _refusal(self, reason: str) -> Unsupported:
        return Unsupported(f"line {self.line}: {reason}")

    def _declare(self, text: str) -> None:
        match = _REGISTERS.fullmatch(text)
        if not match:
            self.kernel.variables.append(_variable(text))
            return
        if match[1] not in TYPES:
            raise self._refusal(f"unknown register type .{match[1]}")
        for declared in match[2].replace(",", " ").split():
            stem, _, count = declared.rstrip(">").partition("<")
            names = _numbered(stem, int(count)) if count else [stem]
            if len(self.scopes) > 1:
                self.scopes[-1] |= {name: f"{name}${len(self.kernel.registers)}" for name in names}
                names = [self.scopes[-1][name] for name in names]
            self.kernel.registers |= dict.fromkeys(names, bits_type(match[1]))

    def _label(self, label: str) -> None:
        if label in self.labels:
            raise self._refusal(f"the label {label} is defined twice")
        self.labels[label] = self._start_block() if self.block.instructions else self.block

    def _start_block(self, falls_through: bool = True) -> Block:
        previous, self.block = self.block, Block(line=self.line)
        previous.line = self.line
        previous.following = self.block if falls_through else None
        self.kernel.blocks.append(self.block)
        return self.block

    def _statement(self, guard: str | None, opcode: str, operands: str) -> None:
        if renames := self.scopes[-1]:
            operands = re.sub(_NAME, lambda name: renames.get(name[0], name[0]), operands)
            guard = guard and re.sub(_NAME, lambda name: renames.get(name[0], name[0]), guard)
        if guard:
            self.names.add(guard)
        if opcode in _JUMPS:
            self.block.condition, self.block.jump = guard, opcode
            if opcode.startswith("bra"):
                self.branches.append((self.block, operands.strip()))
            self._start_block(falls_through=guard is not None)
        elif guard:
            # A guard is a branch around its instruction, so that threads part in only one way.
            before = self.block
            before.condition = guard[1:] if guard[0] == "!" else f"!{guard}"
            self._start_block()
            self._instruction(opcode, operands)
            before.taken = self._start_block()
        else:
            self._instruction(opcode, operands)

    def _instruction(self, opcode: str, text: str) -> None:
        operation = decode(opcode)
        if operation is None:
            raise self._refusal(f"unknown instruction {opcode}")
        if operation.since > self.target:
            raise self._refusal(f"{opcode} needs sm_{operation.since}, but the target is sm_{self.target}")
        if operation.inexact and not self.allow_inexact:
            raise self._refusal(f"the ISA does not fix the bits that {opcode} gives")
        if "[" in text or "{" in text or "|" in text:
            operands = tuple(map(self._operand, _OPERAND.findall("".join(text.split()))))
            shape = "".join([_SHAPE_LETTERS[type(each)] for each in operands])
        else:
            operands = tuple(map(intern, text.replace(",", " ").split()))
            self.names.update(operands)
            shape = "s" * len(operands)
        if shape not in _shapes(operation.signature):
            raise self._refusal(f"unknown operands for {opcode}: {text.strip()}")
        if operation.ready and self.block.instructions:
            self._start_block()
        self.block.instructions.append(Instruction(operation, operands, intern(opcode), self.line))

    def _operand(self, text: str) -> Operand:
        if address := text[0] == "[" and _ADDRESS.fullmatch(text):
            self.names.add(address[1])
            return Address(intern(address[1]), int((address[2] or "0").removesuffix("U"), 0))
        names = tuple(map(intern, text.strip("{}").replace("|", ",").split(",")))
        self.names.update(names)
        return names[0] if len(names) == 1 else names

    def _link(self, module_variables: dict[str, Variable]) -> None:
        kernel = self.kernel
        for block, label in self.branches:
            if label not in self.labels:
                raise Unsupported(f"line {block.line}: unknown label {label}")
            if block.condition:
                block.taken = self.labels[label]
            else:
                block.following = self.labels[label]
        names = self.names - kernel.registers.keys() - SPECIAL_REGISTERS - {"_"}
        kernel.variables += [variable for name, variable in module_variables.items() if name in names]
        for name in names - {variable.name for variable in kernel.variables + kernel.parameters}:
            if not (LITERAL.fullmatch(name) or (name[:1] == "!" and name[1:] in kernel.registers)):
                raise Unsupported(f"unknown operand {name} in {kernel.name}")
        kernel.registers[CARRY] = PRED
