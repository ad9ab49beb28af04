"""Building blocks of neural networks."""

import typing as _typing

from lazyt import _missing
from lazyt._nn.activations import *
from lazyt._nn.attention import *
from lazyt._nn.containers import *
from lazyt._nn.convolutions import *
from lazyt._nn.dropouts import *
from lazyt._nn.linear import *
from lazyt._nn.losses import *
from lazyt._nn.module import Module
from lazyt._nn.norms import *
from lazyt._nn.pooling import *
from lazyt._nn.recurrent import *
from lazyt._nn.shapes import *
from lazyt._nn.transformers import *
from lazyt.nn import functional, init, parallel, parameter, utils
from lazyt.nn.parameter import Buffer, Parameter

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)

# Type checkers need this list for the names that are imported one by one.
__all__ = ["Buffer", "Module", "Parameter", "functional", "init", "parallel", "parameter", "utils"]
__all__ += sorted(name for name in globals().keys() - {*__all__} if name[0] != "_")
