"""ld and st. Cache hints change nothing that a correct kernel can see, but .nc is a promise to check."""

from ptx import spaces
from ptx.faults import Fault, Kind
from ptx.instructions.table import opcodes
from ptx.memory import WIDEST_ACCESS
from ptx.program import Operation
from ptx.races import Mode
from ptx.values import TYPES, U8, side_by_side, uniform

_SHAPE = "(?:.v(2|4))?.([bsu](?:8|16|32|64)|f32|f64)"
_EVICTION = "(?:.L1::(?:evict_(?:normal|unchanged|first|last)|no_allocate))?"
PREFETCH = "(?:.L2::(?:64|128|256)B)?"


@opcodes(
    "ld(?:.volatile|.weak)?(?:.(param|global|const|local|shared)(?:(?<=shared)::cta)?)?(?:.(?:ca|cg|cs|lu|cv))?"
    f"(.nc)?{_EVICTION}{PREFETCH}{_SHAPE}"
)
def _load(space, is_read_only, lanes, type):
    dtype, lanes = TYPES[type], int(lanes or 1)
    width, mode = lanes * dtype.itemsize, Mode.READ_ONLY if is_read_only else Mode.READ
    if width > WIDEST_ACCESS or (is_read_only and space != "global"):
        return None

    def run(threads, instruction):
        target, address = instruction.operands
        if space == "param" and address.base in threads.launch.arguments:
            data = _argument(threads, address, width)
            columns = [uniform(data[at:], dtype, threads.count) for at in range(0, width, dtype.itemsize)]
        else:
            request = spaces.Request(
                threads, space, mode, threads.addresses(address), width, instruction.line
            )
            columns = spaces.load(request).view(dtype).T
        for name, column in zip([target] if lanes == 1 else target, columns, strict=True):
            threads.write_widened(name, column)

    return Operation(run, "da" if lanes == 1 else "Da")


def _argument(threads, address, width: int) -> bytes:
    """A parameter that is read by name, which is the same for every thread."""
    launch, (name, offset) = threads.launch, address
    is_inside = 0 <= offset <= len(launch.arguments[name]) - width
    if not is_inside or (launch.addresses[name] + offset) % width:
        kind = Kind.MISALIGNED if is_inside else Kind.OUT_OF_BOUNDS
        raise Fault(kind, f"reads {width} bytes at offset {offset} of {name}", threads.ids[0])
    return launch.arguments[name][offset : offset + width]


@opcodes(
    "st(?:.volatile|.weak)?(?:.(global|local|shared)(?:(?<=shared)::cta)?)?(?:.(?:wb|cg|cs|wt))?"
    f"{_EVICTION}{_SHAPE}"
)
def _store(space, lanes, type):
    dtype, lanes = TYPES[type], int(lanes or 1)
    width = lanes * dtype.itemsize
    if width > WIDEST_ACCESS:
        return None

    def run(threads, instruction):
        address, source = instruction.operands
        data = side_by_side([threads.read(name, dtype) for name in ([source] if lanes == 1 else source)])
        request = spaces.Request(
            threads, space, Mode.WRITE, threads.addresses(address), width, instruction.line
        )
        spaces.store(request, data.view(U8))

    return Operation(run, "as" if lanes == 1 else "aS")


@opcodes("prefetch(?:.global)?.(?:L1|L2)")
def _prefetch():
    return Operation(lambda threads, instruction: None, "a")
