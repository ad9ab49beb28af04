"""Integer atom and red. Float atomics are left out: their result depends on the order of the threads."""

import operator

import numpy as np

from ptx import spaces
from ptx.instructions.table import opcodes
from ptx.memory import WRITTEN
from ptx.program import Operation
from ptx.races import Mode
from ptx.values import TYPES, U8, bits_type

_UPDATES = {
    "add": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
    "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: new if old == expected else old,
}
_ORDERING = "(?:.(?:relaxed|acquire|release|acq_rel|cta|gpu|sys))*"


@opcodes(
    f"(atom|red){_ORDERING}(?:.(global|shared)(?:(?<=shared)::cta)?)?{_ORDERING}"
    f".({'|'.join(_UPDATES)}).([bsu](?:32|64)|(?<=cas.)b16)"
)
def _atomic(name, space, update_name, type):
    update, has_result = _UPDATES[update_name], name == "atom"
    dtype = TYPES[type] if update_name in ("min", "max") else bits_type(type)
    modulus = 1 << 8 * dtype.itemsize

    def run(threads, instruction):
        address, *sources = instruction.operands[has_result:]
        operands = [threads.read(source, dtype) for source in sources]

        def apply(target: spaces.Target) -> np.ndarray:
            target.require_readable()
            target.log()
            places = target.indices.tolist()
            cells = dict(
                zip(places, target.gather(target.region.data).view(dtype).ravel().tolist(), strict=True)
            )
            seen = []
            for place, *values in zip(
                places, *(each[target.chosen].tolist() for each in operands), strict=True
            ):
                seen.append(cells[place])
                cells[place] = update(cells[place], *values)
                if update_name == "add":
                    cells[place] %= modulus
            target.put(np.array([cells[place] for place in places], dtype), WRITTEN)
            return np.array(seen, dtype)[:, None].view(U8)

        addresses = threads.addresses(address)
        request = spaces.Request(threads, space, Mode.ATOMIC, addresses, dtype.itemsize, instruction.line)
        seen = spaces.collect(request, apply)
        if has_result:
            threads.registers[instruction.operands[0]] = seen.view(dtype).ravel()

    if not has_result and update_name in ("exch", "cas"):
        return None
    return Operation(run, "d" * has_result + ("ass" if update_name == "cas" else "as"))
