"""The operations of neural networks, as functions."""

from typing import TYPE_CHECKING

from lazyt._missing import lacking
from lazyt._ops.activations import elu, gelu, hardtanh, leaky_relu, mish, relu6, silu, softplus
from lazyt._ops.functions import sigmoid, tanh
from lazyt._ops.layers import embedding, log_softmax, relu, softmax
from lazyt._ops.normalization import layer_norm, normalize, rms_norm
from lazyt._ops.products import linear

if not TYPE_CHECKING:
    __getattr__ = lacking(__name__)

__all__ = [
    "elu",
    "embedding",
    "gelu",
    "hardtanh",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "mish",
    "normalize",
    "relu",
    "relu6",
    "rms_norm",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "tanh",
]
