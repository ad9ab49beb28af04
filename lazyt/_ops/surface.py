"""How a tensor meets Python: as a number, a sequence, an array, and an answer about dtypes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn, TypeGuard

import numpy as np

from lazyt._core import foreign, primitives, realize, recording, sharing, tape
from lazyt._core.primitives import Operand
from lazyt._core.tensor_base import TensorBase
from lazyt._ops import arguments, data, views
from lazyt._ops.arguments import describe
from lazyt.ir import dtypes, layout
from lazyt.ir.device import CPU
from lazyt.ir.dtypes import Category, DType
from lazyt.ir.errors import DTypeError, LazytError, ShapeError

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

__all__ = ["is_floating_point", "is_tensor", "numel", "promote_types", "result_type"]


def is_tensor(obj: object, /) -> TypeGuard[Tensor]:
    """Whether `obj` is a lazyt tensor."""
    return isinstance(obj, TensorBase)


def numel(input: Tensor) -> int:
    """The number of elements."""
    return arguments.layout_of("numel", input).size


def is_floating_point(input: Tensor) -> bool:
    """Whether the elements are floating-point numbers."""
    arguments.tensors("is_floating_point", input)
    return input.dtype.is_floating_point


def get_device(input: Tensor) -> int:
    """The index of the tensor's GPU, or -1 on the CPU."""
    index = input.device.index
    return -1 if index is None else index


def result_type(tensor1: Operand, tensor2: Operand) -> DType:
    """The dtype of an arithmetic operation on two tensors or numbers."""
    return primitives.result_type(tensor1, tensor2)


def promote_types(type1: DType, type2: DType) -> DType:
    """The smallest dtype that holds both."""
    if not (isinstance(type1, DType) and isinstance(type2, DType)):
        foreign.refuse_pytorch("promote_types", type2 if isinstance(type1, DType) else type1)
        raise TypeError(
            f"promote_types: expected two lazyt dtypes, but got {arguments.shown((type1, type2))}"
        )
    return dtypes.promote(type1, type2)


def realized(input: Tensor) -> Tensor:
    """Run the work that is pending behind the tensor, and return it."""
    realize.realize(input)
    return input


def _only_value(name: str, input: Tensor, error: type[Exception]) -> Any:
    if input.numel() != 1:
        raise error(f"{name}: only a tensor of one element is a Python number, but got {describe(input)}")
    return sharing.peek_number(input)


def item(input: Tensor) -> Any:
    """The one element as a Python number."""
    return _only_value("item", input, ShapeError)


def to_bool(input: Tensor) -> bool:
    if input.numel() != 1:
        raise ShapeError(f"bool: the truth of {describe(input)} is ambiguous: use any() or all()")
    return bool(item(input))


def _real_value(name: str, input: Tensor) -> float:
    value = _only_value(name, input, ValueError)
    if value.imag:
        raise DTypeError(f"{name}: {value} is not a real number")
    return value.real  # type: ignore[no-any-return]


def to_int(input: Tensor) -> int:
    return int(_real_value("int", input))


def to_float(input: Tensor) -> float:
    return float(_real_value("float", input))


def to_complex(input: Tensor) -> complex:
    return complex(_only_value("complex", input, ValueError))


def to_index(input: Tensor) -> int:
    if input.dtype.category > Category.INTEGER:
        raise TypeError(f"index: only a tensor of integers is an index, but got {describe(input)}")
    return int(_only_value("index", input, TypeError))


def tolist(input: Tensor) -> Any:
    """The elements as nested lists of Python numbers."""
    arguments.python_sized("tolist", input._access.layout.shape)
    return sharing.peek(input).tolist()


def numpy(input: Tensor, *, force: bool = False) -> np.ndarray[Any, Any]:
    """A NumPy array that shares the tensor's memory. With `force`, a tensor on a GPU gives a copy."""
    force = arguments.truth("numpy", "force", force)
    if tape.is_recording(input) and not force:
        raise LazytError(
            "numpy: Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy()."
        )
    return sharing.to_numpy(primitives.moved(input.detach(), CPU) if force else input)


def to_array(input: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    # Sharing makes later operations on the tensor eager, so a copy must not go through it.
    is_copied = copy or (dtype is not None and np.dtype(dtype).name != input.dtype.name)
    is_refused = input.is_cuda or input.dtype is dtypes.bfloat16  # by `numpy`, which says what to do
    return np.array(sharing.peek(input) if is_copied and not is_refused else numpy(input), dtype, copy=copy)


def length(input: Tensor) -> int:
    shape = input._access.layout.shape
    if not shape:
        raise TypeError("len: a 0-dim tensor has no length")
    return shape[0]


def iterate(input: Tensor) -> Iterator[Tensor]:
    if not input.ndim:
        raise TypeError("iter: a 0-dim tensor has no dimension to iterate over")
    arguments.python_sized("iter", input.shape[:1])
    return (views.select(input, 0, index) for index in range(len(input)))


def reverse(input: Tensor) -> Tensor:
    return input.flip(0) if input.ndim else input


def refuse_deletion(input: Tensor, index: object) -> None:
    raise TypeError("del: a tensor's elements cannot be deleted")


def refuse_pytorch_call(function: object, *details: object, **keywords: object) -> NoReturn:
    """PyTorch calls this when one of its functions is given a lazyt tensor."""
    raise TypeError(
        f"{getattr(function, '__name__', function)}: lazyt and PyTorch do not mix, but PyTorch got a lazyt "
        "tensor. Convert it with torch.from_dlpack(t.cpu())."
    )


def storage_offset(input: Tensor) -> int:
    """Where the first element lies in the storage, counted in elements."""
    recording.pin_offsets()
    return input._access.layout.offset


def contains(input: Tensor, element: Operand) -> bool:
    return bool(input.eq(element).any())


def deep_copy(input: Tensor, memo: dict[int, Any]) -> Tensor:
    """Tensors that share a storage, such as tied weights, share its copy."""
    if not input.is_leaf:
        raise LazytError(f"deepcopy: only a leaf can be copied, but {describe(input)} has a history")
    twin = _with_copied_storage(input.detach(), memo).requires_grad_(input.requires_grad)
    if input.grad is not None:
        twin.grad = _with_copied_storage(input.grad.detach(), memo)
    return twin


def _with_copied_storage(input: Tensor, memo: dict[int, Any]) -> Tensor:
    if recording.is_tracing() or not input.numel():
        return primitives.copy(input)
    key = id(input._storage)  # `memo` keeps the tensor, and so the storage, alive
    if key not in memo:
        whole = recording.read(input).spec
        memo[key] = primitives.copy(primitives.view(input, layout.contiguous(whole.shape), whole.dtype))
    return recording.new_tensor(memo[key]._storage, input._access)


def shallow_copy(input: Tensor) -> Tensor:
    if input.requires_grad:
        return input.detach().requires_grad_()
    return primitives.view(input, input._access.layout)


def pickled(input: Tensor) -> tuple[Any, ...]:
    """NumPy's pickles keep only two orders of dimensions, so the order goes apart."""
    order = layout.preserved(input._access.layout).memory_order()
    values = np.array(sharing.peek(input).transpose(order), order="C")
    return _unpickled, (
        values,
        input.dtype,
        str(input.device),
        np.argsort(order).tolist(),
        input.requires_grad,
    )


def _unpickled(
    values: np.ndarray[Any, Any],
    dtype: DType,
    device: str = "cpu",
    order: list[int] | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return data.tensor(
        values.transpose(order) if order else values, dtype=dtype, device=device
    ).requires_grad_(requires_grad)
