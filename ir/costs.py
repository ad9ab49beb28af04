"""The least work that a kernel must do, against which its speed can be judged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from math import prod

from lazyt.ir import ops
from lazyt.ir.lower import Kernel
from lazyt.ir.ops import Kind, Promotion
from lazyt.ir.program import Value


def _iterations(kernel: Kernel, loops: Iterable[int]) -> int:
    return prod(kernel.sizes[loop] for loop in loops)


def bytes_moved(kernel: Kernel) -> int:
    """Each element that it reads or writes counts once. A mask's selection counts as its bound."""
    schema, loops = kernel.schema, kernel.schema.loops()
    moved: Counter[tuple[Value, bool]] = Counter()
    for index, (value, dtype, _, _) in kernel.arguments_by_index().items():
        op = schema.body[index].op
        if op.kind is not Kind.SOURCE:
            nbytes = _iterations(kernel, loops[index]) * dtype.itemsize
            moved[value, op in ops.STORES] += nbytes
            moved[value, False] += nbytes * bool(ops.PUTS.get(op))
    return sum(min(nbytes, value.nbytes) for (value, _), nbytes in moved.items())


def flops(kernel: Kernel) -> int:
    """One for each floating-point operation or function, and two for a multiply-add. Selections are free."""
    total = 0
    for (op, dtype, *_), loops in zip(kernel.schema.body, kernel.schema.loops(), strict=True):
        if dtype.category in ops.FIELDS:
            if op is ops.ATTEND:
                *queries, outputs, keys, features = kernel.sizes
                total += 2 * prod(queries) * keys * (features + outputs)
            elif op.combine or ops.PUTS.get(op):
                total += prod(kernel.sizes) * (2 if op is ops.DOT else 1)
            elif op.promotion in (Promotion.COMMON, Promotion.FLOAT):
                total += _iterations(kernel, loops)
    return total
