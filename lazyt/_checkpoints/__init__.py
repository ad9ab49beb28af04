"""`save` and `load`: PyTorch's calls, on safetensors files. docs/interop.md describes the format.

`files` reads and writes the container, `storages` lays tensors out in it, and `contents` describes the
objects around them. All three are imported at first use, and the safetensors library with them.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from lazyt._ops import arguments
from lazyt.ir.device import Device

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
MapLocation: TypeAlias = "str | Device | Mapping[str, str] | Callable[[Tensor, str], Tensor | None] | None"


def save(
    obj: object,
    f: File,
    pickle_module: Any = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write a tensor, or nested containers of tensors and plain values, as a safetensors file.

    Tensors that share a storage will share one when loaded. A path gets the whole file or keeps its old one.
    """
    from lazyt._checkpoints import contents, files

    _refuse_pickling(
        "save",
        pickle_module=pickle_module is not None and getattr(pickle_module, "__name__", None) != "pickle",
        pickle_protocol=arguments.integer("save", "pickle_protocol", pickle_protocol) != 2,
        _use_new_zipfile_serialization=not arguments.truth(
            "save", "_use_new_zipfile_serialization", _use_new_zipfile_serialization
        ),
    )
    _require_file("save", f, "write")
    files.write(f, *contents.pack(obj))


def load(
    f: File,
    map_location: MapLocation = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `save` wrote, or any other safetensors file as a dict of tensors.

    Nothing is ever unpickled, whatever `weights_only` says. With `mmap`, the file is read as it is used.
    """
    from lazyt._checkpoints import contents, files, storages

    _refuse_pickling("load", pickle_module=pickle_module is not None, **dict.fromkeys(pickle_load_args, True))
    _require_file("load", f, "read")
    if arguments.truth("load", "mmap", mmap) and not isinstance(f, str | os.PathLike):
        raise ValueError(f"load: mmap needs a path, but got {type(f).__name__}")
    place = storages.placement(map_location)
    with files.opened(f, bool(mmap)) as reader:
        return contents.unpack(reader, place)


def _refuse_pickling(name: str, **is_given: bool) -> None:
    for argument in filter(is_given.get, is_given):
        raise NotImplementedError(f"{name}: {argument} is not supported, since lazyt's files are not pickles")


def _require_file(name: str, f: object, method: str) -> None:
    if not isinstance(f, str | os.PathLike) and (not hasattr(f, method) or hasattr(f, "encoding")):
        raise TypeError(f"{name}: expected a path or a file in binary mode, but got {type(f).__name__}")
