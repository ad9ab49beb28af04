"""The elementwise emitter against PyTorch, and its object code for every target."""

import re
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch

from elementwise import TARGETS, Map, assert_same_bits, cast_of, map_of, numpy_type, run, source_of
from lazyt.backends import scalar
from lazyt.backends.cpu.target import NAMED
from lazyt.backends.cpu.toolchain import compile_assembly
from lazyt.backends.math.routines import ROUTINES
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import Category
from lazyt.ir.errors import InternalError

CASES = [
    (op, dtype)
    for op, dtype in product(ops.ALL, dtypes.REAL)
    if op.kind is ops.Kind.MAP and op not in (ops.CAST, ops.COMPLEX) and dtype.category in op.categories
    if dtype not in dtypes.HALVES or op in (ops.COPY, ops.WHERE)
]
INTEGERS = [dtype for dtype in dtypes.REAL if dtype.category is Category.INTEGER]
TORCH_FUNCTIONS = {
    ops.COPY: torch.clone,
    ops.QUOTIENT: lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    ops.NOT: torch.bitwise_not,
    ops.AND: torch.bitwise_and,
    ops.OR: torch.bitwise_or,
    ops.XOR: torch.bitwise_xor,
    ops.SHIFT_LEFT: torch.bitwise_left_shift,
    ops.SHIFT_RIGHT: torch.bitwise_right_shift,
    ops.SQRT: lambda a: torch.from_numpy(np.sqrt(a.numpy())),  # PyTorch's is not always correctly rounded
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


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


@pytest.mark.parametrize(("op", "dtype"), CASES, ids=name_of)
def test_every_map_has_an_emitter_that_matches_pytorch(op, dtype):
    map = map_of(op, dtype)
    operands = operands_for(map.operands)
    actual = run(map, *operands, lanes=16)
    if dtype.is_floating_point and op in ROUTINES:
        return  # test_math.py has better references
    assert_same_bits(run(map, *operands, lanes=1), actual, *operands)

    if op in (ops.QUOTIENT, ops.FMOD):  # PyTorch raises or traps on these
        defined = (operands[1] != 0) & ((operands[0] != dtypes.integer_range(dtype)[0]) | (operands[1] != -1))
        actual, operands = actual[defined], [operand[defined] for operand in operands]
    function = TORCH_FUNCTIONS.get(op) or getattr(torch, op.name)
    tensors = [to_torch(*pair) for pair in zip(operands, map.operands, strict=True)]
    expected = from_torch(function(*tensors), map.result)
    if op in (ops.MINIMUM, ops.MAXIMUM):  # PyTorch's choice between 0.0 and -0.0 varies with the position
        np.testing.assert_array_equal(actual, expected)
    else:
        assert_same_bits(actual, expected, *operands)


@pytest.mark.parametrize("dtype", INTEGERS[1:], ids=name_of)
def test_the_least_integer_over_minus_one_wraps(dtype):
    least, minus_one = (np.array([number], dtype.name) for number in (dtypes.integer_range(dtype)[0], -1))
    assert run(map_of(ops.QUOTIENT, dtype), least, minus_one, lanes=16) == least
    assert run(map_of(ops.FMOD, dtype), least, minus_one, lanes=16) == 0


def test_an_operation_on_the_wrong_category_is_an_internal_error():
    with pytest.raises(InternalError, match="no emitter for exp on i32"):
        source_of([map_of(ops.EXP, dtypes.int32)], 1, NAMED["avx2"].features)


def test_any_nonzero_byte_is_true():
    result = run(map_of(ops.COPY, dtypes.bool), np.arange(256, dtype=np.uint8).view(bool))
    assert result.view(np.uint8).tolist() == [0] + [1] * 255


@pytest.mark.parametrize("target", dtypes.REAL, ids=name_of)
@pytest.mark.parametrize("source", dtypes.REAL, ids=name_of)
def test_cast_matches_pytorch(source, target):
    values = values_to_cast(source)
    first, *others = (
        comparable(run(cast_of(source, target), values, lanes=lanes, target=cpu), target)
        for cpu, lanes in [("host", 16), ("host", 1), ("plain", 4)]
    )
    for other in others:
        assert_same_bits(other, first, values)

    tensor = to_torch(values, source)
    defined = np.full(len(values), True)
    if source.is_floating_point and target in INTEGERS:
        defined = (
            tensor.double().abs() < (2**63 if target in (dtypes.int64, dtypes.uint8) else 2**31)
        ).numpy()
    expected = comparable(from_torch(tensor.to(getattr(torch, target.name)), target), target)
    assert_same_bits(first[defined], expected[defined], values[defined])


@pytest.mark.parametrize("dtype", dtypes.REAL, ids=name_of)
def test_a_constant_is_the_cast_of_its_number(dtype):
    numbers = [0, 1, -1, 300, 2**24 + 1]
    if dtype.is_floating_point:
        numbers += [-0.0, 0.1, 1 + 2**-11 + 2**-30, 1 + 3 * 2**-8, 1e-7, 65520.0, 1e300, -np.inf, np.nan]

    def choose(index):
        result = scalar.constant(index.emit, dtype, numbers[0])
        for position, number in enumerate(numbers):
            result = index.emit.select(index.eq(position), scalar.constant(index.emit, dtype, number), result)
        return result

    actual = run(Map(choose, (dtypes.int64,), dtype), np.arange(len(numbers)))
    expected = from_torch(torch.from_numpy(np.array(numbers)).to(getattr(torch, dtype.name)), dtype)
    assert_same_bits(comparable(actual, dtype), comparable(expected, dtype))


@pytest.mark.parametrize("cpu", TARGETS)
@pytest.mark.parametrize("half", dtypes.HALVES, ids=name_of)
def test_fused_casts_round_at_each_step(half, cpu):
    def round_trip(value):
        return scalar.cast(scalar.cast(value, dtypes.float64, half), half, dtypes.float64)

    values = values_to_cast(dtypes.float64)
    actual = run(Map(round_trip, (dtypes.float64,), dtypes.float64), values, target=cpu)
    assert_same_bits(actual, torch.from_numpy(values).to(getattr(torch, half.name)).double().numpy(), values)


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("name", NAMED)
def test_code_for_every_target_calls_nothing(name, lanes):
    # Narrow integers share their emitters with int64.
    maps = [map_of(op, dtype) for op, dtype in CASES if dtype.itemsize >= 4 and dtype is not dtypes.int32]
    maps += [
        cast_of(a, b) for a, b in product(dtypes.REAL, repeat=2) if a.is_floating_point or b.is_floating_point
    ]
    assembly = compile_assembly(source_of(maps, lanes, NAMED[name].features), NAMED[name])
    assert re.findall(r"^\s+(?:callq?|blr?|(?:jmp|b)(?=\s+\w))\s.*", assembly, re.MULTILINE) == []
