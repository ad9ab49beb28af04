"""The calls that add to the graph. Every operation in `lazyt._ops` is written with these and `writes`.

Apart from `elementwise`, they trust their arguments: the operation that calls them checks first.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from lazyt._core import evaluation, foreign, promotion, transfers
from lazyt._core.checks import Check
from lazyt._core.counted import Counted, bounded, lift
from lazyt._core.promotion import POINT, Signature, check_size, number_spec
from lazyt._core.recording import add_node, is_tracing, new_tensor, read, record
from lazyt._core.tape import taped, viewed
from lazyt._core.tensor_base import Storage, TensorBase
from lazyt.backends.cpu.memory import as_array
from lazyt.backends.cuda import matmul
from lazyt.backends.devices import backends
from lazyt.ir import dtypes, layout, ops
from lazyt.ir.device import CPU, Device
from lazyt.ir.dtypes import DType, Number
from lazyt.ir.errors import DeviceError
from lazyt.ir.graph import TF32, Access, Literal, Node, Spec, literal, spec
from lazyt.ir.layout import Layout, Shape
from lazyt.ir.ops import Op

if TYPE_CHECKING:
    from lazyt._tensor import Tensor

# A Python number is an argument of the kernel. A `literal(...)`, for a composite's constants, is compiled in.
Operand: TypeAlias = "Tensor | Number | Literal"


def as_operand(name: str, operand: Any) -> Operand:
    """A tensor, number or literal as it is; a NumPy scalar as a number; an array as a copy."""
    if isinstance(operand, (TensorBase, Literal)) or type(operand) in promotion.PYTHON_DTYPES:
        return operand  # type: ignore[no-any-return]
    if isinstance(operand, np.ndarray):
        dtype_of_array(operand, name)
        return from_array(operand, CPU)
    if isinstance(operand, np.bool_):
        return bool(operand)
    if isinstance(operand, int | np.integer):
        return int(operand)
    if isinstance(operand, float | np.floating):
        return float(operand)
    if isinstance(operand, complex | np.complexfloating):
        return complex(operand)
    raise TypeError(f"{name}: expected a lazyt tensor or a number, but got {foreign.type_name(operand)}")


def signature(operand: Operand) -> Signature:
    """What promotion needs of an operand. A pending count stays pending, and its bound stands for it."""
    if isinstance(operand, TensorBase):
        return operand._parts[0]._access
    return operand if isinstance(operand, Literal) else type(operand)


def result_type(*operands: Operand) -> DType:
    """The dtype to which PyTorch promotes these operands."""
    return promotion.common_dtype(tuple([signature(as_operand("result_type", each)) for each in operands]))


def elementwise(op: Op, *operands: Operand, name: str | None = None, dtype: DType | None = None) -> Tensor:
    """Broadcast, promote and apply a map. `name` is for errors, and `dtype` replaces the promoted dtype."""
    return map_over(name or op.name, op, operands, dtype)


def map_over(name: str, op: Op, operands: tuple[Operand, ...], dtype: DType | None = None) -> Tensor:
    """`elementwise` without the cost of a call with `*` and keywords."""
    # Every operation's hot path, hence one plain loop that reads few attributes of tensors: `Tensor` has a
    # `__getattr__`, so CPython cannot specialise those reads. An `isinstance` that fails makes one too.
    signatures: list[Signature] = []
    tensors: list[TensorBase] = []
    device, is_scattered, is_tracked = CPU, False, False
    operand: Any
    for operand in operands:
        kind = type(operand)
        if kind in promotion.PYTHON_DTYPES:
            signatures.append(kind)
        elif kind is Literal:
            signatures.append(operand)
        elif not isinstance(operand, TensorBase):
            return elementwise(op, *[as_operand(name, each) for each in operands], name=name, dtype=dtype)
        elif issubclass(kind, Counted):
            return lift(partial(elementwise, op, name=name, dtype=dtype), *operands)
        else:
            storage = operand._storage
            if storage.device is not device:
                device, is_scattered = storage.device, bool(tensors)
            if storage.is_tracked:
                is_tracked = True
            signatures.append(operand._access)
            tensors.append(operand)
    sources, casts, main, rounding, result = promotion.recipe(name, op, dtype, *signatures)
    if is_scattered:
        return elementwise(op, *together(name, *operands), name=name, dtype=dtype)
    if not main.size:
        return taped(_without_elements(result, device), op, *operands)
    inputs = []
    for position, source in enumerate(sources):
        operand = operands[position]
        node = read(operand) if source is None else _number(name, source, operand, device)
        for step in casts[position]:
            node = add_node(step, (node,))
        inputs.append(node)
    node = add_node(main, tuple(inputs))
    tensor = record(add_node(rounding, (node,)) if rounding else node, result, tensors)
    return taped(tensor, op, *operands) if is_tracked else tensor


def _number(name: str, source: Spec, number: Number | Literal, device: Device) -> Node:
    if isinstance(number, Literal):
        return Node(source, device=device)
    if isinstance(number, int) and not -(1 << 63) <= number < 1 << 64:
        raise OverflowError(f"{name}: the integer {number} does not fit in 64 bits")
    if source.dtype.is_complex:
        part = number_spec(float, dtypes.real_of(source.dtype))
        joined = spec(ops.COMPLEX, source.dtype, (), (Access(POINT, part.dtype),) * 2)
        return add_node(
            joined, tuple([Node(part, (), float(each), device) for each in (number.real, number.imag)])
        )
    return Node(source, (), dtypes.convert(number, source.dtype), device)


def _without_elements(access: Access, device: Device) -> Tensor:
    nothing = Node(spec(ops.BUFFER, access.dtype, (0,)), (), backends[device].allocate(0), device)
    return new_tensor(Storage(nothing), access)


def same_device(name: str, *tensors: TensorBase) -> Device:
    """The one device that all these tensors must be on."""
    device = tensors[0].device
    for tensor in tensors:
        if tensor.device is not device:
            listed = [
                f"{promotion.describe(each._parts[0]._access)} on {each.device}"
                for each in (tensors[0], tensor)
            ]
            raise DeviceError(
                f"{name}: expected one device, but got {' and '.join(listed)}. Move one with .to()."
            )
    return device


def common_device(name: str, *operands: object) -> Device:
    """Where an elementwise operation runs. Numbers and 0-dim CPU tensors go wherever they are needed."""
    placed = [
        each for each in operands if isinstance(each, TensorBase) and (each.ndim or each.device is not CPU)
    ]
    return same_device(name, *placed) if placed else CPU


def together(name: str, *operands: Any) -> list[Any]:
    """An elementwise operation's operands, with each tensor on the `common_device`."""
    device = common_device(name, *operands)
    return [moved(each, device) if isinstance(each, TensorBase) else each for each in operands]  # type: ignore[arg-type]


def moved(x: Tensor, device: Device) -> Tensor:
    """`x` itself if it is on `device`, and else a copy there, which is made at the call."""
    if x.device is device:
        return x
    source = x._access.layout
    if not source.size:
        return taped(_without_elements(Access(layout.preserved(source), x.dtype), device), ops.COPY, x)
    if not source.is_dense() or is_tracing():
        x = copy(x)
    return transfers.moved(x if CPU in (x.device, device) else transfers.moved(x, CPU), device)


@lru_cache(maxsize=1 << 12)
def _relayout(op: Op, sources: tuple[Access, ...], result: Access) -> Spec:
    order = result.layout.memory_order()
    accesses = tuple([Access(source.layout.permute(order), source.dtype) for source in sources])
    return spec(op, result.dtype, result.layout.permute(order).shape, accesses)


def copy(x: Tensor, target: Layout | None = None, dtype: DType | None = None) -> Tensor:
    """`x` in a storage of its own, cast to `dtype`, laid out as the dense `target` or in its own order."""
    if target is None and isinstance(x, Counted):
        return lift(partial(copy, dtype=dtype), x)
    source = x._access
    result = Access(target or layout.preserved(source.layout), dtype or source.dtype)
    if 0 in source.layout.shape:
        return taped(_without_elements(result, x.device), ops.COPY, x)
    node = read(x)
    # Values are immutable, so a copy of a whole storage can share its node. Outside memory is not.
    if (
        result != source
        or source.layout.size * source.dtype.itemsize != node.spec.nbytes
        or x._storage.outside
    ):
        op = ops.COPY if result.dtype is source.dtype else ops.CAST
        node = add_node(_relayout(op, (source,), result), (node,))
    return taped(record(node, result, (x,)), ops.COPY, x)


def cast(x: Tensor, dtype: DType) -> Tensor:
    """`x` itself if it has `dtype`, and else a copy."""
    return x if x.dtype is dtype else copy(x, dtype=dtype)


def part(op: Op, z: Tensor) -> Tensor:
    """A copy of the REAL or IMAG part of a complex tensor, which fuses where a view of its memory cannot."""
    if isinstance(z, Counted):
        return lift(partial(part, op), z)
    result = Access(layout.preserved(z._access.layout), dtypes.real_of(z.dtype))
    return mapped(op, result, z)


def from_parts(real: Tensor, imaginary: Tensor) -> Tensor:
    """Complex numbers from two tensors of one shape and one dtype, float32 or float64."""
    if isinstance(real, Counted) or isinstance(imaginary, Counted):
        return lift(from_parts, real, imaginary)
    parts = real._access.layout, imaginary._access.layout
    result = Access(layout.elementwise(parts[0].shape, parts), dtypes.complex_of(real.dtype))
    return mapped(ops.COMPLEX, result, real, imaginary)


def mapped(op: Op, result: Access, *operands: Tensor) -> Tensor:
    """A map without promotion or broadcasting, into the dense `result`."""
    return taped(_mapped(op, result, *operands), op, *operands)


def _mapped(op: Op, result: Access, *operands: Tensor) -> Tensor:
    if not result.layout.size:
        return _without_elements(result, operands[0].device)
    mapping = _relayout(op, tuple([operand._access for operand in operands]), result)
    return record(add_node(mapping, tuple(map(read, operands))), result, operands)


def view(x: Tensor, target: Layout, dtype: DType | None = None) -> Tensor:
    """Another view of `x`'s storage, whose bounds `target` must respect.

    Negative strides are for composites such as `flip`, which must copy the view before they return it.
    """
    storage = x._storage
    result = new_tensor(storage, Access(target, dtype or x._access.dtype), x if x._base is None else x._base)
    return viewed(result, x) if storage.is_tracked else result


def full(
    target: Layout, number: Number | Literal, dtype: DType, device: Device, name: str = "full"
) -> Tensor:
    """A tensor with the dense layout `target`, and `number` everywhere."""
    check_size(name, target.shape)
    result = Access(target, dtype)
    if not target.size:
        return _without_elements(result, device)
    source = number_spec(number if isinstance(number, Literal) else type(number), dtypes.widened(dtype))
    op = ops.COPY if source.dtype is dtype else ops.CAST
    everywhere = Access(POINT.broadcast(target.shape), source.dtype)
    return record(
        add_node(_relayout(op, (everywhere,), result), (_number(name, source, number, device),)), result, ()
    )


def iota(count: int, device: Device) -> Tensor:
    """0, 1, ..., count - 1 as int64."""
    check_size("arange", (count,))
    result = Access(layout.contiguous((count,)), dtypes.int64)
    if not count:
        return _without_elements(result, device)
    return record(Node(spec(ops.IOTA, dtypes.int64, (count,)), device=device), result, ())


def uninitialised(target: Layout, dtype: DType, device: Device) -> Tensor:
    """A dense tensor that the caller must cover with writes before anything reads it."""
    check_size("empty", target.shape)
    result = Access(target, dtype)
    if not target.size:
        return _without_elements(result, device)
    return record(Node(spec(ops.EMPTY, dtype, (target.size,)), device=device), result, ())


def dtype_of_array(array: np.ndarray[Any, Any], name: str = "from_numpy") -> DType:
    dtype = dtypes.BY_NAME.get(array.dtype.name)
    if dtype is None:
        raise TypeError(f"{name}: lazyt has no dtype for NumPy's {array.dtype}: convert it with astype first")
    return dtype


def from_array(array: np.ndarray[Any, Any], device: Device, target: Layout | None = None) -> Tensor:
    """A copy of a NumPy array, contiguous or laid out as the dense `target`."""
    result = Access(target or layout.contiguous(array.shape), dtype_of_array(array))
    stored = spec(ops.BUFFER, result.dtype, result.layout.permute(result.layout.memory_order()).shape)
    buffer = backends[CPU].allocate(stored.nbytes)
    np.copyto(as_array(buffer, result.layout, array.dtype.newbyteorder("=")), array)
    return moved(record(Node(stored, (), buffer), result, ()), device)


def pad_with(x: Tensor, filler: Number | Literal) -> Tensor:
    """`x` at its greatest possible size, with `filler` past a pending count. Any other tensor as it is."""
    parts = bounded(x)
    if parts is None:
        return x
    padded, axis, length, _ = parts
    shape = padded._access.layout.shape
    positions = view(
        iota(shape[axis], x.device), Layout(shape, tuple([int(d == axis) for d in range(len(shape))]))
    )
    return elementwise(ops.WHERE, elementwise(ops.LT, positions, length), padded, filler, dtype=x.dtype)


@lru_cache(maxsize=1 << 12)
def _reduction(op: Op, source: Access, dims: Shape, keepdim: bool) -> tuple[Spec, Access]:
    shape = source.layout.shape
    kept = [d for d in range(len(shape)) if d not in dims]
    folded = [d for d in source.layout.memory_order() if d in dims]
    access = Access(source.layout.permute(kept + folded), source.dtype)
    outer = tuple([shape[d] for d in kept])
    result = tuple([1 if d in dims else size for d, size in enumerate(shape)]) if keepdim else outer
    return spec(op, source.dtype, outer, (access,)), Access(layout.contiguous(result), source.dtype)


def reduce(op: Op, x: Tensor, dims: Sequence[int], keepdim: bool = False) -> Tensor:
    """Fold the distinct, non-negative `dims` in `x`'s own dtype, which is no half. The result is contiguous.

    An empty fold gives the identity, so callers refuse it for AMIN and AMAX.
    """
    if parts := bounded(x):
        if parts.axis in dims:
            return reduce(op, pad_with(x, literal(ops.identity(op, x.dtype))), dims, keepdim)
        axis = parts.axis - (0 if keepdim else sum(d < parts.axis for d in dims))
        return parts._replace(padded=reduce(op, parts.padded, dims, keepdim), axis=axis).tensor()
    folding, result = _reduction(op, x._access, tuple(dims), keepdim)
    if 0 in x._access.layout.shape:
        return taped(full(result.layout, literal(ops.identity(op, x.dtype)), x.dtype, x.device), op, x, dims)
    return taped(record(add_node(folding, (read(x),)), result, (x,)), op, x, tuple(dims))


@lru_cache(maxsize=1 << 12)
def _fold_of(op: Op, result: Layout, precision: Literal | None, *operands: Access) -> tuple[Spec, Access]:
    """A reduction over the operands' dimensions past those of the dense `result`."""
    order = [*result.memory_order(), *range(len(result.shape), len(operands[0].layout.shape))]
    accesses = tuple([Access(view.permute(order), dtype) for view, dtype in operands])
    dtype, shape = dtypes.widened(operands[0].dtype), accesses[0].layout.shape[: len(result.shape)]
    return spec(op, dtype, shape, accesses, precision), Access(result, dtype)


@lru_cache(maxsize=1 << 12)
def _as_factors(a: Layout, b: Layout) -> tuple[Layout, Layout, Layout]:
    *batch, rows, depth = a.shape
    shape = (*batch, rows, b.shape[-1])
    check_size("matmul", shape)
    (*a_batch, a_row, a_depth), (*b_batch, b_depth, b_column) = a.strides, b.strides
    return (
        Layout((*shape, depth), (*a_batch, a_row, 0, a_depth), a.offset),
        Layout((*shape, depth), (*b_batch, 0, b_column, b_depth), b.offset),
        layout.contiguous(shape),
    )


def contract(a: Tensor, b: Tensor) -> Tensor:
    """(*batch, M, K) times (*batch, K, N): equal batch shapes, and one dtype. Halves give float32."""
    first, second, result = _as_factors(a._access.layout, b._access.layout)
    return sum_products(view(a, first), view(b, second), result, matmul.allow_tf32)


def sum_products(a: Tensor, b: Tensor, target: Layout, may_round: bool) -> Tensor:
    """Of two views of one shape and dtype, over their dimensions past those of the dense `target`.

    Halves give float32. A GPU that `may_round` multiplies float32 numbers as TF32.
    """
    depth = prod(a._access.layout.shape[len(target.shape) :])
    if not depth or not target.size:
        return taped(full(target, literal(0), dtypes.widened(a.dtype), a.device), ops.DOT, a, b, may_round)
    if depth == 1 and a.dtype in dtypes.HALVES:  # this becomes a map, which takes no halves
        a, b = cast(a, dtypes.float32), cast(b, dtypes.float32)
    precision = (
        TF32 if may_round and depth > 1 and a.dtype is dtypes.float32 and a.device is not CPU else None
    )
    product, result = _fold_of(ops.DOT, target, precision, a._access, b._access)
    return taped(record(add_node(product, (read(a), read(b))), result, (a, b)), ops.DOT, a, b, may_round)


def attend(operands: Sequence[Tensor], target: Layout) -> Tensor:
    """ATTEND on views of the shape (*batch, queries, outputs, keys, features), into the dense `target`.

    The last four sizes are at least 2, and the outputs and features at most `MAX_HEAD_SIZE`. The query
    repeats along no other dimension than the outputs and the keys. The caller supplies the derivative.
    """
    attention, result = _fold_of(ops.ATTEND, target, None, *[each._access for each in operands])
    return record(add_node(attention, tuple(map(read, operands))), result, operands)


def gather(origins: Tensor, offsets: Tensor, target: Layout | None = None) -> Tensor:
    """Each element of the view `origins`, replaced by the one that lies `offsets` further in its storage.

    Both have one shape. Nothing checks the int64 offsets: the caller clamps them and adds a check. They
    move an element only along dimensions in which the origins stay.
    """
    result = Access(target or layout.contiguous(origins._access.layout.shape), origins.dtype)
    check_size("index", result.layout.shape)
    gathered = _mapped(ops.GATHER, result, origins, offsets)
    return taped(gathered, ops.GATHER, origins, offsets, read(origins).spec.nbytes)


def checked(result: Tensor, failed: Tensor, error: Callable[..., Exception], *details: Tensor) -> Tensor:
    """Make reading the new tensor `result` raise `error(*details)` if `failed` turns out true.

    `failed` and the details are 0-dim, and `error` gets them as Python numbers. Its message gains the user's
    file and line. Kernels run on regardless, so they must be safe with the bad data.
    """
    if parts := bounded(result):
        return parts._replace(padded=checked(parts.padded, failed, error, *details)).tensor()
    facts = [copy(fact) for fact in (failed, *details)]
    check = Check([read(fact) for fact in facts], [fact.dtype for fact in facts], error)
    source = read(result)
    # A node of its own, since another storage may share `source`.
    with evaluation.lock:  # a plan that computes `source` may be overwriting its inputs
        evaluation.finish_commit()
        if source.inputs and source.spec.op.kind is not ops.Kind.WRITE:
            node = add_node(source.spec, (*source.inputs,))
        elif source.spec.size:
            node = add_node(source.spec.copy, (source,))
        else:
            node = Node(source.spec, (), source.data, source.device)
    node.checks = source.checks | read(failed).checks | {check}
    return taped(record(node, result._access, (result,)), ops.COPY, result)
