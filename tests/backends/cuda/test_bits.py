"""Every elementwise primitive and cast gives the bits that a CPU with FMA gives. NaN's may differ."""

import numpy as np
import pytest

import lazyt
from elementwise import assert_same_bits, map_of
from lazyt._core import primitives
from lazyt.ir import dtypes, ops
from operands import CASES, comparable, name_of, operands_for, values_to_cast
from samples_gpu import IS_EXHAUSTIVE

pytestmark = [
    pytest.mark.usefixtures("gpu", "cpu_with_fma"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def assert_devices_agree(function, arrays, operand_dtypes):
    results = []
    for device in ("cuda", "cpu"):
        pairs = zip(arrays, operand_dtypes, strict=True)
        result = function(*[lazyt.tensor(array, device=device).view(dtype) for array, dtype in pairs]).cpu()
        if result.dtype in dtypes.HALVES:
            results.append(comparable(result.view(lazyt.int16).numpy(), result.dtype))
        else:
            results.append((lazyt.view_as_real(result) if result.is_complex() else result).numpy())
    assert_same_bits(*results, *(arrays if results[0].ndim == 1 else ()))


# Integers of every width share one emitter, so each operation takes a third of them unless all are asked for.
SOME_CASES = [
    case for n, case in enumerate(CASES) if IS_EXHAUSTIVE or case[1].is_floating_point or n % 3 == 0
]


@pytest.mark.parametrize(("op", "dtype"), SOME_CASES, ids=name_of)
@pytest.mark.sampled(gpu=2)
def test_maps(op, dtype):
    operand_dtypes = map_of(op, dtype).operands
    arrays = operands_for(operand_dtypes)
    if dtype.is_floating_point:  # where most functions are defined, and have their branches
        small = np.random.default_rng(1).uniform(-12, 12, (len(arrays), 2000)) ** 3 / 144
        arrays = [np.concatenate([a, b.astype(a.dtype)]) for a, b in zip(arrays, small, strict=True)]
    assert_devices_agree(lambda *operands: primitives.elementwise(op, *operands), arrays, operand_dtypes)


@pytest.mark.parametrize("source", dtypes.REAL, ids=name_of)
def test_casts(source):
    for target in dtypes.ALL:
        assert_devices_agree(lambda x, target=target: x.to(target), [values_to_cast(source)], [source])


@pytest.mark.parametrize("part", [dtypes.float32, dtypes.float64], ids=name_of)
def test_complex_maps(part):
    arrays = operands_for([part, part])
    for op in (ops.NEG, ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.EXP, ops.EQ):

        def apply(a, b, op=op):
            return primitives.elementwise(op, *[lazyt.complex(a, b), lazyt.complex(b, a.flip(0))][: op.arity])

        assert_devices_agree(apply, arrays, [part, part])


def test_a_product_and_a_sum_round_twice():
    a, b, c = np.random.default_rng(0).standard_normal((3, 5000), dtype=np.float32)
    x, y, z = (lazyt.tensor(each, device="cuda") for each in (a, b, c))
    assert_same_bits((x * y + z).cpu().numpy(), a * b + c)
