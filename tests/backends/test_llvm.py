import gc

import llvmlite.binding as llvm
import pytest

from interrupting import interrupted
from lazyt.backends.cpu.target import detected, host
from lazyt.backends.cpu.toolchain import Library, compile_assembly, compile_object

SOURCE = "define void @f() { ret void }"


def test_a_failed_compile_frees_its_module_once(monkeypatch):
    def fail(_):
        raise MemoryError

    def keep_in_a_cycle():
        try:
            compile_object(SOURCE, host())
        except MemoryError as error:
            error.itself = error

    freed = []
    monkeypatch.setattr(llvm.ModuleRef, "verify", fail)
    monkeypatch.setattr(llvm.ModuleRef, "_dispose", lambda _: freed.append("module"))
    monkeypatch.setattr(llvm.ContextRef, "_dispose", lambda _: freed.append("context"))
    keep_in_a_cycle()
    gc.collect()
    assert freed[-1] == "context"  # which frees the module too, unless that came first


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "action",
    [
        lambda: Library(compile_object(SOURCE, host()), ["f"]),
        lambda: compile_assembly(SOURCE, host()),
        detected.__wrapped__,
    ],
    ids=["object", "assembly", "detection"],
)
def test_ctrl_c_at_any_moment_is_raised_and_frees_nothing_twice(action):
    action()
    chances = interrupted(0, action)
    assert chances > 100
    for moment in range(1, chances + 1):
        assert interrupted(moment, action) >= moment
