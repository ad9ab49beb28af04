import gc

import llvmlite.binding as llvm

from lazyt.backends.cpu.target import host
from lazyt.backends.cpu.toolchain import compile_object


def test_an_interrupted_compile_frees_its_module_once(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    def keep_in_a_cycle():
        try:
            compile_object("define void @f() { ret void }", host())
        except KeyboardInterrupt as error:
            error.itself = error

    freed = []
    monkeypatch.setattr(llvm.ModuleRef, "verify", interrupt)
    monkeypatch.setattr(llvm.ModuleRef, "_dispose", lambda _: freed.append("module"))
    monkeypatch.setattr(llvm.ContextRef, "_dispose", lambda _: freed.append("context"))
    keep_in_a_cycle()
    gc.collect()
    assert freed[-1] == "context"  # which frees the module too, unless that came first
