"""Every elementwise primitive and dtype, and hard inputs for them. Halves are their bits, as int16."""

from functools import cache
from itertools import product

import numpy as np
import torch

from elementwise import numpy_type
from lazyt.ir import dtypes, ops
from samples_gpu import TAKES_EVERY_SAMPLE

# These routines are long and share much of their code, so each takes one dtype unless LAZYT_TEST_SAMPLES=all.
_SINGLE = (ops.ERFINV, ops.LGAMMA, ops.IGAMMA, ops.ZETA, ops.I0E, ops.K1E, ops.J0, ops.Y1)
_DOUBLE = (ops.NDTRI, ops.DIGAMMA, ops.IGAMMAC, ops.ERFCX, ops.I1E, ops.K0E, ops.J1, ops.Y0)
SPECIAL_FUNCTIONS = dict.fromkeys(_SINGLE, dtypes.float32) | dict.fromkeys(_DOUBLE, dtypes.float64)

CASES = [
    (op, dtype)
    for op, dtype in product(ops.ALL, dtypes.REAL)
    if op.kind is ops.Kind.MAP
    and op not in (ops.CAST, ops.COMPLEX, ops.ORDINAL)
    and dtype.category in op.categories
    if dtype not in dtypes.HALVES or op in (ops.COPY, ops.WHERE)
    if TAKES_EVERY_SAMPLE or SPECIAL_FUNCTIONS.get(op, dtype) is dtype
]


def name_of(parameter):
    return getattr(parameter, "name", None)


def to_torch(array, dtype):
    return torch.from_numpy(array).view(getattr(torch, dtype.name))


def from_torch(tensor, dtype):
    return (tensor.view(torch.int16) if dtype in dtypes.HALVES else tensor).numpy()


def comparable(array, dtype):
    """Halves as float32, so that NaN is recognised."""
    return to_torch(array, dtype).float().numpy() if dtype in dtypes.HALVES else array


@cache
def edge_values(dtype):
    if dtype is dtypes.bool:
        return np.array([False, True])
    if dtype.is_floating_point:
        info = torch.finfo(getattr(torch, dtype.name))
        values = [
            0,
            0.5,
            1,
            1.5,
            2.5,
            255.9,
            300,
            65520,
            2**31,
            2**63,
            info.tiny / 4,
            info.max,
            np.inf,
            np.nan,
        ]
        signed = torch.tensor([sign * value for value in values for sign in (1.0, -1.0)], dtype=torch.float64)
        return from_torch(signed.to(getattr(torch, dtype.name)), dtype)
    low, high = dtypes.integer_range(dtype)
    width = 8 * dtype.itemsize
    values = [0, 1, 2, 3, 7, -1, -2, -3, width - 1, width, width + 1, low, low + 1, high - 1, high]
    return np.array(values).astype(dtype.name)


def random_values(dtype, rng, count=2000):
    """Arbitrary bits, then numbers of every size that an integer can have."""
    if dtype is dtypes.bool:
        return rng.random(2 * count) < 0.5
    sizes = torch.from_numpy(rng.uniform(-1, 1, count) * 2 ** rng.uniform(0, 63, count))
    sizes = (sizes if dtype.is_floating_point else sizes.long()).to(getattr(torch, dtype.name))
    bits = np.frombuffer(rng.bytes(count * dtype.itemsize), numpy_type(dtype))
    return np.concatenate([bits, from_torch(sizes, dtype)])


def operands_for(operand_dtypes):
    rng = np.random.default_rng(0)
    edges = np.meshgrid(*map(edge_values, operand_dtypes))
    return [
        np.concatenate([edge.ravel(), random_values(dtype, rng)])
        for edge, dtype in zip(edges, operand_dtypes, strict=True)
    ]


@cache
def values_to_cast(dtype):
    if dtype.itemsize == 2:
        return np.arange(1 << 16).astype(np.int16)
    values = operands_for([dtype])
    if dtype.itemsize > 2:
        # Ties between neighbouring halves, and the numbers next to them, where double rounding shows.
        for half in dtypes.HALVES:
            grid = comparable(np.arange(1 << 16).astype(np.int16), half).astype(np.float64)
            ties = ((grid[:-1] + grid[1:]) / 2)[::7].astype(dtype.name)
            values += [(ties.view(f"i{dtype.itemsize}") + step).view(dtype.name) for step in (-1, 0, 1)]
    return np.concatenate(values)
