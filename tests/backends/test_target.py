import llvmlite.binding as llvm
import pytest

from engine import run_python
from lazyt import DeviceError
from lazyt.backends.cpu import target
from lazyt.backends.cpu.toolchain import compile_object
from targets import RUNNABLE, generating_for, undefined_symbols


@pytest.fixture
def pretend(monkeypatch):
    """Gives a function that makes LLVM report another machine."""

    def report(triple, flags=""):
        features = {flag[1:]: flag[0] == "+" for flag in flags.split(",") if flag}
        monkeypatch.setattr(llvm, "get_process_triple", lambda: triple)
        monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: llvm.FeatureMap(features))
        target.detected.cache_clear()

    yield report
    target.detected.cache_clear()


def test_the_environment_names_the_target_of_the_code_that_runs(tmp_path):
    script = """
        import lazyt
        print((lazyt.arange(5.0) / 2).round().tolist(), set(lazyt.cache.info().by_target))
    """
    triple, cpu, _ = target.NAMED[RUNNABLE[0]]
    output = run_python(script, LAZYT_CPU_TARGET=RUNNABLE[0], LAZYT_CACHE_DIR=tmp_path)
    assert output == f"[0.0, 0.0, 1.0, 2.0, 2.0] {{'{triple.partition('-')[0]}/{cpu}'}}"


@pytest.mark.parametrize(
    ("name", "problem"), [("avx", "needs avx"), ("aarch64", "needs aarch64"), ("znver3", "is no target")]
)
def test_a_target_that_cannot_run_here_is_refused(pretend, name, problem):
    pretend(*target.NAMED["x86-64-v2"][::2])
    with generating_for(name), pytest.raises(DeviceError) as error:
        target.host()
    assert str(error.value) == f"LAZYT_CPU_TARGET='{name}' {problem}: this machine can run x86-64, x86-64-v2"


def test_a_named_target_keeps_this_systems_object_format(pretend):
    pretend("arm64-apple-darwin24.0.0")
    with generating_for("aarch64"):
        assert target.host() == ("arm64-apple-darwin24.0.0", "generic", "+neon")


@pytest.mark.parametrize("triple", ["riscv64-unknown-linux-gnu", "aarch64_be-unknown-linux-gnu"])
def test_another_architecture_is_refused(pretend, triple):
    pretend(triple)
    with pytest.raises(DeviceError, match=f"x86-64 and aarch64, but this machine is {triple}"):
        target.detected()


def test_half_of_avx512_counts_as_none(pretend):
    triple, _, flags = target.NAMED["avx2"]
    pretend(triple, f"{flags},+avx512f,+avx512cd,-avx512bw,-avx512vl")
    assert (target.detected().vector_bytes, "+avx512" in target.detected().flags) == (32, False)


def test_a_library_call_shows_among_the_undefined_symbols():
    source = "define float @f(float %x) { %y = call float @llvm.floor.f32(float %x) ret float %y }"
    found = [undefined_symbols(compile_object(source, target.NAMED[each])) for each in ("x86-64", "avx2")]
    assert found == [["floorf"], []]
