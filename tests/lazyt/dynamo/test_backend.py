import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch._dynamo.exc import BackendCompilerFailed

import lazyt
from compiling import compiled, same_as_eager
from engine import counting, run_python
from lazyt._dynamo import segments


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_importing_lazyt_imports_no_pytorch():
    assert run_python("import sys, lazyt; print('torch' in sys.modules)") == "False"


def test_a_graph_fuses_and_a_replay_traces_nothing(monkeypatch):
    function, x = compiled(lambda x: (x * 2 + 1).softmax(-1)), torch.randn(4, 9)
    first = function(x)
    monkeypatch.delattr(segments.Segment, "_trace")
    with counting() as grown:
        second = function(-x)
    assert (grown.kernels_launched, grown.plans_built) == (1, 0)
    torch.testing.assert_close((first, second), ((x * 2 + 1).softmax(-1), (-x * 2 + 1).softmax(-1)))


@torch.no_grad()
def test_weights_are_not_copied_and_are_read_afresh():
    model, x = torch.nn.Linear(1000, 1000), torch.randn(1, 1000)
    function = compiled(model)
    with counting() as grown:
        function(x)
    assert grown.peak_bytes < model.weight.nbytes / 10
    model.weight.numpy(force=True)[0] = 1  # behind PyTorch's back
    model.bias.data = torch.randn(1000)
    torch.testing.assert_close(function(x), model(x), rtol=1e-4, atol=1e-4)


def test_results_have_the_strides_of_eager():
    images = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    same_as_eager(
        lambda x, y: (x + 1, y.t() * 2, (y + 1)[1:, ::2], y.sum(0).expand(3, -1), x.flatten(1), y.t().tril()),
        images,
        torch.randn(12, 14)[3:9, 1::2],
    )


def test_results_alias_as_in_eager():
    def function(x):
        y = x + 1
        return y, y.t()[1], x[1:], x + 1, x.clone(), x

    x = torch.zeros(4, 3)[1:]
    y, row, tail, equal, clone, itself = compiled(function)(x)
    row.fill_(5)
    tail.fill_(7)
    assert (y.tolist(), x[:, 0].tolist(), itself is x) == ([[1, 5, 1]] * 3, [0, 7, 7], True)
    assert (equal.unique().tolist(), clone.unique().tolist()) == ([1], [0])
    assert equal.resize_(100).shape == (100,)


def test_as_strided_sees_the_storage_of_pytorch():
    same_as_eager(
        lambda x: (x.as_strided((2, 2), (1, 3), 1) * 2, (x.t() + 1).as_strided((3,), (2,)) * 2),
        torch.randn(4, 3)[1:],
    )


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.t(), lambda x: x[1:, ::2]])
def test_inputs_are_written(view):
    def function(x, y):
        before = x * 2
        x[0].add_(1)
        old = y.clone()
        y.copy_(x)
        x.mul_(old)
        return before, x + y, old

    same_as_eager(function, view(torch.randn(5, 6)), view(torch.randn(5, 6)))


def test_inputs_that_alias_are_written():
    def function(a, b):
        a.add_(b.flip(0))
        return b * 2

    x = torch.arange(40.0)
    twin = x.clone()
    torch.testing.assert_close(
        (compiled(function)(x[:30], x[10:]), x), (function(twin[:30], twin[10:]), twin)
    )


def test_an_alias_that_comes_after_compiling_is_read_before_the_write():
    function, x = compiled(lambda a, b: a.add_(b.flip(0))), torch.arange(4000.0)
    function(torch.zeros(4000), torch.zeros(4000))
    assert function(x, x[:]).unique().tolist() == [3999]


def test_a_row_of_a_cache_is_written_in_place(monkeypatch):
    function = compiled(lambda cache, at, row: cache.index_copy_(0, at, row).sum())
    cache, sizes, allocate = torch.zeros(500, 64), [], torch.empty_strided
    function(cache, torch.tensor([3]), torch.ones(1, 64))
    monkeypatch.setattr(
        segments, "_allocate", lambda *args, **kw: sizes.append(args[0]) or allocate(*args, **kw)
    )
    with counting() as grown:
        assert function(cache, torch.tensor([4]), torch.ones(1, 64)) == 128
    assert (sizes, grown.peak_bytes < cache.nbytes / 4, cache[3:5].sum()) == ([()], True, 128)


def test_a_data_error_names_the_line_and_writes_nothing():
    def function(total, table, index):
        total += table[index]

    total, run = torch.zeros(2), compiled(function)
    with pytest.raises(
        IndexError, match=rf"index 9 .*test_backend.py:{inspect.getsourcelines(function)[1] + 1}\)"
    ):
        run(total, torch.ones(3), torch.tensor([0, 9]))
    run(total, torch.ones(3), torch.tensor([0, 1]))
    assert total.tolist() == [1, 1]


def test_new_sizes_need_no_kernels_or_plans_and_replays_are_bounded(monkeypatch):
    def function(x):
        rows = x.shape[0]
        return (x[: rows // 2] * rows).reshape(-1) + torch.arange(rows // 2 * x.shape[1]), rows * 2

    monkeypatch.setattr(segments, "MAX_REPLAYS", 4)
    traces, trace = [], segments.Segment._trace
    monkeypatch.setattr(segments.Segment, "_trace", lambda *args: traces.append(1) or trace(*args))
    run = compiled(function, dynamic=True)
    run(torch.randn(38, 23))
    with counting() as grown, torch.compiler.set_stance("fail_on_recompile"):
        for rows in (40, 41, 50, 61, 70, 70, 40):
            x = torch.randn(rows, 29)
            torch.testing.assert_close(run(x), function(x))
    assert (grown.kernels_compiled, grown.disk_hits, grown.plans_built, len(traces)) == (0, 0, 0, 7)


def test_sizes_and_numbers_that_depend_on_data():
    def function(x):
        count = (x > 0).sum().item()
        y = x.clone()
        y[x < 0] = 0
        return x[x > 0] * 2, (x > 1).nonzero() + 1, torch.ones(count) * count, y, count

    run = compiled(function)
    for x in (torch.randn(5, 4), torch.randn(5, 4), -torch.ones(5, 4)):
        torch.testing.assert_close(run(x), function(x))


def test_operators_that_read_values():
    def function(x, counts, weights):
        experts = torch._grouped_mm(weights[0], weights, torch.tensor([3, 8], dtype=torch.int32))
        return x.unique(return_counts=True), x.unique_consecutive(), x.repeat_interleave(counts), experts + 1

    weights = torch.randint(4, (2, 8, 8)).bfloat16()
    same_as_eager(function, torch.tensor([3, 3, 1, 3]), torch.tensor([2, 0, 1, 1]), weights)


def test_branches_and_loops():
    def function(x):
        y = torch.cond(x.sum() > 0, lambda x: x + 1, lambda x: x * 2, (x,))
        return torch.while_loop(lambda y: y.abs().sum() < 50, lambda y: (y * 2,), (y,))

    run = compiled(function)
    assert [run(torch.full((2,), value))[0].tolist() for value in (2.0, -1.0)] == [[48, 48], [-32, -32]]


def test_pytorch_seeds_the_random_numbers():
    run = compiled(lambda x: (torch.rand_like(x), torch.randn(4000), torch.nn.functional.dropout(x, 0.25)))
    x, state = torch.ones(4000), lazyt.get_rng_state()
    torch.manual_seed(1)
    first, second = run(x), run(x)
    torch.manual_seed(1)
    torch.testing.assert_close(run(x), first, rtol=0, atol=0)
    assert not any(map(torch.equal, first, second))
    moments = [first[0].mean(), first[1].std(), first[2].mean(), (first[2] == 0).float().mean()]
    assert moments == pytest.approx([0.5, 1, 1, 0.25], abs=0.05)
    assert lazyt.get_rng_state().equal(state)


def test_empty_constant_and_conjugate_tensors():
    same_as_eager(
        lambda none, z: (none * 2, none.sum(0), torch.tensor([1, 2]) + 1, z * 2, None),
        torch.ones(0, 3),
        torch.tensor([1 + 2j]).conj(),
    )


@torch.no_grad()
def test_autocast():
    model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)), torch.randn(3, 8)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(compiled(model)(x), model(x), rtol=0.02, atol=0.02)


def test_the_settings_of_pytorch_hold_during_a_call_only(thread_count, monkeypatch):
    thread_count(torch.get_num_threads() + 1)
    seen, launch = [], segments._launch
    monkeypatch.setattr(
        segments, "_launch", lambda *args: seen.append(lazyt.get_num_threads()) or launch(*args)
    )
    torch.set_default_dtype(torch.float64)
    try:
        assert compiled(lambda x: x / 3)(torch.tensor([1])).item() == 1 / 3
    finally:
        torch.set_default_dtype(torch.float32)
    assert (seen, lazyt.get_num_threads() - 1) == ([torch.get_num_threads()], torch.get_num_threads())
    assert lazyt.get_default_dtype() is lazyt.float32


def test_threads_share_a_compiled_function():
    run, inputs = compiled(lambda x: x * 2), [torch.full((1000,), float(n)) for n in range(50)]
    run(inputs[0])
    with ThreadPoolExecutor(3) as pool:
        assert [y.mean().item() for y in pool.map(run, inputs)] == list(range(0, 100, 2))


def spectrum(x):
    return torch.linalg.det(x * 2 + 1) * torch.fft.rfft(x).abs()


def test_missing_operators_are_named():
    with pytest.raises(
        BackendCompilerFailed, match=r"lazyt lacks aten._fft_r2c.default, aten._linalg_det.*fallback"
    ):
        compiled(spectrum)(torch.randn(3, 3))


def test_missing_operators_may_run_in_pytorch():
    with pytest.warns(
        UserWarning, match="PyTorch runs what lazyt lacks: aten._fft_r2c.default, aten._linalg_det"
    ):
        grown = same_as_eager(spectrum, torch.randn(3, 3), options={"fallback": True})
    assert grown.kernels_launched >= 2


def test_unsupported_arguments_are_treated_as_missing_operators():
    def function(z):
        return (z * 2).acosh() + 1

    z = torch.tensor([1 + 2j])
    with pytest.raises(NotImplementedError, match=r"aten\.acosh\.default with these arguments"):
        compiled(function)(z)
    with pytest.warns(UserWarning, match=r"aten\.acosh\.default"):
        same_as_eager(function, z, options={"fallback": True})


def test_a_node_that_no_place_can_run_is_an_error(monkeypatch):
    def refuse(call, values):
        raise lazyt.LazytError("jit: a value is read")

    monkeypatch.setattr(segments.Call, "__call__", refuse)
    with pytest.raises(lazyt.LazytError, match="a value is read"):
        compiled(lambda x: x + 1)(torch.ones(1))


def test_bad_options_and_devices_are_refused():
    with pytest.raises(BackendCompilerFailed, match="only option is 'fallback'"):
        compiled(lambda x: x + 1, options={"falback": True})(torch.ones(1))
    with pytest.raises(BackendCompilerFailed, match=r"only CPU tensors.* is on meta"):
        compiled(lambda x: x + 1)(torch.ones(1, device="meta"))


def test_an_input_without_memory_is_refused():
    run, x = compiled(lambda x: x + 1), torch.ones(3)
    run(x)
    x.untyped_storage().resize_(0)
    with pytest.raises(lazyt.LazytError, match="has no memory"):
        run(x)


@torch.no_grad()
@torch._dynamo.config.patch(allow_rnn=True)
def test_layers_that_are_one_operator():
    after, before = (
        torch.nn.TransformerEncoderLayer(8, 2, 12, 0, activation, batch_first=True, norm_first=first).eval()
        for activation, first in (("relu", False), ("gelu", True))
    )
    lstm = torch.nn.LSTM(8, 5, batch_first=True, bidirectional=True)

    def function(x, hidden):
        return after(x, src_key_padding_mask=hidden[:2]), before(x, hidden), lstm(x)

    same_as_eager(function, torch.randn(2, 3, 8), torch.ones(3, 3, dtype=torch.bool).triu(1))
