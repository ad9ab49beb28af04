"""Describes a checkpoint's containers and plain values as JSON, which goes in the file's metadata.

Users' files depend on this. A release reads every earlier version, and whatever an earlier release would
misread or not know needs a new one.
"""

from __future__ import annotations

import contextlib
import json
import operator
import re
from collections import Counter, OrderedDict
from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from lazyt._checkpoints import files, storages
from lazyt._checkpoints.files import Entries, Kind, Reader, UnreadableError
from lazyt._checkpoints.storages import Placement, View
from lazyt._core.sharing import Array
from lazyt._core.tensor_base import Size, TensorBase
from lazyt._nn.parameter import Buffer, Parameter
from lazyt.ir import dtypes, layout
from lazyt.ir.device import Device
from lazyt.ir.dtypes import DType
from lazyt.ir.graph import Access
from lazyt.optim._groups import Group

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

VERSION = 1
MAX_DEPTH = 100

_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "Size": Size}
_MAPPINGS = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}
_BYTES = {"bytes": bytes, "bytearray": bytearray}
_TAGS: dict[type, str] = {kind: tag for tag, kind in (_COLLECTIONS | _MAPPINGS | _BYTES).items()}
_TAGS[Group] = "dict"
_NUMPY_DTYPES = {
    name: np.dtype(name) for name in (*files.DTYPE_NAMES.values(), "complex128") if name != "bfloat16"
}

Path = tuple[str, ...]  # the keys and positions that lead to a value


def pack(obj: Any) -> tuple[Entries, dict[str, str]]:
    """The entries and the metadata of the file that holds `obj`."""
    encoder = _Encoder()
    root = encoder.encode(obj, ())
    # Other programs can use a flat dict, so there each tensor gets an entry, even a tied one.
    is_flat = isinstance(obj, dict) and all(
        isinstance(key, str) and isinstance(value, TensorBase) for key, value in obj.items()
    )
    described, places = storages.pack(encoder.tensors, encoder.entries, is_flat)
    places = [place | _role(tensor) for place, (_, tensor) in zip(places, encoder.tensors, strict=True)]
    contents = {"version": VERSION, "root": root, "tensors": places, "storages": described}
    # Hugging Face's loaders ask for a format, which says whose layout of weights to expect.
    return encoder.entries, {"format": "pt", "lazyt": json.dumps(contents, separators=(",", ":"))}


def _role(tensor: Tensor) -> dict[str, Any]:
    """What a tensor is beyond its values. A plain one has no keys."""
    role: dict[str, Any] = {"requires_grad": True} if tensor.requires_grad else {}
    if isinstance(tensor, Buffer):
        return role | {"class": "Buffer", "persistent": bool(tensor.persistent)}
    return role | {"class": "Parameter"} if isinstance(tensor, Parameter) else role


def _in_role(tensor: Tensor, role: dict[str, Any]) -> Tensor:
    match role.get("class"):
        case "Parameter":
            tensor = Parameter(tensor, requires_grad=False)
        case "Buffer":
            tensor = Buffer(tensor, persistent=bool(role["persistent"]))
        case unknown if unknown is not None:
            raise ValueError(f"{unknown!r} is no class of tensor")
    return tensor.requires_grad_(role.get("requires_grad", False))


class _Encoder:
    def __init__(self) -> None:
        self.entries = Entries()
        self.tensors: list[tuple[str, Tensor]] = []
        self._numbers: dict[int, int] = {}  # by a tensor's id, its first place among those

    def encode(self, value: Any, path: Path) -> Any:
        """JSON's own value, or else `{tag: payload}`. Types match exactly, as a subclass would be lost."""
        kind, name = type(value), ".".join(path) if path else "tensor"
        if len(path) > MAX_DEPTH:
            raise ValueError(f"save: the object contains itself, or is nested over {MAX_DEPTH} levels deep")
        if value is None or kind in (bool, str):
            return value
        if kind is int:
            return value if value.bit_length() < 64 else {"int": hex(value)}
        if kind is float:
            return value if np.isfinite(value) else {"float": repr(value)}
        if kind is complex:
            return {"complex": [repr(value.real), repr(value.imag)]}
        if kind is DType:
            return {"dtype": value.name}
        if kind is Device:
            return {"device": str(value)}
        if isinstance(value, TensorBase):
            self.tensors.append((name, value))  # type: ignore[arg-type]
            return {"tensor": self._numbers.setdefault(id(value), len(self.tensors) - 1)}
        if (
            kind in (np.ndarray, np.memmap) or isinstance(value, np.generic)
        ) and value.dtype.name in _NUMPY_DTYPES:
            return {"array" if isinstance(value, np.ndarray) else "scalar": self._array(name, value)}
        tag = _TAGS.get(kind)
        if tag in _BYTES:
            return {tag: self._array(name, np.frombuffer(value, np.uint8))}
        if tag in _COLLECTIONS:
            return {tag: [self.encode(item, (*path, str(index))) for index, item in enumerate(value)]}
        if tag in _MAPPINGS:
            return {
                tag: [[self.encode(each, (*path, str(pair[0]))) for each in pair] for pair in value.items()]
            }
        raise _refusal(value, path)

    def _array(self, name: str, value: Any) -> dict[str, Any]:
        dtype = value.dtype.name
        entry = self.entries.add(name, dtype, np.asarray(value, _NUMPY_DTYPES[dtype]))
        return {"dtype": dtype, "shape": value.shape, "entry": entry}


def _refusal(value: object, path: Path) -> TypeError:
    what = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
    what += f" of {value.dtype}" if isinstance(value, np.ndarray) else ""
    where = f" at {'.'.join(path)!r}" if path else ""
    advice = "save its state_dict()" if hasattr(value, "state_dict") else "convert it to one of these"
    return TypeError(
        f"save: cannot store the {what}{where}. Nothing is pickled, so a file holds only lazyt tensors, "
        f"NumPy's numbers, plain values, and plain dicts, lists, tuples and sets: {advice}"
    )


def unpack(reader: Reader, place: Placement) -> Any:
    """The object in a file."""
    with _distrusting():
        text = reader.metadata.get("lazyt")
        contents = _ordinary(reader) if text is None else _parsed(text)
        if contents["version"] not in range(1, VERSION + 1):
            raise UnreadableError(
                f"it has format version {contents['version']!r}, and this lazyt reads versions up to "
                f"{VERSION}: upgrade lazyt"
            )
        described = [
            (storages.claim(reader, list(map(View.from_json, each["views"]))), str(Device(each["device"])))
            for each in contents["storages"]
        ]
    # Errors in this step are the machine's or the user's, and not the file's.
    loaded = [storages.unpack(reader, views, device, place) for views, device in described]
    with _distrusting():
        tensors = [_in_role(loaded[each["storage"]][each["view"]], each) for each in contents["tensors"]]
        return _Decoder(reader, tensors).decode(contents["root"], 0)


@contextlib.contextmanager
def _distrusting() -> Iterator[None]:
    """JSON of the wrong form fails in Python's ordinary ways, which all mean the same here."""
    try:
        yield
    except (ValueError, TypeError, LookupError, OverflowError, RuntimeError) as error:
        raise UnreadableError(f"its metadata is damaged ({type(error).__name__}: {error})") from None


def _parsed(text: str) -> Any:
    """The parser recurses in C, and would overflow the stack of a program with a high recursion limit."""
    brackets = re.sub(r'"(?:[^"\\]++|\\.)*+"?|[^][{}"]+', "", text)
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in brackets)
    if any(depth > 4 * MAX_DEPTH for depth in depths):  # a dict takes three levels
        raise ValueError(f"it is nested over {MAX_DEPTH} levels deep")
    return json.loads(text)


def _ordinary(reader: Reader) -> dict[str, Any]:
    """The description that another program's file would have: a dict of its entries."""
    views = []
    for name, (dtype, shape) in sorted(reader.kinds.items()):
        if dtype not in dtypes.BY_NAME:
            raise files.unsupported(name, dtype)
        views.append(View(Access(layout.contiguous(shape), dtypes.BY_NAME[dtype]), name))
    return {
        "version": VERSION,
        "root": {"dict": [[view.entry, {"tensor": number}] for number, view in enumerate(views)]},
        "tensors": [{"storage": number, "view": 0} for number in range(len(views))],
        "storages": [{"device": "cpu", "views": [view.to_json()]} for view in views],
    }


class _Decoder:
    def __init__(self, reader: Reader, tensors: list[Tensor]) -> None:
        self._reader, self._tensors = reader, tensors

    def decode(self, node: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested over {MAX_DEPTH} levels deep")
        if node is None or isinstance(node, str | int | float):
            return node
        ((tag, payload),) = dict.items(node)
        if tag == "Size":
            return Size(map(operator.index, payload))
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag]([self.decode(item, depth + 1) for item in payload])
        if tag in _MAPPINGS:
            return _MAPPINGS[tag]({self.decode(k, depth + 1): self.decode(v, depth + 1) for k, v in payload})
        if tag in _BYTES:
            return _BYTES[tag](self._array(payload).data)
        return self._leaf(tag, payload)

    def _leaf(self, tag: str, payload: Any) -> Any:
        match tag:
            case "tensor":
                return self._tensors[payload]
            case "int":
                return int(payload, 16)
            case "float":
                return float(payload)
            case "complex":
                return complex(*map(float, payload))
            case "dtype":
                return dtypes.BY_NAME[payload]
            case "device":
                return Device(payload)
            case "array":
                return self._array(payload)
            case "scalar":
                return self._array(payload)[()]
        raise ValueError(f"{tag!r} is no kind of value")

    def _array(self, record: dict[str, Any]) -> Array:
        dtype, shape = _NUMPY_DTYPES[record["dtype"]], tuple(record["shape"])
        self._reader.claim(record["entry"], Kind.holding(dtype.name, shape))
        array = np.empty(shape, dtype)
        self._reader.read_into(record["entry"], array)
        return array
