"""`lazyt.cache`, on made-up entries and on real kernels."""

import dataclasses
import json
import random
import zipfile
from datetime import UTC, datetime, timedelta

import pytest

import lazyt
from caches import JOB, SCHEMA, identity, is_hit, path_of, plant, plant_earliest_format, plant_line, snapshot
from engine import run_python
from lazyt import cache
from lazyt.backends.cache import archives, entries
from lazyt.backends.cpu import kernels
from lazyt.backends.cpu.target import NAMED, host
from lazyt.ir import ops
from lazyt.ir.dtypes import float32
from lazyt.ir.printer import schema_text
from lazyt.ir.schema import Form, Instruction, Schema, Stride

HERE = identity().target_name
GPU, OTHER_CPU = ("sm_90", "+ptx81"), ("riscv64-linux", "u74", "")
COPY = Schema(
    Form.MAP,
    1,
    0,
    (Instruction(ops.LOAD, float32, (), (Stride.ONE,)), Instruction(ops.STORE, float32, (0,), (Stride.ONE,))),
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("LAZYT_CACHE_LIMIT", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def named():
    """Fills the cache with one entry of each kind. Gives a function that names the entries in a result."""
    keys = {
        "new": plant("tanh", nbytes=1000, days=1, compile_ms=30.0),
        "old": plant("exp", nbytes=9000, days=40, compile_ms=10.0),
        "gpu": plant("tanh", nbytes=6000, days=2, compile_ms=50.0, target=GPU),
        "foreign": plant("sin", nbytes=4000, days=3, compile_ms=20.0, target=OTHER_CPU),
        "stale": plant("cos", nbytes=12000, days=4, compile_ms=5.0, llvm_version="9.0.0"),
        "pool": plant(description="thread pool"),
        "damaged": plant("log"),
    }
    path_of(identity("log")).write_bytes(b"oops")
    names = {key: name for name, key in keys.items()}
    return lambda found, order=sorted: " ".join(order(names[entry.key] for entry in found))


def test_an_absent_cache_is_empty_and_stays_absent(folder, tmp_path):
    assert dataclasses.astuple(cache.info()) == (folder, 0, 500e6, 0, {}, {}, None)
    results = (
        cache.list(),
        cache.verify(),
        cache.prune(stale=True),
        cache.clear(),
        cache.export(tmp_path / "a"),
    )
    assert (results, folder.exists()) == (([],) * 5, False)
    assert cache.import_(tmp_path / "a") == []


def test_info_counts_kernels_by_target_and_status(named, folder):
    info = cache.info()
    assert (info.kernels, info.bytes) == (6, sum(path.stat().st_size for path in folder.iterdir()))
    assert info.by_target == {HERE: 3, "riscv64/u74": 1, "sm_90": 1, "unknown": 1}
    assert info.by_status == {"current": 3, "damaged": 1, "foreign": 1, "stale": 1}


def test_info_says_why_a_folder_is_unusable(folder):
    folder.write_text("in the way")
    assert cache.info().problem == f"{folder} is not a folder"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "damaged new gpu foreign stale old"),
        ({"sort": "bytes"}, "stale old gpu foreign new damaged"),
        ({"sort": "compile_ms"}, "gpu new foreign old stale damaged"),
        ({"target": "sm_"}, "gpu"),
        ({"contains": "tanh"}, "new gpu"),
        ({"contains": "tanh", "target": HERE}, "new"),
        ({"status": "foreign"}, "foreign"),
    ],
)
def test_list_sorts_and_filters(options, expected, named):
    assert named(cache.list(**options), order=list) == expected


def test_an_entry_is_a_frozen_record():
    key = plant(days=2, compile_ms=12.5)
    (entry,) = cache.list()
    assert dataclasses.astuple(entry)[:5] == (key, SCHEMA.format("tanh"), HERE, entry.bytes, 12.5)
    assert abs(datetime.now(UTC) - entry.last_used - timedelta(days=2)) < timedelta(minutes=1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        entry.key = ""


def test_looking_changes_nothing(named, folder, tmp_path):
    before, key = snapshot(folder), identity().key
    cache.info(), cache.list(), cache.show(key), cache.diff(key, key), cache.export(tmp_path / "archive")
    assert named(cache.verify()) == "damaged"
    assert named(cache.prune(max_size=0, dry_run=True)) == "damaged foreign gpu new old pool stale"
    assert snapshot(folder) == before


@pytest.mark.parametrize("name", ["avx2", "aarch64"])
def test_show_gives_each_stage_of_another_versions_entry_for_any_cpu(name):
    source = kernels.source(COPY, NAMED[name])
    key = plant(description=schema_text(COPY), source=source, target=NAMED[name], lazyt_version="0.0.1+ab")
    assert (cache.show(key[:5]), cache.show(key.upper(), "llvm")) == (schema_text(COPY), source)
    assert {"avx2": "ymm", "aarch64": "ldr"}[name] in cache.show(key, "asm")
    with pytest.raises(lazyt.LazytError, match="whose last stage is asm"):
        cache.show(key, "ptx")


def test_show_gives_a_gpu_kernels_design_and_ptx(gpu):
    lazyt.tensor([1, 2], dtype=lazyt.int16, device="cuda").neg().square().abs().neg().realize()
    (entry,) = cache.list(target="sm_")
    assert entry.compile_ms > 0
    assert cache.show(entry.key).startswith("Map(")
    assert "ptx_kernel" in cache.show(entry.key, "llvm")
    assert ".entry lazyt_Map" in cache.show(entry.key, "ptx")
    with pytest.raises(lazyt.LazytError, match="whose last stage is ptx"):
        cache.show(entry.key, "asm")


def test_show_survives_a_cpu_name_that_ends_llvm():
    target = NAMED["avx2"]._replace(cpu="next-year", flags="")
    key = plant(source=kernels.source(COPY, host()), target=target)
    with pytest.raises(lazyt.LazytError, match="this LLVM cannot compile"):
        cache.show(key, "asm")


def test_unknown_ambiguous_and_damaged_keys(named):
    for key in ("ab" + "0" * 62, "ab" + "1" * 62):
        plant_line("{}", key)
    problems = {
        "ab": "ambiguous",
        "": "no key",
        "../x": "no key",
        "*": "no key",
        identity("log").key: "damaged",
    }
    for key, problem in problems.items():
        with pytest.raises(lazyt.LazytError, match=problem):
            cache.show(key)


def test_diff_names_the_fields_and_shows_the_lines():
    here, there = plant("exp"), plant("tanh", llvm_version="9.0.0")
    lines = cache.diff(here[:9], there[:9]).splitlines()
    assert lines[:4] == [
        "operations: has exp, lacks tanh",
        f"LLVM version: {identity().llvm_version} here, 9.0.0 there",
        f"--- {here[:12]} (here)",
        f"+++ {there[:12]} (there)",
    ]
    assert lines[7:9] == ["-  v1: float32 = exp(v0)", "+  v1: float32 = tanh(v0)"]
    assert cache.diff(here, here, "llvm") == ""


@pytest.mark.parametrize(
    ("options", "removed"),
    [
        ({}, "damaged"),
        ({"stale": True}, "damaged stale"),
        ({"older_than": "30d"}, "damaged old"),
        ({"older_than": timedelta(hours=60)}, "damaged foreign old stale"),
        ({"max_size": "20kB"}, "damaged old stale"),
        ({"max_size": 30_000, "stale": True}, "damaged stale"),
    ],
)
def test_prune(options, removed, named, folder):
    assert named(cache.prune(**options)) == removed
    assert len(list(folder.iterdir())) == 7 - len(removed.split())


def test_prune_and_clear_touch_only_lazyts_own_files(named, folder, tmp_path):
    (tmp_path / "precious").write_text("data")
    names = ["notes.txt", "my.kernel", "essay.draft", f"{'A' * 64}.kernel", f"{'a' * 64}.kernel\n"]
    for name in names:
        (folder / name).write_text("mine")
    (folder / f"{'b' * 64}.kernel").symlink_to(tmp_path / "precious")
    (folder / f"{'c' * 64}.kernel").mkdir()
    (folder / f"{'c' * 64}.kernel" / f"{'d' * 64}.kernel").touch()
    (folder / f"{'e' * 64}.12ab.draft").touch()
    is_hit("tanh2")
    assert (len(cache.verify()), len(cache.prune(max_size="8kB")), len(cache.clear())) == (1, 5, 3)
    assert len(list(folder.rglob("*"))) == len(names) + 3
    assert (tmp_path / "precious").read_text() == "data"


@pytest.mark.parametrize(
    "line",
    [
        None,
        "not JSON",
        "[" * 100_000,
        '{"schema": 1, "target": 2, "lazyt": [], "compile_ms": NaN, "code_bytes": "x"}',
        '{"schema": "\\n  \\n  (", "target": [[], 1, {}, 4], "code_bytes": -7, "added": "later"}',
    ],
    ids=["the earliest format", "no JSON", "deep JSON", "wrong types", "odd values"],
)
def test_entries_of_other_formats_are_stale_and_can_be_pruned(line):
    key = plant_earliest_format() if line is None else plant_line(line)
    assert [(entry.status, entry.compile_ms) for entry in cache.list()] == [("stale", 0)]
    assert "lazyt version: unknown here" in cache.diff(key, plant())
    with pytest.raises(lazyt.LazytError, match="shows only its schema"):
        cache.show(key, "asm")
    assert [entry.key for entry in cache.prune(stale=True)] == [key]


@pytest.mark.parametrize(
    "call",
    [
        lambda: cache.list(sort="size"),
        lambda: cache.list(status="fine"),
        lambda: cache.show("a", "graph"),
        lambda: cache.prune(max_size=-1),
        lambda: cache.prune(max_size=True),
        lambda: cache.prune(older_than="30"),
        lambda: cache.prune(older_than=timedelta(-1)),
    ],
)
def test_a_bad_argument_says_what_is_expected(call):
    with pytest.raises(ValueError, match=r"\w+: expected .* but got"):
        call()


def test_an_imported_cache_compiles_nothing(tmp_path, monkeypatch):
    assert run_python(JOB) == "1 0"
    exported = cache.export(tmp_path / "warm.zip")
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "another machine"))
    imported = cache.import_(tmp_path / "warm.zip")
    assert sorted(entry.key for entry in imported) == sorted(entry.key for entry in exported)
    assert run_python(JOB) == "0 1"
    assert (tmp_path / "another machine").stat().st_mode & 0o077 == 0


def test_export_leaves_out_what_no_machine_can_use_and_import_mends_damage(named, tmp_path):
    assert named(cache.export(tmp_path / "gpu.zip", target="sm_90")) == "gpu"
    assert named(cache.export(tmp_path / "all.zip")) == "foreign gpu new old pool"
    path_of(identity()).write_bytes(b"")
    assert named(cache.import_(tmp_path / "all.zip")) == "foreign gpu new old pool"
    assert named(cache.verify()) == "damaged"


def test_import_keeps_the_limit(tmp_path, monkeypatch):
    new = plant("new", nbytes=50_000)
    cache.export(tmp_path / "archive")
    cache.clear()
    plant("old", nbytes=50_000, days=1)
    monkeypatch.setenv("LAZYT_CACHE_LIMIT", "40kB")
    with pytest.raises(lazyt.LazytError, match=r"limit is 40\.0 kB; raise LAZYT_CACHE_LIMIT"):
        cache.import_(tmp_path / "archive")
    monkeypatch.setenv("LAZYT_CACHE_LIMIT", "80kB")
    cache.import_(tmp_path / "archive")
    assert [entry.key for entry in cache.list()] == [new]


def write_archive(path, members, manifest=(), method=zipfile.ZIP_DEFLATED):
    sizes = {name: len(entry) for name, entry in members.items()}
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, entry in members.items():
            archive.writestr(name, entry)
        if manifest is not None:
            archive.writestr(archives.MANIFEST, json.dumps({"format": 1, "sizes": sizes, **dict(manifest)}))
    return path


GOOD = {f"{identity().key}.kernel": entries.encode(identity(), 1.0, b"code", "source")}
NAME = f"{'a' * 64}.kernel"


@pytest.mark.parametrize(
    ("extra", "options", "problem"),
    [
        ({f"../{NAME}": b""}, {}, "is not the name of an entry"),
        ({f"/{NAME}": b""}, {}, "is not the name of an entry"),
        ({f"inner/{NAME}": b""}, {}, "is not the name of an entry"),
        ({"lazyt.tally": b""}, {}, "is not the name of an entry"),
        ({NAME: next(iter(GOOD.values()))}, {}, "does not match its checksum"),
        ({NAME: bytes(100_001)}, {}, "is too large"),
        ({}, {"manifest": {"sizes": dict.fromkeys(GOOD, 1)}}, "differ from those in its manifest"),
        ({}, {"manifest": {"sizes": {}}}, "differ from those in its manifest"),
        ({}, {"manifest": {"format": 2}}, "it has format 2, and this lazyt reads format 1"),
        ({}, {"manifest": {"sizes": 7}}, "was not made by `lazyt cache export`"),
        ({}, {"manifest": None}, "was not made by `lazyt cache export`"),
        ({}, {"method": zipfile.ZIP_BZIP2}, "compressed in an unknown way"),
    ],
)
def test_a_bad_archive_writes_nothing_anywhere(extra, options, problem, tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "MAX_BYTES", 100_000)
    path = write_archive(tmp_path / "bad.zip", GOOD | extra, **options)
    with pytest.raises(lazyt.LazytError, match=problem):
        cache.import_(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_damaged_archive_is_refused_or_gives_the_right_bytes(tmp_path, folder):
    path, rng = write_archive(tmp_path / "archive", GOOD), random.Random(0)
    good = path.read_bytes()
    for position in range(len(good)):
        changed = good[:position] + bytes([rng.randrange(256)]) + good[position + 1 :]
        path.write_bytes(changed if position % 10 else good[:position])
        try:
            cache.import_(path)
        except lazyt.LazytError:
            continue
        assert {entry.name: entry.read_bytes() for entry in folder.glob("*.kernel")} == GOOD


def test_import_refuses_a_folder_that_others_can_write_to(tmp_path, folder):
    folder.mkdir()
    folder.chmod(0o777)
    with pytest.raises(OSError, match="every user can write to it"):
        cache.import_(write_archive(tmp_path / "archive", GOOD))
    assert list(folder.iterdir()) == []
