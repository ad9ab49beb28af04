"""Gradients of tensors, and operations with a backward pass of one's own."""

import typing as _typing

from lazyt import _missing
from lazyt._autograd.function import Function
from lazyt._autograd.gradients import backward, grad
from lazyt._autograd.modes import enable_grad, inference_mode, no_grad, set_grad_enabled
from lazyt.autograd import function

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)

__all__ = [
    "Function",
    "backward",
    "enable_grad",
    "function",
    "grad",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
]
