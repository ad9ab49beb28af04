"""What a process keeps is bounded. `python -m benchmarks.endurance` shows the same at full length."""

import ctypes
import gc
import weakref
from functools import lru_cache

import lazyt
from benchmarks import endurance
from lazyt._core import plans
from lazyt.backends.cpu import kernels, toolchain
from lazyt.backends.cpu.target import host


def test_old_plans_let_go_of_their_kernels(monkeypatch):
    libraries, load = [], kernels.load
    monkeypatch.setattr(
        kernels, "load", lambda *job: libraries.append(weakref.ref(made := load(*job))) or made
    )
    monkeypatch.setattr(kernels, "loaded", lru_cache(4)(kernels.loaded.__wrapped__))
    monkeypatch.setattr(plans, "MAX_KERNELS", 12)
    inputs = [lazyt.full((64,), 2.0).realize() for _ in range(4)]
    replayed = lazyt.jit(lambda x: endurance.distinct(x, 0))
    replayed(inputs[0])
    for first in range(1, 40, 4):
        lazyt.realize(*[endurance.distinct(x, first + n) for n, x in enumerate(inputs)])
    assert len(libraries) > 40
    assert sum(known() is not None for known in libraries) <= 12 + 3
    assert replayed(inputs[0]).tolist() == [20] * 64


def test_a_kernel_outlives_the_linker_that_loaded_it(monkeypatch):
    monkeypatch.setattr(toolchain, "LIBRARIES_PER_LINKER", 2)
    code = toolchain.compile_object("define i32 @seven() {\nret i32 7\n}", host())
    libraries = [toolchain.Library(code, ["seven"]) for _ in range(9)][::3]
    gc.collect()
    assert toolchain._linker.cache_info().currsize == 1
    assert [ctypes.CFUNCTYPE(ctypes.c_int32)(each.address("seven"))() for each in libraries] == [7] * 3
