"""A lazy, graph-compiled tensor engine with PyTorch's API."""

import importlib as _importlib
import typing as _typing
from math import e, inf, nan, pi

from lazyt import _missing, backends, cuda, nn
from lazyt._checkpoints import load, save
from lazyt._core.dlpack import from_dlpack
from lazyt._core.jit import jit
from lazyt._core.realize import realize
from lazyt._core.sharing import from_numpy
from lazyt._core.stats import reset_stats, stats
from lazyt._core.tensor_base import Size, TensorBase
from lazyt._core.threads import get_num_threads, set_num_threads
from lazyt._core.writes import overlap
from lazyt._inspect import log as _log
from lazyt._inspect.dump import dump
from lazyt._inspect.explain import explain
from lazyt._inspect.export import to_networkx
from lazyt._inspect.profile import profile
from lazyt._ops.activations import relu
from lazyt._ops.arguments import MemoryFormat as memory_format
from lazyt._ops.arithmetic import (
    abs,
    add,
    addcdiv,
    addcmul,
    clamp,
    clamp_max,
    clamp_min,
    copysign,
    div,
    floor_divide,
    fmod,
    lerp,
    maximum,
    minimum,
    mul,
    neg,
    positive,
    pow,
    reciprocal,
    remainder,
    rsqrt,
    rsub,
    sign,
    square,
    sub,
    true_divide,
)
from lazyt._ops.compiling import compile
from lazyt._ops.complexes import angle, complex, conj, imag, is_complex, real, view_as_complex, view_as_real
from lazyt._ops.copies import clone, detach
from lazyt._ops.creation import (
    arange,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from lazyt._ops.cumulative import cumprod, cumsum
from lazyt._ops.data import as_tensor, tensor
from lazyt._ops.functions import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    ceil,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    exp2,
    expm1,
    floor,
    hypot,
    log,
    log1p,
    log2,
    log10,
    nan_to_num,
    round,
    sigmoid,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    trunc,
)
from lazyt._ops.gathers import gather, index_add, index_copy, index_fill, index_select, scatter, scatter_add
from lazyt._ops.indexing import index_put, index_put_
from lazyt._ops.joining import cat, flip, stack, tril, triu
from lazyt._ops.limits import finfo, iinfo
from lazyt._ops.logic import (
    allclose,
    bitwise_and,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    eq,
    equal,
    ge,
    gt,
    isclose,
    isfinite,
    isinf,
    isnan,
    le,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    lt,
    ne,
    where,
)
from lazyt._ops.masks import masked_fill, masked_scatter, masked_select, nonzero
from lazyt._ops.normalization import log_softmax, softmax
from lazyt._ops.printing import set_printoptions
from lazyt._ops.products import addmm, bmm, dot, matmul, mm, mv, outer
from lazyt._ops.random import manual_seed, rand, randn
from lazyt._ops.reductions import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    count_nonzero,
    max,
    mean,
    min,
    prod,
    sum,
)
from lazyt._ops.settings import (
    get_default_device,
    get_default_dtype,
    get_float32_matmul_precision,
    set_default_device,
    set_default_dtype,
    set_float32_matmul_precision,
)
from lazyt._ops.statistics import logsumexp, norm, std, var
from lazyt._ops.surface import is_floating_point, is_tensor, numel, promote_types, result_type
from lazyt._ops.tensor_types import tensor_type as _tensor_type
from lazyt._ops.views import (
    as_strided,
    broadcast_to,
    chunk,
    diagonal,
    flatten,
    movedim,
    narrow,
    permute,
    reshape,
    select,
    split,
    squeeze,
    swapaxes,
    t,
    transpose,
    unbind,
    unflatten,
    unsqueeze,
)
from lazyt._tensor import Tensor
from lazyt.ir.device import Device as device
from lazyt.ir.dtypes import DType as dtype
from lazyt.ir.dtypes import (
    bfloat16,
    bool,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)
from lazyt.ir.errors import DeviceError, DTypeError, LazytError, OutOfMemoryError, OverlapError, ShapeError

if _typing.TYPE_CHECKING:
    from lazyt import cache
else:

    def __getattr__(name: str) -> object:
        if name == "cache":  # few programs use it, and it is slow to import
            return _importlib.import_module("lazyt.cache")
        raise _missing.missing(__name__, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.1.0"

_log.start()

short = int16
int = int32
long = int64
half = float16
float = float32
double = float64
cfloat = complex64
cdouble = complex128
clip = clamp
contiguous_format = memory_format.contiguous_format
preserve_format = memory_format.preserve_format
channels_last = memory_format.channels_last
newaxis = None

BFloat16Tensor = _tensor_type("cpu", bfloat16)
BoolTensor = _tensor_type("cpu", bool)
ByteTensor = _tensor_type("cpu", uint8)
CharTensor = _tensor_type("cpu", int8)
DoubleTensor = _tensor_type("cpu", float64)
FloatTensor = _tensor_type("cpu", float32)
HalfTensor = _tensor_type("cpu", float16)
IntTensor = _tensor_type("cpu", int32)
LongTensor = _tensor_type("cpu", int64)
ShortTensor = _tensor_type("cpu", int16)

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DTypeError",
    "DeviceError",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LazytError",
    "LongTensor",
    "OutOfMemoryError",
    "OverlapError",
    "ShapeError",
    "ShortTensor",
    "Size",
    "Tensor",
    "TensorBase",
    "__version__",
    "abs",
    "acos",
    "acosh",
    "add",
    "addcdiv",
    "addcmul",
    "addmm",
    "all",
    "allclose",
    "amax",
    "amin",
    "angle",
    "any",
    "arange",
    "argmax",
    "argmin",
    "as_strided",
    "as_tensor",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "backends",
    "bfloat16",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "bmm",
    "bool",
    "broadcast_to",
    "cache",
    "cat",
    "cdouble",
    "ceil",
    "cfloat",
    "channels_last",
    "chunk",
    "clamp",
    "clamp_max",
    "clamp_min",
    "clip",
    "clone",
    "compile",
    "complex",
    "complex64",
    "complex128",
    "conj",
    "contiguous_format",
    "copysign",
    "cos",
    "cosh",
    "count_nonzero",
    "cuda",
    "cumprod",
    "cumsum",
    "detach",
    "device",
    "diagonal",
    "div",
    "dot",
    "double",
    "dtype",
    "dump",
    "e",
    "empty",
    "empty_like",
    "eq",
    "equal",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "explain",
    "expm1",
    "eye",
    "finfo",
    "flatten",
    "flip",
    "float",
    "float16",
    "float32",
    "float64",
    "floor",
    "floor_divide",
    "fmod",
    "from_dlpack",
    "from_numpy",
    "full",
    "full_like",
    "gather",
    "ge",
    "get_default_device",
    "get_default_dtype",
    "get_float32_matmul_precision",
    "get_num_threads",
    "gt",
    "half",
    "hypot",
    "iinfo",
    "imag",
    "index_add",
    "index_copy",
    "index_fill",
    "index_put",
    "index_put_",
    "index_select",
    "inf",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_complex",
    "is_floating_point",
    "is_tensor",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "jit",
    "le",
    "lerp",
    "linspace",
    "load",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "long",
    "lt",
    "manual_seed",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "matmul",
    "max",
    "maximum",
    "mean",
    "memory_format",
    "min",
    "minimum",
    "mm",
    "movedim",
    "mul",
    "mv",
    "nan",
    "nan_to_num",
    "narrow",
    "ne",
    "neg",
    "newaxis",
    "nn",
    "nonzero",
    "norm",
    "numel",
    "ones",
    "ones_like",
    "outer",
    "overlap",
    "permute",
    "pi",
    "positive",
    "pow",
    "preserve_format",
    "prod",
    "profile",
    "promote_types",
    "rand",
    "randn",
    "real",
    "realize",
    "reciprocal",
    "relu",
    "remainder",
    "reset_stats",
    "reshape",
    "result_type",
    "round",
    "rsqrt",
    "rsub",
    "save",
    "scatter",
    "scatter_add",
    "select",
    "set_default_device",
    "set_default_dtype",
    "set_float32_matmul_precision",
    "set_num_threads",
    "set_printoptions",
    "short",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "stats",
    "std",
    "sub",
    "sum",
    "swapaxes",
    "t",
    "tan",
    "tanh",
    "tensor",
    "to_networkx",
    "transpose",
    "tril",
    "triu",
    "true_divide",
    "trunc",
    "uint8",
    "unbind",
    "unflatten",
    "unsqueeze",
    "var",
    "view_as_complex",
    "view_as_real",
    "where",
    "zeros",
    "zeros_like",
]
