"""The names that this family adds to `lazyt.nn.functional`."""

from lazyt._ops.nn.activations import *
from lazyt._ops.nn.class_losses import *
from lazyt._ops.nn.elementwise_losses import *
from lazyt._ops.nn.embeddings import *
from lazyt._ops.nn.margin_losses import *
from lazyt._ops.nn.multihead import *
from lazyt._ops.nn.normalization import *
