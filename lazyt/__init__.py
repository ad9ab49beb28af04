"""A lazy, graph-compiled tensor engine with PyTorch's API."""

import importlib as _importlib
import typing as _typing
from math import e, inf, nan, pi

from lazyt import (
    _missing,
    _platform,
    autograd,
    backends,
    cuda,
    distributed,
    linalg,
    nn,
    optim,
    signal,
    special,
    utils,
)
from lazyt._autograd.modes import *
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
from lazyt._methods.as_functions import *
from lazyt._ops.activations import *
from lazyt._ops.arguments import MemoryFormat as memory_format
from lazyt._ops.arithmetic import *
from lazyt._ops.attributes import *
from lazyt._ops.bessel import *
from lazyt._ops.calculus import *
from lazyt._ops.channel_norms import *
from lazyt._ops.clamping import *
from lazyt._ops.compiling import *
from lazyt._ops.complexes import *
from lazyt._ops.copies import *
from lazyt._ops.covariance import *
from lazyt._ops.creation import *
from lazyt._ops.cumulative import *
from lazyt._ops.data import *
from lazyt._ops.diagonals import *
from lazyt._ops.distances import *
from lazyt._ops.division import *
from lazyt._ops.dropouts import *
from lazyt._ops.einsum import *
from lazyt._ops.embeddings import *
from lazyt._ops.flat_positions import *
from lazyt._ops.functions import *
from lazyt._ops.gamma import *
from lazyt._ops.gathers import *
from lazyt._ops.generators import *
from lazyt._ops.histograms import *
from lazyt._ops.indexing import *
from lazyt._ops.joining import *
from lazyt._ops.limits import *
from lazyt._ops.logarithms import *
from lazyt._ops.logic import *
from lazyt._ops.masks import *
from lazyt._ops.matrices import *
from lazyt._ops.nn.convolution import *
from lazyt._ops.nn.convolution import convolution
from lazyt._ops.nn.grids import grid_sampler, grid_sampler_2d, grid_sampler_3d
from lazyt._ops.nn.padding import constant_pad_nd
from lazyt._ops.nn.pairs import *
from lazyt._ops.nn.pooling import (
    adaptive_avg_pool1d,
    avg_pool1d,
    max_pool1d,
    max_pool1d_with_indices,
    max_pool2d,
    max_pool3d,
)
from lazyt._ops.nn.pooling import adaptive_max_pool1d_with_indices as adaptive_max_pool1d
from lazyt._ops.nn.shuffles import channel_shuffle, pixel_shuffle, pixel_unshuffle
from lazyt._ops.normal import *
from lazyt._ops.normalization import *
from lazyt._ops.number_parts import *
from lazyt._ops.order_statistics import *
from lazyt._ops.powers import *
from lazyt._ops.printing import *
from lazyt._ops.products import *
from lazyt._ops.random import *
from lazyt._ops.reductions import *
from lazyt._ops.repeating import *
from lazyt._ops.sampling import *
from lazyt._ops.scatter_reductions import *
from lazyt._ops.searching import *
from lazyt._ops.settings import *
from lazyt._ops.sorting import *
from lazyt._ops.splitting import *
from lazyt._ops.stacking import *
from lazyt._ops.statistics import *
from lazyt._ops.surface import *
from lazyt._ops.tensor_products import *
from lazyt._ops.tensor_types import tensor_type as _tensor_type
from lazyt._ops.uniques import *
from lazyt._ops.view_copies import *
from lazyt._ops.views import *
from lazyt._ops.windows import *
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

# Type checkers need this list for the names that are imported one by one. The rest come from each module's
# own `__all__`. tests/public_names.txt pins them all.
__all__ = [
    "DTypeError",
    "DeviceError",
    "LazytError",
    "OutOfMemoryError",
    "OverlapError",
    "ShapeError",
    "Size",
    "Tensor",
    "TensorBase",
    "__version__",
    "adaptive_avg_pool1d",
    "adaptive_max_pool1d",
    "autograd",
    "avg_pool1d",
    "backends",
    "bfloat16",
    "bool",
    "cache",
    "channel_shuffle",
    "complex64",
    "complex128",
    "constant_pad_nd",
    "convolution",
    "cuda",
    "device",
    "dtype",
    "dump",
    "e",
    "explain",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "from_numpy",
    "get_num_threads",
    "grid_sampler",
    "grid_sampler_2d",
    "grid_sampler_3d",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "jit",
    "linalg",
    "load",
    "max_pool1d",
    "max_pool1d_with_indices",
    "max_pool2d",
    "max_pool3d",
    "memory_format",
    "nan",
    "nn",
    "optim",
    "overlap",
    "pi",
    "pixel_shuffle",
    "pixel_unshuffle",
    "profile",
    "realize",
    "reset_stats",
    "save",
    "set_num_threads",
    "signal",
    "special",
    "stats",
    "to_networkx",
    "uint8",
    "utils",
]
__all__ += sorted(name for name in globals().keys() - {*__all__, "ir"} if name[0] != "_")
__dir__ = __all__.copy  # with `cache`, and without `ir`
