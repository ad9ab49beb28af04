"""The layer over NVIDIA's driver, on a real GPU if there is one, and else on the stand-in.

Tests that set up or observe the stand-in run a script, which installs it even where there is a GPU.
"""

import gc
import inspect
import itertools
import os
import struct
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import stand_in
from lazyt.backends.cuda import driver, staging
from lazyt.backends.cuda.commands import DONE
from lazyt.backends.cuda.driver import Call, Graph
from lazyt.ir.errors import DeviceError, OutOfMemoryError

HEADER = ".version 8.1\n.target sm_75\n.address_size 64\n"

# Each thread appends a digit to its element, so the result shows which calls ran, and in which order.
APPEND = """
.visible .entry append(.param .u64 data, .param .u64 digit)
{
    .reg .b32 %r<5>;
    .reg .b64 %rd<8>;
    mov.u32 %r1, %ctaid.x;
    mov.u32 %r2, %ntid.x;
    mov.u32 %r3, %tid.x;
    mad.lo.s32 %r4, %r1, %r2, %r3;
    ld.param.u64 %rd1, [data];
    ld.param.u64 %rd2, [digit];
    mul.wide.u32 %rd3, %r4, 8;
    add.s64 %rd4, %rd1, %rd3;
    ld.global.u64 %rd5, [%rd4];
    mad.lo.s64 %rd6, %rd5, 10, %rd2;
    st.global.u64 [%rd4], %rd6;
    ret;
}
"""

# Passes a value through the last word of 64 KB of dynamic shared memory, the most that Turing has.
RELAY = """
.extern .shared .align 8 .b8 scratch[];
.visible .entry relay(.param .u64 data, .param .u64 value)
{
    .reg .b64 %rd<4>;
    ld.param.u64 %rd1, [data];
    ld.param.u64 %rd2, [value];
    st.shared.u64 [scratch+65528], %rd2;
    ld.shared.u64 %rd3, [scratch+65528];
    st.global.u64 [%rd1], %rd3;
    ret;
}
"""

COUNT = 64


@pytest.fixture
def gpu():
    stand_in.ensure()
    return driver.context(0)


def zeros(gpu):
    data, host = gpu.allocate(8 * COUNT), np.zeros(COUNT, np.int64)
    gpu.upload(data.address, host.ctypes.data, host.nbytes)
    return data


def read(gpu, data, count=COUNT):
    host = np.empty(count, np.int64)
    gpu.download(host.ctypes.data, data.address, host.nbytes)
    return set(host.tolist())


def load(gpu, text=APPEND, name="append", shared_bytes=0):
    return gpu.load((HEADER + text).encode(), name, shared_bytes)


def fill(call, address, value):
    struct.pack_into("2q", call.words, 0, address, value)
    return call


def append(function, data, digit):
    return fill(Call(function, 2, COUNT // 2, 0, 2), data.address, digit)


def run(script, settings=""):
    """Runs a script that sees this file's names and, unless `settings` is None, a stand-in as `fake`."""
    install = "" if settings is None else f"fake = stand_in.install({settings})\n"
    source = "from test_driver import *\n" + install + textwrap.dedent(script)
    folders = Path(__file__).parent, Path(stand_in.__file__).parents[1], *sys.path
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    result = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def assert_unavailable(pattern):
    assert driver.device_count() == 0
    with pytest.raises(DeviceError, match=f"^device 'cuda:0' is not available: .*{pattern}"):
        driver.context(0)


def test_the_bindings_are_not_imported_before_their_first_use():
    source = "import sys, lazyt.backends.cuda.driver; assert 'cuda.bindings' not in sys.modules"
    subprocess.run([sys.executable, "-c", source], check=True)


def test_a_context_describes_its_gpu(gpu):
    assert driver.context(0) is gpu
    assert driver.device_count() >= 1
    assert gpu.index == 0
    assert gpu.name == gpu.name.strip("\0 ") != ""
    assert gpu.capability >= (7, 5)
    assert gpu.total_bytes >= 1 << 30


@pytest.mark.parametrize("index", [99, -1, 2**70])
def test_an_index_out_of_range(gpu, index):
    with pytest.raises(DeviceError, match=rf"^device 'cuda:{index}' is not available: the driver finds \d"):
        driver.context(index)


def test_host_memory_may_be_reused_after_an_upload(gpu):
    data, host = gpu.allocate(8 * COUNT), np.full(COUNT, 7)
    gpu.upload(data.address, host.ctypes.data, host.nbytes)
    host[:] = 0
    assert read(gpu, data) == {7}


def test_uploads_go_round_their_pinned_memory(gpu):
    host = np.arange(staging.HALF_BYTES * 5 // 16 + 1)
    data, arrived = gpu.allocate(host.nbytes), np.empty_like(host)
    for start, stop in itertools.pairwise([0, 8, 24, host.nbytes - 8, host.nbytes]):
        gpu.upload(data.address + start, host.ctypes.data + start, stop - start)
    gpu.download(arrived.ctypes.data, data.address, host.nbytes)
    assert np.array_equal(arrived, host)


def interrupted(action, moment):
    """Whether `action` got as far as that many calls of Python code, where Ctrl-C may arrive as well."""
    moments = itertools.count()

    def interrupt(frame, event, _):
        while frame and inspect.getfile(frame) != stand_in.abi.__file__:
            frame = frame.f_back
        if event == "call" and not frame and next(moments) == moment:  # the driver is not Python
            raise KeyboardInterrupt

    def attempt():
        sys.setprofile(interrupt)
        try:
            action()
        finally:
            sys.setprofile(None)

    with ThreadPoolExecutor(1) as fresh_thread:  # which may be left with a current context
        return fresh_thread.submit(attempt).exception() is not None


@pytest.mark.parametrize("way", ["launch", "time", "graph"])
def test_an_interrupt_anywhere_leaves_all_calls_queued_or_none(gpu, way):
    data, function = zeros(gpu), load(gpu)
    calls = [append(function, data, digit) for digit in (1, 2)]
    graph, empty, receipt = Graph(gpu, calls), np.zeros(COUNT, np.int64), []
    action = {
        "launch": lambda: gpu.launch(calls, receipt),
        "time": lambda: gpu.time([calls], receipt),
        "graph": lambda: graph.launch([], receipt),
    }[way]
    for moment in itertools.count():
        if not interrupted(action, moment):
            break
        assert read(gpu, data) == ({12} if receipt == DONE else {0})
        gpu.upload(data.address, empty.ctypes.data, empty.nbytes)
        receipt.clear()
    assert moment > 2 and read(gpu, data) == {12}


def test_an_interrupted_download_never_arrives_later(gpu):
    data, host = zeros(gpu), np.empty(COUNT, np.int64)
    for moment in itertools.count():
        if not interrupted(lambda: gpu.download(host.ctypes.data, data.address, host.nbytes), moment):
            break
        host[:] = 1
        gpu.synchronize()
        assert host.all()
    assert moment > 2 and not host.any()


def test_nothing_to_allocate_copy_or_launch(gpu):
    data, host = gpu.allocate(0), np.empty(0)
    gpu.upload(data.address, host.ctypes.data, 0)
    gpu.download(host.ctypes.data, data.address, 0)
    gpu.launch([], [])
    gpu.launch([Call(load(gpu, ".visible .entry idle()\n{\n    ret;\n}\n", "idle"), 1, 1, 0, 0)], [])
    Graph(gpu, []).launch([], [])
    gpu.synchronize()


def test_calls_run_in_order_with_the_words_that_they_had_at_their_launch(gpu):
    data, function = zeros(gpu), load(gpu)
    first, second = append(function, data, 1), append(function, data, 2)
    gpu.launch([first, second], [])
    gpu.launch([fill(first, data.address, 3)], [])
    assert read(gpu, data) == {123}


def test_queued_work_outlives_its_kernel_graph_and_memory(gpu):
    data, dropped = zeros(gpu), zeros(gpu)
    gpu.launch([append(load(gpu), dropped, 9), append(load(gpu), data, 1)], [])
    Graph(gpu, [append(load(gpu), data, 2)]).launch([], [])
    del dropped
    gc.collect()
    assert read(gpu, data) == {12}


def test_shared_memory_beyond_the_default_limit(gpu):
    data = zeros(gpu)
    gpu.launch([fill(Call(load(gpu, RELAY, "relay", 65536), 1, 1, 65536, 2), data.address, 5)], [])
    assert read(gpu, data, 1) == {5}
    with pytest.raises(DeviceError, match=r"^cuLaunchKernel of relay failed with CUDA_ERROR_INVALID_VALUE"):
        gpu.launch([fill(Call(load(gpu, RELAY, "relay"), 1, 1, 65536, 2), data.address, 5)], [])
    with pytest.raises(DeviceError, match=r"^cuFuncSetAttribute failed with CUDA_ERROR_INVALID_VALUE"):
        load(gpu, RELAY, "relay", 1 << 20)


@pytest.mark.parametrize(("blocks", "threads"), [(0, 32), (2**31, 32), (1, 0), (1, 1025)])
def test_a_refused_launch_stops_the_later_ones_and_leaves_the_context_usable(gpu, blocks, threads):
    data, function, receipt = zeros(gpu), load(gpu), []
    refused = fill(Call(function, blocks, threads, 0, 2), data.address, 1)
    with pytest.raises(DeviceError, match=r"^cuLaunchKernel of append failed with CUDA_ERROR_\w+: \w"):
        gpu.launch([refused, append(function, data, 2)], receipt)
    assert receipt != DONE and read(gpu, data) == {0}


def test_refused_ptx_comes_with_the_compilers_log(gpu):
    with pytest.raises(DeviceError, match=r"(?s)^cuModuleLoadDataEx of append .*INVALID_PTX.*\n.*frobnicate"):
        load(gpu, APPEND.replace("ret;", "frobnicate.u32 %r1, %r2;"))
    with pytest.raises(DeviceError, match=r"^cuModuleGetFunction failed with CUDA_ERROR_NOT_FOUND"):
        load(gpu, APPEND, "absent")


def test_a_graph_reads_only_the_changed_words_and_only_for_later_launches(gpu):
    data, function = zeros(gpu), load(gpu)
    calls = [append(function, data, digit) for digit in (1, 2, 3)]
    graph = Graph(gpu, calls)
    fill(calls[0], data.address, 4)
    fill(calls[2], data.address, 5)
    graph.launch([], [])
    graph.launch([2], [])
    graph.launch(iter([0]), [])
    assert read(gpu, data) == {123_125_425}


@pytest.mark.parametrize("excess", [0, 2**70])
def test_more_memory_than_the_gpu_has(gpu, excess):
    held, nbytes = zeros(gpu), gpu.total_bytes + excess
    pattern = rf"^cuda:0 is out of memory: {nbytes:,} bytes .* and [\d,]+ of {gpu.total_bytes:,} are free$"
    with pytest.raises(OutOfMemoryError, match=pattern):
        gpu.allocate(nbytes)
    assert read(gpu, held) == {0}


def test_threads_share_a_context(gpu):
    def work(digit):
        data = zeros(gpu)
        for _ in range(3):
            gpu.launch([append(load(gpu), data, digit)], [])
        return read(gpu, data)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(8))) == [{111 * digit} for digit in range(8)]


def test_another_librarys_context_stays_current(gpu):
    from cuda.bindings import driver as cuda

    def current():
        return int(cuda.cuCtxGetCurrent()[1])

    def work():
        assert current() == 0
        with driver.context(driver.device_count() - 1):
            theirs, data = current(), zeros(gpu)
            gpu.launch([append(load(gpu), data, 1)], [])
            assert read(gpu, data) == {1}
            with pytest.raises(DeviceError):
                load(gpu, "nonsense")
            del data
            assert current() == theirs != 0
        assert current() == 0

    with ThreadPoolExecutor(1) as fresh_thread:
        fresh_thread.submit(work).result()


def test_a_forked_child_is_told_to_spawn_and_both_processes_exit_quietly():
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, on forking with threads
        stand_in.ensure()
        gpu = driver.context(0)
        data = zeros(gpu)
        graph = Graph(gpu, [append(load(gpu), data, 1)])
        graph.launch([], [])
        if os.fork() == 0:
            assert_unavailable("forked .* spawn")
            for use in (gpu.synchronize, gpu.trim, lambda: zeros(gpu), lambda: read(gpu, data),
                        lambda: load(gpu), lambda: gpu.launch([], []), lambda: graph.launch([], [])):
                with pytest.raises(DeviceError, match="'cuda:0' is not available: .* spawn"):
                    use()
            del data, graph
        else:
            assert os.wait()[1] == 0
            assert read(gpu, data) == {1}
            graph.launch([], [])
    """
    run(script, settings=None)


def test_a_missing_extra_or_driver():
    script = r"""
        import ctypes
        bindings, sys.modules["cuda.bindings.driver"] = sys.modules["cuda.bindings.driver"], None
        assert_unavailable("extra is missing; run pip install cuda-bindings")
        sys.modules["cuda.bindings.driver"] = bindings
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            assert_unavailable("no usable NVIDIA driver was found; install")
    """
    run(script, settings=None)


def test_an_old_driver():
    run('assert_unavailable("too old, at CUDA 12.0; install .* 530")', "driver_version=12000")


def test_unusable_gpus():
    script = """
        assert_unavailable("cuInit failed with CUDA_ERROR_SYSTEM_DRIVER_MISMATCH.* nvidia-smi")
        fake.init_error = "NOT_INITIALIZED"
        assert_unavailable("forked .* spawn")
        fake.init_error, fake.device_count = None, 0
        assert_unavailable("no GPU.* CUDA_VISIBLE_DEVICES")
        fake.device_count, fake.capability = 1, (7, 0)
        assert_unavailable("compute capability 7.0; lazyt needs 7.5")
        fake.capability, fake.has_memory_pools = (7, 5), False
        assert_unavailable("no memory pools")
        assert fake.calls["cuDevicePrimaryCtxRetain"] == 0
    """
    run(script, 'init_error="SYSTEM_DRIVER_MISMATCH"')


def test_the_oldest_driver_and_gpu_run_our_ptx_and_no_newer():
    script = """
        gpu = driver.context(0)
        test_a_graph_reads_only_the_changed_words_and_only_for_later_launches(gpu)
        assert len(gpu.time([[append(load(gpu), data := zeros(gpu), 1)], []], [])) == 2
        for old, new, pattern in ("8.1", "8.2", "UNSUPPORTED_PTX_VERSION"), ("sm_75", "sm_80", "sm_80"):
            with pytest.raises(DeviceError, match=pattern):
                gpu.load((HEADER.replace(old, new) + APPEND).encode(), "append", 0)
    """
    run(script, "driver_version=12010, capability=(7, 5)")


def test_resources_go_back_to_the_driver():
    script = """
        gpu = driver.context(0)
        def free_bytes():
            with gpu as cuda:
                return cuda.cuMemGetInfo()[1]

        held = gpu.allocate(600)
        with pytest.raises(OutOfMemoryError, match="500 bytes were asked for, and 400 of 1,000 are free"):
            gpu.allocate(500)
        del held
        gpu.allocate(900)  # succeeds only once the stream has passed the release
        gpu.synchronize()
        assert free_bytes() == 100
        gpu.trim()
        assert free_bytes() == 1000

        data = zeros(gpu)
        fake.calls.clear()
        Graph(gpu, [append(load(gpu), data, 1)]).launch([], [])
        assert fake.calls["cuGraphDestroy"] == fake.calls["cuGraphExecDestroy"] == 1
        assert fake.calls["cuStreamSynchronize"] == fake.calls["cuModuleUnload"] == len(fake.reports) == 0
        gpu.synchronize()
        assert fake.calls["cuModuleUnload"] == len(fake.reports) == 1
        assert fake.texts == [HEADER + APPEND]
    """
    run(script, "total_bytes=1000")


def test_the_stand_in_catches_misuse_and_recovers():
    script = """
        gpu, other = driver.context(0), driver.context(1)
        data, foreign, function = zeros(gpu), zeros(other), load(gpu)
        freed = gpu.allocate(8 * COUNT).address
        for address, name in ((data.address + 8, "ILLEGAL"), (data.address + 4, "MISALIGNED"),
                              (freed, "ILLEGAL"), (foreign.address, "ILLEGAL")):
            threads = COUNT if name == "ILLEGAL" else 1
            gpu.launch([fill(Call(function, 1, threads, 0, 2), address, 1)], [])
            for use in (gpu.synchronize, lambda: zeros(gpu)):
                with pytest.raises(DeviceError, match=f"CUDA_ERROR_{name}_ADDRESS: ") as caught:
                    use()
            assert str(caught.value).endswith("This process cannot use the GPU again")
            assert read(other, foreign) == {0}
            assert fake.recover() in str(caught.value)
            assert read(gpu, zeros(gpu)) == {0}

        with pytest.raises(DeviceError, match="in no allocation of this device"):
            read(gpu, foreign)
        with pytest.raises(DeviceError, match="belongs to another context"):
            other.launch([append(function, foreign, 1)], [])
        from cuda.bindings import driver as cuda
        assert cuda.cuMemGetInfo()[0] == cuda.CUresult.CUDA_ERROR_INVALID_CONTEXT
    """
    run(script)
