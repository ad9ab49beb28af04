"""What must hold of the IR at each stage. Dumps and tests check it; an ordinary realize does not."""

from __future__ import annotations

from math import prod

from lazyt.ir import dtypes, ops
from lazyt.ir.errors import InternalError
from lazyt.ir.layout import Layout
from lazyt.ir.memory import Block, Schedule
from lazyt.ir.ops import Kind, Promotion
from lazyt.ir.program import Program, Role, Value


def _require(condition: bool, subject: object, rule: str) -> None:
    if not condition:
        raise InternalError(f"invalid IR at {subject}: {rule}")


def _is_within(view: Layout, itemsize: int, value: Value) -> bool:
    low, high = view.extent()
    return low >= 0 and (high + 1) * itemsize <= value.nbytes


def verify_program(program: Program) -> None:
    seen: set[Value] = set()
    for value in program:
        _require(len(value.operands) == value.op.arity, value, f"{value.op} takes {value.op.arity} operands")
        _require(value.size > 0, value, "a value has elements")
        for source, view, dtype in value.operands:
            _require(source in seen, value, "an operand comes before its reader")
            _require(_is_within(view, dtype.itemsize, source), value, f"a view of {source} stays inside it")
            _require(view.shape == value.operands[0].layout.shape, value, "operands have one shape")
        if value.operands:
            _verify_operation(value)
        seen.add(value)


def _verify_operation(value: Value) -> None:
    op, shape = value.op, value.operands[0].layout.shape
    if op.kind is Kind.WRITE:
        fits = value.nbytes == value.operands[0].source.nbytes
    elif op.kind in (Kind.SCAN, Kind.COMPACT, Kind.SORT):
        fits = value.size == prod(shape)
    else:
        fits = value.shape == (shape[: len(value.shape)] if op.kind is Kind.REDUCE else shape)
    _require(fits, value, "operands fit the result's shape")

    given = [edge.dtype for edge in value.operands]
    results = {ops.COMPLEX: dtypes.complex_of(given[0])} | dict.fromkeys(
        [ops.REAL, ops.IMAG], dtypes.real_of(given[0])
    )
    results |= {ops.SORT: dtypes.int64, ops.ORDINAL: dtypes.int64 if given[0].itemsize == 8 else dtypes.int32}
    result = dtypes.bool if op.promotion is Promotion.COMPARE else results.get(op)
    _require(result in (None, value.dtype), value, f"{op} gives the right dtype")
    working = given[0] if result or op.kind is Kind.WRITE else value.dtype
    movers = {
        ops.COPY: [working],
        ops.CAST: given,
        ops.DOT: [given[0] if dtypes.widened(given[0]) is working else working] * 2,
        ops.ATTEND: [given[0] if dtypes.widened(given[0]) is working else working] * 3 + [working] * 3,
        ops.WHERE: [dtypes.bool, working, working],
        ops.GATHER: [working, dtypes.int64],
        ops.WRITE: [working, working],
        **dict.fromkeys(ops.MASK_SCANS, (working, dtypes.bool)),
        **dict.fromkeys(ops.PUTS, (working, working, dtypes.int64, dtypes.bool)),
    }
    _require(given == list(movers.get(op, [working] * op.arity)), value, f"{op} gets the right dtypes")
    _require(working.category in op.categories, value, f"{op} is defined for {working.name}")
    _require(working not in dtypes.HALVES or op in movers, value, "nothing computes in half precision")


def verify_schedule(program: Program, schedule: Schedule) -> None:
    """Every load finds the value that it means, inside its bounds, and every wanted value is kept."""
    import networkx  # slow to import

    flow = networkx.DiGraph()
    writers: dict[Value, int] = {}
    holds: dict[Block, Value] = {}
    for step, kernel in enumerate(schedule.kernels):
        flow.add_node(step)
        for index, (value, dtype, offset, strides) in kernel.arguments_by_index().items():
            instruction = kernel.schema.body[index]
            if instruction.op in (ops.SCALAR, ops.IOTA):
                continue
            subject, block = f"kernel {step}, {value}", schedule.blocks[value]
            _require(
                _is_within(Layout(kernel.sizes, strides, offset), dtype.itemsize, value),
                subject,
                "it stays in bounds",
            )
            if instruction.op in ops.STORES:
                writers[value] = step
                holds = {other: held for other, held in holds.items() if not _collide(block, other)}
                holds[block] = value
            elif value.op.kind is Kind.BUFFER:
                _require(block not in holds, subject, "its memory has not been reused")
            else:
                _require(
                    holds.get(block) is value, subject, "it is stored, and its memory has not been reused"
                )
                flow.add_edge(writers[value], step)
    _require(networkx.is_directed_acyclic_graph(flow), "the schedule", "no kernel waits for itself")
    kept = {block.result for block, value in holds.items() if block.result == value.position}
    for value in program:
        _require(value.role is not Role.WANTED or value.position in kept, value, "a wanted value is kept")


def _collide(a: Block, b: Block) -> bool:
    in_arena = a.is_temporary and b.is_temporary
    return a is b or (in_arena and a.offset < b.offset + b.nbytes and b.offset < a.offset + a.nbytes)
