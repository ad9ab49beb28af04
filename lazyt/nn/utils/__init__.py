"""Functions of all of a model's parameters or gradients at once."""

from typing import TYPE_CHECKING

from lazyt._missing import lacking
from lazyt._nn.clipping import clip_grad_norm_, clip_grad_value_, clip_grads_with_norm_, get_total_norm
from lazyt._nn.vectors import parameters_to_vector, vector_to_parameters
from lazyt.nn.utils import rnn

if not TYPE_CHECKING:
    __getattr__ = lacking(__name__)

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "clip_grads_with_norm_",
    "get_total_norm",
    "parameters_to_vector",
    "rnn",
    "vector_to_parameters",
]
__dir__ = __all__.copy  # not the imports
