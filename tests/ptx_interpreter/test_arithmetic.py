"""The instructions that no CPU shares, against the ISA's definitions in Python's exact numbers."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from ptx.values import TYPES

FORMATS = {"f16": (11, 15), "bf16": (8, 127), "tf32": (11, 127), "f32": (24, 127), "f64": (53, 1023)}
MODES = ["rn", "rz", "rm", "rp"]
TO_INTEGER = {
    "rn": round,
    "rz": math.trunc,
    "rm": math.floor,
    "rp": math.ceil,
    "rna": lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2)),
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def rounded(exact, type, mode="rn"):
    if exact == 0 or (isinstance(exact, float) and not math.isfinite(exact)):
        return float(exact)
    exact, (precision, top) = Fraction(exact), FORMATS[type]
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, 1 - top) + 1 - precision)
    size, largest = (
        abs(TO_INTEGER[mode](exact / unit)) * unit,
        (2**precision - 1) * 2 ** (top + 1 - precision),
    )
    if size > largest:
        size = largest if mode in ("rz", "rm" if exact > 0 else "rp") else math.inf
    return float(size) * (1 if exact > 0 else -1)


def numbers(values, type):
    if type == "bf16":
        values = values.astype(np.uint32) << 16
    return values.view({"f16": "f2", "bf16": "f4", "tf32": "f4"}.get(type, values.dtype)).tolist()


def samples(type, count=300, seed=0):
    """Random bits with long runs of zeros or ones at the end, which make ties and near ties."""
    rng, dtype = np.random.default_rng(seed), TYPES[type]
    unsigned = np.dtype(f"u{dtype.itemsize}")
    bits = np.frombuffer(rng.bytes(count * dtype.itemsize), unsigned).copy()
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            bits[::2] = (
                (rng.normal(size=count) * 2.0 ** rng.integers(-30, 70, count))
                .astype(dtype)
                .view(unsigned)[::2]
            )
        bits[:5] = np.array([0.0, -0.0, np.inf, -np.inf, np.nan], dtype).view(unsigned)
    cut = rng.integers(0, 8 * dtype.itemsize - 4, count).astype(unsigned)
    bits[5:] = ((bits >> cut << cut) + rng.integers(-1, 2, count).astype(unsigned))[5:]
    return bits.view(dtype)


def assert_same_floats(actual, expected):
    assert [each.hex() for each in actual] == [each.hex() for each in expected]


@pytest.mark.parametrize(
    ("target", "source"),
    [
        *product(["f16", "bf16", "f32"], ["f64"]),
        *product(["f16", "bf16"], ["f32"]),
        *product(["f16", "bf16", "f32", "f64"], ["s64", "u64", "s32", "u16"]),
    ],
)
def test_conversions_to_floats_round_once(evaluate, target, source):
    values = samples(source)
    for mode in MODES:
        actual = numbers(evaluate(f"cvt.{mode}.{target}.{source}", target, values), target)
        assert_same_floats(actual, [rounded(each, target, mode) for each in numbers(values, source)])


def test_tf32_rounds_ties_away(evaluate):
    values = samples("f32", 1000)
    actual = numbers(evaluate("cvt.rna.tf32.f32", "tf32", values), "tf32")
    assert_same_floats(actual, [rounded(each, "tf32", "rna") for each in values.tolist()])


@pytest.mark.parametrize("source", ["f16", "f32", "f64"])
@pytest.mark.parametrize("target", ["s8", "u16", "s32", "u32", "s64", "u64"])
def test_conversions_to_integers_saturate(evaluate, target, source):
    values, limits = samples(source), np.iinfo(TYPES[target])
    from_nan = (limits.min or 2 ** (limits.bits - 1)) if "64" in source + target else 0
    for mode in MODES:
        expected = [
            from_nan if math.isnan(each) else TO_INTEGER[mode](min(max(each, limits.min), limits.max))
            for each in numbers(values, source)
        ]
        assert evaluate(f"cvt.{mode}i.{target}.{source}", target, values).tolist() == expected


def near_ties(type):
    """Products just off half a unit in the last place of c, at ordinary and at subnormal sizes."""
    info = np.finfo(TYPES[type])
    eps, tiny = float(info.eps), float(info.tiny)
    triples = [
        (sign * (1 + eps) * scale**0.5, (1 - eps) * scale**0.5 * eps / 2, scale * (start + odd * eps))
        for sign, odd, (scale, start) in product((1, -1), (1, 2, 3), ((1, 1), (tiny, 0.5), (tiny, 1)))
    ]
    largest = float(info.max)
    return np.array([*triples, (largest, 2, -largest), (largest, 0.5, largest)], TYPES[type]).T


@pytest.mark.parametrize("type", ["f16", "bf16", "f32", "f64"])
def test_fma_rounds_once(evaluate, type):
    operands = np.array([samples(type, 1500, seed) for seed in range(3)])
    if "16" not in type:
        operands[2, ::3] = -(operands[0] * operands[1])[::3]
        operands = np.concatenate([operands, near_ties(type)], axis=1)
    actual = numbers(evaluate(f"fma.rn.{type}", type, *operands), type)
    expected = []
    for a, b, c in zip(*(numbers(each, type) for each in operands), strict=True):
        if not (math.isfinite(a) and math.isfinite(b) and a and b):
            expected.append(a * b + c)
        else:
            expected.append(rounded(Fraction(a) * Fraction(b) + Fraction(c), type) if math.isfinite(c) else c)
    assert_same_floats(actual, expected)


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_each_near_tie_is_noticed_alone(evaluate, type):
    for triple in near_ties(type).T:
        a, b, c = map(Fraction, triple.tolist())
        assert evaluate(f"fma.rn.{type}", type, *triple[:, None]).tolist() == [rounded(a * b + c, type)]


NAN, INF = math.nan, math.inf


def f32(*values):
    return np.array(values, np.float32)


def u32(*values):
    return np.array(values, np.uint32)


@pytest.mark.parametrize(
    ("opcode", "operands", "expected"),
    [
        ("min.f32", (f32(NAN, 1, 0.0, -0.0), f32(2, NAN, -0.0, 0.0)), f32(2, 1, -0.0, -0.0)),
        ("max.f32", (f32(NAN, 1, 0.0, -0.0), f32(2, NAN, -0.0, 0.0)), f32(2, 1, 0.0, 0.0)),
        ("max.NaN.f32", (f32(NAN, 1), f32(2, NAN)), u32(0x7FFFFFFF, 0x7FFFFFFF)),
        ("sub.rn.f32", (f32(INF), f32(INF)), u32(0x7FFFFFFF)),
        ("cvt.sat.f32.f32", (f32(NAN, -1, 0.5, 3),), f32(0, 0, 0.5, 1)),
        ("cvt.rn.f16x2.f32", (f32(1, NAN), f32(-2, 65520)), u32(0x3C00C000, 0x7FFF7C00)),
        ("cvt.rn.bf16x2.f32", (f32(1), f32(-2)), u32(0x3F80C000)),
        ("cvt.rn.relu.satfinite.f16x2.f32", (f32(-1), f32(INF)), u32(0x00007BFF)),
        ("cvt.sat.u32.s32", (u32(2**32 - 5, 7),), u32(0, 7)),
        ("cvt.s32.s8", (u32(0x1280, 0x127F),), u32(0xFFFFFF80, 0x7F)),
        ("shl.b32", (u32(1, 1, 1, 1), u32(31, 32, 33, 2**32 - 1)), u32(2**31, 0, 0, 0)),
        ("shr.u32", (u32(2**31, 2**31), u32(31, 256)), u32(1, 0)),
        ("shr.s32", (u32(2**31, 2**31, 5), u32(32, 2**32 - 1, 2**31)), u32(2**32 - 1, 2**32 - 1, 0)),
        ("shl.b16", (np.uint16([1, 1]), u32(2**16, 15)), np.uint16([0, 2**15])),
        ("shr.s64", (np.int64([-8, 8]), u32(64, 2**32 - 63)), np.int64([-1, 0])),
        ("shf.l.clamp.b32", (u32(0xF0000001, 5), u32(2, 6), u32(4, 40)), u32(0x2F, 5)),
        ("shf.r.wrap.b32", (u32(0x10), u32(3), u32(36)), u32(0x30000001)),
        ("bfe.u32", (u32(0xF0F0F0F0) | u32(0, 0, 0), u32(4, 28, 40), u32(32, 8, 4)), u32(0xF0F0F0F, 15, 0)),
        ("bfe.s32", (u32(0x80, 2**31, 2**31), u32(4, 40, 0), u32(4, 1, 0)), u32(2**32 - 8, 2**32 - 1, 0)),
        ("bfi.b32", (u32(255, 255), u32(1, 1), u32(4, 28), u32(4, 8)), u32(0xF1, 0xF0000001)),
        ("bfind.u32", (u32(0, 1, 2**31),), u32(2**32 - 1, 0, 31)),
        ("prmt.b32", (u32(0x33228100), u32(0x77665544), u32(0x7A91)), u32(0x7700FF81)),
        ("lop3.b32", (u32(0xF0), u32(0xCC), u32(0xAA), u32(0x96)), u32(0x96)),
        ("mad.hi.s32", (u32(2**32 - 2), u32(2**31 - 1), u32(5)), u32(4)),
        ("div.s32", (u32(2**32 - 7, 2**31), u32(2, 2**32 - 1)), u32(2**32 - 3, 2**31)),
        ("div.u32", (u32(1), u32(0)), u32(0x7FFA7FFA)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_edge_cases(evaluate, opcode, operands, expected):
    actual = evaluate(opcode, f"b{8 * expected.itemsize}", *operands)
    assert actual.tolist() == expected.view(actual.dtype).tolist()
