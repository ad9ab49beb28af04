"""The names that this family adds to `lazyt.nn.functional`."""

from lazyt._ops.nn.pairs import *
