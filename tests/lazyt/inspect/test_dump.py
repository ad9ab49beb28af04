"""Dumps against stored text. After a deliberate change, LAZYT_TEST_UPDATE=1 stores the new text."""

import os
from pathlib import Path

import pytest
from IPython.lib.pretty import pretty

import lazyt
from engine import run_python

GOLDEN = Path(__file__).parent / "golden"


def written(x, index):
    x = x.clone().realize()
    x[1:, ::2] *= 2
    return x


PROGRAMS = {
    "softmax": lambda x, index: (x * 0.5).softmax(1),
    "dense": lambda x, index: lazyt.addmm(x[:, 0].half(), x.half(), x.t().half()).relu(),
    "selection": lambda x, index: x[x[:, 0] > 0].sum(1),
    "expansion": lambda x, index: x.masked_scatter(x > 0, x).flip(1).cumsum(0),
    "indices": lambda x, index: x.index_add(0, index, x[:2] + lazyt.arange(6)),
    "write": written,
}


def assert_golden(name, text):
    if os.environ.get("LAZYT_TEST_UPDATE"):
        (GOLDEN / name).write_text(text)
    assert text == (GOLDEN / name).read_text()


@pytest.mark.parametrize("name", PROGRAMS)
def test_graph_optimized_and_kernels(name):
    result = PROGRAMS[name](lazyt.ones(4, 6).realize(), lazyt.tensor([3, 1]))
    stages = ("graph", "optimized", "kernels")
    assert_golden(
        f"{name}.txt", "\n".join(f"== {stage}\n{lazyt.dump(result, stage=stage)}" for stage in stages)
    )


@pytest.mark.parametrize("target", ["avx2", "sm_90"])
def test_llvm(target):
    result = lazyt.ones(1001).realize()[1:] * 2.5
    assert_golden(f"scale.{target}.ll", lazyt.dump(result, stage="llvm", target=target))


def test_every_stage_is_the_same_in_any_process():
    """Machine code depends on LLVM's version, so it has no stored text."""
    script = """
        import hashlib, os, lazyt
        for _ in range(int(os.environ["PYTHONHASHSEED"])):  # other serial numbers and addresses
            (lazyt.rand(5) + 1).realize()
        x, index = lazyt.ones(40, 40).realize(), lazyt.tensor([3, 1])
        y = (x @ x).softmax(1)[index]
        for stage in ("graph", "optimized", "kernels", "llvm", "asm", "ptx", "dot"):
            print(stage, hashlib.sha256(lazyt.dump(y[y > 0], stage=stage).encode()).hexdigest())
    """
    assert run_python(script, PYTHONHASHSEED=1) == run_python(script, PYTHONHASHSEED=2)


def test_a_jitted_function_shows_its_latest_plan():
    step, exceptions = lazyt.jit(lambda x: x.exp().sum()), "except inside another jit or in eager mode\n"
    assert lazyt.dump(step) == "<lambda> has no plan to replay: it has not been called, " + exceptions
    for size in (3, 5, 3):
        step(lazyt.ones(size))
        assert lazyt.dump(step, stage="kernels") == lazyt.dump(
            lazyt.ones(size).realize().exp().sum(), stage="kernels"
        )
    with pytest.raises(TypeError, match="lazyt tensors or one jitted function, but got function"):
        lazyt.dump(lambda x: x)


def test_ipython_shows_a_dump_as_lines():
    assert pretty(text := lazyt.dump(lazyt.ones(2) + 1)) == text


def test_each_device_has_its_own_section(gpu):
    text = lazyt.dump(lazyt.ones(2), lazyt.arange(3, device="cuda"))
    assert [line for line in text.splitlines() if line.startswith("on ")] == ["on cpu:", "on cuda:0:"]
