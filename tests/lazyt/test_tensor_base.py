"""`TensorBase`, and the code generator below it, are independent of the operations."""

import shutil
from pathlib import Path

import pytest

import lazyt
from engine import counting, run_python

DESCRIPTIONS = {"device", "dim", "dtype", "element_size", "is_complex", "is_floating_point", "is_realized"}
DESCRIPTIONS |= {"is_cpu", "is_cuda"}
DESCRIPTIONS |= {"ndim", "numel", "shape", "size", "storage_offset", "stride"}


def test_it_is_the_public_base_of_every_tensor():
    assert "TensorBase" in lazyt.__all__
    assert [each for each in lazyt.Tensor.__bases__ if each.__slots__] == [
        lazyt.TensorBase
    ]  # the rest add methods
    x = lazyt.arange(3)
    assert all(isinstance(each, lazyt.TensorBase) for each in (x, x[1:], x[x > 0]))


def test_it_describes_a_tensor_and_has_no_operation():
    assert {name for name in dir(lazyt.TensorBase) if not name.startswith("_")} == DESCRIPTIONS
    special = [name for name, member in vars(lazyt.TensorBase).items() if name[0] == "_" and callable(member)]
    assert not [name for name in special if name.endswith("__")]


@pytest.mark.parametrize(
    "view",
    [lambda x: x, lambda x: x[1:], lambda x: x[:1].t(), lambda x: x[0, 0], lambda x: x[:0, ::2]],
    ids=["whole", "rows", "one row turned", "0-dim", "empty"],
)
def test_contiguous_returns_a_contiguous_tensor_itself_and_touches_no_graph(view):
    x = view(lazyt.arange(6).view(2, 3) * 2)
    graph = lazyt.dump(x)
    with counting() as grown:
        assert x.contiguous() is x
    assert lazyt.dump(x) == graph
    assert not any(vars(grown).values())


def test_a_new_operation_keeps_the_cached_kernels_and_a_new_code_generator_does_not(tmp_path):
    package = tmp_path / "lazyt"
    shutil.copytree(
        Path(lazyt.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__", "ir", "backends")
    )
    for module in (lazyt.ir, lazyt.backends):
        folder = Path(module.__file__).parent
        shutil.copytree(folder, package / folder.name, ignore=shutil.ignore_patterns("__pycache__"))

    def compiled_and_found(result="x.exp() + 1"):
        program = f"""
            import sys
            sys.path.insert(0, {str(tmp_path)!r})
            import lazyt
            assert lazyt.backends.__file__.startswith(sys.path[0])
            x = lazyt.tensor([1.0, 2.0])
            lazyt.realize({result})
            print(lazyt.stats().kernels_compiled, lazyt.stats().disk_hits)
        """
        return run_python(program, LAZYT_CACHE_DIR=tmp_path / "cache")

    def append(name, text):
        with (package / name).open("a") as file:
            file.write(text)

    assert compiled_and_found() == "1 0"
    append("_ops/arithmetic.py", "\ndef cube(input):\n    return input * input * input\n")
    append("_tensor.py", "\nTensor.cube = arithmetic.cube\n")
    append("__init__.py", "\nfrom lazyt._ops.arithmetic import cube\n")
    assert compiled_and_found("(x.exp() + 1).realize(), x.cube()") == "1 1"
    append("backends/cpu/maps.py", "\nEDITED = True\n")
    assert compiled_and_found() == "1 0"
