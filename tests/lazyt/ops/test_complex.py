"""Complex tensors: every operation either agrees with PyTorch or says that it is not supported."""

import contextlib
import operator

import numpy as np
import pytest
import torch

import lazyt
from engine import kernels, same
from samples import TABLE
from samples_check import FAMILIES, assert_values, compare, over, plainly
from samples_gpu import is_brief, is_sparing, share
from samples_kit import COMPLEX_PARTS, T

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("each_device")]

# What PyTorch has for complex numbers and lazyt does not.
UNSUPPORTED = [
    "pow",
    "rsqrt",
    "lerp",
    "sqrt",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "sigmoid",
    "nan_to_num",
    "var",
    "std",
    "logsumexp",
    "norm",
    "silu",
    "normalize",
    "rms_norm",
    "softmax",
    "log_softmax",
]


def is_edge_width(sample):
    """Widths are the kernels' business, and the real dtypes cover them."""
    shapes = [arg.shape for arg in sample.args if isinstance(arg, T)]
    return any(size in (7, 8, 15, 16, 31, 63, 65, 130) for shape in shapes for size in shape)


ORDERINGS = ("amax", "amin", "argmax", "argmin", "max", "min")


def follows_numpy(row, sample):
    """PyTorch adds `1 * other`, in which infinity makes NaN, and takes integer powers through a logarithm."""
    if row.name in ("add", "sub"):
        return "special" in repr(sample)
    return row.name == "pow" and sample.args[1] == 4


def check(row, sample, dtype, with_values):
    call = plainly(row)
    if row.name in ORDERINGS:
        with pytest.raises(lazyt.DTypeError):
            call(lazyt, *sample.build(lazyt, dtype))
    elif row.name in ("conj", "adjoint", "Tensor.H", "Tensor.mH"):  # views in PyTorch
        compare(row, sample, dtype, lambda *given: call(*given).clone(), with_values)
    elif follows_numpy(row, sample):
        if compare(row, sample, dtype, call, with_values=False) is None:
            got = call(lazyt, *sample.build(lazyt, dtype)).numpy(force=True)
            assert_values(row, got, row.numpy(*sample.build(np, dtype)[0]), dtype)
    else:
        compare(row, sample, dtype, call, with_values)


def is_refused(row, sample, dtype):
    try:
        plainly(row)(lazyt, *sample.build(lazyt, dtype))
    except FAMILIES as error:
        return isinstance(error, NotImplementedError)
    return False


@over([row for row in TABLE if row.samples[0].has(T)])
def test_agrees_with_pytorch_or_refuses_at_the_call(row):
    may_refuse = row.lacks_complex or row.name.split(".")[-1] in UNSUPPORTED
    first, *others = row.samples
    cases = [(first, dtype, True) for dtype in share(COMPLEX_PARTS, 1, row.name)]
    if is_brief(row):
        cases = [(first, "complex64", not is_sparing())]
    elif not is_sparing():
        cases += [(sample, "complex64", not is_edge_width(sample)) for sample in others]
    for sample, dtype, with_values in cases:
        if not (may_refuse and is_refused(row, sample, dtype)):
            check(row, sample, dtype, with_values)


def values(dtype, *shape):
    parts = np.random.default_rng(shape).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1]).astype(dtype)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "eq"])
def test_promotion_with_real_tensors_and_python_numbers(name):
    def operands(library):
        names = ("bool", "int32", "float32", "float64", "complex64", "complex128")
        tensors = [
            library.full(shape, 2).to(getattr(library, each)) for each in names for shape in ((), (3,))
        ]
        return [*tensors, 2.0, 1 - 1j]

    for ours, theirs in zip(
        *[[(a, b) for a in operands(each) for b in operands(each)] for each in (lazyt, torch)], strict=True
    ):
        with contextlib.suppress(RuntimeError):  # PyTorch subtracts no bools
            expected = getattr(operator, name)(*theirs)
            if isinstance(expected, torch.Tensor):
                assert str(getattr(operator, name)(*ours).dtype)[6:] == str(expected.dtype)[6:], theirs
    same(
        getattr(operator, name)(lazyt.tensor([2.0, 4.0]), 1 - 1j),
        getattr(operator, name)(np.float32([2, 4]), 1 - 1j),
    )


@pytest.mark.parametrize("dtype", COMPLEX_PARTS)
def test_integer_powers_share_their_kernels(dtype):
    data = values(dtype, 33)
    z = lazyt.tensor(data)
    for exponent in (0, 1, 2, 3, -1, -2, 4, -5, 19, 7.0):
        # Each of the `exponent` factors brings its own rounding.
        tolerance = 2 * max(abs(exponent), 1) * np.finfo(dtype).eps
        np.testing.assert_allclose(
            (z**exponent).numpy(force=True), data.astype(np.clongdouble) ** int(exponent), tolerance
        )
    lazyt.reset_stats()
    (z**13).realize()
    assert lazyt.stats().plans_built == 0


@pytest.mark.parametrize("name", ["lt", "le", "gt", "ge"])
def test_ordering_is_a_dtype_error(name):
    for a, b in ((lazyt.tensor([1j]), 1), (lazyt.tensor([1.0]), 1j)):
        with pytest.raises(lazyt.DTypeError, match=f"^{name}: "):
            getattr(a, name)(b)


def test_the_parts_are_writable_views():
    z = lazyt.tensor([[1 + 2j, 3 + 4j], [5 + 6j, 7 + 8j]]) * 2
    before, pairs = z + 0, lazyt.view_as_real(z)
    z.t()[0].imag.neg_()
    z.real += z.imag
    z[1].imag = 0.5
    assert z.tolist() == [[-2 - 4j, 14 + 8j], [-2 + 0.5j, 30 + 0.5j]]
    lazyt.view_as_complex(pairs)[0, 0] = 1j
    assert (pairs[0, 0].tolist(), complex(z[0, 0]), before[0, 0].item()) == ([0, 1], 1j, 2 + 4j)


def test_conj_is_a_copy():
    z = lazyt.tensor([1j])
    z.conj().mul_(2)
    assert z.tolist() == [1j]


def test_tests_of_finiteness_look_at_both_parts():
    parts = [0, 3e38, np.inf, -np.inf, np.nan]
    data = np.array([complex(a, b) for a in parts for b in parts], np.complex64)
    for name in ("isnan", "isinf", "isfinite"):
        same(getattr(lazyt, name)(lazyt.tensor(data)), getattr(np, name)(data))


def test_a_chain_through_real_and_complex_values_is_one_kernel():
    z = lazyt.tensor(values("complex64", 70))
    assert kernels(lazyt.complex((z.conj() * z.exp()).abs(), z.angle()) / z) == 1


def test_only_a_real_value_converts_to_a_real_number():
    assert float(lazyt.tensor(2 + 0j)) == 2
    for convert in (float, int, lambda z: lazyt.ones(1).fill_(z.item())):
        with pytest.raises(lazyt.DTypeError):
            convert(lazyt.tensor(1j))
    with pytest.raises(TypeError, match=r"^tensor: "):
        lazyt.tensor([1j], dtype=lazyt.float32)
