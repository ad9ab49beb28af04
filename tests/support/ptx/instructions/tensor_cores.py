"""mma and ldmatrix, whose operands are matrices spread over the registers of a warp.

A register holds a tile of 8 rows. Lane `4 * row + k` has the k-th quarter of that row: two halves, or one
tf32. Larger matrices list their tiles down first and then across. B is stored transposed.
"""

import numpy as np

from ptx import rounding, spaces
from ptx.instructions.table import opcodes
from ptx.instructions.warps import warp_is_here
from ptx.program import Operation
from ptx.races import Mode
from ptx.values import F32, F64, U16, U32, side_by_side


def _matrices(threads, registers: tuple[str, ...], type: str, rows: int) -> np.ndarray:
    """Each warp's matrix of `rows` rows."""
    words = side_by_side([threads.read(name, U32) for name in registers])
    # Tensor cores ignore the low bits of a tf32.
    values = (words & 0xFFFFE000).view(F32) if type == "tf32" else rounding.decode(words.view(U16), type)
    tiles_down = rows // 8
    # The axes: warp, row in tile, quarter, tile across, tile down, element in quarter.
    values = values.reshape(threads.warp_count, 8, 4, len(registers) // tiles_down, tiles_down, -1)
    return values.transpose(0, 4, 1, 3, 2, 5).astype(F64, order="C").reshape(threads.warp_count, rows, -1)


@opcodes("mma.sync.aligned.m16n8k(4|8|16).row.col.f32.(f16|bf16|tf32).\\2.f32")
def _multiply_accumulate(depth, type):
    if depth not in (("4", "8") if type == "tf32" else ("8", "16")):
        return None

    def run(threads, instruction):
        targets, a, b, c = instruction.operands
        products = _matrices(threads, a, type, 16) @ _matrices(threads, b, type, 8).transpose(0, 2, 1)
        # An accumulator has two columns in a lane, and a register for each.
        products = products.reshape(-1, 2, 32, 2).transpose(1, 3, 0, 2).reshape(4, -1)
        # The ISA fixes neither the order nor the rounding of this sum, so no test may rely on its last bit.
        products += [threads.read(name, F32) for name in c]
        threads.registers.update(zip(targets, rounding.canonical(products.astype(F32)), strict=True))

    return Operation(run, "DSSS|DSsS", since=75 if (type, depth) == ("f16", "8") else 80, ready=warp_is_here)


@opcodes("ldmatrix.sync.aligned.m8n8.x(1|2|4)(.trans)?(?:.(shared)(?:::cta)?)?.b16")
def _load_matrices(count, transposes, space):
    count = int(count)

    def run(threads, instruction):
        target, address = instruction.operands
        # Lane `8 * tile + row` gives the address of that row.
        request = spaces.Request(threads, space, Mode.READ, threads.addresses(address), 16, instruction.line)
        if count < 4:
            request = request._replace(chosen=np.flatnonzero(threads.lanes < 8 * count))
        tiles = spaces.load(request).view(U16).reshape(-1, 4, 8, 8)
        for tile, name in enumerate([target] if count == 1 else target):
            halves = tiles[:, tile].transpose(0, 2, 1) if transposes else tiles[:, tile]
            threads.registers[name] = np.ascontiguousarray(halves).view(U32).ravel()

    return Operation(run, "da" if count == 1 else "Da", since=75, ready=warp_is_here)
