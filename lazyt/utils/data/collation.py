"""Turns a list of samples into a batch."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

import lazyt
from lazyt._core.foreign import type_name
from lazyt._core.tensor_base import TensorBase


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack tensors, arrays and numbers along a new first dimension, inside the samples' own containers.

    Strings stay as they are, and plain tuples become lists.
    """
    first = batch[0]
    if isinstance(first, TensorBase):
        return lazyt.stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if _is_numeric(first):
        if len(shapes := {np.shape(each) for each in batch}) > 1:
            raise lazyt.ShapeError(f"default_collate: the samples have different shapes: {sorted(shapes)}")
        return lazyt.tensor(np.stack(batch))
    if isinstance(first, int | float):
        return lazyt.tensor(batch, dtype=lazyt.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        return _mapping_like(first, {key: default_collate([each[key] for each in batch]) for key in first})
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            raise lazyt.ShapeError(f"default_collate: the samples have different lengths: {sorted(lengths)}")
        return _sequence_like(first, map(default_collate, zip(*batch, strict=True)))
    found = f"an array of {first.dtype}" if isinstance(first, np.ndarray) else type_name(first)
    raise TypeError(
        f"default_collate: expected tensors, arrays, numbers, strings, dicts or lists, but got {found}. "
        "Pass a collate_fn."
    )


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays and scalars of one sample into tensors."""
    if _is_numeric(data):
        return lazyt.tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, map(default_convert, data))
    return data


def _is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc"


def _mapping_like(model: Mapping[Any, Any], items: dict[Any, Any]) -> Mapping[Any, Any]:
    if not isinstance(model, MutableMapping):
        return items
    result = copy.copy(model)  # which keeps a subclass's attributes
    result.update(items)
    return result


def _sequence_like(model: Sequence[Any], items: Iterable[Any]) -> Any:
    kind: Any = type(model)
    return kind(*items) if isinstance(model, tuple) and hasattr(model, "_fields") else list(items)
