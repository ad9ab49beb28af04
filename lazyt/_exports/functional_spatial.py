"""The names that this family adds to `lazyt.nn.functional`."""

from lazyt._ops.nn.grids import *
from lazyt._ops.nn.patches import *
from lazyt._ops.nn.pooling import *
from lazyt._ops.nn.resizing import *
