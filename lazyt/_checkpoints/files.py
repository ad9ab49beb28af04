"""Safetensors files: named entries of bytes, and text beside them.

The library writes each file and checks each header. The entries are read here, straight into their final
memory, since the library would copy them and has no NumPy type to give for bfloat16.
"""

from __future__ import annotations

import contextlib
import errno
import io
import mmap
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import safetensors

from lazyt._checkpoints import File
from lazyt._core.sharing import Array
from lazyt._core.sites import printable
from lazyt.ir.errors import LazytError
from lazyt.ir.layout import Shape

# The format's codes. Its unsigned types beyond U8 serve NumPy arrays only.
DTYPE_NAMES = {
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "BOOL": "bool",
    "C64": "complex64",
}
_LENGTH_BYTES = 8  # a file starts with the length of its header
_MAX_DETAIL = 400  # characters of an error that quotes a file

_CONVERSION = (
    "which lazyt never reads, since a pickle can run code. Convert its dict of tensors with PyTorch: "
    "safetensors.torch.save_file({k: v.contiguous().clone() for k, v in "
    "torch.load(old, 'cpu', weights_only=True).items()}, new)"
)
_OTHER_FORMATS = {
    rb"\Z": "it is empty",
    rb"PK\x03\x04.*\.npy": "it is a NumPy archive: read it with numpy.load",
    rb"\x93NUMPY": "it is a NumPy file: read it with numpy.load",
    rb"PK\x03\x04": f"it is a zip archive such as torch.save writes, {_CONVERSION}",
    rb"\x80[\x02-\x05](?!.{6}\{)": f"it is a pickle such as torch.save once wrote, {_CONVERSION}",
    rb"version https://git-lfs": "it is a Git LFS pointer: fetch the real file with `git lfs pull`",
}


class UnreadableError(Exception):
    """Why a file cannot be loaded. `opened` adds its name."""


class Kind(NamedTuple):
    """An entry's dtype and shape."""

    dtype: str
    shape: Shape

    @classmethod
    def holding(cls, dtype: str, shape: Shape) -> Kind:
        """The format has no complex128, which is therefore stored as pairs."""
        return cls("float64", (*shape, 2)) if dtype == "complex128" else cls(dtype, shape)

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * (2 if self.dtype == "bfloat16" else np.dtype(self.dtype).itemsize)


class Entries:
    """The entries of a file that is about to be written."""

    def __init__(self) -> None:
        self.specs: dict[str, safetensors.TensorSpec] = {}
        self._arrays: list[Array] = []  # the specs hold only addresses

    def add(self, name: str, dtype: str, values: Array) -> str:
        """Gives the name that the entry got. Of `values`, only the shape and the bytes count."""
        name = name.encode(errors="backslashreplace").decode()
        while name in self.specs or name == "__metadata__":
            name += f"#{len(self.specs)}"
        kind, values = Kind.holding(dtype, values.shape), np.ascontiguousarray(values)
        self._arrays.append(values)
        self.specs[name] = safetensors.TensorSpec(
            dtype=kind.dtype, shape=kind.shape, data_ptr=values.ctypes.data, data_len=values.nbytes
        )
        return name


def write(target: File, entries: Entries, metadata: dict[str, str]) -> None:
    drafting = _replacing(Path(target)) if isinstance(target, str | os.PathLike) else _sending(target)
    with drafting as draft:
        try:
            safetensors.serialize_file(entries.specs, draft, metadata)
        except safetensors.SafetensorError as error:
            if found := re.search(r"\(os error (\d+)\)", str(error)):
                raise _os_error(int(found[1]), target) from None
            raise LazytError(f"save: {error}. Plain values may take 100 MB: put more in tensors.") from None


def _os_error(number: int, target: File) -> OSError:
    return OSError(number, os.strerror(number), str(target))


@contextlib.contextmanager
def _sending(stream: IO[bytes]) -> Iterator[Path]:
    """A path whose file then goes to `stream`. The library's way to bytes would hold two more copies."""
    with tempfile.TemporaryDirectory() as folder:
        yield (draft := Path(folder, "draft"))
        with draft.open("rb") as file:
            shutil.copyfileobj(file, stream)
    if hasattr(stream, "flush"):
        stream.flush()


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A path whose file then replaces `path`, with the permissions that writing to `path` would leave."""
    if path.exists() and not path.is_file():  # a pipe or a device must stay one
        with path.open("wb") as stream, _sending(stream) as draft:
            yield draft
        return
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise _os_error(errno.EACCES, path)
    try:
        folder = tempfile.TemporaryDirectory(prefix=".lazyt-", dir=target.parent)
    except OSError as error:
        raise _os_error(error.errno or errno.EIO, path) from None
    with folder:
        (draft := Path(folder.name, "draft")).touch()  # shows what the umask gives a new file
        model = (target if target.exists() else draft).stat()
        yield draft
        with draft.open("rb") as file:
            for owner in (model.st_uid, -1):  # only root may keep another's ownership, but the group may do
                with contextlib.suppress(OSError):
                    os.fchown(file.fileno(), owner, model.st_gid)
            with contextlib.suppress(OSError):  # some file systems have no modes
                os.fchmod(file.fileno(), model.st_mode & 0o777)
            os.fsync(file.fileno())  # or a power cut could keep the new name and lose its bytes
        draft.replace(target)


class Reader:
    """An open file whose header the library has accepted."""

    def __init__(self, file: IO[bytes], is_mapped: bool) -> None:
        self._file = file
        self.metadata, self.kinds = _header(file)
        file.seek(0)
        position = _LENGTH_BYTES + int.from_bytes(file.read(_LENGTH_BYTES), "little")
        self._starts: dict[str, int] = {}
        for name, kind in self.kinds.items():  # the format allows no gaps
            self._starts[name], position = position, position + kind.nbytes
        self._unclaimed = dict(self.kinds)
        self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) if is_mapped else None

    def claim(self, name: str, kind: Kind) -> None:
        """Check that an entry is as expected. It serves once, so a small file cannot fill the memory."""
        if self._unclaimed.pop(name, None) != kind:
            raise ValueError(f"there is no entry {name!r} of {kind.dtype} and shape {kind.shape} left")

    def mapped(self, name: str, alignment: int) -> Array | None:
        """An entry's bytes in the file's mapping, if there is one. Writes to them never reach the file."""
        if self._mapping is None or self._starts[name] % alignment:
            return None
        return np.frombuffer(self._mapping, np.uint8, self.kinds[name].nbytes, self._starts[name])

    def read_into(self, name: str, target: Array) -> None:
        values = target if target.flags.c_contiguous else np.empty(target.shape, target.dtype)
        self._file.seek(self._starts[name])
        if self._file.readinto(values.reshape(-1).view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
            raise UnreadableError("it was cut short while it was being read")
        if values is not target:
            target[...] = values


def _header(file: IO[bytes]) -> tuple[dict[str, str], dict[str, Kind]]:
    """A file's metadata, and its entries in the order of their bytes."""
    start = file.read(128)
    try:
        # By descriptor, since another process may have saved a new file under the name by now.
        with safetensors.safe_open(f"/dev/fd/{file.fileno()}", "numpy", backend="pread") as header:
            metadata = header.metadata() or {}
            slices = {name: header.get_slice(name) for name in header.offset_keys()}
    except safetensors.SafetensorError as error:
        causes = (cause for pattern, cause in _OTHER_FORMATS.items() if re.match(pattern, start, re.DOTALL))
        raise UnreadableError(
            next(causes, f"it is damaged, cut short, or no safetensors file ({error})")
        ) from None
    for name, each in slices.items():
        if each.get_dtype() not in DTYPE_NAMES:
            raise unsupported(name, each.get_dtype())
    return metadata, {
        name: Kind(DTYPE_NAMES[s.get_dtype()], tuple(s.get_shape())) for name, s in slices.items()
    }


def unsupported(name: str, dtype: str) -> UnreadableError:
    return UnreadableError(f"lazyt has no dtype for {dtype}, which {name!r} has: convert that tensor first")


def _is_whole_file(file: IO[bytes]) -> bool:
    """Whether the library, which goes by the descriptor, would see the bytes that `file` gives."""
    is_plain = isinstance(file, io.BufferedReader) and isinstance(file.raw, io.FileIO)
    return is_plain and file.seekable() and file.tell() == 0


@contextlib.contextmanager
def opened(source: File, is_mapped: bool) -> Iterator[Reader]:
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(open(source, "rb")) if isinstance(source, str | os.PathLike) else source
        name = str(getattr(file, "name", "the file"))
        if not _is_whole_file(file):
            stream, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, file)
            file.seek(0)
        try:
            yield Reader(file, is_mapped)
        except UnreadableError as error:
            raise LazytError(printable(f"load: cannot read {name}: {str(error)[:_MAX_DETAIL]}")) from None
