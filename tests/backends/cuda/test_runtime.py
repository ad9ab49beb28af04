"""Devices, transfers, waits, data errors and replays on a GPU."""

import gc
import inspect
import threading

import numpy as np
import pytest

import assembler
import lazyt
import stand_in
from engine import counting, normal, run_python, same
from lazyt._core import checks
from lazyt.backends.cuda import driver

pytestmark = pytest.mark.usefixtures("gpu")


def cuda(values, **options):
    return lazyt.tensor(values, device="cuda", **options)


def run_on_stand_in(code, settings="", **environment):
    """The output of a script whose driver is the stand-in, even where there is a real one."""
    folder = stand_in.__path__[0].removesuffix("stand_in")
    start = f"import sys; sys.path.append({folder!r}); import stand_in; fake = stand_in.install({settings})\n"
    return run_python(start + inspect.cleandoc(code), **environment)


def test_tensors_move_between_devices_and_keep_their_order_of_dimensions():
    a = normal(4, 6)
    x = lazyt.tensor(a).t().cuda()
    assert (x.device, x.is_cuda, x.stride()) == (lazyt.device("cuda:0"), True, (1, 6))
    assert x.cuda() is x.to("cuda") is x.to(0) is x
    same(x[1::2, 1:], a.T[1::2, 1:])
    same(x[2:4].t().cpu().cuda(), a[:, 2:4])
    same(lazyt.ones(3, device="cuda").to("cpu", lazyt.int8), np.ones(3, np.int8))
    same(lazyt.empty(0, 2).cuda() + 1, np.empty((0, 2), np.float32))


def test_an_upload_sees_the_values_at_the_call():
    array = np.arange(4.0)
    x, scale = lazyt.from_numpy(array).cuda(), lazyt.tensor(2.0)
    y = x * scale
    array[:] = 0
    scale += 1
    assert y.tolist() == [0, 2, 4, 6]


def test_two_gpus():
    script = """
        import lazyt
        x = lazyt.arange(4, device="cuda:1")
        y = x.to("cuda:0") * 2
        lazyt.cuda.set_device(1)
        lazyt.realize(x, y, lazyt.ones(2) + 1)
        print(lazyt.cuda.device_count(), lazyt.ones(1, device="cuda").device, (y.cuda() + x).tolist())
        both = lazyt.jit(lambda a, b: (a * 2, b * 3))
        for _ in range(2):
            x += both(y[lazyt.tensor([1], device=0)], x)[1] * 0
        for refused in (lambda: x + y, lambda: x + y[0], lambda: x.to("cuda:2")):
            try:
                refused()
            except lazyt.DeviceError as error:
                print(error)
    """
    advice = ". Move one with .to()."
    assert run_on_stand_in(script).splitlines() == [
        "2 cuda:1 [0, 3, 6, 9]",
        "add: expected one device, but got int64 (4,) on cuda:1 and int64 (4,) on cuda:0" + advice,
        "add: expected one device, but got int64 (4,) on cuda:1 and int64 () on cuda:0" + advice,
        "to: device 'cuda:2' is not available: the driver finds 2 GPUs, numbered from 0",
    ]


@pytest.mark.parametrize(("capability", "target"), [((7, 5), "sm_75"), ((8, 9), "sm_80"), ((12, 0), "sm_90")])
def test_each_generation_gets_code_that_it_can_run(capability, target):
    script = """
        import lazyt, numpy as np
        a = np.arange(48 * 48).reshape(48, 48) % 3 - 1.0
        x = lazyt.tensor(a, device="cuda").bfloat16().realize()
        print((x @ x).tolist() == (a @ a).tolist(), x.float().softmax(1).sum().round().item())
        print(*{line for text in fake.texts for line in text.splitlines() if line.startswith(".target")})
    """
    assert run_on_stand_in(script, f"capability={capability}") == f"True 48.0\n.target {target}"


def test_importing_and_working_on_the_cpu_never_touch_cuda():
    script = """
        import sys, lazyt
        lazyt.jit(lambda x: x @ x)(lazyt.ones(3, 3)).tolist()
        print([name for name in sys.modules if name.startswith(("cuda", "lazyt.backends.cuda."))])
    """
    assert run_python(script) == "['lazyt.backends.cuda.target']"


def test_without_a_usable_gpu_nothing_falls_back_to_the_cpu():
    script = """
        import lazyt
        print(lazyt.cuda.is_available())
        for asking in (lambda: lazyt.ones(1, device="cuda"), lazyt.ones(1).cuda, lazyt.cuda.synchronize):
            try:
                asking()
            except lazyt.DeviceError as error:
                print(str(error).partition(";")[0])
    """
    cause = "device 'cuda:0' is not available: the driver is too old, at CUDA 11.8"
    expected = ["False", *[f"{name}: {cause}" for name in ("ones", "cuda", "synchronize")]]
    assert run_on_stand_in(script, "driver_version=11080").splitlines() == expected


def test_a_forked_child_is_told_to_spawn_and_can_still_use_the_cpu():
    script = """
        import os, warnings, lazyt
        warnings.simplefilter("ignore", DeprecationWarning)
        x, unread = lazyt.ones(3, device="cuda").realize(), lazyt.arange(3, device="cuda")[[9]].realize()
        if os.fork() == 0:
            for using in (x.tolist, (x + 1).realize, lazyt.ones(3).cuda):
                try:
                    using()
                except lazyt.DeviceError as error:
                    print("spawn" in str(error), end=" ")
            del x
            print(lazyt.arange(3)[[2]].item(), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_on_stand_in(script) == "True True True 2"


def test_running_out_of_memory_changes_nothing_and_idle_buffers_make_room():
    script = """
        import lazyt
        x = lazyt.zeros(5, device="cuda").realize()
        x[1:] += 1
        try:
            lazyt.realize(x, lazyt.ones(1 << 20, device="cuda"))
        except lazyt.OutOfMemoryError as error:
            print(error)
        for size in (150_000, 160_000, 170_000):
            lazyt.zeros(size).cuda()
        print(x.tolist())
        fake.overhead_bytes, step = 900_000, lazyt.jit(lambda x: (x - x.sum()).cumsum(0))
        for _ in range(3):  # kernels load, and then a graph
            lazyt.zeros(100_000).cuda()
            step(x)
        held = lazyt.zeros(100_000).cuda()
        try:
            (x * x).realize()
        except lazyt.OutOfMemoryError as error:
            print(error)
    """
    assert run_on_stand_in(script, "total_bytes=1 << 20").splitlines() == [
        "cuda:0 is out of memory: 4,194,304 bytes were asked for, and 1,048,512 of 1,048,576 are free",
        "[0.0, 1.0, 1.0, 1.0, 1.0]",
        "cuModuleLoadDataEx of lazyt_Map failed with CUDA_ERROR_OUT_OF_MEMORY: out of memory",
    ]


def test_a_second_process_finds_its_ptx_in_the_cache_whatever_the_sizes(tmp_path):
    script = """
        import os, lazyt
        for rows in range(2, 9):
            x = lazyt.ones(rows, int(os.environ["WIDTH"]) * rows, device="cuda")
            (x.realize() * rows).softmax(1).realize()
        print(lazyt.stats().kernels_compiled, lazyt.stats().disk_hits)
    """
    assert run_on_stand_in(script, LAZYT_CACHE_DIR=tmp_path, WIDTH=4) == "2 0"
    assert run_on_stand_in(script, LAZYT_CACHE_DIR=tmp_path, WIDTH=100) == "0 2"


def test_buffers_come_from_the_pool_even_if_they_die_in_a_cycle(gpu):
    def step():
        cycle = [(lazyt.ones(1000, device="cuda") * 2).realize()]
        cycle.append(cycle)
        total = cycle[0].sum().item()
        del cycle
        gc.collect(1)
        return total

    step()
    before = gpu and gpu.calls["cuMemAllocFromPoolAsync"]
    assert [step() for _ in range(3)] == [2000] * 3
    assert before == (gpu and gpu.calls["cuMemAllocFromPoolAsync"])
    lazyt.cuda.empty_cache()
    assert step() == 2000


def test_nothing_waits_until_a_value_is_read(gpu):
    x, rows = cuda(normal(50, 8)), cuda([3, 1])
    waits = gpu and gpu.calls["cuStreamSynchronize"]
    with counting() as grown:
        chosen = x[x > x.mean()]
        y = x.masked_scatter(x > lazyt.tensor(0.5), chosen)[rows]
        y[rows // 3] = chosen.sum()
        lazyt.realize(y, chosen, lazyt.tensor(1) < y.amax())
    assert (grown.host_syncs, waits) == (0, gpu and gpu.calls["cuStreamSynchronize"])
    with counting() as grown:
        lazyt.cuda.synchronize()
        assert y[0, 0].item() == pytest.approx(chosen.sum().item())
    assert grown.host_syncs == 3


def test_a_data_error_surfaces_at_the_next_wait_with_its_line_and_leaves_the_gpu_usable():
    x = lazyt.arange(5, device="cuda")
    for wait in (lazyt.cuda.synchronize, x.tolist, x.cpu):
        picked, line = x[cuda([1, 7 << 40])].realize(), inspect.currentframe().f_lineno
        later = (x // x).realize()
        with pytest.raises(IndexError, match=rf"{7 << 40}.*test_runtime\.py:{line}\)"):
            wait()
        wait()
        assert (x + 1).tolist() == [1, 2, 3, 4, 5]
        for failed, error in ((picked + 1, IndexError), (later, RuntimeError)) * 2:
            with pytest.raises(error):
                failed.tolist()
    x[cuda([9])]  # never needed
    lazyt.cuda.synchronize()


def test_a_failed_write_raises_once_and_leaves_the_old_values():
    x = lazyt.arange(4, device="cuda")
    x[cuda([0, 9])] = 7
    x.realize()[1] += 10
    x.realize()
    with pytest.raises(IndexError):
        lazyt.cuda.synchronize()
    assert x.tolist() == [0, 11, 2, 3]


def test_a_failure_on_the_cpu_follows_its_value_to_the_gpu():
    bad, x = lazyt.arange(3)[lazyt.tensor([5])], lazyt.zeros(2, device="cuda")
    for spoilt in (bad.cuda(), x + bad.sum()):
        with pytest.raises(IndexError):
            spoilt.tolist()
    x[:1] = bad
    with pytest.raises(IndexError):
        x.tolist()
    assert x.tolist() == [0, 0]


def test_a_loop_that_never_waits_owes_a_bounded_number_of_checks_and_keeps_its_first_error(monkeypatch):
    monkeypatch.setattr(checks, "MAX_CHECKS", 20)
    table, pick = lazyt.arange(30, device="cuda").realize(), lazyt.jit(lambda index: table[index])
    with counting() as grown:
        for index in range(80):
            pick(cuda([index]))
            assert len(checks._debts.by_flag) <= 20
    assert grown.host_syncs < 20
    with pytest.raises(IndexError, match="index 30 "):
        lazyt.cuda.synchronize()


def test_a_replay_is_one_graph_launch_and_follows_its_arguments(gpu):
    weight, total = cuda(np.round(normal(8, 8))), lazyt.zeros(8, device="cuda").realize()

    @lazyt.jit
    def step(x):
        y = (x @ weight).relu()
        total.add_(y.sum(0))
        return y - y.amax()

    batches = np.round(normal(5, 40, 8))
    stored = cuda(batches)
    results = [step(stored[0])]
    before = gpu and gpu.calls.copy()
    with counting() as grown:
        results += [step(stored[1]), step(stored[2]), step(cuda(batches[3])), step(stored[4])]
    assert (grown.kernels_compiled, grown.plans_built, grown.host_syncs) == (0, 0, 0)
    if gpu:
        calls = gpu.calls - before
        assert (calls["cuGraphLaunch"], calls["cuLaunchKernel"], calls["cuGraphCreate"]) == (4, 0, 0)
    expected = np.maximum(batches @ weight.cpu().numpy(), 0)
    for result, y in zip(results, expected, strict=True):
        same(result, y - y.max())
    same(total, expected.sum((0, 1)))


@pytest.mark.filterwarnings("ignore:jit.*has been traced")
def test_a_replay_takes_arguments_at_any_alignment_and_tells_the_zeros_apart():
    a = normal(100)
    x, scaled = cuda(a), lazyt.jit(lambda x, factor: (x * factor, (x * factor).flip(0)))
    for start in range(9):
        for factor in (2.0, 0.0, -0.0):
            result, _ = scaled(x[start : start + 40], factor)
            same(result.view(lazyt.int32), (a[start : start + 40] * np.float32(factor)).view(np.int32))
    assert scaled(x, 1e300)[0].isinf().all()


@pytest.mark.parametrize("is_kept", [True, False], ids=["replayed", "dissolved"])
def test_a_trace_may_work_on_the_cpu_and_upload_the_results(is_kept):
    count, state, leaked = lazyt.zeros(()), lazyt.zeros(3, device="cuda"), []

    @lazyt.jit
    def step(batch):
        count.add_(1)
        state.add_(batch[1:].cuda() * count + cuda([10, 20, 30]))
        leaked[:] = [] if is_kept else [state + 1]
        return state.sum(), batch.sum()

    rows = lazyt.arange(12.0).view(3, 4)
    assert [[each.item() for each in step(row)] for row in rows] == [[66, 6], [162, 22], [312, 38]]
    assert (count.item(), state.tolist()) == (3, [68, 104, 140])


def test_a_trace_cannot_download():
    with pytest.raises(lazyt.LazytError, match="a trace cannot copy a tensor from cuda:0"):
        lazyt.jit(lambda x: x.cpu())(cuda([1]))
    with pytest.raises(lazyt.LazytError, match="cannot be read during a trace"):
        lazyt.jit(lambda x: x.item())(cuda([1]))


def test_a_loop_that_feeds_on_its_checked_results_settles_into_one_plan(gpu):
    table, log = cuda(np.roll(np.eye(8, dtype="f"), 1, 1)), lazyt.zeros(40, 8, device="cuda").realize()
    token, counts = cuda([0]), []
    for position in range(2, 40):
        with counting() as grown:
            row = table[token]
            log[position] = row[0]
            token = row.argmax(1) + (99 if position == 30 else 0)
            lazyt.realize(token, log)
        counts.append((grown.kernels_compiled, grown.plans_built, grown.host_syncs))
    assert set(counts[8:]) == {(0, 0, 0)}
    with pytest.raises(IndexError, match="index 104 "):
        log.tolist()
    assert log.sum(1).tolist() == [0] * 2 + [1] * 29 + [0] * 9
    with pytest.raises(IndexError, match="index 104 "):
        token.item()


def test_many_writes_that_share_a_check_share_its_flag(gpu):
    parameters = [lazyt.zeros(2, device="cuda").realize() for _ in range(300)]
    gradient = lazyt.ones(3, 2, device="cuda")[cuda([1])].sum(0).realize()
    before = gpu and gpu.calls["cuMemcpyDtoHAsync"]
    with counting() as grown:
        for parameter in parameters:
            parameter.sub_(gradient).realize()
    lazyt.cuda.synchronize()
    assert grown.host_syncs == 0
    assert gpu is None or gpu.calls["cuMemcpyDtoHAsync"] == before + 1


def test_a_failed_argument_leaves_jitted_state_as_it_was():
    x, state = cuda([1.0, 2.0]), cuda([0.0])
    step = lazyt.jit(lambda batch: state.add_(batch.sum()))
    step(x[cuda([1])])
    with pytest.raises(IndexError):
        step(x[cuda([7])])
    assert state.tolist() == [2]


def test_each_failed_jitted_write_is_reported_and_errors_come_in_program_order():
    first, second = cuda([1, 2]), cuda([3, 4])
    write = lazyt.jit(lambda x, index: x.index_fill_(0, index, 0))
    write(first, cuda([7])), write(second, cuda([9])), write(second, cuda([0]))
    for x, index in ((first, 7), (second, 9)):
        with pytest.raises(IndexError, match=f"index {index} "):
            x.tolist()
    assert (first.tolist(), second.tolist()) == ([1, 2], [0, 4])
    early, late = first[cuda([7])], first[cuda([9])]
    for x, index in ((late, 9), (early + late, 7)):
        with pytest.raises(IndexError, match=f"index {index} "):
            x.tolist()


def test_an_error_goes_to_the_thread_that_caused_it():
    x, results = cuda([1, 2]), []
    x[cuda([5])] = 0
    x.realize()
    other = threading.Thread(target=lambda: results.append(cuda([3]).item()))
    other.start()
    other.join()
    with pytest.raises(IndexError):
        lazyt.cuda.synchronize()
    assert results == [3]


def test_other_threads_work_while_one_waits(monkeypatch):
    results, wait = [], driver.Context.synchronize

    def waiting(context):
        other = threading.Thread(target=lambda: results.append((lazyt.ones(1) + 1).item()))
        if not results:
            other.start()
            other.join(20)
        wait(context)

    monkeypatch.setattr(driver.Context, "synchronize", waiting)
    assert (cuda([3]).item(), results) == (3, [2])


def test_a_replay_reports_its_errors_later_and_spoils_what_follows_from_them():
    table, log = lazyt.arange(5, device="cuda").realize(), lazyt.zeros(5, device="cuda").realize()

    @lazyt.jit
    def visit(index):
        log.index_add_(0, index, lazyt.ones(1, device="cuda"))
        return table[index]

    double = lazyt.jit(lambda x: x * 2)
    good = double(visit(cuda([2])))
    with counting() as grown:
        bad, also_good = double(visit(cuda([7]))), double(visit(cuda([3])))
    assert grown.host_syncs == 0
    with pytest.raises(IndexError, match="index 7 "):
        lazyt.cuda.synchronize()
    assert (good.item(), also_good.item(), log.tolist()) == (4, 6, [0, 0, 1, 1, 0])
    for _ in range(2):
        with pytest.raises(IndexError, match="index 7 "):
            bad.item()


def test_a_replay_leaves_one_flag_to_read_and_still_names_its_first_failure(gpu):
    x, mask = lazyt.arange(20, device="cuda"), cuda([1, 0, 1], dtype=lazyt.bool)

    def checked(index, divisor):
        total = sum(x[index + n] for n in range(8)) // divisor
        return total + x[:3].masked_scatter(mask & (index > 0), x[:1]).sum()

    step, first_line = lazyt.jit(checked), checked.__code__.co_firstlineno
    assert step(cuda([0]), cuda(2)).item() == 17
    before = gpu and gpu.calls["cuMemcpyDtoHAsync"]
    assert step(cuda([0]), cuda(4)).item() == 10
    assert gpu is None or gpu.calls["cuMemcpyDtoHAsync"] == before + 2
    for index, divisor, message, line in [(15, 0, "index 20 ", 1), (1, 0, "zero", 1), (1, 1, "selects 2", 2)]:
        with pytest.raises((IndexError, RuntimeError), match=rf"(?i){message}.*:{first_line + line}\)"):
            step(cuda([index]), cuda(divisor)).item()


@pytest.mark.parametrize("has_run", [False, True])
def test_an_interrupt_around_the_launch_applies_a_write_exactly_once(monkeypatch, has_run):
    x, launch = lazyt.zeros(100, device="cuda").realize(), driver.Context.launch

    def interrupted(*arguments):
        if has_run:
            launch(*arguments)
        raise KeyboardInterrupt

    x[3:5] += 1
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driver.Context, "launch", interrupted)
        x.realize()
    assert x.sum().item() == 2


def test_python_threads_share_the_gpu():
    shared, results = lazyt.arange(64, device="cuda") * 2, {}

    def work(number):
        results[number] = [(shared + number).sum().item() for _ in range(5)]

    workers = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert results == {number: [64 * 63 + 64 * number] * 5 for number in range(4)}


def test_ptx_can_be_dumped_for_any_tensor_and_target():
    x = lazyt.ones(40, 40).realize()
    result = (x @ x).softmax(1)
    text = lazyt.dump(result, stage="ptx", target="sm_90")
    assert [module.count(".target sm_90") for module in assembler.modules(text)] == [1, 1]
    assert text == lazyt.dump(result, stage="ptx", target="sm_90")
    assert "ptx_kernel" in lazyt.dump(x.cuda() + 1, stage="llvm")
    with pytest.raises(
        lazyt.DeviceError, match="the stage 'ptx' has no target 'avx2': expected one of sm_75"
    ):
        lazyt.dump(result, stage="ptx", target="avx2")
