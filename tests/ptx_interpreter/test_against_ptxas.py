"""The interpreter may refuse more than NVIDIA's assembler does, but it must not accept more."""

import re
import subprocess
from importlib import metadata
from itertools import product

import pytest

from ptx.instructions import decode
from ptx.values import TYPES

SCALARS = ["s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64", "f16", "bf16", "f32", "f64"]
ARITIES = {"neg": 1, "abs": 1, "fma.rn": 3, "mad.rn": 3} | dict.fromkeys(
    ["add", "add.rn", "mul.rn", "mul.hi", "div", "div.rn", "min", "max.NaN", "min.relu", "copysign", "and"], 2
)


def register(type):
    return {1: "%h0", 2: "%h0", 4: "%r0", 8: "%d0"}[TYPES[type].itemsize]


def vector(length):
    return "{" + ", ".join(f"%r{place}" for place in range(length)) + "}"


def candidates():
    modes, limits = ["", ".rn", ".rz", ".rm", ".rni", ".rna"], ["", ".sat", ".relu", ".satfinite"]
    for mode, limit, target, source in product(modes, limits, [*SCALARS, "tf32"], SCALARS):
        yield f"cvt{mode}{limit}.{target}.{source} {register(target)}, {register(source)};"
    for type in [*SCALARS, "b32", "f16x2", "bf16x2"]:
        for name, arity in ARITIES.items():
            yield f"{name}.{type} {', '.join([register(type)] * (1 + arity))};"
        for relation in ("eq", "lt", "ltu", "lo"):
            yield f"setp.{relation}.{type} %p0{'|%p1' * ('x2' in type)}, {register(type)}, {register(type)};"
    for depth, type in product([4, 8, 16], ["f16", "bf16", "tf32"]):
        words = depth // (2 if type == "tf32" else 4)
        operands = ", ".join(map(vector, (4, words, max(words // 2, 1), 4)))
        yield f"mma.sync.aligned.m16n8k{depth}.row.col.f32.{type}.{type}.f32 {operands};"
    yield from (
        "cvt.rn.f16x2.f32 %r0, %r0, %r0;",
        "add.s16x2 %r0, %r0, %r0;",
        "redux.sync.add.s32 %r0, %r0, -1;",
        "match.any.sync.b64 %r0, %d0, -1;",
        "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}, [%r2];",
        "cp.async.cg.shared.global [%r0], [%d0], 16;",
    )


@pytest.mark.parametrize("target", [75, 80, 90])
def test_each_accepted_opcode_assembles_for_its_target(wrap, tmp_path, target):
    try:
        [ptxas] = [file.locate() for file in metadata.files("nvidia-cuda-nvcc") if file.name == "ptxas"]
    except metadata.PackageNotFoundError:
        pytest.skip("ptxas is not installed")
    accepted = [line for line in candidates() if (known := decode(line.split()[0])) and known.since <= target]
    assert len(accepted) > 300
    text = wrap("\n".join(accepted), target=target)
    (tmp_path / "all.ptx").write_text(text)
    run = subprocess.run(
        [ptxas, f"-arch=sm_{target}", "all.ptx"], cwd=tmp_path, capture_output=True, text=True
    )
    refused = [text.split("\n")[int(line) - 1] for line in re.findall(r"line (\d+); error", run.stderr)]
    assert (refused, run.returncode) == ([], 0), run.stderr
