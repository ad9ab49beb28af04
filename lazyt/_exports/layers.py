"""The names that this family adds to `lazyt`."""

from lazyt._ops.activations import *
from lazyt._ops.channel_norms import *
from lazyt._ops.embeddings import *
from lazyt._ops.normalization import *
