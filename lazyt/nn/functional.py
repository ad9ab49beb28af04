"""The operations of neural networks, as functions."""

import typing as _typing

from lazyt import _missing
from lazyt._exports.functional_layers import *
from lazyt._exports.functional_ordering import *
from lazyt._exports.functional_reductions import *
from lazyt._exports.functional_shapes import *
from lazyt._exports.functional_spatial import *
from lazyt._ops.nn.attention import *
from lazyt._ops.nn.convolution import *

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)

__all__ = sorted(name for name in globals() if name[0] != "_")
