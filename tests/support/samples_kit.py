"""The vocabulary of the sample table, and how a sample becomes a call to lazyt, PyTorch or NumPy."""

import math
import operator
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
DTYPES = (*FLOATS, *INTEGERS, "bool")
COMPLEX_PARTS = {"complex64": "float32", "complex128": "float64"}
ALL_DTYPES = (*DTYPES, *COMPLEX_PARTS)
LAYOUTS = ("contiguous", "transposed", "stepped", "expanded")
WIDTHS = (1, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 130)
EPSILON = {"float32": 2.0**-23, "float64": 2.0**-52, "float16": 2.0**-10, "bfloat16": 2.0**-7}
# These are exact on real numbers, but round several times on complex ones.
COMPLEX_ULPS = dict.fromkeys(("mul", "div", "true_divide", "reciprocal", "square", "abs", "outer"), 2)
SPECIAL_FLOATS = (
    0.0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    1.5,
    -2.5,
    3,
    1e-3,
    -30,
    100,
    6e4,
    math.inf,
    -math.inf,
    math.nan,
)


def special_values(dtype: str) -> np.ndarray:
    if dtype in FLOATS:
        return np.array(SPECIAL_FLOATS)
    if dtype == "bool":
        return np.array([False, True])
    limits = np.iinfo(dtype)
    return np.array([0, 1, -1, 2, -3, 7, 8, 33, 64, limits.max, limits.min + 1]).astype(dtype)


@dataclass(frozen=True)
class T:
    """A tensor argument, in the dtype under test unless it names one.

    `values` is "random", "nonzero", "few" (with many ties), "special" (those of its dtype, in turn),
    "special nonzero", "sprinkled" (ties, with special values among them), or the values to repeat.
    """

    shape: tuple[int, ...]
    layout: str = "contiguous"
    values: str | Sequence[float] = "random"
    dtype: str | None = None

    def geometry(self) -> tuple[tuple[int, ...], int]:
        """Strides and offset."""
        rank = len(self.shape)
        order = {"transposed": range(rank)[::-1], "channels_last": (0, 2, 3, 1)}.get(self.layout, range(rank))
        strides, stride = [0] * rank, 2 if self.layout == "stepped" else 1
        for d in reversed(order):
            if self.layout != "expanded" or d:
                strides[d] = stride
                stride *= max(self.shape[d], 1) + (self.layout == "stepped")
        return tuple(strides), 3 if self.layout == "stepped" else 0

    def memory(self, dtype: str, seed: int) -> np.ndarray:
        """The storage's values. For bfloat16 they are float32."""
        if dtype in COMPLEX_PARTS:
            memory = self.memory(COMPLEX_PARTS[dtype], seed).astype(dtype)
            if self.values in ("random", "nonzero", "few"):
                memory.imag = self.memory(COMPLEX_PARTS[dtype], seed + 100)
            return memory
        strides, offset = self.geometry()
        count = (
            offset + 1 + sum(max(size - 1, 0) * step for size, step in zip(self.shape, strides, strict=True))
        )
        random = np.random.default_rng(zlib.crc32(repr((self, seed)).encode()))
        if not isinstance(self.values, str):
            values = np.resize(self.values, count)
        elif self.values.startswith("special"):
            values = np.resize(special_values(dtype), count)
        elif self.values in ("few", "sprinkled") or dtype == "bool":
            values = random.integers(0, 2 if dtype == "bool" else 3, count)
            if self.values == "sprinkled" and dtype in FLOATS:
                values = np.where(
                    random.random(count) < 0.06, random.choice(SPECIAL_FLOATS[-3:], count), values
                )
        else:
            values = random.normal(0, 2, count) if dtype in FLOATS else random.integers(-9, 10, count)
        if "nonzero" in str(self.values) and dtype not in FLOATS:
            values = np.where(values == 0, 1, values)
        if dtype == "bfloat16":
            return (values.astype("float32").view("int32") & -(1 << 16)).view("float32")
        return values.astype(dtype)

    def build(self, library: Any, dtype: str, seed: int, device: Any = None) -> Any:
        dtype = self.dtype or dtype
        memory, (strides, offset) = self.memory(dtype, seed), self.geometry()
        if library is np:
            steps = [stride * memory.itemsize for stride in strides]
            return np.lib.stride_tricks.as_strided(memory[offset:], self.shape, steps)
        storage = library.tensor(memory, device=device).to(getattr(library, dtype))
        if library.__name__ == "lazyt":
            storage.realize()
        elif dtype == "bfloat16":  # PyTorch's cast would set the sign of NaN
            storage = library.tensor((memory.view("int32") >> 16).astype("int16")).view(library.bfloat16)
        return storage.as_strided(self.shape, strides, offset)


@dataclass(frozen=True)
class Named:
    """An argument that each library has its own object for, such as a dtype."""

    name: str


class Sample:
    """The arguments of one call."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args, self.kwargs = args, kwargs

    def __repr__(self) -> str:
        return f"Sample{self.args}{self.kwargs or ''}"

    def has(self, kind: type) -> bool:
        """Whether a `T` or a `Named` is among the arguments, at any depth."""
        return f"{kind.__name__}(" in repr(self)

    def build(
        self, library: Any, dtype: str, devices: Iterable[Any] = ()
    ) -> tuple[list[Any], dict[str, Any]]:
        """The tensors are on `devices` in turn, and then on the default one."""
        seeds, devices = iter(range(100)), iter(devices)

        def made(value: Any) -> Any:
            if isinstance(value, T):
                return value.build(library, dtype, next(seeds), next(devices, None))
            if isinstance(value, Named):
                return getattr(library, value.name)
            return type(value)(map(made, value)) if isinstance(value, list | tuple) else value

        return [made(value) for value in self.args], {key: made(value) for key, value in self.kwargs.items()}


@dataclass(frozen=True)
class Row:
    """One operation. `name` is a path from the library, such as "add", "Tensor.view" or "nn.functional.elu".

    Every sample is checked in every dtype for its error or its result's dtype, shape and strides. Values need
    kernels, so they are checked in `dtypes`, and for the first sample in four more, or with
    LAZYT_TEST_SAMPLES=all in every dtype.
    """

    name: str
    samples: Sequence[Sample]
    errors: Sequence[Sample] = ()  # calls that both libraries refuse in every dtype
    numpy: Callable[..., Any] | None = None  # the same operation, for the samples that NumPy can take
    dtypes: Sequence[str] = ("float32",)
    ulps: float = 0  # the relative tolerance in float32 and float64, in epsilons; halves get 1
    half_ulps: float = 1  # for operations in which PyTorch rounds to half precision more than once
    floor: float = 0  # results nearer to zero than this count as this large, where terms cancel
    signed_zeros: bool = True  # whether the sign of a zero is specified
    has_values: bool = True
    is_view: bool = False  # compare every stride and the offset, even of empty results
    operators: Sequence[str] = ()  # the names of its dunder methods, without underscores
    blames: Sequence[str] = ()  # other names with which its messages may start
    refuses: Sequence[str] = ()  # dtypes that lazyt always refuses, and PyTorch unless a tensor is empty
    numpy_differs: Callable[[Sample], bool] = lambda _: False  # where NumPy and PyTorch disagree
    is_composite: bool = False  # see `Composite`
    is_elementwise: bool = False  # of a composite: 0-dim CPU tensors mix with those of a GPU
    lacks_complex: bool = False  # of a composite: it may raise NotImplementedError for complex numbers

    @property
    def complex_ulps(self) -> float:
        return self.ulps or COMPLEX_ULPS.get(self.name, 0)

    def function(self, library: Any) -> Callable[..., Any]:
        found = operator.attrgetter(self.name)(library)
        return found if callable(found) else found.__get__


# An operation made of others that have rows. Their kernels are tested there, so its first sample
# takes fewer dtypes, and a GPU computes it once. With LAZYT_TEST_SAMPLES=all it is like any other row.
Composite = partial(Row, is_composite=True)
