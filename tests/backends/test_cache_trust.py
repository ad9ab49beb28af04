"""Nothing that happens to the cache's folder may stop a job, or make it run the wrong code."""

import errno
import gc
import grp
import os
import pickle
import pwd
import signal
import stat
import struct
import subprocess
import sys
import tempfile
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import pytest

import lazyt
from caches import (
    JOB,
    NOBODY,
    age,
    every_warning,
    identity,
    is_hit,
    path_of,
    plant,
    plant_line,
    snapshot,
    without_privileges,
)
from engine import counting, run_python
from lazyt._core import plans
from lazyt.backends import cache, devices
from lazyt.backends.cache import entries, eviction, files, keys, settings, store, trust
from lazyt.backends.cpu import kernels, target
from lazyt.backends.cpu.runtime import runtime

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    runtime()  # so that the thread pool's entry does not land here
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("LAZYT_CACHE_LIMIT", raising=False)
    monkeypatch.setattr(store, "_warned", set())
    return tmp_path / "cache"


def start(code, *arguments):
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def only_warning():
    """A job that needs three kernels goes on, and is warned once."""
    with every_warning() as messages:
        assert [is_hit(op) for op in ("sin", "cos", "sin")] == [False] * 3
    (message,) = messages
    return message


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


# The limit


def test_the_least_recently_used_entries_are_evicted(folder, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_LIMIT", "100kB")
    for days, op in enumerate(["newer", "older", "oldest"], start=1):
        is_hit(op, 28_000)
        age(path_of(identity(op)), days)
    assert is_hit("oldest", 28_000)
    is_hit("fourth", 28_000)
    assert [path_of(identity(op)).exists() for op in ("newer", "older", "oldest", "fourth")] == [1, 0, 1, 1]


def test_the_limit_holds_after_each_write_but_few_writes_scan(folder, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_LIMIT", "1MB")
    scans, evict = [], eviction._evict
    monkeypatch.setattr(eviction, "_evict", lambda *arguments: scans.append(1) or evict(*arguments))
    for number in range(400):
        is_hit(f"op{number}", 5000)
        assert size_of(folder) <= 1_001_000  # with the tally
    assert size_of(folder) > 850_000
    assert len(scans) < 60


def test_entries_that_the_tally_never_saw_and_a_lower_limit_count(folder, monkeypatch):
    for number in range(20):
        plant(f"op{number}", nbytes=10_000, days=1)
    for limit in (100_000, 50_000):
        monkeypatch.setenv("LAZYT_CACHE_LIMIT", str(limit))
        is_hit(f"new{limit}")
        assert limit / 2 < size_of(folder) <= limit


def test_a_limit_of_zero_keeps_nothing_and_is_no_problem(folder, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_LIMIT", "0")
    with every_warning() as messages:
        assert [is_hit(), is_hit()] == [False, False]
    assert (messages, folder.exists()) == ([], False)


@pytest.mark.parametrize(
    ("text", "nbytes"),
    [("", 500e6), ("123", 123), ("1.5 kB", 1500), ("2g", 2e9), ("2GiB", 2 << 30), (" 1TB ", 1e12)],
)
def test_the_ways_to_write_a_limit(text, nbytes, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_LIMIT", text)
    assert lazyt.cache.info().limit == nbytes


@pytest.mark.parametrize("text", ["lots", "-1", "1e9", "5 MBs", "nan", "9" * 400], ids=lambda text: text[:5])
def test_a_bad_limit_warns_a_job_once_and_is_an_error_elsewhere(text, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_LIMIT", text)
    with every_warning() as messages:
        assert [is_hit("sin"), is_hit("cos"), is_hit("sin")] == [False, False, True]
    problem = f"LAZYT_CACHE_LIMIT: expected a size such as 500MB, 2GiB or 0, but got {text!r}"
    assert messages == [f"{problem}. Using 500.0 MB."]
    with pytest.raises(ValueError, match=problem):
        lazyt.cache.prune()


def forget_plans():
    plans._bound.cache_clear()
    plans._variants.cache_clear()
    gc.collect()


def is_executable(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, permissions = line.split()[:2]
        first, end = (int(bound, 16) for bound in span.split("-"))
        if first <= address < end:
            return "x" in permissions
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_evicted_kernel_is_unmapped_once_no_plan_needs_it_and_comes_back(monkeypatch):
    assert kernels.loaded.cache_parameters()["maxsize"] == 4096
    load, made = kernels.loaded.__wrapped__, []

    def watched(schema):
        code = load(schema)
        made.append((code.address, weakref.ref(code.library)))
        return code

    monkeypatch.setattr(kernels, "loaded", lru_cache(maxsize=2)(watched))
    forget_plans()
    x = lazyt.tensor([-1.0, 4.0])
    for function in (lazyt.neg, lazyt.abs, lazyt.relu):
        function(x).realize()
    address, library = made[0]
    with counting() as grown:  # its plan still holds it
        assert x.neg().tolist() == [1, -4]
    assert (grown.disk_hits, is_executable(address)) == (0, True)

    forget_plans()
    assert (library(), is_executable(address)) == (None, False)
    assert all(is_executable(address) for address, _ in made[1:])
    with counting() as grown:
        assert x.neg().tolist() == [1, -4]
    assert (grown.kernels_compiled, grown.disk_hits) == (0, 1)
    forget_plans()


def test_an_evicted_gpu_kernel_is_unloaded_and_comes_back(gpu, monkeypatch):
    backend = devices.backends[devices.available("cuda")]
    assert backend.loaded.cache_parameters()["maxsize"] == 4096
    monkeypatch.setattr(backend, "loaded", lru_cache(maxsize=1)(backend.loaded.__wrapped__))
    forget_plans()
    lazyt.cuda.synchronize()
    x = lazyt.tensor([-1.0, 4.0], device="cuda")
    assert (x.neg().tolist(), x.abs().tolist()) == ([1, -4], [1, 4])
    before = gpu and gpu.calls["cuModuleUnload"]
    forget_plans()
    lazyt.cuda.synchronize()
    assert gpu is None or gpu.calls["cuModuleUnload"] == before + 1
    with counting() as grown:
        assert x.neg().tolist() == [1, -4]
    assert (grown.kernels_compiled, grown.disk_hits) == (0, 1)
    forget_plans()


# Other processes

SEVERAL_KERNELS = """
    import numpy as np, lazyt, sys
    print(flush=True)
    sys.stdin.read()
    a = np.float32([-1.5, 0.25, 4])
    for name in np.roll(["abs", "floor", "ceil", "square", "sign", "trunc"], int(sys.argv[1]) // 2):
        assert getattr(lazyt, name)(lazyt.tensor(a)).tolist() == getattr(np, name)(a).tolist()
    print(lazyt.stats().kernels_compiled)
"""


def test_eight_processes_fill_one_cache_at_once(folder):
    jobs = [start(SEVERAL_KERNELS, number) for number in range(8)]
    for job in jobs:
        job.stdout.readline()  # so that all set out together
    for job in jobs:
        job.stdin.close()
    assert [job.wait(120) for job in jobs] == [0] * 8
    assert (len(lazyt.cache.list()), lazyt.cache.verify(), list(folder.glob("*.draft"))) == (6, [], [])
    assert start(SEVERAL_KERNELS, 0).communicate()[0].split() == ["0"]


def test_forked_children_and_threads_evict_under_each_other(folder):
    job = f"""
        import multiprocessing, sys
        from concurrent.futures import ThreadPoolExecutor
        sys.path.append({str(Path(__file__).parents[1] / "support")!r})
        from caches import is_hit

        def work(seed):
            with ThreadPoolExecutor(2) as threads:
                list(threads.map(lambda n: is_hit(f"op{{(seed * 7 + n) % 90}}", 5000), range(200)))

        is_hit("before")
        with multiprocessing.get_context("fork").Pool(8) as pool:
            pool.map(work, range(8))
        is_hit("after")
    """
    run_python(job, LAZYT_CACHE_LIMIT="300kB")
    assert lazyt.cache.verify() == []
    assert 0 < size_of(folder) < 400_000  # each writer may be an entry ahead of the tally


def test_a_process_that_is_killed_while_writing_leaves_no_entry(folder):
    dying = """
        import os, resource, signal, lazyt
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the system ends the process in the midst of its write
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        (lazyt.tensor([1.0, 2.0]) * 2 + 1).realize()
    """
    assert start(dying).wait(120) == -signal.SIGXFSZ
    (draft,) = folder.iterdir()
    assert (draft.suffix, draft.stat().st_size, lazyt.cache.list()) == (".draft", 1000, [])
    assert run_python(JOB) == "1 0"
    assert (lazyt.cache.prune(), draft.exists()) == ([], True)  # for all that we know, its writer lives
    age(draft, days=1)
    assert (lazyt.cache.prune(), draft.exists()) == ([], False)


def test_eviction_removes_abandoned_drafts(folder):
    plant()
    draft = folder / f"{'a' * 64}.123.456.draft"
    draft.touch()
    age(draft, days=1)
    is_hit("exp")
    assert not draft.exists()


def test_ctrl_c_during_a_write_leaves_no_draft(folder, monkeypatch):
    monkeypatch.setattr(os, "replace", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        is_hit()
    assert list(folder.iterdir()) == []


def test_clear_runs_during_a_job():
    job, cleared = start(SEVERAL_KERNELS, 0), 0
    job.stdout.readline()
    job.stdin.close()
    while job.poll() is None:
        cleared += len(lazyt.cache.clear())
    assert (job.returncode, job.stdout.read(), cleared > 0) == (0, "6\n", True)


def test_every_command_runs_beside_a_writer_and_a_clearer():
    def repeat(function):
        for number in range(150):
            function(number)

    chores = [lazyt.cache.clear, lazyt.cache.prune, lazyt.cache.list, lazyt.cache.info]
    functions = [lambda n: is_hit(f"op{n % 9}"), *[lambda _, chore=chore: chore() for chore in chores]]
    with every_warning() as messages, ThreadPoolExecutor(5) as threads:
        list(threads.map(repeat, functions))
    assert messages == []


def test_the_folder_may_be_deleted_during_a_job(folder):
    is_hit()
    folder.rename(folder.with_name("gone"))
    assert [is_hit(), is_hit()] == [False, True]


# Damaged entries, and those of other machines


def test_any_flipped_bit_or_shorter_length_is_a_miss_and_is_replaced():
    is_hit()
    path = path_of(identity())
    good = path.read_bytes()
    for position in range(len(good)):
        flipped = good[:position] + bytes([good[position] ^ 1 << position % 8]) + good[position + 1 :]
        for bad in (flipped, good[:position]):
            assert entries.decode(path.stem, bad) is None
    for bad in (b"", good[:-1], flipped, good + b"\0"):
        path.write_bytes(bad)
        assert [is_hit(), is_hit()] == [False, True]


def test_a_job_replaces_its_damaged_kernels_and_thread_pool(folder):
    assert run_python(JOB) == "1 0"
    for entry in folder.glob("*.kernel"):
        entry.write_bytes(entry.read_bytes()[:-100])
    assert len(lazyt.cache.verify()) == 2
    assert (run_python(JOB), lazyt.cache.verify(), run_python(JOB)) == ("1 0", [], "0 1")


@pytest.mark.parametrize(
    "change",
    [
        {"target": target.NAMED["aarch64"]},
        {"target": target.host()._replace(flags=target.host().flags + ",+another")},
        {"llvm_version": "99.0.0"},
        {"lazyt_version": f"{lazyt.__version__}+0123456789abcdef"},
    ],
    ids=["CPU", "CPU features", "LLVM", "code generator"],
)
def test_an_entry_from_elsewhere_is_never_loaded_even_under_our_name(change):
    plant(**change)
    assert store.read(identity().key) is None
    path_of(identity(**change)).rename(path_of(identity()))
    assert not is_hit()


def test_an_edit_of_the_generator_changes_every_key(tmp_path, monkeypatch):
    source = tmp_path / "generator.py"
    monkeypatch.setattr(keys, "generator_files", lambda: [source])
    version, versions = keys.generator_version.__wrapped__, []
    for text in ("one", "two", "one"):
        source.write_text(text)
        age(source, days=1)
        versions.append(version())
    assert versions[0] == versions[2] != versions[1]
    age(source, days=0)  # as by an upgrade under this process, which goes on with the old code
    assert len({version(), version(), *versions}) == 4


@pytest.mark.parametrize("kind", ["link", "pipe", "huge file"])
def test_what_only_has_the_name_of_an_entry_is_not_read(kind, folder, tmp_path):
    is_hit()
    path = path_of(identity())
    real = path.rename(tmp_path / "elsewhere")
    before = real.read_bytes()
    if kind == "link":
        path.symlink_to(real)
    elif kind == "pipe":
        os.mkfifo(path)
    else:
        with path.open("wb") as file:
            file.truncate(1 << 36)
    assert [is_hit(), is_hit(), real.read_bytes()] == [False, True, before]


def test_nothing_is_unpickled(folder, tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    plant()
    path_of(identity()).write_bytes(pickle.dumps(Toucher()))
    plant_line(pickle.dumps(Toucher(), protocol=0).decode())
    assert [entry.status for entry in lazyt.cache.list(sort="key")].count("current") == 0
    assert (is_hit(), (tmp_path / "touched").exists()) == (False, False)
    sources = [*Path(cache.__file__).parent.glob("*.py"), Path(lazyt.cache.__file__)]
    assert not [
        path for path in sources for word in ("pickle", "marshal", "eval(") if word in path.read_text()
    ]


# Folders that cannot be written


def test_a_full_disk_warns_once_and_leaves_no_draft(folder, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "replace", fail)
    assert f"{folder}: No space left on device" in only_warning()
    assert list(folder.iterdir()) == []


def test_a_real_job_whose_writes_are_cut_short_prints_one_line(folder):
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))" + textwrap.dedent(
        JOB
    )
    job = subprocess.run([sys.executable, "-c", limited], capture_output=True, text=True)
    assert (job.returncode, job.stdout, list(folder.iterdir())) == (0, "1 0\n", [])
    (line,) = job.stderr.splitlines()
    assert "RuntimeWarning: the compile cache cannot be written" in line


@pytest.mark.parametrize("place", ["file", "file/cache", "loop", "~no-such-user/cache"])
def test_an_unusable_folder_warns_once(place, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("in the way")
    (tmp_path / "loop").symlink_to("loop")
    monkeypatch.setenv("LAZYT_CACHE_DIR", place if place.startswith("~") else str(tmp_path / place))
    assert place in only_warning()


@pytest.fixture
def public_folder(monkeypatch):
    """One that any user can reach, as pytest's own are not."""
    with tempfile.TemporaryDirectory() as name:
        monkeypatch.setenv("LAZYT_CACHE_DIR", name)
        yield Path(name)


def test_a_read_only_cache_gives_hits_and_warns_only_of_a_miss(public_folder):
    is_hit()
    for path in [*public_folder.iterdir(), public_folder]:
        path.chmod(0o555)
    with without_privileges():
        with every_warning() as messages:
            assert is_hit()
        assert messages == []
        assert "Permission denied" in only_warning()


def test_a_home_that_does_not_exist_warns_once(public_folder, monkeypatch):
    public_folder.chmod(0o555)
    monkeypatch.setenv("HOME", str(public_folder / "nobody"))
    for name in ("LAZYT_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    identity(), settings.folder()  # the other user may be unable to read the source, or to import
    with without_privileges():
        assert str(public_folder / "nobody") in only_warning()


def test_a_user_without_a_home_gets_no_folder_named_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("LAZYT_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: {}[uid])
    assert "no home folder" in only_warning()
    assert list(tmp_path.iterdir()) == []


def test_a_relative_folder_stays_where_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LAZYT_CACHE_DIR", f"relative-{tmp_path.name}")
    is_hit()
    monkeypatch.chdir(tmp_path.parent)
    assert is_hit()


# Folders that others can write to


@pytest.mark.parametrize("umask", [0, 0o002, 0o077])
def test_a_new_folder_is_private_whatever_the_umask(umask, folder):
    before = os.umask(umask)
    try:
        assert [is_hit(), is_hit()] == [False, True]
    finally:
        os.umask(before)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not any(path.stat().st_mode & 0o022 for path in folder.iterdir())


@pytest.fixture
def group(monkeypatch):
    """Gives a function that says what the folder's group is called and who is in it."""

    def describe(name, members):
        monkeypatch.setattr(
            pwd, "getpwuid", lambda uid: pwd.struct_passwd(("ann", "", uid, os.getegid(), *"   "))
        )
        monkeypatch.setattr(grp, "getgrgid", lambda gid: grp.struct_group((name, "", gid, members)))
        trust._is_alone_in.cache_clear()

    yield describe
    trust._is_alone_in.cache_clear()


def check_refusal(folder, reason):
    before = snapshot(folder)
    assert f"{folder} is not used, since {reason}" in only_warning()
    assert reason in lazyt.cache.info().problem
    assert cache.standing(*identity("sin")[:2]).state == "missing"
    archive = folder.with_name("archive.zip")
    for command in (
        lazyt.cache.verify,
        lazyt.cache.prune,
        lazyt.cache.clear,
        lambda: lazyt.cache.export(archive),
    ):
        with pytest.raises(OSError, match="is not used"):
            command()
    assert snapshot(folder) == before


@pytest.mark.parametrize(
    ("mode", "name", "members", "reason"),
    [
        (0o777, "ann", [], "every user can write to it"),
        (0o1777, "ann", [], "every user can write to it"),
        (0o770, "staff", [], "other users can write to it"),
        (0o770, "ann", ["bob"], "other users can write to it"),
    ],
)
def test_a_folder_that_others_can_write_to_is_left_alone(mode, name, members, reason, folder, group):
    group(name, members)
    is_hit("sin")
    folder.chmod(mode)
    check_refusal(folder, reason)


def test_an_access_list_is_not_taken_for_a_private_group(folder, group):
    group("ann", [])
    is_hit("sin")
    grants = [(0x01, 7, -1), (0x02, 7, NOBODY), (0x04, 0, -1), (0x10, 7, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *grant) for grant in grants)
    try:
        os.setxattr(folder, "system.posix_acl_access", acl)
    except (OSError, AttributeError):
        pytest.skip("this file system has no access lists")
    check_refusal(folder, "other users can write to it")


@needs_root
def test_root_leaves_a_mounted_volume_alone_but_can_have_a_folder_inside(folder, monkeypatch):
    is_hit("sin")
    os.chown(folder, NOBODY, NOBODY)
    check_refusal(folder, f"it belongs to another user (uid {NOBODY})")
    monkeypatch.setenv("LAZYT_CACHE_DIR", lazyt.cache.info().problem.rpartition("such as ")[2])
    assert [is_hit(), is_hit()] == [False, True]


@pytest.mark.parametrize(
    "expose",
    [lambda path: path.chmod(0o666), pytest.param(lambda path: os.chown(path, NOBODY, -1), marks=needs_root)],
)
def test_an_entry_that_another_could_have_written_is_replaced(expose):
    is_hit()
    expose(path_of(identity()))
    assert [entry.status for entry in lazyt.cache.verify()] == ["untrusted"]
    assert [is_hit(), is_hit()] == [False, True]


@pytest.mark.parametrize("mode", [0o755, 0o775], ids=["umask 022", "umask 002 and a private group"])
def test_a_folder_from_mkdir_serves_and_keeps_its_mode(mode, folder, group):
    group("ann", ["ann"])
    folder.mkdir()
    folder.chmod(mode)
    assert [is_hit(), is_hit(), stat.S_IMODE(folder.stat().st_mode)] == [False, True, mode]


def test_a_link_to_a_folder_is_judged_by_the_folder(folder, tmp_path):
    folder.symlink_to(tmp_path / "scratch" / "not yet there")
    assert [is_hit("sin"), is_hit("sin"), len(files.scan(folder))] == [False, True, 1]
    folder.chmod(0o777)
    check_refusal(folder, "every user can write to it")
