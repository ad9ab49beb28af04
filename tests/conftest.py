import contextlib
import gc
import os
import shutil
import tempfile
import zlib
from functools import partial

import pytest

import assembler
import guards
import lazyt
import padding
import stand_in
from lazyt.backends.cpu.target import host
from lazyt.backends.cuda import kernels
from samples_gpu import IS_EXHAUSTIVE, TAKES_EVERY_SAMPLE
from targets import RUNNABLE, generating_for

_guarding = pytest.MonkeyPatch()


def pytest_configure(config):
    """Keep out of the user's cache. Parallel workers inherit the folders, and so share their kernels."""
    for name in {"LAZYT_CACHE_DIR", "LAZYT_TEST_CLAIMS"} - os.environ.keys():
        os.environ[name] = tempfile.mkdtemp(prefix="lazyt-tests-")
        config.add_cleanup(partial(shutil.rmtree, os.environ[name]))
    if os.environ.get("LAZYT_TEST_GUARDS"):
        guards.install(_guarding)
    fake = stand_in.ensure()  # before anything looks for the driver
    if fake is not None:
        fake.total_bytes = 16 << 30
        padding.poison()


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "gpu" in item.fixturenames:
            item.add_marker("gpu")
    if not TAKES_EVERY_SAMPLE:
        config.hook.pytest_deselected(items=[item for item in items if not _is_drawn(item)])
        items[:] = filter(_is_drawn, items)


def _is_drawn(item):
    """A real GPU, which is fast, gets every case."""
    sampled, is_on_gpu = item.get_closest_marker("sampled"), item.get_closest_marker("gpu")
    if not sampled or (is_on_gpu and (IS_EXHAUSTIVE or stand_in.ensure() is None)):
        return True
    return zlib.crc32(item.name.encode()) % sampled.kwargs.get("gpu" if is_on_gpu else "cpu", 1) == 0


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks PyTorch, JAX and ten thousand tests


@pytest.fixture(autouse=True)
def verified_plans(monkeypatch):
    """Every plan that any test makes goes through the verifier."""
    from lazyt._core import plans
    from lazyt.backends.cpu.program import Cpu
    from lazyt.ir import pipeline, program, verify

    make_plan = plans.make_plan

    def checked(specs, wiring, roles, tape, backend):
        values = program.from_graph(specs, wiring, roles)
        verify.verify_program(stage := values)
        for rewrite in pipeline.REWRITES:
            verify.verify_program(stage := rewrite(stage))
        verify.verify_schedule(values, pipeline.schedule(values, isinstance(backend, Cpu)))
        return make_plan(specs, wiring, roles, tape, backend)

    monkeypatch.setattr(plans, "make_plan", checked)


@pytest.fixture(scope="session")
def unassembled():
    backlog = assembler.Backlog(os.environ["LAZYT_TEST_CLAIMS"])
    yield backlog
    backlog.assemble()


@pytest.fixture
def gpu(monkeypatch, request, unassembled):
    """For a test that uses "cuda". Gives the stand-in driver, or None on real hardware.

    Without hardware, ptxas must take each of the test's kernels without a spill.
    """
    fake, works, choose = stand_in.ensure(), set(), kernels.choose
    monkeypatch.setattr(kernels, "choose", lambda work, target: works.add(work) or choose(work, target))
    yield fake
    assert fake is None or fake.recover() is None  # a kernel's fault, which would fail the later tests too
    with contextlib.suppress(lazyt.LazytError, IndexError):
        lazyt.cuda.synchronize()  # and so would a data error that is still owed
    if fake is not None:
        unassembled.add(works, choose, request.node.nodeid)


@pytest.fixture
def on_gpu(gpu):
    """Makes the test's new tensors on the GPU."""
    lazyt.set_default_device("cuda")
    yield gpu
    lazyt.set_default_device(None)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def each_device(request):
    """Runs the test with each device as the default one."""
    if request.param == "cuda":
        request.getfixturevalue("on_gpu")
    return request.param


@pytest.fixture
def without_guards():
    """For a test of the very addresses that the pool gives."""
    _guarding.undo()
    yield
    if os.environ.get("LAZYT_TEST_GUARDS"):
        guards.install(_guarding)


@pytest.fixture
def cpu_with_fma():
    """For a test that expects a GPU's bits from the CPU, whichever older target the suite runs for."""
    if not host().features.fma and "avx2" not in RUNNABLE:
        pytest.skip("without FMA, a CPU's math routines round otherwise than a GPU's")
    with generating_for("host" if host().features.fma else "avx2"):
        yield


@pytest.fixture
def thread_count():
    """Gives `set_num_threads`, and restores the count afterwards."""
    before = lazyt.get_num_threads()
    yield lazyt.set_num_threads
    lazyt.set_num_threads(before)
