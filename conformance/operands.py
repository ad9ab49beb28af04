"""From PyTorch's arguments to lazyt's, and from lazyt's tensors back."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import torch

import lazyt
from conformance.functions import is_wrapper, rebound

PLAIN = bool | int | float | complex | str | range | np.generic | np.ndarray | type(...) | None


class Operands:
    """Converts the arguments of one call. Tensors keep their strides, offsets and aliasing."""

    def __init__(self, device: str) -> None:
        self.device = device
        # Pairs of PyTorch's and lazyt's, by the identity of PyTorch's. A storage is held as a flat tensor.
        self.tensors: dict[int, tuple[torch.Tensor, lazyt.Tensor]] = {}
        self.storages: dict[int, tuple[torch.Tensor, lazyt.Tensor]] = {}

    def convert(self, value: Any) -> Any:
        """lazyt's form of `value`. Nothing of PyTorch's gets through: it raises NotImplementedError."""
        match value:
            case torch.Tensor():
                return self._tensor(value)
            case torch.Size():
                return lazyt.Size(value)
            case torch.dtype() | torch.memory_format() | torch.layout():
                return _named(short_name(value))
            case torch.device():
                return lazyt.device(self.device)
            case str() if value == "cpu":
                return self.device
            case list() | tuple():
                return type(value)(map(self.convert, value))
            case dict():
                return {key: self.convert(item) for key, item in value.items()}
            case slice():
                return slice(*self.convert((value.start, value.stop, value.step)))
            case torch.nn.PairwiseDistance():
                distance = _named("nn.functional.pairwise_distance")
                return partial(distance, p=value.norm, eps=value.eps, keepdim=value.keepdim)
            case _ if is_wrapper(value):
                return rebound(lazyt, value)
            case _ if isinstance(value, PLAIN):
                return value
        raise NotImplementedError(f"an argument is a {type(value).__name__}, which has no form in lazyt")

    def _tensor(self, tensor: torch.Tensor) -> lazyt.Tensor:
        if tensor.layout is not torch.strided:
            raise NotImplementedError(f"an argument has the layout {tensor.layout}")
        if id(tensor) not in self.tensors:
            plain = tensor.detach().resolve_conj().resolve_neg()  # lazyt has no such views
            view = self._storage(plain).as_strided(tuple(plain.shape), plain.stride(), plain.storage_offset())
            if tensor.requires_grad:
                view = view.detach().requires_grad_()
            self.tensors[id(tensor)] = tensor, view
        return self.tensors[id(tensor)][1]

    def _storage(self, tensor: torch.Tensor) -> lazyt.Tensor:
        storage, dtype = tensor.untyped_storage(), self.convert(tensor.dtype)
        if id(storage) not in self.storages:
            flat = tensor.new_empty(0).set_(storage)
            array = (flat.float() if flat.dtype is torch.bfloat16 else flat).numpy()
            self.storages[id(storage)] = flat, lazyt.tensor(array, dtype=dtype, device=self.device).realize()
        ours = self.storages[id(storage)][1]
        return ours if ours.dtype is dtype else ours.view(dtype)


def short_name(constant: object) -> str:
    """A dtype's or a memory format's name without its library."""
    return str(constant).rpartition(".")[2]


def to_torch(tensor: lazyt.Tensor) -> torch.Tensor:
    """A copy of the values on the CPU."""
    carrier = tensor.float() if tensor.dtype is lazyt.bfloat16 else tensor
    array = np.array(carrier.detach().cpu())
    return torch.from_numpy(array).to(getattr(torch, short_name(tensor.dtype)))


def _named(path: str) -> Any:
    try:
        return attrgetter(path)(lazyt)
    except AttributeError:
        raise NotImplementedError(f"an argument is torch.{path}, which lazyt lacks") from None
