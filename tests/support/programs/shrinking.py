"""Cuts a failing program down, and reports it as a script.

Each trial compiles kernels. Working on the text takes some dozens of trials, and on Hypothesis's bytes
thousands.
"""

import ast
import contextlib
import copy

from programs.comparison import Refused, disagreement

MAX_TRIALS = 400


def report(program, device, fault):
    # After a kernel's fault on a GPU every program fails, so nothing can be removed.
    if "DeviceError" not in _kind(fault):
        program, fault = _shrunk(program, device, fault)
    notes = [f"# {line}" for line in fault.splitlines()]
    return "\n".join([*notes, script(program, device)])


def script(program, device):
    lines = ["# Run with PYTHONPATH=tests/support", "from programs import check", "", 'check("""', *program]
    return "\n".join([*lines, f'""", "{device}")', ""])


def _kind(fault):
    return fault.partition("\n")[0]


def _shrunk(program, device, fault):
    tried = set()
    while True:
        before = program
        for simplify in (_without_statement, _with_less):
            for position in reversed(range(len(program))):
                for shorter in simplify(program, position):
                    if tuple(shorter) in tried or len(tried) == MAX_TRIALS:
                        continue
                    tried.add(tuple(shorter))
                    with contextlib.suppress(Refused):
                        if (found := disagreement(shorter, device)) and _kind(found) == _kind(fault):
                            program, fault = shorter, found
                            break
        if program is before:
            return program, fault


def _without_statement(program, position):
    yield program[:position] + program[position + 1 :]


def _with_less(program, position):
    """With one expression replaced by one of its operands, or one line of a function left out."""
    tree = ast.parse(program[position])
    for node in ast.walk(tree):
        for replacement in _simpler(node):
            changed = copy.deepcopy(tree, {id(node): replacement})
            yield [*program[:position], ast.unparse(changed), *program[position + 1 :]]


def _simpler(node):
    match node:
        case ast.FunctionDef(body=body):
            return [
                ast.FunctionDef(**vars(node) | {"body": body[:n] + body[n + 1 :]})
                for n in range(len(body) - 1)
            ]
        case ast.Call(func=ast.Name(id="near"), args=[_, _, *operands]):
            return operands[:1]
        case ast.Call(func=ast.Attribute(value=ast.Name(id="lib" | "F")), args=[first, *_]):
            return [first]
        case ast.Call(func=ast.Attribute(value=inner)) | ast.Subscript(value=inner):
            return [inner]
        case ast.BinOp(left=left, right=right):
            return [left, right]
    return []
