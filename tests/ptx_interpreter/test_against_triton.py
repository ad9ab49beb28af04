"""PTX that Triton makes, so that the interpreter's reading of the ISA is checked by someone else's.

Its kernels also show that correct code raises no fault, and that each planted mistake raises the right one.
"""

import re
from functools import cache

import numpy as np
import pytest

from ptx import Fault, Kind, Memory, Module, Unsupported

triton = pytest.importorskip("triton", reason="Triton has wheels only for Linux")
tl = triton.language

ROWS, COLUMNS, DEPTH = 128, 64, 160  # five steps of 32, so the pipeline's stages are reused


@triton.jit
def matmul(a, b, c, depth, size: tl.constexpr):
    rows, columns = tl.program_id(0) * size + tl.arange(0, size), tl.arange(0, size)
    total = tl.zeros((size, size), tl.float32)
    for start in range(0, depth, 32):
        steps = start + tl.arange(0, 32)
        left = tl.load(a + rows[:, None] * depth + steps[None, :], steps[None, :] < depth, 0)
        right = tl.load(b + steps[:, None] * size + columns[None, :], steps[:, None] < depth, 0)
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * size + columns[None, :], total)


@triton.jit
def softmax(source, target, length, size: tl.constexpr):
    columns = tl.arange(0, size)
    places = tl.program_id(0) * length + columns
    row = tl.load(source + places, columns < length, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(target + places, powers / tl.sum(powers), columns < length)


@triton.jit
def cumsum(source, target, size: tl.constexpr):
    places = tl.program_id(0) * size + tl.arange(0, size)
    tl.store(target + places, tl.cumsum(tl.load(source + places)))


@triton.jit
def tally(source, counts, peak, size: tl.constexpr):
    values = tl.load(source + tl.program_id(0) * size + tl.arange(0, size))
    tl.atomic_add(counts + (values & 15), 1)
    tl.atomic_max(peak, tl.max(values))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Gives a kernel's PTX, and the dynamic shared memory that it needs."""

    @cache
    def compile(kernel, size, *types):
        signature = dict(zip(kernel.arg_names, [*types, "constexpr"], strict=True))
        aligned = {(place,): [["tt.divisibility", 16]] for place in range(len(types))}
        binary = triton.compile(
            triton.compiler.ASTSource(kernel, signature, {"size": size}, aligned),
            target=triton.backends.compiler.GPUTarget("cuda", 80, 32),
            options={"num_warps": 4, "num_stages": 3},
        )
        return binary.asm["ptx"], binary.metadata.shared

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        patch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
        yield compile


def multiply(launch, text, shared, type="fp16", depth=DEPTH, **options):
    """Small integers, whose products and sums are exact in every format."""
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-8, 9, shape).astype(np.float32) for shape in ((ROWS, depth), (depth, COLUMNS)))
    stored = {
        "fp16": lambda x: x.astype(np.float16),
        "bf16": lambda x: (x.view(np.uint32) >> 16).astype(np.uint16),
        "fp32": lambda x: x,
    }[type]
    product = np.zeros((ROWS, COLUMNS), np.float32)
    options = {"blocks": ROWS // COLUMNS, "threads": 128, "shared": shared} | options
    report = launch(text, stored(a), stored(b), product, np.int32(depth), **options)
    np.testing.assert_array_equal(product, a @ b)
    return report


def compile_matmul(compiled, type="fp16"):
    return compiled(matmul, COLUMNS, f"*{type}", f"*{type}", "*fp32", "i32")


@pytest.mark.parametrize("type", ["fp16", "bf16", "fp32"])
def test_matmul_on_tensor_cores(compiled, launch, type):
    text, shared = compile_matmul(compiled, type)
    report = multiply(launch, text, shared, type, profile=True)
    assert report.count("mma") == ROWS * COLUMNS * DEPTH // (16 * 8 * (8 if type == "fp32" else 16))
    assert report.count("ldmatrix") and report.count("cp.async.cg")
    # Triton coalesces its loads and swizzles its tiles.
    assert report.global_loads.efficiency == 1
    assert report.shared_loads.conflicts == 0
    multiply(launch, text, shared, type, depth=48)  # the last step is half filled with zeros


def in_loop(text, pattern, replacement):
    """Rewrite the matches between the main loop's label and its branch back."""
    loop = re.search(r"^(\$\w+):.*?mma\..*bra\s+\1;", text, re.DOTALL | re.MULTILINE)
    body, count = re.subn(pattern, replacement, loop[0])
    assert count
    return text.replace(loop[0], body)


def without_last_barrier(text):
    before, _, after = re.split(r"(bar\.sync\s+0;)(?!.*bar\.sync)", text, flags=re.DOTALL)
    return before + after


MISTAKES = {
    "no barriers": (Kind.SHARED_RACE, lambda text: in_loop(text, r"bar\.sync\s+0;", "")),
    "no barrier after the wait": (
        Kind.SHARED_RACE,
        lambda text: in_loop(text, r"(?s)(wait_group\s+\d+;).*?bar\.sync\s+0;", r"\1"),
    ),
    "a warp's barrier": (
        Kind.SHARED_RACE,
        lambda text: in_loop(text, r"bar\.sync\s+0;", "bar.warp.sync -1;"),
    ),
    "no barrier in the epilogue": (Kind.SHARED_RACE, without_last_barrier),
    "a lax wait": (
        Kind.COPY_IN_FLIGHT,
        lambda text: in_loop(text, r"(wait_group\s+)(\d+)", lambda match: f"{match[1]}{int(match[2]) + 1}"),
    ),
    "no commit": (Kind.COPY_IN_FLIGHT, lambda text: in_loop(text, r"cp\.async\.commit_group\s*;", "")),
    "a misaligned tile": (Kind.MISALIGNED, lambda text: in_loop(text, r"(ldmatrix[^;]*\[%r\d+)\]", r"\1+8]")),
    "a late store": (
        Kind.OUT_OF_BOUNDS,
        lambda text: re.sub(r"(st\.global\S*\s+\[\s*%rd\d+)[^\]]*", r"\1+16", text),
    ),
    "no copies": (Kind.UNINITIALISED, lambda text: re.sub(r"cp\.async\.cg[^;]*;", "", text)),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_planted_mistake_is_caught(compiled, launch, mistake):
    (text, shared), (kind, plant) = compile_matmul(compiled), MISTAKES[mistake]
    with pytest.raises(Fault) as caught:
        multiply(launch, plant(text), shared)
    assert caught.value.kind is kind


def test_too_little_shared_memory_is_caught(compiled, launch):
    text, shared = compile_matmul(compiled)
    with pytest.raises(Fault, match=r"out of bounds.*global_smem"):
        multiply(launch, text, shared - 16)


def test_softmax(compiled, launch):
    text, shared = compiled(softmax, 1024, "*fp32", "*fp32", "i32")
    with pytest.raises(Unsupported, match="does not fix the bits"):
        Module(text, Memory())
    rows = np.random.default_rng(0).normal(size=(3, 784)).astype(np.float32)
    result = np.zeros_like(rows)
    launch(text, rows, result, np.int32(784), blocks=3, threads=128, shared=shared, allow_inexact=True)
    np.testing.assert_allclose(result, np.exp(rows) / np.exp(rows).sum(axis=1, keepdims=True), rtol=2e-6)


def test_cumsum(compiled, launch):
    text, shared = compiled(cumsum, 1024, "*i64", "*i64")
    rows = np.random.default_rng(0).integers(-(2**50), 2**50, (3, 1024))
    result = np.zeros_like(rows)
    launch(text, rows, result, blocks=3, threads=128, shared=shared)
    np.testing.assert_array_equal(result, rows.cumsum(axis=1))


def test_atomics(compiled, launch):
    text, shared = compiled(tally, 256, "*i32", "*i32", "*i32")
    values = np.random.default_rng(0).integers(-1000, 1000, 1024, np.int32)
    counts, peak = np.zeros(16, np.int32), np.int32([-5000])
    launch(text, values, counts, peak, blocks=4, threads=128, shared=shared)
    assert (counts.tolist(), peak[0]) == (np.bincount(values & 15).tolist(), values.max())
