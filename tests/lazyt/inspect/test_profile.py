import itertools
import json
import threading
import time

import pytest

import lazyt
from engine import counting, normal, run_python, same
from lazyt._core import plans, watching
from lazyt.backends import counters
from lazyt.backends.cpu.runtime import Runtime


def layer(x, weight):
    scores = x @ weight
    return scores.softmax(1)


@pytest.mark.parametrize("wrap", [lambda function: function, lazyt.jit], ids=["lazy", "jit"])
def test_a_row_for_each_kernel_and_the_same_results(wrap, each_device):
    x, weight, function = lazyt.tensor(normal(30, 20)), lazyt.tensor(normal(20, 10)), wrap(layer)
    expected = function(x, weight).cpu().numpy()
    with counting() as grown, lazyt.profile() as profile:
        results = [function(x, weight).realize() for _ in range(3)]
    function(x, weight).realize()
    same(results[0], expected)
    rows = sorted(profile.kernels, key=lambda row: row.form)
    assert [(row.form, row.calls, row.bytes, row.flops, row.lines[0].text) for row in rows] == [
        ("contraction", 3, 3 * 4400, 3 * 12_000, "scores = x @ weight"),
        ("rows", 3, 3 * 2400, 3 * 1530, "return scores.softmax(1)"),
    ]
    assert all(row.seconds > 0 and row.device.startswith(each_device) for row in rows)
    assert grown.kernels_launched == 6
    header, _, *cells = (line.split() for line in str(profile).splitlines()[3:])
    assert header == ["kernel", "key", "calls", "time", "share", "GB/s", "GFLOP/s", "source"]
    assert {row[-1] for row in cells} == {
        f"test_profile.py:{layer.__code__.co_firstlineno + n}" for n in (1, 2)
    }


def test_the_split_accounts_for_the_whole_block():
    x, began = lazyt.ones(7, 7).realize(), time.perf_counter()
    with lazyt.profile() as profile:
        time.sleep(0.05)
        (x.cosh() * x.asinh()).cumprod(1).realize()  # which no other test compiles
    seconds = profile.seconds
    assert list(seconds) == ["building", "planning", "compiling", "running"]
    assert min(seconds.values()) > 0 and seconds["building"] >= 0.05
    assert sum(seconds.values()) <= time.perf_counter() - began
    with lazyt.profile() as profile:
        (x.cosh() * x.asinh()).cumprod(1).realize()
    assert profile.seconds["planning"] == profile.seconds["compiling"] == 0


def test_peak_memory_is_the_blocks_own_and_leaves_the_statistics_right():
    with counting() as grown:
        lazyt.ones(1 << 22).realize()
        with lazyt.profile() as outer:
            lazyt.ones(1 << 20).realize()
            with lazyt.profile() as inner:
                lazyt.ones(1 << 18).realize()
    assert outer.peak_bytes - inner.peak_bytes == (4 << 20) - (1 << 20)
    assert grown.peak_bytes == 16 << 20
    assert ([row.calls for row in outer.kernels], len(inner.kernels)) == ([1, 1], 1)


def test_profiles_that_overlap_each_have_their_own_peak():
    first, second = lazyt.profile().__enter__(), lazyt.profile()
    lazyt.ones(1 << 20).realize()
    with second:
        first.__exit__()
        lazyt.reset_stats()
    assert first.peak_bytes - second.peak_bytes == 4 << 20


def test_a_first_run_counts_the_thread_pool_as_compiling_but_not_as_a_kernel(tmp_path):
    script = """
        import json, lazyt
        with lazyt.profile() as profile:
            lazyt.ones(4).realize()
        profile.export_chrome_trace(path := f"{lazyt.cache.info().folder}/trace.json")
        print([event["name"] for event in json.load(open(path))["traceEvents"]].count("compile"), profile)
    """
    first, second, *_ = run_python(script, LAZYT_CACHE_DIR=tmp_path).splitlines()
    assert first.startswith("2 ") and first.endswith("to profile)") and " 1 compiled" in second


def test_the_trace_has_properly_nested_slices_and_keeps_paths_as_text(tmp_path):
    path, scope = 'C:\\a "b"\n</script>\udcff.py', {"x": lazyt.ones(9, 9).realize()}
    with lazyt.profile() as profile:
        exec(compile("y = (x @ x).atanh().sinh().sum(0).realize()", path, "exec"), scope)
        worker = threading.Thread(target=lambda: (scope["y"] + 1).realize())
        worker.start()
        worker.join()
    profile.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text("ascii"))["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert {event["cat"] for event in slices} == {"planning", "compiling", "running"}
    assert len({event["tid"] for event in slices}) == 2
    assert any(event["ph"] == "C" and event["args"]["bytes"] for event in events)
    assert next(each for each in slices if each["cat"] == "running")["args"]["source"] == [
        'C:\\a "b"\n</script>\\udcff.py:1'
    ]
    for a, b in itertools.combinations(slices, 2):
        assert 0 <= a["ts"] <= b["ts"]
        assert b["ts"] >= a["ts"] + a["dur"] or b["ts"] + b["dur"] <= a["ts"] + a["dur"]


def test_a_long_table_is_cut_and_an_empty_one_says_why():
    x = lazyt.ones(3).realize()
    with lazyt.profile() as profile:
        for number in range(25):
            exec(compile("\n" * number + "(x + 1).realize()", "script.py", "exec"), {"x": x})
    assert str(profile).splitlines()[-1].split()[:3] == ["5", "more", "5"]
    assert profile.table(rows=None).count("script.py") == 25
    with lazyt.profile() as profile:
        x + 1
    assert "realize it inside the block" in str(profile)


def test_misuse():
    profile = lazyt.profile()
    with pytest.raises(lazyt.LazytError, match="nothing was measured"):
        profile.table()
    with pytest.raises(ZeroDivisionError), profile:
        1 / 0
    assert not watching.watchers and not counters.load_listeners
    with pytest.raises(lazyt.LazytError, match="has been used"), profile:
        pass


def test_when_off_it_takes_no_snapshot_and_reads_no_clock(monkeypatch):
    x, step = lazyt.ones(3).realize(), lazyt.jit(lambda x: x * 2)
    lazyt.realize(x + 1, step(x))
    for owner, name in [(watching.Snapshot, "of"), (Runtime, "time"), (plans, "perf_counter")]:
        monkeypatch.delattr(owner, name)
    assert (x + 1).tolist() == step(x).tolist() == [2, 2, 2]


def test_an_interrupt_after_a_timed_run_applies_a_write_once(monkeypatch):
    x, timed = lazyt.zeros(100).realize(), Runtime.time

    def interrupted(*arguments):
        timed(*arguments)
        raise KeyboardInterrupt

    x[3:5] += 1
    x[7:9] += 1
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt), lazyt.profile():
        patch.setattr(Runtime, "time", interrupted)
        x.realize()
    assert x.sum().item() == 4
