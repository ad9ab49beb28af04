"""Adapters for the general ATen operators whose lazyt function has another name or other parameters.

A key is an overload, or an operator with all its overloads. An adapter takes the schema's arguments in
order. Only final results have to be laid out as in PyTorch, so a view may become a copy here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import lazyt
from lazyt._tensor import Tensor
from lazyt.ir import dtypes
from lazyt.ir.dtypes import DType

Ints = Sequence[int]


def _same(x: Tensor, *hints: Any, **more_hints: Any) -> Tensor:
    """Each node's result is cast to the dtype that PyTorch expects, so this is every conversion too."""
    return x


def _slice(x: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    return x[(*[slice(None)] * (dim % x.ndim), slice(start, end, step))]


def _scattering(view: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The operator that gives a copy of a tensor with new values in one of its views."""

    def scatter(x: Tensor, source: Tensor, *where: Any) -> Tensor:
        result = x.clone()
        view(result, *where).copy_(source)
        return result

    return scatter


def _copy(x: Tensor, source: Tensor) -> Tensor:
    return source.to(x.dtype).expand(x.shape)


def _subscript(indices: Sequence[Tensor | None]) -> tuple[Any, ...]:
    return tuple([slice(None) if index is None else index for index in indices])


def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return x[_subscript(indices)]


def _index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool) -> Tensor:
    result = x.clone()
    if not accumulate:
        result[_subscript(indices)] = values
        return result
    # `index_put_` skips no dimension, so the indexed ones are brought to the front.
    given = [index for index in indices if index is not None]
    dims: list[int] = []
    dim = 0
    for index in indices:
        is_mask = index is not None and index.dtype in (dtypes.bool, dtypes.uint8)
        width = index.ndim if index is not None and is_mask else 1
        dims += [] if index is None else range(dim, dim + width)
        dim += width
    front = result.movedim(dims, list(range(len(dims))))
    if dims[0] and dims[-1] - dims[0] == len(dims) - 1:  # neighbouring indices keep their place in the values
        rank = max(1 if index.dtype in (dtypes.bool, dtypes.uint8) else index.ndim for index in given)
        values = values[(None,) * (x.ndim - len(dims) + rank - values.ndim)]
        values = values.movedim(list(range(dims[0], dims[0] + rank)), list(range(rank)))
    front.index_put_(tuple(given), values, accumulate=True)
    return result


def _view_as_dtype(x: Tensor, dtype: DType) -> Tensor:
    return (x if x.dtype.itemsize == dtype.itemsize else x.contiguous()).view(dtype)


def _broadcast_in_dim(x: Tensor, shape: Ints, dims: Ints) -> Tensor:
    return x[tuple([slice(None) if d in dims else None for d in range(len(shape))])].expand(shape)


def _iota(length: int, *, start: int, step: int, dtype: DType, requires_grad: bool) -> Tensor:
    return lazyt.arange(length) * step + start


def _moment(function: Callable[..., Any]) -> Callable[..., Any]:
    def moment(x: Tensor, dim: Ints | None, *, correction: float | None, keepdim: bool) -> Any:
        return function(x, dim or None, correction=1 if correction is None else correction, keepdim=keepdim)

    return moment


def _dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False:
        return x, lazyt.ones_like(x, dtype=dtypes.bool)
    kept = lazyt.rand(x.shape) >= p
    return x * kept * (0.0 if p == 1 else 1 / (1 - p)), kept


def _rrelu(x: Tensor, noise: Tensor, low: float, high: float, training: bool) -> tuple[Tensor, Tensor]:
    slopes = lazyt.where(x > 0, 1, _uniform(x, low, high) if training else x.new_full((), (low + high) / 2))
    return x * slopes, slopes if training else noise


def _uniform(x: Tensor, low: float, high: float) -> Tensor:
    return lazyt.rand(x.shape, dtype=x.dtype) * (high - low) + low


def _normal(mean: Any, std: Any, size: Ints | None = None, *, dtype: DType | None = None) -> Tensor:
    tensors = [each for each in (mean, std) if isinstance(each, Tensor)]
    shape = lazyt.broadcast_shapes(*[each.shape for each in tensors]) if size is None else size
    result: Tensor = lazyt.randn(shape, dtype=dtype or tensors[0].dtype) * std + mean
    return result


def _zeros(size: Ints, *strides: Ints, dtype: DType, **hints: Any) -> Tensor:
    return lazyt.zeros(size, dtype=dtype)


def _unique(x: Tensor, *choices: bool) -> Any:
    return lazyt.unique(x, True, True, True)


def _grouped_mm(
    x: Tensor, weights: Tensor, ends: Tensor | None, bias: Tensor | None = None, dtype: DType | None = None
) -> Tensor:
    """The product of a mixture of experts: each has a matrix, and a run of rows. Rows of none give zeros."""
    if (x.ndim, weights.ndim) != (2, 3) or ends is None or bias is not None:
        raise NotImplementedError("grouped_mm: only groups of a matrix's rows, without a bias, are supported")
    result = x.new_zeros(len(x), weights.shape[2])
    for weight, (start, end) in zip(weights, pairwise([0, *ends.tolist()]), strict=True):
        if start < end:
            result[start:end] = x[start:end] @ weight
    return result


ADAPTERS: dict[str, Callable[..., Any]] = {
    # Views
    "_conj": lazyt.conj,
    "_neg_view": lazyt.neg,
    "_reshape_alias": lambda x, size, stride: x.reshape(size),
    "_unsafe_view": lazyt.reshape,
    "alias": _same,
    "expand": lambda x, size, implicit: x.expand(size),
    "lift_fresh": _same,
    "slice": _slice,
    "split.Tensor": lazyt.split,
    "split_with_sizes": lazyt.split,
    "unfold": Tensor.unfold,
    "view.default": lazyt.reshape,
    "view.dtype": _view_as_dtype,
    "view_as_complex": lambda x: lazyt.complex(x[..., 0].to(dtypes.widened(x.dtype)), x[..., 1]),
    "prims.broadcast_in_dim": _broadcast_in_dim,
    # Copies
    "_to_copy": _same,
    "as_strided_scatter": _scattering(lazyt.as_strided),
    "copy": _copy,
    "copy_": _copy,
    "diagonal_scatter": _scattering(lazyt.diagonal),
    "lift_fresh_copy": _same,
    "repeat": Tensor.repeat,
    "select_scatter": _scattering(lazyt.select),
    "slice_scatter": _scattering(_slice),
    "prims.convert_element_type": _same,
    # New tensors
    "_efficientzerotensor": _zeros,
    "arange.default": lazyt.arange,
    "arange.start": lazyt.arange,
    "arange.start_step": lazyt.arange,
    "empty.memory_format": _zeros,
    "empty_permuted": _zeros,
    "empty_strided": _zeros,
    "fill.Scalar": lazyt.full_like,
    "fill.Tensor": _copy,
    "new_empty_strided": lambda x, size, stride, dtype: lazyt.zeros(size, dtype=dtype),
    "scalar_tensor": lambda number, dtype: lazyt.full((), number, dtype=dtype),
    "prims.iota": _iota,
    # Random numbers
    "bernoulli.p": lambda x, p: (
        lazyt.rand(x.shape, dtype=dtypes.widened(x.dtype) if x.is_floating_point() else None) < p
    ),
    "native_dropout": _dropout,
    "normal": _normal,
    "normal_functional": lambda x, mean, std: _normal(mean, std, x.shape, dtype=x.dtype),
    "rrelu_with_noise_functional": _rrelu,
    "uniform": _uniform,
    # Indexing
    "_unsafe_index": _index,
    "_unsafe_index_put": _index_put,
    "index.Tensor": _index,
    "index_put": _index_put,
    "scatter.value": lazyt.scatter,
    # Sizes that depend on data
    "_unique": lambda x, *choices: _unique(x)[:2],
    "_unique2": _unique,
    "repeat_interleave.Tensor": lambda counts, output_size: lazyt.repeat_interleave(
        counts, output_size=output_size
    ),
    "unique_consecutive": lambda x, inverse, counts, dim: lazyt.unique_consecutive(x, True, True, dim),
    "unique_dim": lambda x, dim, *choices: lazyt.unique(x, True, True, True, dim),
    # Arithmetic and reductions
    "_conj_physical": lazyt.conj,
    "_grouped_mm": _grouped_mm,
    "transformers.grouped_mm_fallback": _grouped_mm,
    "max.other": lazyt.maximum,
    "min.other": lazyt.minimum,
    "std.correction": _moment(lazyt.std),
    "var.correction": _moment(lazyt.var),
    "prims.fma": lambda a, b, c: a * b + c,
    # Sizes
    "sym_numel": Tensor.numel,
    "sym_size.int": Tensor.size,
}
