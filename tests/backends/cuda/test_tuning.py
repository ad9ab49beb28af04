"""What makes the kernels fast, as far as it shows without a clock: their machine code and their traffic."""

import re

import pytest

import assembler
import lazyt
import stand_in
from engine import normal
from lazyt.backends.cuda import kernels
from lazyt.nn.functional import gelu, layer_norm

TARGETS = ["sm_75", "sm_80", "sm_90"]


def data(*shape, dtype=lazyt.float32):
    return lazyt.zeros(shape, dtype=dtype, device="cpu").realize()


def machine_code(result, target):
    """The opcodes of the result's last kernel."""
    text = assembler.modules(lazyt.dump(result, stage="ptx", target=target))[-1]
    listing = assembler.assemble([text], target, disassembles=True)
    return re.findall(r"/\*[0-9a-f]{4}\*/\s+(?:@!?U?P\w+ )?([A-Z][\w.]*)", listing)


def count(opcodes, pattern):
    return sum(bool(re.match(pattern, opcode)) for opcode in opcodes)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [lazyt.uint8, lazyt.bfloat16, lazyt.float32, lazyt.float64], ids=str)
@pytest.mark.sampled(cpu=2, gpu=2)
def test_maps_move_128_bits_at_a_time_and_never_divide(target, dtype):
    code = machine_code(data(64, 256, dtype=dtype) + data(256, dtype=dtype), target)
    assert count(code, r"LDG.*\.128") == count(code, "LDG") >= 2
    assert count(code, r"STG.*\.128") == count(code, "STG") >= 1
    assert not count(code, "MUFU|CALL|LDL|STL")


def test_counters_have_32_bits_until_a_loop_reaches_further():
    def counters(rows):
        text = lazyt.dump(data(1).expand(rows, 1 << 15) + data(1 << 15), stage="llvm", target="sm_90")
        return re.search(r"(i\d+) %size0", text)[1]

    assert (counters(1 << 15), counters(1 << 16)) == ("i32", "i64")


def test_a_spill_is_reported_with_the_test_that_made_its_kernel(monkeypatch, tmp_path):
    works, choose, backlog = [], kernels.choose, assembler.Backlog(tmp_path)
    monkeypatch.setattr(kernels, "choose", lambda work, target: works.append(work) or choose(work, target))
    text = lazyt.dump(data(64, 4096).softmax(1), stage="ptx", target="sm_75")
    monkeypatch.setattr(assembler, "_ptx", lambda *_: text.replace(".minnctapersm 1", ".maxnreg 24"))
    backlog.add(works, choose, "the culprit")
    with pytest.raises(AssertionError, match="sm_75 spills registers in the culprit: ResidentRows"):
        backlog.assemble()


def test_a_kernel_that_no_grid_holds_is_refused():
    x = data(1 << 17).as_strided((1 << 16, 1 << 15, 16, 16), (1, 1, 16, 1))
    with pytest.raises(lazyt.ShapeError, match="2,147,483,648 blocks, and a GPU takes 2,147,483,647"):
        lazyt.dump(lazyt.nn.functional.scaled_dot_product_attention(x, x, x), stage="ptx")


@pytest.mark.parametrize("target", TARGETS)
def test_row_programs_shuffle_and_load_each_row_once(target):
    code = machine_code(data(64, 4096).softmax(1), target)
    assert count(code, r"SHFL\.BFLY") == 10
    assert count(code, r"LDG.*\.128") == count(code, "LDG") == count(code, "STG") == 4
    for result in (data(1 << 20).sum(), data(4096, 512).sum(0), data(512, 4096) @ data(4096)):
        code = machine_code(result, target)
        assert count(code, r"SHFL\.BFLY") and count(code, r"LDG.*\.128") >= 4 and count(code, "STS")
        assert not count(code, r"ATOM|RED\b")


@pytest.mark.parametrize("target", TARGETS)
def test_masks_vote_and_count(target):
    x, mask = data(1 << 16), data(1 << 16, dtype=lazyt.bool)
    code = machine_code(x.masked_scatter(mask, x), target)
    assert count(code, "VOTE") >= 8 and count(code, "POPC") >= 16
    assert count(machine_code(x.cumsum(0), target), r"SHFL\.UP")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("precision", ["float16", "bfloat16", "tf32", "float32", "float64"])
@pytest.mark.sampled(cpu=2, gpu=2)
def test_products_use_the_units_that_they_may(target, precision, gpu, monkeypatch):
    monkeypatch.setattr(lazyt.backends.cuda.matmul, "allow_tf32", precision == "tf32")
    x = lazyt.zeros(
        2048, 8, dtype=getattr(lazyt, precision.replace("tf32", "float32")), device="cuda"
    ).realize()
    product = (x @ x.t()).relu()
    assert lazyt.dump(product, stage="kernels").count("kernel ") == 1
    code = machine_code(product, target)
    if precision in ("float32", "float64") or target == "sm_75":
        assert count(code, "DFMA" if precision == "float64" else "FFMA") >= 256
        assert count(code, r"LDS.*\.128") and not count(code, "HMMA")
    else:
        kind = {"float16": r"16816\.F32$", "bfloat16": r"16816\.F32\.BF16", "tf32": r"1688\.F32\.TF32"}[
            precision
        ]
        assert count(code, rf"HMMA\.{kind}") == 128
        assert count(code, "LDSM") == 32 and count(code, r"LDGSTS.*\.128") >= 32
        assert not count(code, r"LDG\b")


def test_factors_that_are_cast_to_halves_are_stored_for_the_pipeline():
    x = data(2048, 64)
    assert count(machine_code(x.exp().bfloat16() @ x.t().bfloat16(), "sm_80"), r"LDGSTS.*\.128") >= 32


WORKLOADS = {
    "map": lambda x: gelu(x + x[0]),
    "unaligned map": lambda x: x.view(-1)[1:] * 2,
    "transposition": lambda x: x.t().contiguous(),
    "softmax": lambda x: x.softmax(1),
    "layer norm": lambda x: layer_norm(x, (512,), x[0], x[1]),
    "sum": lambda x: x.view(-1).square().sum(),
    "column sums": lambda x: x.sum(0),
    "column softmax": lambda x: x.softmax(0),
    "matrix by vector": lambda x: x @ x[0],
    "vector by matrix": lambda x: x[0, :128] @ x,
    "running sum": lambda x: x.view(-1).cumsum(0),
    "running column sums": lambda x: x.cumsum(0),
}


def profiles(function, x):
    """The interpreter's reports on a function's launches. It takes the place of a real GPU here."""
    fake = stand_in.ensure()
    lazyt.cuda.synchronize()
    fake.reports.clear()
    fake.profile = True
    try:
        function(x).realize()
        lazyt.cuda.synchronize()
    finally:
        fake.profile = False
    return [report for _, report in fake.reports]


interpreted = pytest.mark.skipif(stand_in.ensure() is None, reason="only the interpreter counts traffic")


@interpreted
@pytest.mark.parametrize("name", WORKLOADS)
def test_accesses_coalesce_and_avoid_bank_conflicts(name, on_gpu):
    x = lazyt.tensor(normal(128, 512))
    reports = profiles(WORKLOADS[name], x)
    loads = sum(report.global_loads.sectors for report in reports) * 32
    stores = sum(report.global_stores.sectors for report in reports) * 32
    passes = {"column softmax": 3, "layer norm": 3, "map": 2, "matrix by vector": 2, "running sum": 2}
    slack = 1.3 if name in ("unaligned map", "vector by matrix") else 1.02
    assert loads <= slack * passes.get(name, 1) * 4 * x.numel()
    assert stores <= 1.02 * 4 * x.numel()
    assert not any(report.shared_loads.conflicts + report.shared_stores.conflicts for report in reports)


@interpreted
@pytest.mark.parametrize("precision", ["bfloat16", "tf32", "float32"])
@pytest.mark.parametrize("is_deep", [False, True])
def test_products_read_shared_memory_without_bank_conflicts(precision, is_deep, on_gpu, monkeypatch):
    monkeypatch.setattr(lazyt.backends.cuda.matmul, "allow_tf32", precision == "tf32")
    monkeypatch.setattr("lazyt.backends.cuda.gemm.ENOUGH_TILES", 1)
    x = lazyt.tensor(normal(128, 128)).to(getattr(lazyt, precision.replace("tf32", "float32"))).realize()
    (report,) = profiles(lambda x: x @ (x.t() if is_deep else x), x)
    assert report.global_loads.efficiency == report.global_stores.efficiency == 1
    assert not report.shared_stores.conflicts
    # Only the maps meet any: 16 bytes of halves come from 32 bytes of sums.
    assert report.shared_loads.conflicts == (128 * 128 * 4 // 128 if precision == "bfloat16" else 0)
