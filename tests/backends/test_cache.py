import itertools
import random
from pathlib import Path

import numpy as np
import pytest

import lazyt
from caches import JOB
from engine import counting, normal, run_python
from lazyt.backends import cache
from lazyt.backends.cache import keys
from lazyt.ir import dtypes, ops
from lazyt.ir.graph import literal
from lazyt.ir.printer import schema_text
from lazyt.ir.schema import Form, Instruction, Schema, Stride

SIXTY_SIZES = """
    import numpy as np, lazyt
    for n in range(1, 61):
        a = np.linspace(-1, 1, n * n * n, dtype="f").reshape(n, n * n)
        result = (lazyt.tensor(a) * (n / 7) + n).relu() - 1
        assert np.array_equal(result.numpy(), np.maximum(a * np.float32(n / 7) + n, 0) - 1)
    print(lazyt.stats().kernels_compiled, lazyt.stats().disk_hits)
"""


def test_sixty_sizes_and_scalars_compile_once_and_a_second_process_never(tmp_path):
    assert run_python(SIXTY_SIZES, LAZYT_CACHE_DIR=tmp_path) == "1 0"
    assert run_python(SIXTY_SIZES, LAZYT_CACHE_DIR=tmp_path) == "0 1"
    assert {path.suffix for path in tmp_path.iterdir()} == {".kernel", ".tally"}


@pytest.mark.parametrize(
    "program",
    [lambda x, s: (x * s).softmax(-1), lambda x, s: (x - s).mean(0), lambda x, s: (x @ x.t() + s).relu()],
    ids=["softmax", "column mean", "matmul"],
)
def test_new_sizes_need_few_kernels_and_few_plans(program):
    with counting() as grown:
        for n in range(2, 62):
            program(lazyt.tensor(normal(n, 2 + n * n % 997)), n / 3).realize()
    assert grown.kernels_compiled + grown.disk_hits <= 1
    assert grown.plans_built <= 3


def test_the_key_covers_the_target_and_every_field_of_a_schema():
    assert cache.key("kernel", ("x86_64", "a")) != cache.key("kernel", ("x86_64", "b"))
    numbers = [0, 0.0, -0.0, False, 1, 1.0, True]
    strides = list(itertools.product(Stride, repeat=2))
    instructions = [Instruction(ops.LITERAL, dtypes.float32, literal=literal(number)) for number in numbers]
    instructions += [Instruction(op, dtype, (0, 0)) for op in (ops.ADD, ops.SUM) for dtype in dtypes.REAL]
    instructions += [Instruction(ops.SUB, dtypes.int8, operands) for operands in [(0, 1), (1, 0)]]
    instructions += [
        Instruction(op, dtypes.int64, (), each) for op in (ops.LOAD, ops.IOTA) for each in strides
    ]
    instructions += [
        Instruction(ops.STORE, dtypes.bool, (0,), strides[1], is_fresh=each) for each in (False, True)
    ]
    schemas = [
        Schema(form, rank, 2 - rank, (each,)) for form in Form for rank in (0, 1) for each in instructions
    ]
    schemas += [schema._replace(is_cut=True) for schema in schemas]
    assert len({schema_text(schema) for schema in schemas}) == len(schemas)


def test_the_key_covers_the_compiler_but_no_composite_operation_and_none_of_the_caches_upkeep():
    root = Path(cache.__file__).parents[2]
    names = {path.relative_to(root).as_posix() for path in keys.generator_files()}
    assert {name.partition("/")[0] for name in names} == {"backends", "ir"}
    assert names >= {
        "backends/cpu/gemm.py",
        "backends/cuda/gemm.py",
        "backends/cache/entries.py",
        "ir/ops.py",
    }
    assert "backends/cache/eviction.py" not in names


def test_a_job_imports_nothing_that_only_the_commands_need(tmp_path):
    unwanted = (
        "platformdirs",
        "tabulate",
        "argparse",
        "difflib",
        "lazyt._cli",
        "lazyt.backends.cache.archives",
    )
    job = f"{JOB}\n    import sys; print(*sys.modules.keys() & {set(unwanted)})"
    assert run_python(job, LAZYT_CACHE_DIR=tmp_path) == "1 0"


def test_a_plan_made_for_one_placement_is_right_for_others():
    rng = random.Random(0)
    for _ in range(300):
        rows, columns = rng.randint(2, 6), rng.randint(2, 6)
        a, b = normal(rows, columns), normal(columns)
        start, step = rng.randrange(rows * columns), rng.randint(1, 7)
        cut = slice(start, rng.randint(start + 1, rows * columns), step)
        result = (lazyt.tensor(a) + lazyt.tensor(b)).view(-1)[cut] * 2
        np.testing.assert_array_equal(result.numpy(), (a + b).reshape(-1)[cut] * 2)


def test_attention_over_a_growing_slice_plans_nothing_without_jit():
    keys, values = lazyt.zeros(12, 150, 64), lazyt.zeros(12, 150, 64)

    def step(length):
        query, key, value = lazyt.tensor(normal(3, 12, 1, 64, seed=length))
        keys[:, length - 1 : length], values[:, length - 1 : length] = key, value
        scores = query @ keys[:, :length].transpose(1, 2) / 8
        (scores.softmax(-1) @ values[:, :length]).realize()

    for length in range(1, 8):
        step(length)
    with counting() as grown:
        for length in range(8, 150):  # on its way it equals the number of heads, and their size
            step(length)
    assert (grown.plans_built, grown.kernels_compiled, grown.kernels_launched) == (0, 0, 5 * 142)
