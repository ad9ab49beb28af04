import os

import pytest

import lazyt
from engine import run_python
from lazyt.backends import memory
from lazyt.backends.cpu import cores
from lazyt.backends.cpu.memory import allocate, pool


@pytest.mark.usefixtures("without_guards")
def test_buffers_are_aligned_and_come_back_from_the_pool():
    for nbytes in (0, 1, 100, 5_000_000):
        address = memory.Buffer(pool, nbytes).address
        assert address % 64 == 0
        assert memory.Buffer(pool, nbytes).address == address


def test_the_pool_keeps_a_bounded_amount(monkeypatch):
    monkeypatch.setattr(memory, "usage", memory.Usage())
    pool = memory.Pool(allocate, 1000)
    for capacity, block in [(capacity, pool.take(capacity)) for capacity in (640, 640, 2048)]:
        pool.give(capacity, block)
    assert (memory.usage.live, memory.usage.peak, pool._idle_bytes) == (0, 3328, 640)


@pytest.mark.parametrize(("setting", "expected"), [("3", 3), (" 5,2", 5), ("99999", 256)])
def test_omp_num_threads_sets_the_default(monkeypatch, setting, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert cores.default_thread_count() == expected


@pytest.mark.parametrize("setting", ["0", "-1", "2.5", "many"])
def test_a_meaningless_omp_num_threads_is_ignored_aloud(monkeypatch, setting):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    with pytest.warns(UserWarning, match=f"OMP_NUM_THREADS='{setting}' is ignored"):
        assert 1 <= cores.default_thread_count() <= os.cpu_count()


@pytest.mark.parametrize(("setting", "expected"), [("", "1"), ("3", "3")])
def test_a_new_process_follows_its_affinity_unless_told_otherwise(setting, expected):
    script = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import lazyt
        print(lazyt.get_num_threads())
    """
    assert run_python(script, OMP_NUM_THREADS=setting) == expected


VERSION_1 = {"cpu,cpuacct/cpu.cfs_period_us": "100000", "memory/cpu.max": "1 100000"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "400000 100000"}, 4),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/pods/a:b", {"pods/cpu.max": "250000 100000", "pods/a:b/cpu.max": "800000 100000"}, 2),
        ("5:memory:/\n4:cpu,cpuacct:/docker/1f", VERSION_1 | {"cpu,cpuacct/cpu.cfs_quota_us": "300000"}, 3),
        ("4:cpu,cpuacct:/\n0::/", VERSION_1 | {"cpu,cpuacct/cpu.cfs_quota_us": "-1"}, 64),
        (None, {}, 64),
    ],
)
def test_a_containers_quota_bounds_the_default(monkeypatch, tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(cores, "ROOT", tmp_path)
    assert cores.default_thread_count() == expected


def test_a_thread_count_must_be_positive():
    with pytest.raises(ValueError, match="expected 1 to 256 threads, but got 0"):
        lazyt.set_num_threads(0)
