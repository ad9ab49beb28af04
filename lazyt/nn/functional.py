"""The operations of neural networks, as functions."""

import typing as _typing

from lazyt import _missing
from lazyt._ops.nn.activations import *
from lazyt._ops.nn.attention import *
from lazyt._ops.nn.class_losses import *
from lazyt._ops.nn.convolution import *
from lazyt._ops.nn.elementwise_losses import *
from lazyt._ops.nn.embeddings import *
from lazyt._ops.nn.grids import *
from lazyt._ops.nn.margin_losses import *
from lazyt._ops.nn.multihead import *
from lazyt._ops.nn.noise import *
from lazyt._ops.nn.normalization import *
from lazyt._ops.nn.padding import *
from lazyt._ops.nn.pairs import *
from lazyt._ops.nn.patches import *
from lazyt._ops.nn.pooling import *
from lazyt._ops.nn.resizing import *
from lazyt._ops.nn.shuffles import *

if not _typing.TYPE_CHECKING:
    __getattr__ = _missing.lacking(__name__)

__all__ = sorted(name for name in globals() if name[0] != "_")
