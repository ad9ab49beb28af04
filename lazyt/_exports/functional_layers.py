"""The names that this family adds to `lazyt.nn.functional`."""

from lazyt._ops.activations import elu, gelu, hardtanh, leaky_relu, mish, relu6, silu, softplus
from lazyt._ops.functions import sigmoid, tanh
from lazyt._ops.layers import embedding, log_softmax, relu, softmax
from lazyt._ops.normalization import layer_norm, normalize, rms_norm
from lazyt._ops.products import linear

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
