"""How `save` treats the file system, and how `load` treats files that are not what they should be."""

import errno
import io
import json
import os
import pickle
import re
import resource
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

import lazyt


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.pt"


def container(header, data=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def refused(path, message):
    for source in (path, io.BytesIO(path.read_bytes())):
        with pytest.raises(lazyt.LazytError, match=f"^load: cannot read .*{message}") as caught:
            lazyt.load(source)
        assert len(str(caught.value)) < 700 and str(caught.value).isprintable()


def test_a_full_disk_leaves_the_old_file(path):
    lazyt.save("old", path)
    x, limits = lazyt.tensor(np.ones(10_000)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match=path.name) as caught:
            lazyt.save(x, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, lazyt.load(path), os.listdir(path.parent)) == (
        errno.EFBIG,
        "old",
        [path.name],
    )


def test_an_interrupt_leaves_the_old_file(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    lazyt.save("old", path)
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        lazyt.save("new", path)
    assert (lazyt.load(path), os.listdir(path.parent)) == ("old", [path.name])


def test_a_reader_sees_whole_files_while_another_thread_saves(path):
    versions = [np.full(size, size) for size in (10, 3000)]
    lazyt.save(versions[0], path)
    with ThreadPoolExecutor(1) as threads:
        saving = threads.submit(lambda: [lazyt.save(each, path) for each in versions * 10])
        while not saving.done():
            assert set(got := lazyt.load(path)) == {len(got)}
        saving.result()


def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(path):
    before = os.umask(0o027)
    try:
        lazyt.save(1, path)
    finally:
        os.umask(before)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o604)
    lazyt.save(2, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o604


def test_a_read_only_file_is_not_replaced(path, monkeypatch):
    lazyt.save("old", path)
    path.chmod(0o444)
    monkeypatch.setattr(os, "access", lambda file, mode: bool(os.stat(file).st_mode & 0o200))  # even for root
    with pytest.raises(PermissionError, match=path.name):
        lazyt.save("new", path)


def test_a_link_is_written_through(path):
    (link := path.with_name("latest")).symlink_to(path.name)
    for value in ("through a dangling link", "over the file"):
        lazyt.save(value, link)
        assert link.is_symlink() and lazyt.load(path) == value


def test_a_pipe_stays_a_pipe(path):
    os.mkfifo(path)
    with ThreadPoolExecutor(1) as threads:
        threads.submit(lazyt.save, [1], path)
        assert lazyt.load(path) == [1]
    assert path.is_fifo()


def test_a_file_object_is_used_from_its_position_and_left_open(path):
    with path.open("w+b") as file:
        file.write(b"preface")
        lazyt.save([1], file)
        file.seek(7)
        assert lazyt.load(file) == [1] and not file.closed


def test_bad_paths_raise_what_open_raises(path):
    for call in (lazyt.load, lambda target: lazyt.save(1, target)):
        with pytest.raises(FileNotFoundError, match=re.escape(f"{path}/file'")):
            call(path / "file")
        with pytest.raises(IsADirectoryError):
            call(path.parent)


def test_a_file_cut_anywhere_is_refused(path):
    lazyt.save({"a": lazyt.tensor([1, 2])}, path)
    whole = path.read_bytes()
    for damaged in [*[whole[:end] for end in (1, 7, 8, 9, 100, -17, -16, -1)], whole + b"\0"]:
        path.write_bytes(damaged)
        refused(path, "damaged, cut short")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "git lfs pull"),
        (b"<!DOCTYPE html>", "no safetensors file"),
        (b"\xff" * 8 + b"{}", "damaged"),
        (b"\x80\x02" + bytes(6) + b"{", "cut short"),  # a header's length that looks like a pickle's start
        (container({"a": {"dtype": "F32", "shape": [1 << 40], "data_offsets": [0, 4]}}, bytes(4)), "damaged"),
        (container({"a": {"dtype": "U8", "shape": [0, 1 << 62], "data_offsets": [0, 0]}}), "no tensor can"),
        (container({"a": {"dtype": "U8", "shape": [1] * 65, "data_offsets": [0, 1]}}, b"1"), "no tensor can"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_for_what_they_are(path, content, message):
    path.write_bytes(content)
    refused(path, message)


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_numpy_s_files_point_to_numpy(path, save):
    with path.open("wb") as file:
        save(file, np.ones(2))
    refused(path, r"numpy\.load")


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_pytorch_pickle_gets_a_conversion_that_works(path, is_zip):
    weight = torch.arange(4.0).view(2, 2)
    torch.save({"a": weight, "b": weight.t()}, path, _use_new_zipfile_serialization=is_zip)
    with pytest.raises(lazyt.LazytError, match=r"torch\.save.*Convert") as caught:
        lazyt.load(path, weights_only=False)
    names = {"torch": torch, "safetensors": safetensors, "old": path, "new": path.with_name("new")}
    exec(str(caught.value).partition("with PyTorch: ")[2], names)
    assert lazyt.load(names["new"])["b"].tolist() == [[0, 2], [1, 3]]


def test_nothing_is_unpickled(path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(path.with_name("proof")),)

    path.write_bytes(pickle.dumps(Maker()))
    refused(path, "pickle")
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(("dtype", "name"), [(torch.uint16, "uint16"), (torch.float8_e5m2, "F8_E5M2")])
def test_an_unsupported_dtype_is_named_with_its_tensor(path, dtype, name):
    safetensors.torch.save_file({"odd": torch.zeros(2, dtype=dtype)}, path)
    refused(path, f"no dtype for {name}, which 'odd' has")


def test_a_misaligned_entry_is_copied_and_a_bool_may_be_any_byte(path):
    header = {
        "mask": {"dtype": "BOOL", "shape": [3], "data_offsets": [0, 3]},
        "x": {"dtype": "F64", "shape": [3], "data_offsets": [3, 27]},
    }
    path.write_bytes(container(header, b"\xff\0\2" + np.arange(3.0).tobytes()))
    got = lazyt.load(path, mmap=True)
    assert got["x"].numpy().flags.aligned and got["x"][got["mask"]].tolist() == [0, 2]
    assert got["mask"].sum().item() == 2


VIEW = {"dtype": "float32", "shape": [2], "strides": [1], "offset": 0, "entry": "x"}


def described(*views, device="cpu", **changes):
    storages = [{"device": device, "views": [VIEW | view for view in views or [{}]]}]
    contents = {"version": 1, "root": {"tensor": 0}, "tensors": [{"storage": 0, "view": 0}]}
    return json.dumps(contents | {"storages": storages} | changes)


def write_described(path, text):
    safetensors.numpy.save_file({"x": np.float32([1, 2])}, path, {"lazyt": text})


HOSTILE = {
    "no JSON": "{",
    "no object": "[]",
    "no version": "{}",
    "open string": '"' + '\\"' * 100_000,
    "deep lists": described(root="?").replace('"?"', '{"list":[' * 150 + "]}" * 150),
    "long number": described(root="?").replace('"?"', "9" * 100_000),
    "unknown tag": described(root={"\x1b[2J" * 1000: 0}),
    "bare list": described(root=[1]),
    "unhashable key": described(root={"dict": [[{"list": []}, 1]]}),
    "size of strings": described(root={"Size": ["a"]}),
    "missing tensor": described(root={"tensor": 5}),
    "missing storage": described(storages=[]),
    "no views": described(storages=[{"device": "cpu", "views": []}]),
    "huge array": described(root={"array": {"dtype": "float32", "shape": [1 << 40], "entry": "x"}}),
    "object array": described(root={"array": {"dtype": "object", "shape": [1], "entry": "x"}}),
    "unknown device": described(device="tpu"),
    "unknown dtype": described({"dtype": "float8"}),
    "other dtype": described({"dtype": "int32"}),
    "missing entry": described({"entry": "y"}),
    "no entry": described({"entry": None}),
    "entry used twice": described({}, {"offset": 2}),
    "huge stride": described({"strides": [1 << 40]}),
    "negative stride": described({"strides": [-1]}),
    "negative offset": described({"offset": -1}),
    "fractional offset": described({"offset": 0.5}),
    "too few strides": described({"strides": []}),
    "view out of bounds": described({}, {"entry": None, "offset": 1}),
    "huge expansion": described({}, {"entry": None, "shape": [1 << 40] * 2, "strides": [0, 0]}),
    "empty view far away": described({}, {"entry": None, "shape": [0], "offset": 1 << 40}),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_metadata_is_refused(path, name):
    write_described(path, HOSTILE[name])
    refused(path, "metadata is damaged")


def test_deep_json_never_reaches_the_parser(path):
    write_described(path, "[" * 100_000)
    refused(path, "nested over 100 levels")


def test_a_newer_version_is_refused(path):
    write_described(path, described())
    assert lazyt.load(path).tolist() == [1, 2]
    write_described(path, json.dumps({"version": 2, "anything": "else"}))
    refused(path, "format version 2, .* up to 1: upgrade lazyt")
