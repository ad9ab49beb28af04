"""The elementwise emitter against PyTorch, and its object code for every target."""

import re
from functools import partial
from itertools import product

import numpy as np
import pytest
import torch

from elementwise import TARGETS, Map, assert_same_bits, cast_of, map_of, run, source_of
from lazyt.backends import scalar
from lazyt.backends.cpu.target import NAMED
from lazyt.backends.cpu.toolchain import compile_assembly
from lazyt.backends.math.routines import ROUTINES
from lazyt.ir import dtypes, ops
from lazyt.ir.dtypes import Category
from lazyt.ir.errors import InternalError
from operands import (
    CASES,
    SPECIAL_FUNCTIONS,
    comparable,
    from_torch,
    name_of,
    operands_for,
    to_torch,
    values_to_cast,
)
from samples_gpu import TAKES_EVERY_SAMPLE

INTEGERS = [dtype for dtype in dtypes.REAL if dtype.category is Category.INTEGER]
TORCH_FUNCTIONS = {
    ops.COPY: torch.clone,
    ops.QUOTIENT: lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    # PyTorch's can be negative if an operand is the least integer.
    ops.GCD: lambda a, b: torch.from_numpy(np.gcd(a.numpy(), b.numpy())),
    ops.NOT: torch.bitwise_not,
    ops.AND: torch.bitwise_and,
    ops.OR: torch.bitwise_or,
    ops.XOR: torch.bitwise_xor,
    ops.SHIFT_LEFT: torch.bitwise_left_shift,
    ops.SHIFT_RIGHT: torch.bitwise_right_shift,
    ops.SQRT: lambda a: torch.from_numpy(np.sqrt(a.numpy())),  # PyTorch's is not always correctly rounded
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize(("op", "dtype"), CASES, ids=name_of)
def test_every_map_has_an_emitter_that_matches_pytorch(op, dtype):
    map = map_of(op, dtype)
    operands = operands_for(map.operands)
    actual = run(map, *operands, lanes=16)
    if dtype.is_floating_point and op in ROUTINES:
        return  # test_math.py and test_special_functions.py have better references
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


@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.float64], ids=name_of)
@pytest.mark.parametrize("op", [ops.FLOOR, ops.CEIL, ops.TRUNC, ops.ROUND], ids=name_of)
def test_rounding_without_its_instruction_is_exact(op, dtype):
    ties = np.add.outer(2.0 ** np.arange(-1, 55), [-1.5, -1, -0.5, 0.5, 1]).ravel().astype(dtype.name)
    near = [ties, np.nextafter(ties, np.inf), np.nextafter(ties, 0)]
    values = np.concatenate([*operands_for([dtype]), *near, *np.negative(near)])
    assert_same_bits(run(map_of(op, dtype), values, target="plain"), getattr(np, op.name)(values), values)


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


def sign_through(half, *operands):
    return scalar.combine(ops.COPYSIGN, *[scalar.cast(x, dtypes.float64, half) for x in operands], half)


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("name", NAMED)
def test_code_for_every_target_calls_nothing(name, lanes):
    # Narrow integers share their emitters with int64.
    cases = [(op, dtype) for op, dtype in CASES if dtype.itemsize >= 4 and dtype is not dtypes.int32]
    # The special functions have no instruction that the others lack.
    maps = [map_of(op, dtype) for op, dtype in cases if TAKES_EVERY_SAMPLE or op not in SPECIAL_FUNCTIONS]
    maps += [
        cast_of(a, b) for a, b in product(dtypes.REAL, repeat=2) if a.is_floating_point or b.is_floating_point
    ]
    maps += [Map(partial(sign_through, half), (dtypes.float64,) * 2, half) for half in dtypes.HALVES]
    assembly = compile_assembly(source_of(maps, lanes, NAMED[name].features), NAMED[name])
    assert re.findall(r"^\s+(?:callq?|blr?|(?:jmp|b)(?=\s+\w))\s.*", assembly, re.MULTILINE) == []
